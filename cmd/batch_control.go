package cmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/internal/when"
	"notifyctl/store"
)

// A running drain lets go of cancelled work within about a second. Requests in flight may take longer.
const cancelPatience, cancelPoll = 3 * time.Second, 100 * time.Millisecond

// sayBatch prints a batch after a change, with the sentence's verb before its counts.
func (a *app) sayBatch(ctx context.Context, db *store.Store, id int64, did string) error {
	b, err := db.Batch(ctx, id)
	if err != nil {
		return err
	}
	return say(a, b, "%s batch %d: %d pending, %d sent, %d failed, %d skipped, %d cancelled.",
		did, id, b.Pending, b.Sent, b.Failed, b.Skipped, b.Cancelled)
}

func (a *app) batchChange(verb, help, did string, change func(*store.Store, context.Context, int64) error) *cobra.Command {
	return a.command(verb+" ID", help, "notifyctl batch "+verb+" 7",
		a.withBatch(func(ctx context.Context, db *store.Store, id int64) error {
			if err := change(db, ctx, id); err != nil {
				return err
			}
			return a.sayBatch(ctx, db, id, did)
		}))
}

func (a *app) batchCancel() *cobra.Command {
	return a.command("cancel ID", `Stop a batch for good, without asking

		It takes hold within about a second, also in a running drain. Reach the others with a
		correction through "batch create --rest-of ID".`, "notifyctl batch cancel 7",
		a.withBatch(func(ctx context.Context, db *store.Store, id int64) error {
			if err := db.CancelBatch(ctx, id); err != nil {
				return err
			}
			err := a.sweepUntil(ctx, db, func() (bool, error) {
				batch, err := db.Batch(ctx, id)
				return batch.Pending == 0, err
			})
			if err != nil {
				return err
			}
			return a.sayBatch(ctx, db, id, "Cancelled")
		}))
}

// sweepUntil ends cancelled work, and waits a little for what drains still hold, so that the counts shown are final.
func (a *app) sweepUntil(ctx context.Context, db *store.Store, settled func() (bool, error)) error {
	_, err := busy(a, "stopped; tidying up", func() (done bool, err error) {
		for polls := cancelPatience / cancelPoll; polls > 0; polls-- {
			if err := db.Queue.Sweep(ctx, func() bool { return true }); err != nil {
				return false, err
			}
			if done, err = settled(); done || err != nil {
				return done, err
			}
			time.Sleep(cancelPoll)
		}
		a.note("Some deliveries are still held by a drain or in a request without an answer. The next drain settles them.")
		return false, nil
	})
	return err
}

func (a *app) batchRetry() *cobra.Command {
	var contact string
	command := a.command("retry ID", "Queue a batch's failed recipients again", "notifyctl batch retry 7",
		a.withBatch(func(ctx context.Context, db *store.Store, id int64) error {
			retried, err := db.RetryBatch(ctx, id, contact)
			if err != nil {
				return err
			}
			batch, err := db.Batch(ctx, id)
			if err != nil {
				return err
			}
			return say(a, struct {
				store.Batch
				Retried int64 `json:"retried"`
			}{batch, retried}, "Queued %s of batch %d again.", counted(retried, "delivery"), id)
		}))
	command.Flags().Var(nonEmpty(&contact), "contact", "only the contact with this `id`")
	return command
}

func (a *app) batchDelete() *cobra.Command {
	return a.command("delete ID", "Remove a draft", "notifyctl batch delete 7",
		a.withBatch(func(ctx context.Context, db *store.Store, id int64) error {
			if err := db.DeleteBatch(ctx, id); err != nil {
				return err
			}
			return say(a, struct {
				ID      int64 `json:"id"`
				Deleted bool  `json:"deleted"`
			}{id, true}, "Deleted draft %d.", id)
		}))
}

func (a *app) batchReschedule() *cobra.Command {
	var at when.Start
	command := a.command("reschedule ID", "Move a batch that has not started",
		`notifyctl batch reschedule 7 --at "2027-07-02 09:00 Europe/Amsterdam"`,
		a.withBatch(func(ctx context.Context, db *store.Store, id int64) error {
			if err := refuseThePast(at.Instant); err != nil {
				return err
			}
			if err := db.RescheduleBatch(ctx, id, at); err != nil {
				return err
			}
			batch, err := db.Batch(ctx, id)
			if err != nil {
				return err
			}
			return say(a, batch, "Batch %d is %s, %s.", id, batch.Status, schedule(store.Finalization{At: at}))
		}))
	command.Flags().Var(startTime(&at), "at", "the new start")
	cobra.CheckErr(command.MarkFlagRequired("at"))
	return command
}
