package cmd

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/internal/problem"
	"notifyctl/internal/web"
	"notifyctl/store"
)

func (a *app) serveCommand() *cobra.Command {
	var options drainOptions
	var listen string
	command := a.command("serve", `Answer unsubscribe links, Resend's webhooks and POST /drain

		It is optional, and as stateless as the rest. Webhooks need RESEND_WEBHOOK_SECRET, and
		POST /drain needs NOTIFY_CRON_SECRET and takes its options from the flags below.`,
		"notifyctl serve --listen 127.0.0.1:8080",
		a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
			listener, err := net.Listen("tcp", listen)
			if err != nil {
				return problem.Failure.Errorf("%w", err).Then("choose another address with --listen")
			}
			ctx, stop := untilSignal(ctx)
			defer stop()
			a.log.Info("listening", "address", listener.Addr().String())
			return web.Serve(ctx, listener, a.webConfig(db, options))
		}))
	flags := options.flags()
	flags.StringVar(&listen, "listen", "127.0.0.1:8080", "the `address` to listen on")
	command.Flags().AddFlagSet(backBySettings(flags))
	return command
}

func (a *app) webConfig(db *store.Store, options drainOptions) web.Config {
	return web.Config{
		WebhookSecret: a.config.ResendWebhookSecret, CronSecret: a.config.CronSecret,
		Store: db, Sender: a.config.From.value.Name, Log: a.log, DrainTime: options.Longest(),
		Drain: func(ctx context.Context) ([]byte, error) {
			summary, err := a.drain(ctx, options, time.Now())
			if summary == nil {
				return nil, err
			}
			encoded, encodeErr := json.Marshal(summary)
			return encoded, errors.Join(err, encodeErr)
		},
	}
}
