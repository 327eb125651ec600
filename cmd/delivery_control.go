package cmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"notifyctl/internal/problem"
	"notifyctl/store"
	"notifyctl/store/queue"
)

// choose returns the deliveries that an id or a filter names, among those with one of the statuses.
// It asks before a filter is acted on.
func (a *app) choose(
	ctx context.Context, db *store.Store, verb, id string, filter store.Filter, statuses ...queue.Status,
) ([]int64, error) {
	hasFilter := filter != store.Filter{}
	if id != "" && hasFilter || id == "" && !hasFilter && a.tenantFlag == "" {
		return nil, problem.Input.Errorf("give either a delivery's id or a filter").Then("see `notifyctl delivery %s --help`", verb)
	}
	if id != "" {
		story, err := a.story(ctx, db, id)
		if err != nil {
			return nil, err
		}
		ids, err := db.Matching(ctx, store.Filter{ID: story.ID}, statuses...)
		if err == nil && len(ids) == 0 {
			err = problem.Refusal.Errorf("cannot %s delivery %d: it is %s", verb, story.ID, story.Status)
		}
		return ids, err
	}
	filter.Tenant = a.namedTenant()
	ids, err := db.Matching(ctx, filter, statuses...)
	if err == nil && len(ids) > 0 {
		err = a.confirm(fmt.Sprintf("%s %s of %s", verb, counted(len(ids), "delivery"),
			either(filter.Tenant != "", "tenant "+filter.Tenant, "any tenant")))
	}
	return ids, err
}

func (a *app) deliveryRetry() *cobra.Command {
	var filter store.Filter
	command := a.command("retry [ID]", "Queue failed deliveries again, by id or filter", `
		notifyctl delivery retry 1042
		notifyctl delivery retry --tenant acme --since 24h --yes`,
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			ids, err := a.choose(ctx, db, "retry", args[0], filter, queue.Failed)
			if err != nil {
				return err
			}
			retried, err := db.Retry(ctx, ids)
			if err != nil {
				return err
			}
			const why = "its batch was cancelled, its contact removed, or another channel took over"
			left := int64(len(ids)) - retried
			if left > 0 && args[0] != "" {
				return problem.Refusal.Errorf("cannot retry delivery %s: %s", args[0], why)
			} else if left > 0 {
				a.note("Left %s failed: for each, %s.", counted(left, "delivery"), why)
			}
			return say(a, map[string]int64{"retried": retried}, "Queued %s again.", counted(retried, "delivery"))
		}))
	addFilterFlags(command, &filter)
	return command
}

func (a *app) deliveryCancel() *cobra.Command {
	var filter store.Filter
	command := a.command("cancel [ID]", "Cancel unsent deliveries and their fallbacks, by id or filter", `
		notifyctl delivery cancel 1042
		notifyctl delivery cancel --tenant acme --kind billing.invoice_due --since 1h --yes`,
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			ids, err := a.choose(ctx, db, "cancel", args[0], filter, queue.Deferred, queue.Pending, queue.Sending)
			if err != nil {
				return err
			}
			cancelled, err := db.Cancel(ctx, ids)
			if err == nil {
				err = a.sweepUntil(ctx, db, func() (bool, error) { return db.CancelsSettled(ctx) })
			}
			if err != nil {
				return err
			}
			return say(a, map[string]int64{"cancelled": cancelled}, "Cancelled %s.", counted(cancelled, "delivery"))
		}))
	addFilterFlags(command, &filter)
	return command
}
