package drain

import (
	"cmp"
	"context"
	"errors"
	"net/mail"
	"strconv"
	"strings"
	"time"

	"notifyctl/channels"
	"notifyctl/internal/letter"
	"notifyctl/internal/problem"
	"notifyctl/store"
)

// A delivery that lacks a setting is looked at again after this long.
const lackingSettingDelay = 5 * time.Second

var errNoAppURL = problem.Failure.Errorf("a notification has a url, but NOTIFY_APP_URL is not set").
	Then("set it to the application's origin; the notification stays queued")

// renderError is a delivery's own fault, which trying again will not mend.
type renderError struct{ error }

// Composer adds what a message's author does not write: the sender, the links and the footer.
type Composer struct {
	From mail.Address
	// AppURL is an origin without a trailing slash, and UnsubscribeURL holds {token}. Either may be empty.
	AppURL, UnsubscribeURL string
}

// Envelope is whom a mail is from and for.
type Envelope struct {
	Identity store.Identity
	To       string
	// Token makes the unsubscribe token. It is nil for required mail.
	Token func() string
}

// Mail renders one mail, with the footer and headers that its envelope calls for.
func (c Composer) Mail(envelope Envelope, render func(letter.Footer) (letter.Rendered, error)) (*channels.Mail, error) {
	from := mail.Address{Name: cmp.Or(envelope.Identity.FromName, c.From.Name), Address: c.From.Address}
	footer := letter.Footer{Sender: from.Name}
	if envelope.Token != nil && c.UnsubscribeURL != "" {
		footer.UnsubscribeURL = strings.ReplaceAll(c.UnsubscribeURL, "{token}", envelope.Token())
	}
	rendered, err := render(footer)
	if err != nil {
		return nil, renderError{err}
	}
	return &channels.Mail{
		From: from, To: envelope.To, ReplyTo: envelope.Identity.ReplyTo,
		Subject: rendered.Subject, Text: rendered.Text, HTML: rendered.HTML, UnsubscribeURL: footer.UnsubscribeURL,
	}, nil
}

// messageID is the same on every try. The time keeps it unique when a restored backup hands an id
// out again, since mail programs hide a message whose id they have seen.
func messageID(id int64, created time.Time) string {
	return strconv.FormatInt(created.UnixMicro(), 36) + "-" + strconv.FormatInt(id, 10)
}

func (c Composer) compose(ctx context.Context, db *store.Run, channel store.Channel, d *delivery) (message channels.Message, err error) {
	message.ID = messageID(d.ID, d.CreatedAt)
	var content store.Content
	if d.batch == nil {
		if content, err = db.Content(ctx, d.Claim); err != nil {
			return message, err
		}
	} else if d.batch.err != nil {
		return message, renderError{d.batch.err}
	}
	if channel == store.Push {
		message.Push, err = c.push(ctx, db, d, content)
		return message, err
	}

	link := ""
	if content.URL != "" {
		if link = c.AppURL + content.URL; c.AppURL == "" {
			return message, errNoAppURL
		}
	}
	envelope := Envelope{Identity: *d.identity, To: d.Address}
	if d.Optional {
		envelope.Token = func() string { return db.Tokens.For(d.Tenant, d.Address) }
	}
	message.Mail, err = c.Mail(envelope, func(footer letter.Footer) (letter.Rendered, error) {
		if d.batch != nil {
			return d.batch.template.Render(d.FieldValues, footer)
		}
		return letter.Notification(content.Subject, content.Body, content.HTML, link, footer), nil
	})
	return message, err
}

// push leaves out the body, which must never reach a lock screen.
func (c Composer) push(ctx context.Context, db *store.Run, d *delivery, content store.Content) (*channels.Push, error) {
	if d.batch != nil {
		content = store.Content{Subject: d.batch.template.Subject(d.FieldValues), URL: d.batch.spec.URL, PushBody: d.batch.spec.PushBody}
	}
	browser, err := db.Subscription(ctx, d.Claim)
	return &channels.Push{
		Subscription: channels.Subscription{Endpoint: browser.Endpoint, P256dh: browser.Keys.P256dh, Auth: browser.Keys.Auth},
		Title:        cmp.Or(content.PushTitle, content.Subject),
		Body:         content.PushBody,
		Link:         c.AppURL + cmp.Or(content.URL, "/"),
		TTL:          d.TTL,
		Repeat:       d.MaybeDuplicate,
	}, err
}

// cannotCompose fails a delivery that is itself at fault, and keeps any other queued.
func (l *lane) cannotCompose(d *delivery, err error) {
	setback := handBack(d)
	_, unrenderable := errors.AsType[renderError](err)
	switch {
	case unrenderable, errors.Is(err, store.ErrUnreadable):
		result := channels.Result{Outcome: channels.Rejected, Reason: channels.Scrub("not sent: " + err.Error())}
		setback = l.rules.decide(d.ID, d.Attempts, result)
		l.run.Log.Warn("cannot compose", "channel", l.Name, "delivery", d.ID, "reason", result.Reason)
	case errors.Is(err, errNoAppURL):
		setback = tried(d.ID, channels.Result{Outcome: channels.Unavailable, Reason: err.Error()})
		setback.DelaySeconds = lackingSettingDelay.Seconds()
		l.health.lacksSetting(err)
	default:
		l.run.fail(err)
	}
	l.completed.Add(1)
	l.setAside([]*delivery{d}, func(*delivery) store.Setback { return setback })
}
