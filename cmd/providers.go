package cmd

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"notifyctl/channels"
	"notifyctl/channels/file"
	"notifyctl/channels/push"
	"notifyctl/channels/resend"
	"notifyctl/channels/smtp"
	"notifyctl/channels/webhook"
	"notifyctl/drain"
	"notifyctl/internal/problem"
	"notifyctl/store"
	"notifyctl/store/queue"
)

// The settings that name a mailer.
const mainMailer, backupMailer = "NOTIFY_MAILER", "NOTIFY_BACKUP_MAILER"

// provider says how a channel is sent. With a file mailer, nothing leaves the machine on any channel.
func (a *app) provider(db *store.Store, channel queue.Channel, options drainOptions) drain.Provider {
	var provider drain.Provider
	switch channel {
	case queue.Email:
		return a.emailProvider(options)
	case queue.Push:
		provider = drain.Provider{Form: channels.AsAlert, Rate: options.pushRate}
		provider.Open = func(ctx context.Context) (channels.Sender, error) { return a.pusher(ctx, db, options.concurrency) }
	default:
		provider = a.declaredProvider(channel, options)
	}
	if a.writesFiles() {
		provider.Open = func(context.Context) (channels.Sender, error) { return a.fileSender(mainMailer, channel) }
	}
	return provider
}

func (a *app) emailProvider(options drainOptions) drain.Provider {
	open := func(setting string) func(context.Context) (channels.Sender, error) {
		return func(context.Context) (channels.Sender, error) { return a.mailer(setting, options.concurrency) }
	}
	provider := drain.Provider{Form: channels.AsMail, Rate: options.rate, Open: open(mainMailer)}
	if a.hasBackup() {
		provider.Backup = &drain.Provider{Form: channels.AsMail, Rate: options.backupRate, Open: open(backupMailer)}
	}
	return provider
}

func (a *app) declaredProvider(channel queue.Channel, options drainOptions) drain.Provider {
	provider := drain.Provider{Form: channels.AsAlert}
	name := string(channel)
	setting := func(suffix string) string { return a.settings.get(webhook.Setting(name, suffix)) }
	var rateErr error
	if rate := setting("RATE"); rate != "" {
		rateErr = perSecond(&provider.Rate).Set(rate)
	}
	provider.Open = func(context.Context) (channels.Sender, error) {
		if rateErr != nil {
			return nil, fmt.Errorf("%s: %w", webhook.Setting(name, "RATE"), rateErr)
		}
		return webhook.New(webhook.Config{Name: name, URL: setting("URL"), Secret: setting("SECRET"), Concurrency: options.concurrency})
	}
	return provider
}

// writesFiles reports whether this is a rehearsal, in which nothing leaves the machine. A mistyped directory is one too.
func (a *app) writesFiles() bool {
	return strings.HasPrefix(strings.ToLower(a.settings.get(mainMailer)), "file:")
}

func (a *app) hasBackup() bool { return a.settings.get(backupMailer) != "" && !a.writesFiles() }

// mailer is the e-mail provider that a setting names. It connects to nothing yet.
func (a *app) mailer(setting string, concurrency int) (channels.Sender, error) {
	from, err := a.from()
	if err != nil {
		return nil, err
	}
	mailer := cmp.Or(a.settings.get(setting), "resend")
	if setting == backupMailer && mailer == cmp.Or(a.settings.get(mainMailer), "resend") {
		return nil, problem.Failure.Errorf("%s is the same as %s", backupMailer, mainMailer).Then("name another mailer, or unset it")
	}
	switch {
	case mailer == "resend":
		key, err := a.settings.require("RESEND_API_KEY", "your Resend key (or choose another "+setting+")")
		if err != nil {
			return nil, err
		}
		return resend.New(resend.Config{APIKey: key, BaseURL: a.settings.get("RESEND_BASE_URL"), Concurrency: concurrency, From: from})
	case strings.HasPrefix(mailer, "smtp://"), strings.HasPrefix(mailer, "smtps://"):
		return smtp.New(smtp.Config{URL: mailer, Concurrency: concurrency, From: from})
	}
	return a.fileSender(setting, queue.Email)
}

func (a *app) fileSender(setting string, channel queue.Channel) (channels.Sender, error) {
	path, ok := strings.CutPrefix(a.settings.get(setting), "file:///")
	if !ok {
		return nil, problem.Failure.Errorf("%s is not a mailer", setting).
			Then("set it to resend, smtp://user:password@host:587, smtps://user:password@host:465 or file:///absolute/directory")
	}
	if unescaped, err := url.PathUnescape(path); err == nil {
		path = unescaped
	}
	return file.New("/"+path, string(channel)), nil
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
	subject := a.settings.get("NOTIFY_VAPID_SUBJECT")
	if err := push.CheckSubject(subject); err != nil {
		return nil, err
	}
	if _, err := a.settings.require("NOTIFY_APP_URL", "the application's origin, which a push opens"); err != nil {
		return nil, err
	}
	origin, err := a.appURL()
	if err != nil {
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
		return nil, problem.Failure.Errorf("there is no VAPID key").
			Then("run `notifyctl push key`, with --import if browsers subscribed under another")
	}
	return push.New(push.Config{Keys: push.KeyPair(key), Subject: subject, AppURL: origin, Allow: allow, Concurrency: concurrency})
}
