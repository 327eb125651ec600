package cmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/internal/when"
	"notifyctl/store"
)

func (a *app) pruneCommand() *cobra.Command {
	var age time.Duration
	var dryRun bool
	command := a.command("prune", `Remove old, finished work from all tenants

		It works in small steps beside live drains. Opt-outs, suppressions, unsubscribe links and
		dedupe keys stay.`, "notifyctl prune --older-than 30d --yes",
		a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
			describe := func(p store.Pruned) string {
				return fmt.Sprintf("%s and %s that finished before %s",
					counted(p.Deliveries, "delivery"), counted(p.Batches, "batch"), when.Time(p.Before))
			}
			prunable, err := db.Prunable(ctx, age)
			if err != nil {
				return err
			}
			if dryRun {
				return say(a, prunable, "This would remove %s.", describe(prunable))
			}
			if prunable.Deliveries+prunable.Batches > 0 {
				if err := a.confirm("remove " + describe(prunable)); err != nil {
					return err
				}
			}
			bar := a.progress("pruning", prunable.Deliveries)
			pruned, err := db.Prune(ctx, age, func(deliveries int64) { _ = bar.Add64(deliveries) })
			_ = bar.Finish()
			if err != nil {
				return err
			}
			return say(a, pruned, "Removed %s.", describe(pruned))
		}))
	command.Flags().Var(period(&age, 90*24*time.Hour, 0), "older-than", "remove what finished at least this long ago")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "count it, and remove nothing")
	return command
}
