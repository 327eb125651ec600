// Package compose turns a claimed delivery into the message that a provider is given. It finds the
// template and the values, and adds what no author writes: the sender, the links and the headers.
package compose

import (
	"cmp"
	"context"
	"errors"

	"notifyctl/channels"
	"notifyctl/internal/message"
	"notifyctl/internal/problem"
	"notifyctl/internal/render"
	"notifyctl/store/queue"
	"notifyctl/store/secrets"
)

// ErrLacksSetting marks a message that needs a setting which is missing. Others are not held up by it.
var ErrLacksSetting = problem.Failure.Errorf("a notification has a url, but NOTIFY_APP_URL is not set").
	Then("set it to the application's origin; the notification stays queued")

// Fault is an error in one delivery's content, which trying again will not mend.
type Fault struct{ error }

// Composer composes one provider's messages. It is safe for concurrent use.
type Composer struct {
	settings Settings
	db       *queue.Queue
	form     channels.Form
	cache    *cache
	ids      message.MessageIDs
}

// New returns a composer for messages of one form.
func New(ctx context.Context, db *queue.Queue, settings Settings, form channels.Form) (*Composer, error) {
	ids, err := db.MessageIDs(ctx)
	settings.Tokens = ids.Tokens.For
	return &Composer{settings: settings, db: db, form: form, cache: newCache(db, form == channels.AsMail), ids: ids}, err
}

// Prepare loads in bulk what composing these claims would otherwise load with a query each.
func (c *Composer) Prepare(ctx context.Context, claims []*queue.Claim) error {
	if err := c.db.LoadDigests(ctx, claims); err != nil {
		return err
	}
	if err := c.cache.loadBatchAddresses(ctx, claims); err != nil {
		return err
	}
	return c.cache.loadIdentities(ctx, claims)
}

// Message composes one delivery. Its error is a Fault, ErrLacksSetting, or else the database's.
func (c *Composer) Message(ctx context.Context, claim *queue.Claim) (channels.Message, error) {
	message, err := c.message(ctx, claim)
	return message, unreadableIsFault(err)
}

func unreadableIsFault(err error) error {
	if errors.Is(err, secrets.ErrUnreadable) {
		return Fault{err}
	}
	return err
}

func (c *Composer) message(ctx context.Context, claim *queue.Claim) (message channels.Message, err error) {
	message.ID = c.ids.For(claim.ID, claim.CreatedAt)
	content, err := c.Content(ctx, claim)
	if err != nil {
		return message, err
	}
	identity, err := c.cache.identity(ctx, claim.Tenant)
	if err != nil {
		return message, err
	}
	if c.form == channels.AsMail {
		envelope := Envelope{
			Identity: identity, To: claim.Address, Kind: claim.Kind, ContactRef: claim.ContactRef, Optional: claim.Optional, Delivery: claim.ID,
		}
		message.Mail, err = c.settings.Mail(envelope, content)
	} else {
		message.Alert, err = c.alert(ctx, claim, identity, content)
	}
	return message, err
}

func (c *Composer) alert(ctx context.Context, claim *queue.Claim, identity queue.Identity, content Content) (*channels.Alert, error) {
	rendered, err := renderAs((*render.Template).Alert, content, c.settings.frame(identity), c.settings.Log)
	if err != nil {
		return nil, renderError(err)
	}
	secret, err := c.db.Subscription(ctx, claim)
	// A click on a push always opens a page. Without a link, that should be the tenant's own application.
	if secret != nil && rendered.Link == "" && identity.AppURL != "" {
		rendered.Link = identity.AppURL + "/"
	}
	return &channels.Alert{
		Tenant: cmp.Or(claim.ContactTenant, identity.Tenant), Contact: claim.Contact, Kind: claim.Kind, Locale: cmp.Or(content.Values.Locale, identity.Locale),
		Address: claim.Address, Secret: secret,
		Title: rendered.Title, Text: rendered.Text, Subject: rendered.Subject, Body: rendered.Body, Link: rendered.Link,
		Created: claim.CreatedAt, TTL: claim.TTL, Prompt: claim.Prompt, Repeat: claim.MaybeDuplicate,
	}, err
}

// renderError tells a missing setting from a fault of the delivery.
func renderError(err error) error {
	if errors.Is(err, render.ErrNoAppURL) {
		return ErrLacksSetting
	}
	return Fault{err}
}
