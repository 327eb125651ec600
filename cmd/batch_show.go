package cmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/when"
	"notifyctl/store"
	"notifyctl/store/queue"
)

const (
	watchEvery = 500 * time.Millisecond
	// The time remaining is estimated from the progress in this period. It is longer than the minute between two drains.
	estimateWindow = 90 * time.Second
)

func (a *app) batchList() *cobra.Command {
	var status store.BatchStatus
	command := a.command("list", "List batches, newest first, of all tenants unless one is named", "notifyctl batch list --status running",
		a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
			return list(a, db.Batches(ctx, a.namedTenant(), status), "ID TENANT STATUS TARGET PENDING SENT FAILED CREATED SUBJECT",
				func(b store.Batch) []string {
					return []string{
						number(b.ID), b.Tenant, string(b.Status), number(b.Target), number(b.Pending), number(b.Sent), number(b.Failed),
						when.Time(b.CreatedAt), b.Subject,
					}
				})
		}))
	command.Flags().Var(oneOf(&status, store.BatchDraft, store.BatchReady, store.BatchRunning, store.BatchPaused, store.BatchCompleted,
		store.BatchCompletedWithErrors, store.BatchFailed, store.BatchCancelled), "status", "only batches with this status")
	return command
}

func (a *app) batchShow() *cobra.Command {
	var watch bool
	command := a.command("show ID", "Show a batch's status and exact counts", "notifyctl batch show 7 --watch",
		a.withBatch(func(ctx context.Context, db *store.Store, id int64) error {
			if watch {
				if err := a.watchBatch(ctx, db, id); err != nil {
					return err
				}
			}
			batch, err := db.Batch(ctx, id)
			if err != nil {
				return err
			}
			results, err := db.BatchResults(ctx, id)
			if err != nil {
				return err
			}
			return show(a, struct {
				store.Batch
				store.Results
			}{batch, results}, func(t *screen.Table) { describeBatch(t, batch, results) })
		}))
	command.Flags().BoolVar(&watch, "watch", false, "follow its progress on stderr until nothing is pending")
	return command
}

func describeBatch(t *screen.Table, b store.Batch, results store.Results) {
	t.Field("Batch", number(b.ID))
	t.Field("Tenant", b.Tenant)
	t.Field("Subject", b.Subject)
	t.Field("Kind", orEmpty(b.Kind))
	t.Field("Key", orEmpty(b.Key))
	t.Field("Status", string(b.Status))
	t.Field("Target", number(b.Target))
	if b.Status != store.BatchDraft {
		t.Field("  pending", number(b.Pending))
		t.Field("  sent", number(b.Sent))
		t.Field("  failed", number(b.Failed))
		t.Field("  skipped", number(b.Skipped))
		t.Field("  cancelled", number(b.Cancelled))
		t.Field("Delivered", unlessZero(results.Delivered, ""))
		t.Field("Bounced", number(results.Bounced))
		t.Field("Complained", number(results.Complained))
		t.Field("Unsubscribed", number(results.Unsubscribed))
	}
	t.Field("Paused itself", orEmpty(b.PausedReason))
	if b.Canary != nil {
		t.Field("Canary", number(*b.Canary)+", and the rest "+either(b.HeldUntil != nil, "from "+moment(b.HeldUntil), "wait for it"))
	}
	t.Field("Last error", orEmpty(b.LastError))
	t.Field("Created", when.Time(b.CreatedAt)+" by "+b.CreatedBy)
	t.Field("Finalized", textIf(b.FinalizedAt != nil, moment(b.FinalizedAt)+" by "+orEmpty(b.FinalizedBy)))
	t.Field("Starts", textIf(b.StartedAt == nil || b.LocalStart != nil, startOf(b)))
	t.Field("Started", moment(b.StartedAt))
	t.Field("Paused", moment(b.PausedAt))
	t.Field("Cancelled", moment(b.CancelledAt))
	t.Field("Finished", moment(b.FinishedAt))
}

// watchBatch redraws one line on a terminal, and elsewhere prints a line for each change.
func (a *app) watchBatch(ctx context.Context, db *store.Store, id int64) error {
	type sample struct {
		at      time.Time
		pending int64
	}
	var seen []sample
	redraw := isTerminal(a.stderr)
	if redraw {
		defer fmt.Fprint(a.stderr, "\r\x1b[K")
	}
	for previous := ""; ; {
		asked := time.Now()
		b, err := db.Batch(ctx, id)
		if err != nil || b.Pending == 0 {
			return err
		}
		seen = append(seen, sample{asked, b.Pending})
		if asked.Sub(seen[0].at) > estimateWindow {
			seen = seen[1:]
		}
		done := b.Target - b.Pending
		counts := fmt.Sprintf("%3d%% %s: %d sent, %d failed, %d pending", 100*done/b.Target, b.Status, b.Sent, b.Failed, b.Pending)
		remaining := ""
		if progress := seen[0].pending - b.Pending; progress > 0 && b.Status == store.BatchRunning {
			remaining = ", about " + when.Roughly(asked.Sub(seen[0].at).Seconds()*float64(b.Pending)/float64(progress)) + " left"
		}
		if redraw {
			const width = 15
			fmt.Fprintf(a.stderr, "\r\x1b[K|%s|%s%s", blocks(width*done/b.Target, width), counts, remaining)
		} else if counts != previous {
			a.note("%s%s", counts, remaining)
		}
		previous = counts
		// Counting a large batch is work for the database, which is busy draining it.
		time.Sleep(max(watchEvery, 10*time.Since(asked)))
	}
}

func (a *app) batchRecipients() *cobra.Command {
	var status queue.Status
	command := a.command("recipients ID", `List a batch's deliveries, failures first

		A draft has none yet: "batch preview ID --list" lists its audience.`, "notifyctl batch recipients 7 --status failed",
		a.withBatch(func(ctx context.Context, db *store.Store, id int64) error {
			return list(a, db.Recipients(ctx, id, status), "ID CONTACT CHANNEL ADDRESS STATUS ATTEMPTS REASON",
				func(d store.Delivery) []string {
					return []string{
						number(d.ID), orEmpty(d.Contact), string(d.Channel), orEmpty(d.Address), statusCell(d),
						number(d.Attempts), orEmpty(d.Reason),
					}
				})
		}))
	command.Flags().Var(deliveryStatus(&status), "status", "only deliveries with this status")
	return command
}
