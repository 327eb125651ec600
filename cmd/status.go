package cmd

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/health"
	"notifyctl/internal/problem"
	"notifyctl/internal/when"
	"notifyctl/store"
)

// checkTimeout bounds status and doctor, so that a monitor gets an answer even if the database hangs.
const checkTimeout = 30 * time.Second

func (a *app) statusCommand() *cobra.Command {
	var maxAge time.Duration
	var prometheus bool
	status := a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
		state, err := db.DrainState(ctx)
		if err != nil {
			return err
		}
		due, err := db.Queue.DueWork(ctx)
		if err != nil {
			return err
		}
		report := health.Judge(state, due, maxAge)
		if prometheus {
			_, err = io.WriteString(a.stdout, report.Prometheus())
		} else {
			err = show(a, report, func(t *screen.Table) { describeHealth(t, report) })
		}
		if err == nil && !report.Healthy {
			err = problem.Failure.Errorf("unhealthy: %s", report.Problems[0])
		}
		return err
	})
	command := a.command("status", `Show the due work and whether it is moving; exit 1 if not

		It covers all tenants. Future, paused and steadily draining batch work are healthy.
		--prometheus also exits 1 when unhealthy, so publish its file whatever the exit code.`, `
		notifyctl status
		notifyctl status --prometheus > notifyctl.tmp; mv notifyctl.tmp notifyctl.prom`,
		func(ctx context.Context, args []string) error {
			ctx, cancel := context.WithTimeout(ctx, checkTimeout)
			defer cancel()
			return status(ctx, args)
		})
	command.Flags().Var(period(&maxAge, 15*time.Minute, 0), "max-age", "unhealthy if a due notification has waited longer")
	command.Flags().BoolVar(&prometheus, "prometheus", false, "print metrics for node_exporter's textfile collector")
	return command
}

func describeHealth(t *screen.Table, r health.Report) {
	ago := func(at *time.Time) string {
		if at == nil {
			return "never"
		}
		return when.Roughly(max(r.Now.Sub(*at).Seconds(), 0)) + " ago"
	}
	load := func(l health.Load) string {
		return number(l.Due) + " due" + textIf(l.Due > 0, ", oldest "+when.Roughly(l.OldestDueSeconds))
	}
	t.Field("Status", either(r.Healthy, "healthy", "UNHEALTHY"))
	for _, found := range r.Problems {
		t.Field("Problem", found)
	}
	t.Field("Last drain", ago(r.LastDrainAt)+textIf(r.RunningDrains > 0, fmt.Sprintf(", %d running", r.RunningDrains)))
	for _, c := range r.Channels {
		t.Field("Channel "+string(c.Channel), load(c.Load)+textIf(c.WaitSeconds > 0, ", told to wait "+when.Roughly(c.WaitSeconds)))
		t.Field("  last error", textIf(c.LastError != nil, ago(c.LastErrorAt)+": "+orEmpty(c.LastError)))
		if c.Backup != nil {
			t.Field("  backup", "last accepted mail "+ago(c.Backup.LastSuccessAt))
		}
	}
	t.Field("Open attempts", unlessZero(r.OpenAttempts, ""))
	for _, tenant := range r.Tenants {
		t.Field("Tenant "+tenant.Tenant, load(tenant.Load))
	}
	for _, held := range r.HeldTenants {
		t.Field("Tenant "+held.Tenant, fmt.Sprintf("has reached its daily limit of %d; %s held until %s",
			held.DailyLimit, counted(held.Held, "e-mail"), when.Time(held.Until)))
	}
	t.Field("Paused tenants", joined(r.PausedTenants))
	for _, b := range r.Batches {
		t.Field("Batch "+number(b.ID), fmt.Sprintf("%s, %d of %d pending%s (%s: %s)",
			b.Status, b.Pending, b.Target, textIf(b.StartsAt.After(r.Now), ", starts "+moment(b.StartsAt)), b.Tenant, b.Subject))
	}
}
