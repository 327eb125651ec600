package cmd

import (
	"context"
	"net/mail"
	"net/url"
	"strings"

	"notifyctl/channels/eml"
	"notifyctl/internal/compose"
	"notifyctl/internal/problem"
	"notifyctl/internal/seal"
	"notifyctl/store"
)

// connect opens the database, whatever state its schema is in.
func (a *app) connect(ctx context.Context) (*store.Store, error) {
	url, err := a.settings.require("DATABASE_URL", "postgres://user:password@host:5432/database")
	if err != nil {
		return nil, err
	}
	return store.Connect(ctx, url)
}

// openStore opens a database whose schema is the one that this binary was built for.
func (a *app) openStore(ctx context.Context) (*store.Store, error) {
	db, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := db.Schema.Check(ctx); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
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
	return db.Keys.Use(ctx, ring)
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
	return u, err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil &&
		!strings.ContainsAny(text, " <>\"")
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

// composeSettings leaves From empty if that is not set. Whoever sends e-mail finds out from mailer.
func (a *app) composeSettings() (settings compose.Settings, err error) {
	settings.Log = a.log
	settings.From, _ = a.from()
	if settings.AppURL, err = a.appURL(); err != nil {
		return settings, err
	}
	settings.ReturnAddress = a.settings.get("NOTIFY_RETURN_ADDRESS")
	if settings.ReturnAddress != "" && !eml.IsAddress(settings.ReturnAddress) {
		return settings, problem.Failure.Errorf("NOTIFY_RETURN_ADDRESS is not a bare address").Then("write it as bounces@example.org")
	}
	settings.UnsubscribeURL, err = a.unsubscribeURL()
	return settings, err
}
