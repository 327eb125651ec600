package cmd

import (
	"cmp"
	"context"
	"os"
	"os/user"

	"github.com/spf13/cobra"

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

// actor is who creates or finalizes a batch.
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
