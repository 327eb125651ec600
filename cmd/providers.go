package cmd

import (
	"context"
	"fmt"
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
	if a.config.writesFiles() {
		provider.Open = func(context.Context) (channels.Sender, error) { return fileSender(a.config.Mailer, channel) }
	}
	return provider
}

func (a *app) emailProvider(options drainOptions) drain.Provider {
	open := func(setting mailerSetting) func(context.Context) (channels.Sender, error) {
		return func(context.Context) (channels.Sender, error) { return a.mailer(setting, options.concurrency) }
	}
	provider := drain.Provider{Form: channels.AsMail, Rate: options.rate, Open: open(a.config.Mailer)}
	if a.config.hasBackup() {
		provider.Backup = &drain.Provider{Form: channels.AsMail, Rate: options.backupRate, Open: open(a.config.BackupMailer)}
	}
	return provider
}

func (a *app) declaredProvider(channel queue.Channel, options drainOptions) drain.Provider {
	provider := drain.Provider{Form: channels.AsAlert}
	name := string(channel)
	setting := func(suffix string) string { return a.env.get(webhook.Setting(name, suffix)) }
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

// mailer returns the e-mail provider that a setting names. It connects to nothing yet.
func (a *app) mailer(setting mailerSetting, concurrency int) (channels.Sender, error) {
	from, err := a.config.From.get()
	if err != nil {
		return nil, err
	}
	if main := a.config.Mailer; setting.name != main.name && setting.value == main.value {
		return nil, problem.Failure.Errorf("%s is the same as %s", setting.name, main.name).Then("name another mailer, or unset it")
	}
	switch {
	case setting.value == "resend":
		if a.config.ResendAPIKey == "" {
			return nil, notSet("RESEND_API_KEY", "your Resend key (or choose another "+setting.name+")")
		}
		return resend.New(resend.Config{APIKey: a.config.ResendAPIKey, BaseURL: a.config.ResendBaseURL, Concurrency: concurrency, From: from})
	case strings.HasPrefix(setting.value, "smtp://"), strings.HasPrefix(setting.value, "smtps://"):
		return smtp.New(smtp.Config{URL: setting.value, Concurrency: concurrency, From: from})
	}
	return fileSender(setting, queue.Email)
}

func fileSender(setting mailerSetting, channel queue.Channel) (channels.Sender, error) {
	path, ok := strings.CutPrefix(setting.value, "file:///")
	if !ok {
		return nil, problem.Failure.Errorf("%s is not a mailer", setting.name).
			Then("set it to resend, smtp://user:password@host:587, smtps://user:password@host:465 or file:///absolute/directory")
	}
	if unescaped, err := url.PathUnescape(path); err == nil {
		path = unescaped
	}
	return file.New("/"+path, string(channel)), nil
}

// pusher returns the push provider. It connects to nothing yet.
func (a *app) pusher(ctx context.Context, db *store.Store, concurrency int) (channels.Sender, error) {
	subject := a.config.VAPIDSubject
	if err := push.CheckSubject(subject); err != nil {
		return nil, err
	}
	if a.config.AppURL.text == "" {
		return nil, notSet("NOTIFY_APP_URL", "the application's origin, which a push opens")
	}
	origin, err := a.config.AppURL.get()
	if err != nil {
		return nil, err
	}
	allow, err := a.config.PushAllow.get()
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
