package cmd

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/message"
	"notifyctl/internal/message/jsonlfile"
	"notifyctl/internal/problem"
	"notifyctl/internal/when"
	"notifyctl/store"
	"notifyctl/store/queue"
)

func (a *app) sendCommand() *cobra.Command {
	var n store.Notification
	var jsonl, data string
	var attach []string
	var lifetime time.Duration
	command := a.command("send", `Queue a notification for the next drain

		With --jsonl, each line is a JSON object with the argument names of notify.send, and
		either all of them are queued or none.`, `
		notifyctl send --email ada@example.org --subject "Your order is ready" --body "Pick it up before six."
		notifyctl send --contact u17 --kind billing.invoice_due --subject "Invoice 42 is due" --url /invoices/42 --key invoice-42
		notifyctl send --contact u17 --kind billing.invoice --data invoice.json --attach 42.pdf
		notifyctl send --jsonl reminders.jsonl`,
		a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
			if err := a.useKeys(ctx, db); err != nil {
				return err
			}
			if jsonl != "" {
				return a.sendLines(ctx, db, jsonl)
			}
			if lifetime > 0 {
				n.ExpiresAt = slices.MaxFunc([]time.Time{n.SendAt, time.Now()}, time.Time.Compare).Add(lifetime)
			}
			var err error
			if n.Data, err = a.readData(data); err != nil {
				return err
			}
			if n.Attachments, err = message.ReadAttachments(attach); err != nil {
				return err
			}
			if err := n.CheckRenderedSize(); err != nil {
				return problem.Input.Errorf("%w", err)
			}
			return a.sendOne(ctx, db, n)
		}))
	flags := command.Flags()
	flags.Var(nonEmpty(&n.Contact), "contact", "the recipient's contact `id`")
	flags.Var(address(&n.Email), "email", "a bare address; with --contact, the mail goes to this address alone")
	flags.StringVar(&n.Subject, "subject", "", "the subject")
	flags.StringVar(&n.Body, "body", "", "the plain `text`")
	flags.StringVar(&n.HTML, "html", "", "your own HTML part")
	flags.StringVar(&n.URL, "url", "", "a `path` on NOTIFY_APP_URL to link to")
	flags.StringVar(&n.PushTitle, "push-title", "", "the push's title (default the subject)")
	flags.StringVar(&n.PushBody, "push-body", "", "the push's text; --body is never pushed")
	flags.StringVar(&n.FromName, "from-name", "", "the sender's `name`, in place of the template's and the tenant's")
	flags.StringVar(&n.ReplyTo, "reply-to", "", "the `address` that replies go to")
	flags.StringVar(&n.Thread, "thread", "", "any `text`; mails with the same one form a conversation")
	flags.Var(nonEmpty(&data), "data", "for the kind's template: a JSON `object`, or a file that holds one")
	flags.Var(nonEmpty(&n.Locale), "locale", "the language, in place of the contact's")
	flags.StringArrayVar(&attach, "attach", nil, "attach this `file`")
	flags.Var(nonEmpty(&n.Kind), "kind", "a declared kind (default required e-mail)")
	flags.Var(nonEmpty(&n.Key), "key", "send only once for this key, kind and recipient")
	flags.BoolVar(&n.Replace, "replace", false, "cancel what is unsent under the key, and queue this in its place")
	flags.Var(nonEmpty(&n.DigestKey), "digest-key", "fold it only with items that have this key")
	flags.Var(instant(&n.SendAt), "at", `not before this time: RFC 3339, or "2027-07-01 09:00 Europe/Amsterdam"`)
	flags.Var(instantOrPeriod(&n.ExpiresAt, &lifetime), "expires",
		"skip it if it is still unsent at this time, or this long after it is due: 15m")
	flags.BoolVar(&n.Urgent, "urgent", false, "send it ahead of all other work")
	var forOne []string
	flags.VisitAll(func(flag *pflag.Flag) { forOne = append(forOne, flag.Name) })
	flags.Var(nonEmpty(&jsonl), "jsonl", "queue many from a `file`, or - for standard input")
	command.MarkFlagsOneRequired("contact", "email", "jsonl")
	for _, flag := range forOne {
		command.MarkFlagsMutuallyExclusive("jsonl", flag)
	}
	return command
}

func (a *app) sendOne(ctx context.Context, db *store.Store, n store.Notification) (err error) {
	if n.Tenant, err = a.tenant(ctx, db, ""); err != nil {
		return err
	}
	results, err := db.Enqueue(ctx, each([]store.Notification{n}))
	if err != nil {
		return err
	}
	result := results[0]
	if !result.Created {
		return say(a, result, "That key was seen before, as notification %d. Nothing new was queued.", result.ID)
	}
	if !a.json {
		story, err := db.Story(ctx, result.ID)
		if err == nil && story.Status == queue.Skipped && len(story.Related) == 0 {
			return say(a, result, "Notification %d will not be sent: %s.", result.ID, orEmpty(story.Reason))
		}
		// A digest or quiet hours may have put it off.
		if err == nil && story.DueAt != nil && story.DueAt.After(story.CreatedAt) {
			n.SendAt = *story.DueAt
		}
	}
	return say(a, result, "Queued notification %d%s.", result.ID, textIf(!n.SendAt.IsZero(), " for "+when.Time(n.SendAt)))
}

func (a *app) sendLines(ctx context.Context, db *store.Store, path string) error {
	file, err := a.input(path)
	if err != nil {
		return err
	}
	defer file.Close()
	defaultTenant := sync.OnceValues(func() (string, error) { return a.tenant(ctx, db, "") })
	results, err := busy(a, "queueing", func() ([]store.Enqueued, error) {
		return db.Enqueue(ctx, jsonlfile.Read(file, func(named string) (string, error) {
			if named == "" {
				return defaultTenant()
			}
			return a.tenant(ctx, db, named)
		}))
	})
	if err != nil {
		return fmt.Errorf("%s: %w", inputName(path), err)
	}
	if a.json {
		return screen.JSONLines(a.stdout, each(results))
	}
	created := 0
	for _, result := range results {
		if result.Created {
			created++
		}
	}
	return say(a, created, "Queued %s; %d had a key that was seen before.", counted(created, "notification"), len(results)-created)
}
