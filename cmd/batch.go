package cmd

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/internal/when"
	"notifyctl/store"
)

func (a *app) batchCommand() *cobra.Command {
	return menu("batch", "Write to an audience: draft, preview, finalize and follow", "",
		a.batchCreate(), a.batchPreview(), a.batchFinalize(), a.batchRender(), a.batchTest(),
		a.batchList(), a.batchShow(), a.batchRecipients(),
		a.batchChange("pause", "Hold a batch's unsent mail, also in a running drain", "Paused", (*store.Store).PauseBatch),
		a.batchChange("resume", "Let a paused batch carry on", "Resumed", (*store.Store).ResumeBatch),
		a.batchReschedule(), a.batchCancel(), a.batchRetry(), a.batchDelete())
}

// withBatch opens the database for an action on the batch that the first argument names.
func (a *app) withBatch(run func(ctx context.Context, db *store.Store, id int64) error) action {
	return a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
		id, err := parseID("batch", args[0])
		if err != nil {
			return err
		}
		if a.tenantFlag != "" {
			owner, err := db.BatchTenant(ctx, id)
			if err != nil {
				return err
			}
			if _, err := a.tenant(ctx, db, owner); err != nil {
				return err
			}
		}
		return run(ctx, db, id)
	})
}

// actor names the person or job that creates or finalizes a batch, for its record.
func (a *app) actor() string {
	login := "unknown"
	if current, err := user.Current(); err == nil {
		login = current.Username
	}
	host, _ := os.Hostname()
	return cmp.Or(a.config.Actor, login+"@"+host)
}

func (a *app) batchCreate() *cobra.Command {
	var source specSource
	command := a.command("create", `Make a draft from a Markdown file

		A draft cannot be edited, and nothing is sent until it is finalized. With --key, running
		this again returns the same batch.`, `
		notifyctl batch create --file closed.md
		notifyctl batch create --file correction.md --rest-of 7 --key closed-correction`,
		a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
			spec, err := source.read(ctx, a, db)
			if err != nil {
				return err
			}
			if len(spec.Attachments) > 0 {
				if err := a.useKeys(ctx, db); err != nil {
					return err
				}
			}
			made, err := busy(a, "counting", func() (store.Enqueued, error) { return db.CreateBatch(ctx, spec, source.key, a.actor()) })
			if err != nil {
				return err
			}
			batch, err := db.Batch(ctx, made.ID)
			if err != nil {
				return err
			}
			result := struct {
				store.Batch
				Created bool `json:"created"`
			}{batch, made.Created}
			if !made.Created {
				return say(a, result, "That key was seen before, as batch %d (%s).", batch.ID, batch.Status)
			}
			uncertain, err := db.Uncertain(ctx, spec.RestOf)
			if err != nil {
				return err
			}
			if uncertain > 0 {
				a.note("Left out: %s.", uncertainNote(uncertain))
			}
			return say(a, result, "Created draft %d, with %s selected. To send it: notifyctl batch finalize %[1]d",
				batch.ID, counted(batch.Target, "contact"))
		}))
	source.addFlags(command.Flags())
	command.Flags().Var(nonEmpty(&source.key), "key", "return the earlier batch with this key, if there is one")
	cobra.CheckErr(command.MarkFlagRequired("file"))
	return command
}

// A running drain lets go of cancelled work within about a second. Requests in flight may take longer.
const cancelTimeout, cancelPoll = 3 * time.Second, 100 * time.Millisecond

// sayBatch prints a batch's counts after a change. did names the change, as in "Paused".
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
		for polls := cancelTimeout / cancelPoll; polls > 0; polls-- {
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
			if err := checkNotPast(at.Instant); err != nil {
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
