package cmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/problem"
	"notifyctl/internal/when"
	"notifyctl/store"
	"notifyctl/store/queue"
)

// deliveriesOnScreen is the default --limit for a table. JSON and CSV have none.
const deliveriesOnScreen = 200

func (a *app) deliveryCommand() *cobra.Command {
	return menu("delivery", "Find out what became of a message, and retry or cancel it", "",
		a.deliveryList(), a.deliveryShow(), a.deliveryRetry(), a.deliveryCancel())
}

func addFilterFlags(command *cobra.Command, f *store.Filter) {
	flags := command.Flags()
	flags.Var(nonEmpty(&f.Contact), "contact", "only to the contact with this `id`")
	flags.Var(address(&f.Email), "email", "only e-mail to this address")
	flags.Var(nonEmpty(&f.Kind), "kind", "only of this kind")
	flags.Var(nonEmpty(&f.Key), "key", "only with this key")
	flags.Var(identifier(&f.Batch, "batch"), "batch", "only of this batch")
	flags.Var(nonEmpty((*string)(&f.Channel)), "channel", "only on this channel: email, push or a declared one")
	flags.Var(deliveryStatus(&f.Status), "status", "only with this status")
	flags.Var(period(&f.Since, 0, time.Millisecond), "since", "only those queued in this period, such as 24h")
}

func statusCell(d store.Delivery) string {
	status := string(d.Status)
	if d.ProviderStatus != nil {
		status += ", " + *d.ProviderStatus
	}
	return status + textIf(d.MaybeDuplicate, ", maybe_duplicate")
}

// messageCell names a delivery's batch, or its kind and key. The subject cannot be shown, as it is sealed or erased.
func messageCell(d store.Delivery) string {
	if d.BatchID != nil {
		return "batch " + number(*d.BatchID)
	}
	return strings.TrimSpace(orEmpty(d.Kind) + " " + orEmpty(d.Key))
}

func (a *app) deliveryList() *cobra.Command {
	var filter store.Filter
	var limit int
	command := a.command("list", "List deliveries, newest first, of all tenants unless one is named", `
		notifyctl delivery list --email ada@example.org
		notifyctl delivery list --status failed --since 24h --json`,
		a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
			toScreenful := limit < 0 && !a.json && !a.csv
			if toScreenful {
				limit = deliveriesOnScreen
			}
			filter.Tenant = a.namedTenant()
			shown := 0
			err := list(a, db.Deliveries(ctx, filter, max(limit, 0)), "ID TENANT CHANNEL ADDRESS MESSAGE STATUS TIME REASON",
				func(d store.Delivery) []string {
					shown++
					return []string{
						number(d.ID), d.Tenant, string(d.Channel), orEmpty(d.Address), messageCell(d), statusCell(d),
						moment(cmp.Or(d.FinishedAt, d.DueAt)), orEmpty(d.Reason),
					}
				})
			if toScreenful && shown == limit {
				a.note("These are the newest %d; --limit 0 lists all.", limit)
			}
			return err
		}))
	addFilterFlags(command, &filter)
	command.Flags().Var(integer(&limit, -1, 0, maxCount), "limit",
		"list at most this many, 0 for all (default 200, and all with --json or --csv)")
	return command
}

// story returns the delivery that an argument names, and checks it against --tenant.
func (a *app) story(ctx context.Context, db *store.Store, arg string) (story store.Story, err error) {
	id, err := parseID("delivery", arg)
	if err == nil {
		story, err = db.Story(ctx, id)
	}
	if err == nil {
		_, err = a.tenant(ctx, db, story.Tenant)
	}
	return story, err
}

func (a *app) deliveryShow() *cobra.Command {
	var withContent bool
	command := a.command("show ID", "Tell one delivery's story: each try, and the provider's words", `
		notifyctl delivery show 1042
		notifyctl delivery show 1042 --content`,
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			story, err := a.story(ctx, db, args[0])
			if err != nil {
				return err
			}
			if withContent {
				return a.showContent(ctx, db, story.Delivery)
			}
			return show(a, story, func(t *screen.Table) { describeStory(t, story) })
		}))
	command.Flags().BoolVar(&withContent, "content", false, "print the message in place of its story, if it is unsent or its kind keeps it")
	return command
}

func (a *app) showContent(ctx context.Context, db *store.Store, delivery store.Delivery) error {
	if err := a.useKeys(ctx, db); err != nil {
		return err
	}
	previewer, err := a.previewer(db)
	if err != nil {
		return err
	}
	mail, err := previewer.Delivery(ctx, delivery)
	if err != nil {
		return err
	}
	return a.showMail(mail, false)
}

func describeStory(t *screen.Table, s store.Story) {
	t.Field("Delivery", number(s.ID))
	t.Field("Tenant", s.Tenant)
	t.Field("Contact", orEmpty(s.Contact))
	t.Field("To", strings.TrimSpace(string(s.Channel)+" "+orEmpty(s.Address)))
	t.Field("Message", messageCell(s.Delivery))
	t.Field("Status", statusCell(s.Delivery))
	t.Field("Reason", orEmpty(s.Reason))
	t.Field("Attempts", number(s.Attempts))
	t.Field("Provider's id", orEmpty(s.ProviderID))
	t.Field("Idempotency key", orEmpty(s.IdempotencyKey))
	t.Field("Due", moment(s.DueAt))
	t.Field("Expires", moment(s.ExpiresAt))
	summary := func(d store.Delivery) string {
		return fmt.Sprintf("delivery %d, %s %s: %s", d.ID, d.Channel, orEmpty(d.Address), statusCell(d))
	}
	for _, digest := range s.Digest {
		t.Field("Digest", summary(digest))
	}
	for _, other := range s.Related {
		t.Field("Also", summary(other)+" "+orEmpty(other.Reason))
	}
	t.Field(when.Time(s.CreatedAt), "queued")
	for _, try := range s.Tries {
		t.Field(when.Time(try.At), try.Outcome+": "+try.Reason)
	}
	if s.FinishedAt != nil {
		t.Field(moment(s.FinishedAt), string(s.Status))
	}
	if s.ProviderAt != nil {
		t.Field(moment(s.ProviderAt), orEmpty(s.ProviderStatus)+textIf(s.ProviderDetail != nil, ": "+orEmpty(s.ProviderDetail)))
	}
}

// chooseDeliveries returns the deliveries that an id or a filter names, among those with one of the statuses.
// It asks before a filter is acted on.
func (a *app) chooseDeliveries(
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
			ids, err := a.chooseDeliveries(ctx, db, "retry", args[0], filter, queue.Failed)
			if err != nil {
				return err
			}
			if err := a.renewTemplates(ctx, db, ids); err != nil {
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

// renewTemplates lets a retry profit from a mended template.
func (a *app) renewTemplates(ctx context.Context, db *store.Store, ids []int64) error {
	outdated, err := db.Queue.WithOutdatedTemplate(ctx, ids)
	if err != nil || len(outdated) == 0 {
		return err
	}
	if err := a.useKeys(ctx, db); err != nil {
		a.note("Warning: the earlier template stays for %s, because %s.", counted(len(outdated), "delivery"), err)
		return nil
	}
	renewed, err := db.Queue.RenewTemplates(ctx, outdated)
	if err == nil && renewed < len(outdated) {
		a.note("The earlier template stays for %s whose data does not fit the present one.", counted(len(outdated)-renewed, "delivery"))
	}
	return err
}

func (a *app) deliveryCancel() *cobra.Command {
	var filter store.Filter
	command := a.command("cancel [ID]", "Cancel unsent deliveries and their fallbacks, by id or filter", `
		notifyctl delivery cancel 1042
		notifyctl delivery cancel --tenant acme --kind billing.invoice_due --since 1h --yes`,
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			ids, err := a.chooseDeliveries(ctx, db, "cancel", args[0], filter, queue.Deferred, queue.Pending, queue.Sending)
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
