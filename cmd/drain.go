package cmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"notifyctl/cmd/internal/screen"
	"notifyctl/drain"
	"notifyctl/store"
	"notifyctl/store/queue"
)

// A drain keeps a few megabytes live and allocates hundreds each second, so at Go's default of 100
// the collector would take a third of its time. The soft limit keeps that headroom within 64 MiB.
const drainGCPercent, drainHeapBytes = 400, 38 << 20

type drainOptions struct {
	drain.Options
	rate, backupRate, pushRate *float64
	concurrency                int
}

// flags returns the flags that drain and serve share.
func (o *drainOptions) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("drain", pflag.ContinueOnError)
	flags.Var(integer(&o.Limit, 0, 0, maxCount), "limit", "stop after this many deliveries (default no limit)")
	flags.Var(integer(&o.PerTenant, 0, 0, maxCount), "per-tenant", "take at most this many from one tenant (default no limit)")
	flags.Var(integer(&o.Window, 2000, 1, 100_000), "window", "claim at most this many at a time")
	flags.Var(period(&o.MaxTime, 55*time.Second, time.Millisecond), "max-time", "start no send after this long")
	flags.BoolVar(&o.Wait, "wait", false, "stay until --max-time, so that new mail leaves within a second")
	flags.Var(perSecond(&o.rate), "rate",
		"e-mail requests a second over all runs, 0 for no limit (default: Resend 90% of its limit, SMTP 10)")
	flags.Var(perSecond(&o.backupRate), "backup-rate", "the same for NOTIFY_BACKUP_MAILER")
	flags.Var(perSecond(&o.pushRate), "push-rate", "push requests a second over all runs (default no limit)")
	flags.Var(integer(&o.concurrency, 0, 1, 1000), "concurrency",
		"SMTP connections, or HTTP requests in flight (default: SMTP 4, Resend 8, push 32)")
	flags.Var(period(&o.Lease, 30*time.Second, 200*time.Millisecond), "lease", "how long a crashed run keeps its claims")
	flags.Var(integer(&o.MaxAttempts, 13, 1, 10_000), "max-attempts", "fail a delivery after this many; 13 last about a day")
	return flags
}

func (a *app) drainCommand() *cobra.Command {
	var options drainOptions
	var dryRun bool
	command := a.command("drain", `Send what is due, and exit

		Tenants take turns, and any number of drains may overlap. An idle run prints nothing.
		Each flag is also a setting: --max-time is NOTIFY_MAX_TIME.`, `
		notifyctl drain --wait --env-file /etc/notifyctl.env
		notifyctl drain --limit 200 --dry-run`,
		func(ctx context.Context, _ []string) error {
			if dryRun {
				return a.dryRun(ctx, options)
			}
			ctx, stop := untilSignal(ctx)
			defer stop()
			summary, err := a.drain(ctx, options, a.started)
			if summary == nil || !a.json && *summary == (drain.Summary{}) {
				return err
			}
			sayErr := say(a, summary, "scanned %d, sent %d, failed %d, retried %d, skipped %d",
				summary.Scanned, summary.Sent, summary.Failed, summary.Retried, summary.Skipped)
			return cmp.Or(sayErr, err)
		})
	flags := options.flags()
	flags.BoolVar(&dryRun, "dry-run", false, "show what a run would take, and change nothing")
	command.Flags().AddFlagSet(backBySettings(flags))
	return command
}

func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

// drain is one run, for cron and for serve. The summary is nil if the run never began.
func (a *app) drain(ctx context.Context, options drainOptions, started time.Time) (*drain.Summary, error) {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(drainGCPercent)
		debug.SetMemoryLimit(drainHeapBytes)
	}
	setup, cancel := context.WithDeadline(ctx, started.Add(options.Longest()))
	defer cancel()
	db, err := a.openStore(setup)
	if err != nil {
		return nil, unlessSignalled(ctx, err)
	}
	defer db.Close()
	settings, err := a.config.compose(a.log)
	if err != nil {
		return nil, err
	}
	if err := a.checkBeforeSending(setup, db); err != nil {
		return nil, unlessSignalled(ctx, err)
	}
	summary, err := drain.Run(ctx, drain.Config{
		Options: options.Options, Queue: db.Queue, Compose: settings, Log: a.log, Started: started,
		Provider: func(channel queue.Channel) drain.Provider { return a.provider(db, channel, options) },
	})
	return &summary, err
}

// checkBeforeSending fails even an idle run over a broken setting, so that it is noticed before mail depends on it.
func (a *app) checkBeforeSending(ctx context.Context, db *store.Store) error {
	// An installation that uses only push needs no mailer, until an e-mail falls due.
	if _, err := a.mailer(a.config.Mailer, 1); err != nil && a.config.VAPIDSubject == "" && !a.config.hasBackup() {
		return err
	}
	if !a.config.writesFiles() {
		if err := db.CheckHome(ctx); err != nil {
			return err
		}
	}
	return a.useKeys(ctx, db)
}

// unlessSignalled drops the error of a start-up that a signal cut short: stopping was what was asked.
func unlessSignalled(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (a *app) dryRun(ctx context.Context, options drainOptions) error {
	db, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	shares, err := drain.DryRun(ctx, db.Queue, options.Options)
	if err != nil {
		return err
	}
	result := struct {
		drain.Summary
		DryRun  bool          `json:"dry_run"`
		Tenants []drain.Share `json:"tenants"`
	}{DryRun: true, Tenants: shares}
	for _, share := range shares {
		result.Scanned += share.WouldTake
	}
	return show(a, result, func(t *screen.Table) {
		if len(shares) > 0 {
			t.Row("TENANT", "DUE", "WOULD TAKE")
		}
		for _, share := range shares {
			t.Row(share.Tenant, number(share.Due), number(share.WouldTake))
		}
		t.Row(fmt.Sprintf("A run would take %s. Nothing was sent.", counted(result.Scanned, "delivery")))
	})
}
