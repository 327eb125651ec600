package cmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"notifyctl/channels/resend"
	"notifyctl/drain/pace"
	"notifyctl/internal/problem"
	"notifyctl/internal/when"
	"notifyctl/store"
	"notifyctl/store/queue"
)

// synced is the summary of `suppression sync`.
type synced struct {
	Listed int64 `json:"listed"`
	Added  int64 `json:"added"`
}

func (a *app) suppressionSync() *cobra.Command {
	var rate *float64
	command := a.command("sync", `Suppress the addresses on Resend's own list

		It needs a full-access RESEND_API_KEY, and shares the drains' pace.`, "notifyctl suppression sync",
		a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
			if a.config.writesFiles() {
				return problem.Failure.Errorf("with a file:// mailer nothing leaves this machine").Then("set NOTIFY_MAILER=resend")
			}
			api, err := resend.New(resend.Config{APIKey: a.config.ResendAPIKey, BaseURL: a.config.ResendBaseURL})
			if err != nil {
				return err
			}
			defer api.Close()
			result, err := busy(a, "reading Resend's list", func() (synced, error) { return syncSuppressions(ctx, db, api, rate) })
			if err != nil {
				return err
			}
			return say(a, result, "Resend lists %s; %d newly suppressed here.", counted(result.Listed, "address"), result.Added)
		}))
	flags := pflag.NewFlagSet("sync", pflag.ContinueOnError)
	flags.Var(perSecond(&rate), "rate", "requests a second, together with the drains' (default 90% of Resend's limit)")
	command.Flags().AddFlagSet(backBySettings(flags))
	return command
}

func syncSuppressions(ctx context.Context, db *store.Store, api *resend.Sender, rate *float64) (result synced, err error) {
	provider := queue.Provider{Channel: queue.Email}
	memory, err := db.Queue.Recall(ctx, provider)
	if err != nil {
		return result, err
	}
	pacer := pace.New(db.Queue.Pace(provider), pace.Config{Ceiling: rate, Advertised: memory.AdvertisedRate, Default: api.Limits().DefaultRate})
	for after := ""; ; {
		page, err := readSuppressionPage(ctx, api, pacer, after)
		if err != nil {
			return result, err
		}
		blocked := make([]store.Blocked, len(page.Entries))
		for i, entry := range page.Entries {
			blocked[i] = store.Blocked(entry)
		}
		added, err := db.SyncSuppressions(ctx, blocked)
		result = synced{result.Listed + int64(len(blocked)), result.Added + added}
		if err != nil || page.Next == "" || page.Next == after {
			return result, err
		}
		after = page.Next
	}
}

// readSuppressionPage asks at the drains' pace, and asks again when it is throttled.
func readSuppressionPage(ctx context.Context, api *resend.Sender, pacer *pace.Pacer, after string) (page resend.SuppressionPage, err error) {
	const patience = 2 * time.Minute
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err = pacer.Wait(waiting)
		if errors.Is(err, pace.ErrNoTimeLeft) || errors.Is(waiting.Err(), context.DeadlineExceeded) {
			return page, problem.Failure.Errorf("Resend has no room for a request within %s", when.Period(patience)).
				Then("the next run starts again")
		} else if err != nil {
			return page, err
		}
		if page, err = api.Suppressions(ctx, after); err != nil {
			return page, fmt.Errorf("cannot read Resend's list: %w", err)
		}
		if err = pacer.Learn(ctx, page.AdvertisedRate); err != nil || page.RetryAfter == 0 {
			return page, err
		}
		if err = pacer.Block(ctx, page.RetryAfter); err != nil {
			return page, err
		}
	}
}
