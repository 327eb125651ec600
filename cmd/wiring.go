package cmd

import (
	"cmp"
	"context"
	"fmt"
	"net/mail"
	"net/netip"
	"net/url"
	"strings"

	"notifyctl/channels"
	"notifyctl/channels/eml"
	"notifyctl/channels/file"
	"notifyctl/channels/push"
	"notifyctl/channels/resend"
	"notifyctl/channels/smtp"
	"notifyctl/drain"
	"notifyctl/internal/problem"
	"notifyctl/internal/seal"
	"notifyctl/store"
)

func (a *app) databaseURL() (string, error) {
	return a.settings.require("DATABASE_URL", "postgres://user:password@host:5432/database")
}

func (a *app) openStore(ctx context.Context) (*store.Store, error) {
	url, err := a.databaseURL()
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, url)
}

func (a *app) keyring() (*seal.Keyring, error) {
	list, err := a.settings.require("NOTIFY_SECRET_KEY", "this installation's key (`notifyctl init` makes a first one)")
	if err != nil {
		return nil, err
	}
	ring, err := seal.Parse(list)
	if err != nil {
		return nil, problem.Failure.Errorf("NOTIFY_SECRET_KEY: %w", err).Then("`openssl rand -base64 32` makes one")
	}
	return ring, nil
}

func (a *app) useKeys(ctx context.Context, db *store.Store) error {
	ring, err := a.keyring()
	if err != nil {
		return err
	}
	return db.UseKeys(ctx, ring)
}

func (a *app) from() (mail.Address, error) {
	const form = "`Name <address>` or a bare address"
	setting, err := a.settings.require("NOTIFY_FROM", "the sender, as "+form)
	if err != nil {
		return mail.Address{}, err
	}
	from, err := mail.ParseAddress(setting)
	// People write `Acme, Inc. <hello@acme.example>` without the quotes that RFC 5322 wants.
	if open := strings.LastIndexByte(setting, '<'); err != nil && open > 0 && !strings.ContainsAny(setting[:open], "<>@\"\r\n") {
		if from, err = mail.ParseAddress(setting[open:]); err == nil {
			from.Name = strings.TrimSpace(setting[:open])
		}
	}
	if err != nil || !eml.IsAddress(from.Address) {
		return mail.Address{}, problem.Failure.Errorf("NOTIFY_FROM is not one sender").Then("write it as %s", form)
	}
	return *from, nil
}

// webURL parses an absolute http or https URL without credentials.
func webURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil && !strings.ContainsAny(text, " <>\"")
}

func (a *app) appURL() (string, error) {
	setting := a.settings.get("NOTIFY_APP_URL")
	if setting == "" {
		return "", nil
	}
	u, ok := webURL(setting)
	if !ok || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return "", problem.Failure.Errorf("NOTIFY_APP_URL is not an origin").Then("write it as https://app.example.org, without a path")
	}
	return u.Scheme + "://" + u.Host, nil
}

func (a *app) unsubscribeURL() (string, error) {
	setting := a.settings.get("NOTIFY_UNSUBSCRIBE_URL")
	if _, ok := webURL(setting); setting != "" && (!ok || !strings.Contains(setting, "{token}")) {
		return "", problem.Failure.Errorf("NOTIFY_UNSUBSCRIBE_URL is not a URL with {token} in it").
			Then("write it as https://app.example.org/unsubscribe/{token}")
	}
	return setting, nil
}

// composer leaves From empty if that is not set. Whoever sends e-mail finds out from mailer.
func (a *app) composer() (composer drain.Composer, err error) {
	composer.From, _ = a.from()
	if composer.AppURL, err = a.appURL(); err != nil {
		return composer, err
	}
	composer.UnsubscribeURL, err = a.unsubscribeURL()
	return composer, err
}

// mailer is the e-mail provider that NOTIFY_MAILER picks. It connects to nothing yet.
func (a *app) mailer(concurrency int) (channels.Sender, error) {
	from, err := a.from()
	if err != nil {
		return nil, err
	}
	setting := cmp.Or(a.settings.get("NOTIFY_MAILER"), "resend")
	switch scheme, rest, _ := strings.Cut(setting, "://"); {
	case setting == "resend":
		key, err := a.settings.require("RESEND_API_KEY", "your Resend key (or choose another NOTIFY_MAILER)")
		if err != nil {
			return nil, err
		}
		return asSender(resend.New(resend.Config{APIKey: key, BaseURL: a.settings.get("RESEND_BASE_URL"), Concurrency: concurrency, From: from}))
	case scheme == "smtp", scheme == "smtps":
		return asSender(smtp.New(smtp.Config{URL: setting, Concurrency: concurrency, From: from}))
	case scheme == "file" && strings.HasPrefix(rest, "/"):
		if unescaped, err := url.PathUnescape(rest); err == nil {
			rest = unescaped
		}
		return asSender(file.New(rest))
	}
	return nil, problem.Failure.Errorf("NOTIFY_MAILER is not a mailer").
		Then("set it to resend, smtp://user:password@host:587, smtps://user:password@host:465 or file:///absolute/directory")
}

// asSender keeps a nil pointer out of the interface.
func asSender[S channels.Sender](sender S, err error) (channels.Sender, error) {
	if err != nil {
		return nil, err
	}
	return sender, nil
}

func (a *app) vapidSubject() (string, error) {
	subject, err := a.settings.require("NOTIFY_VAPID_SUBJECT", "a mailto: or https: contact for the push services")
	if err != nil {
		return "", err
	}
	if err := push.CheckSubject(subject); err != nil {
		return "", fmt.Errorf("NOTIFY_VAPID_SUBJECT: %w", err)
	}
	return subject, nil
}

func (a *app) pushAllow() (allow []netip.Prefix, err error) {
	for _, cidr := range commaSeparated(a.settings.get("NOTIFY_PUSH_ALLOW")) {
		prefix, err := netip.ParsePrefix(cidr)
		if err != nil {
			return nil, problem.Failure.Errorf("NOTIFY_PUSH_ALLOW: %q is not a CIDR", cidr).Then("write it as 10.1.0.0/16 or 127.0.0.1/32")
		}
		allow = append(allow, prefix)
	}
	return allow, nil
}

// pusher is the push provider. It connects to nothing yet.
func (a *app) pusher(ctx context.Context, db *store.Store, concurrency int) (channels.Sender, error) {
	subject, err := a.vapidSubject()
	if err != nil {
		return nil, err
	}
	if _, err := a.settings.require("NOTIFY_APP_URL", "the application's origin, which a push opens"); err != nil {
		return nil, err
	}
	allow, err := a.pushAllow()
	if err != nil {
		return nil, err
	}
	key, err := db.VAPIDKey(ctx)
	if err != nil {
		return nil, err
	} else if key.Public == "" {
		return nil, problem.Failure.Errorf("there is no VAPID key").Then("run `notifyctl push key`, with --import if browsers subscribed under another")
	}
	return asSender(push.New(push.Config{Keys: push.KeyPair(key), Subject: subject, Allow: allow, Concurrency: concurrency}))
}
