package cmd

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/compose/preview"
	"notifyctl/internal/problem"
	"notifyctl/internal/when"
	"notifyctl/store"
)

// A start time this far back is a mistyped date, not a pipeline that ran late.
const longestLateStart = time.Hour

// defaultHold is the wait after a canary. Most bounces have come back by then.
const defaultHold = 30 * time.Minute

func (a *app) batchFinalize() *cobra.Command {
	var how store.Finalization
	command := a.command("finalize ID", `Freeze a draft's recipients and queue it

		The expectations are checked against exactly the set that is queued. With none, it shows the
		preview and asks on a terminal, and needs --yes elsewhere. Running it again queues nothing more.`, `
		notifyctl batch finalize 7
		notifyctl batch finalize 7 --expect-count 450..550 --at "2027-07-01 09:00 Europe/Amsterdam" --spread 30m`,
		a.withBatch(func(ctx context.Context, db *store.Store, id int64) error {
			batch, err := db.Batch(ctx, id)
			if err != nil {
				return err
			}
			if how.Hold > 0 && how.Canary == 0 {
				return problem.Input.Errorf("--hold needs --canary").Then("say how many go first")
			}
			how.Hold = cmp.Or(how.Hold, defaultHold)
			queued := false
			if batch.Status == store.BatchDraft {
				if queued, err = a.finalize(ctx, db, id, how); err != nil {
					return err
				}
				if batch, err = db.Batch(ctx, id); err != nil {
					return err
				}
			}
			switch {
			case batch.Status == store.BatchCancelled:
				return problem.Refusal.Errorf("batch %d was cancelled", id).Then("reach the others with a new batch and `--rest-of %d`", id)
			case !queued && !startsAt(batch, how.At):
				return problem.Refusal.Errorf("batch %d was finalized before, for %s", id, startOf(batch)).
					Then("move it with `notifyctl batch reschedule %d --at`", id)
			case !queued:
				return say(a, batch, "Batch %d was finalized before, and is %s. Nothing new was queued.", id, batch.Status)
			}
			if batch.Canary == nil {
				how.Canary = 0 // The batch is no larger than its canary, so all of it goes at once.
			} else if err := a.warnWithoutFeedback(ctx, db); err != nil {
				return err
			}
			return say(a, batch, "Queued batch %d for %s, %s.", id, counted(batch.Target-batch.Skipped, "recipient"), schedule(how))
		}))
	addExpectFlags(command.Flags(), &how.Expect)
	command.Flags().Var(startTime(&how.At), "at",
		`start at this time: RFC 3339, "2027-07-01 09:00 Europe/Amsterdam", or "2027-07-01 09:00 local" for each recipient's zone`)
	command.Flags().Var(period(&how.Spread, 0, 0), "spread", "space the recipients evenly over this period")
	command.Flags().Var(percentage(&how.MaxBounces, 5), "max-bounces", "pause when this share has hard-bounced, and at least 20")
	command.Flags().Var(integer(&how.Canary, 0, 1, maxCount), "canary", "send to a random sample of this many first")
	command.Flags().Var(period(&how.Hold, 0, time.Millisecond), "hold", "wait this long after the canary, for bounces (default 30m)")
	return command
}

func startOf(b store.Batch) string {
	if b.LocalStart != nil {
		return *b.LocalStart + " local, first at " + moment(b.StartsAt)
	}
	return moment(b.StartsAt)
}

// startsAt reports whether start is empty or agrees with the batch's own.
// A start that had already passed at finalizing was stored as the time of finalizing.
func startsAt(b store.Batch, start when.Start) bool {
	if start.Local != "" || b.LocalStart != nil {
		return start == when.Start{} || start.Local == orEmpty(b.LocalStart)
	}
	at := start.Instant
	return at.IsZero() || b.StartsAt == nil || b.StartsAt.Sub(at).Abs() < time.Millisecond ||
		b.StartsAt.Equal(*b.FinalizedAt) && at.Before(*b.StartsAt)
}

func (a *app) warnWithoutFeedback(ctx context.Context, db *store.Store) error {
	const warning = "No feedback is set up, so the canary will hear only of bounces that the relay reports at once. " +
		"Set up Resend's webhooks, `suppression sync`, or NOTIFY_RETURN_ADDRESS with `receive`."
	heard, err := db.HasHeardFeedback(ctx)
	if err != nil || heard || cmp.Or(a.config.ResendWebhookSecret, a.config.ReturnAddress.text) != "" {
		return err
	}
	fmt.Fprintln(a.stderr, warning)
	return nil
}

func checkNotPast(at time.Time) error {
	if !at.IsZero() && time.Since(at) > longestLateStart {
		return problem.Input.Errorf("--at %s is in the past", when.Time(at)).Then("check its date and zone")
	}
	return nil
}

// schedule says when a batch goes. The time until then shows a mistyped year or zone at a glance.
func schedule(how store.Finalization) string {
	start := "starting with the next drain"
	if wait := time.Until(how.At.Instant); wait > 0 {
		start = fmt.Sprintf("starting at %s (in %s)", when.Time(how.At.Instant), when.Roughly(wait.Seconds()))
	} else if how.At.Local != "" {
		start = "starting at " + how.At.Local + " in each one's zone"
	}
	return start + textIf(how.Spread > 0, " and spread over "+when.Period(how.Spread)) +
		textIf(how.Canary > 0, fmt.Sprintf(", first to %d and %s later to the rest", how.Canary, when.Period(how.Hold)))
}

func (a *app) finalize(ctx context.Context, db *store.Store, id int64, how store.Finalization) (queued bool, err error) {
	if err := checkNotPast(how.At.Instant); err != nil {
		return false, err
	}
	spec, err := db.BatchSpec(ctx, id)
	if err != nil {
		return false, err
	}
	failing, err := preview.TryRecipients(ctx, db, spec)
	if err != nil {
		return false, err
	} else if failing != nil {
		a.note("Warning: %s. Those deliveries will fail.", refuseUnrenderable(failing))
	}
	if how.Expect == (store.Expectation{}) && !a.yes {
		report, err := a.countAudience(ctx, db, spec)
		if err != nil {
			return false, err
		}
		if a.canAsk() {
			table := screen.NewTable(a.stderr)
			report.describe(table)
			table.Flush()
		}
		if report.Deliverable > 0 {
			change := fmt.Sprintf("send batch %d to %s, %s", id, counted(report.Deliverable, "recipient"), schedule(how))
			if err := a.confirm(change); err != nil {
				return false, err
			}
		}
		// Finalize refuses the batch if its audience is no longer the one that was shown.
		how.Expect.Fingerprint = report.Fingerprint
	}
	how.Actor = a.actor()
	return busy(a, "queueing", func() (bool, error) { return db.Finalize(ctx, id, how) })
}
