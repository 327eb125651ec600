package cmd

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"notifyctl/channels/resend"
	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/contactfile"
	"notifyctl/internal/feedback"
	"notifyctl/internal/problem"
	"notifyctl/internal/when"
	"notifyctl/store"
)

func (a *app) suppressionCommand() *cobra.Command {
	return menu("suppression", "Keep the addresses that no tenant may write to", "",
		a.suppressionAdd(), a.suppressionRemove(), a.suppressionList(), a.suppressionImport(), a.suppressionSync())
}

func (a *app) suppressionAdd() *cobra.Command {
	var reason string
	command := a.command("add ADDRESS", "Stop all e-mail to an address, from every tenant",
		`notifyctl suppression add ada@example.org --reason "asked by phone"`,
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			added, err := db.Suppress(ctx, args[0], reason)
			if err != nil {
				return err
			}
			return say(a, added, "%s is suppressed in every tenant (%s).", added.Address, added.Reason)
		}))
	command.Flags().StringVar(&reason, "reason", "by hand", "why, for the list")
	return command
}

func (a *app) suppressionRemove() *cobra.Command {
	var batch int64
	command := a.command("remove [ADDRESS]", "Let an address get e-mail again, or all that one batch's bounces suppressed", `
		notifyctl suppression remove ada@example.org
		notifyctl suppression remove --batch 7`,
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			if (args[0] == "") == (batch == 0) {
				return problem.Input.Errorf("give either an address or --batch")
			} else if batch == 0 {
				removed, err := db.Unsuppress(ctx, args[0])
				if err != nil {
					return err
				}
				return say(a, removed, "%s is no longer suppressed.", removed.Address)
			}
			undone, err := db.UndoSuppressions(ctx, batch)
			if err != nil {
				return err
			}
			return say(a, undone, "Lifted %s that batch %d caused.%s", counted(undone.Removed, "suppression"), batch,
				textIf(undone.ComplaintsKept > 0, " Kept "+counted(undone.ComplaintsKept, "complaint")+"."))
		}))
	command.Flags().Var(identifier(&batch, "batch"), "batch", "lift those that this batch's bounces caused; complaints stay")
	return command
}

func (a *app) suppressionList() *cobra.Command {
	return a.command("list", "List the suppressed addresses", "notifyctl suppression list",
		a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
			return list(a, db.Suppressions(ctx), "ADDRESS SINCE REASON", func(s store.Suppression) []string {
				return []string{s.Address, when.Time(s.CreatedAt), s.Reason}
			})
		}))
}

func (a *app) suppressionImport() *cobra.Command {
	var options store.ImportOptions
	var reason string
	reading := contactfile.Options{OnlyAddresses: true}
	command := a.command("import FILE", `Suppress every address in a CSV file or workbook, or standard input for -

		The file is read as "contact import" reads it, but only its addresses count.`,
		"notifyctl suppression import bounces.csv --reason \"bounced at our last provider\"",
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			result, err := readContacts(a, args[0], reading, func(rows *contactfile.Reader) (store.SuppressionImport, error) {
				return db.ImportSuppressions(ctx, rows, reason, options)
			})
			if err != nil {
				return err
			}
			return show(a, result, func(t *screen.Table) {
				t.Field("Added", number(result.Added))
				t.Field("Unchanged", number(result.Unchanged))
				describeRejects(t, result.Rejects)
				if result.DryRun {
					t.Row("This was a dry run. Nothing changed.")
				}
			})
		}))
	flags := command.Flags()
	flags.StringVar(&reason, "reason", "imported", "why, for the list")
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the summary, and change nothing")
	flags.BoolVar(&options.SkipInvalid, "skip-invalid", false, "leave out bad rows, and import the rest")
	addReadingFlags(flags, &reading)
	return command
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
			result, err := busy(a, "reading Resend's list", func() (feedback.Synced, error) {
				return feedback.SyncResend(ctx, db, api, rate)
			})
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
