package cmd

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"notifyctl/channels/push"
	"notifyctl/internal/problem"
	"notifyctl/internal/textio"
	"notifyctl/internal/when"
	"notifyctl/store"
)

const maxPushInputBytes = 64 << 10

func (a *app) pushCommand() *cobra.Command {
	return menu("push", "Keep the VAPID key and people's browsers", "", a.pushKey(), a.pushSubscribe(), a.pushUnsubscribe(), a.pushList())
}

func (a *app) pushKey() *cobra.Command {
	var path string
	command := a.command("key", "Print the public VAPID key, making the pair if there is none", `
		notifyctl push key
		notifyctl push key --import vapid.json`,
		a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
			if err := a.useKeys(ctx, db); err != nil {
				return err
			}
			pair, err := a.keyPair(path)
			if err != nil {
				return err
			}
			public, err := db.StoreVAPIDKey(ctx, store.VAPIDKey(pair), path != "")
			if err != nil {
				return err
			}
			return say(a, map[string]string{"public_key": public}, "%s", public)
		}))
	command.Flags().Var(nonEmpty(&path), "import", "use the pair in this `file`, so that existing subscriptions keep working")
	return command
}

// keyPair is the one in the file at path, or without a path a new one.
func (a *app) keyPair(path string) (push.KeyPair, error) {
	if path == "" {
		return push.GenerateKeys()
	}
	return readInput(a, path, func(r io.Reader) (push.KeyPair, error) {
		text, err := textio.Read(r, maxPushInputBytes)
		if err != nil {
			return push.KeyPair{}, err
		}
		return push.ParseKeys(text)
	})
}

// readSubscription checks only that it is JSON. The rules are the database's.
func readSubscription(r io.Reader) ([]byte, error) {
	text, err := textio.Read(r, maxPushInputBytes)
	if err == nil && !json.Valid(text) {
		err = errors.New("expected a browser's PushSubscription, as JSON")
	}
	return text, err
}

func readEndpoint(r io.Reader) (string, error) {
	var subscription struct{ Endpoint string }
	text, err := readSubscription(r)
	if err == nil && json.Unmarshal(text, &subscription) != nil {
		err = errors.New("not a PushSubscription")
	}
	return subscription.Endpoint, err
}

func addContactFlag(command *cobra.Command, contact *string) {
	command.Flags().Var(nonEmpty(contact), "contact", "the browser's owner, by contact `id`")
	cobra.CheckErr(command.MarkFlagRequired("contact"))
}

func (a *app) pushSubscribe() *cobra.Command {
	var contact, label string
	command := a.command("subscribe", `Give a contact the browser whose PushSubscription JSON is on standard input

		A browser belongs to one person: anyone else who had it loses it.`,
		`notifyctl push subscribe --contact u17 --label "Firefox on Linux" < subscription.json`,
		a.withTenant(func(ctx context.Context, db *store.Store, tenant string, _ []string) error {
			if err := a.useKeys(ctx, db); err != nil {
				return err
			}
			subscription, err := readInput(a, "-", readSubscription)
			if err != nil {
				return err
			}
			browser, err := db.Subscribe(ctx, tenant, contact, label, subscription)
			if err != nil {
				return err
			}
			return say(a, browser, "Subscribed browser %d for contact %s.", browser.ID, contact)
		}))
	addContactFlag(command, &contact)
	command.Flags().StringVar(&label, "label", "", "what to call the browser in lists")
	return command
}

func (a *app) pushUnsubscribe() *cobra.Command {
	var contact, endpoint string
	var id int64
	command := a.command("unsubscribe", "Retire one of a contact's browsers: by id, by endpoint, or by its JSON on standard input", `
		notifyctl push unsubscribe --contact u17 --id 3
		notifyctl push unsubscribe --contact u17 < subscription.json`,
		a.withTenant(func(ctx context.Context, db *store.Store, tenant string, _ []string) (err error) {
			if id == 0 && endpoint == "" {
				if endpoint, err = readInput(a, "-", readEndpoint); err != nil {
					return err
				}
			}
			var had bool
			if id != 0 {
				had, err = db.UnsubscribeBrowser(ctx, tenant, contact, id)
			} else {
				had, err = db.UnsubscribeEndpoint(ctx, tenant, contact, endpoint)
			}
			if err != nil {
				return err
			} else if !had {
				return problem.Input.Errorf("contact %q has no such browser", contact).Then("`notifyctl push list` shows who has which")
			}
			return say(a, map[string]bool{"unsubscribed": true}, "Retired that browser for contact %s.", contact)
		}))
	addContactFlag(command, &contact)
	command.Flags().Var(identifier(&id, "push"), "id", "the browser's id in the list")
	command.Flags().Var(nonEmpty(&endpoint), "endpoint", "the browser's endpoint `URL`")
	command.MarkFlagsMutuallyExclusive("id", "endpoint")
	return command
}

func (a *app) pushList() *cobra.Command {
	var contact string
	command := a.command("list", "List the subscribed browsers", "notifyctl push list --contact u17",
		a.withTenant(func(ctx context.Context, db *store.Store, tenant string, _ []string) error {
			return list(a, db.Browsers(ctx, tenant, contact), "ID CONTACT SINCE EXPIRES LABEL", func(b store.Browser) []string {
				return []string{number(b.ID), b.Contact, when.Time(b.CreatedAt), moment(b.ExpiresAt), b.Label}
			})
		}))
	command.Flags().Var(nonEmpty(&contact), "contact", "only those of the contact with this `id`")
	return command
}
