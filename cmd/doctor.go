package cmd

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"notifyctl/channels"
	"notifyctl/channels/push"
	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/compose"
	"notifyctl/internal/problem"
	"notifyctl/store"
)

// finding is one of doctor's checks. Detail is what it found, or what is wrong and how to mend it.
type finding struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

type diagnosis struct {
	Healthy  bool      `json:"healthy"`
	Problems []string  `json:"problems"`
	Checks   []finding `json:"checks"`
}

// check records the result of one check, and reports whether it passed.
func (d *diagnosis) check(name string, err error, detail string) bool {
	if err != nil {
		detail = err.Error()
		d.Problems = append(d.Problems, name+": "+detail)
	}
	d.Checks = append(d.Checks, finding{name, err == nil, detail})
	return err == nil
}

func (a *app) doctorCommand() *cobra.Command {
	return a.command("doctor", "Check the settings, database, key and providers, without sending",
		"notifyctl doctor --env-file /etc/notifyctl.env",
		func(ctx context.Context, _ []string) error {
			ctx, cancel := context.WithTimeout(ctx, checkTimeout)
			defer cancel()
			d := diagnosis{Problems: []string{}}
			d.check("settings", a.applySettings(backBySettings(new(drainOptions).flags())), "drain's settings are valid")
			db := a.checkDatabase(ctx, &d)
			if db != nil {
				defer db.Close()
			}
			unlocked := a.checkKey(ctx, &d, db)
			a.checkMailer(ctx, &d, "mailer", a.config.Mailer)
			if a.config.hasBackup() {
				a.checkMailer(ctx, &d, "backup mailer", a.config.BackupMailer)
			}
			a.checkAppURL(ctx, &d, db)
			a.checkUnsubscribeURL(&d)
			a.checkPush(ctx, &d, db, unlocked)
			a.checkDeclaredChannels(ctx, &d, db)
			d.Healthy = len(d.Problems) == 0

			err := show(a, d, func(t *screen.Table) {
				for _, f := range d.Checks {
					t.Row(either(f.OK, "ok", "FAIL"), f.Name, f.Detail)
				}
			})
			if err == nil && !d.Healthy {
				err = problem.Failure.Errorf("%s failed", counted(len(d.Problems), "check"))
			}
			return err
		})
}

// checkDatabase returns the store if its schema is usable.
func (a *app) checkDatabase(ctx context.Context, d *diagnosis) *store.Store {
	db, err := a.connect(ctx)
	if !d.check("database", err, "connected") {
		return nil
	}
	if !d.check("schema", db.Schema.Check(ctx), "up to date") {
		db.Close()
		return nil
	}
	roles, err := db.Schema.Roles(ctx)
	d.check("roles", err, "the schema may be used by "+joined(roles))
	if d.check("writes", db.CheckWritable(ctx), "the database takes writes") {
		d.check("drain", db.Queue.Rehearse(ctx), "a drain's statements work")
	}
	if !a.config.writesFiles() {
		d.check("home", db.CheckHome(ctx), "this is the live database, not a copy")
	}
	return db
}

func (a *app) checkKey(ctx context.Context, d *diagnosis, db *store.Store) (unlocked bool) {
	ring, err := a.config.Keys.get()
	detail := "well-formed"
	if err == nil && db != nil {
		var inUse bool
		inUse, err = db.Keys.UseForReading(ctx, ring)
		if inUse {
			detail = "matches the database"
		}
	}
	return d.check("key", err, detail) && db != nil
}

// checkSender notes whether a provider is ready, and what about it could not be checked without sending.
func (d *diagnosis) checkSender(ctx context.Context, name, ready string, sender channels.Sender, err error) {
	unchecked := ""
	if err == nil {
		defer sender.Close()
		unchecked, err = sender.Check(ctx)
	}
	d.check(name, err, ready+textIf(unchecked != "", "; not checked: "+unchecked))
}

func (a *app) checkMailer(ctx context.Context, d *diagnosis, name string, setting mailerSetting) {
	kind, _, _ := strings.Cut(setting.value, ":")
	mailer, err := a.mailer(setting, 1)
	d.checkSender(ctx, name, kind+" is ready for mail from "+a.config.From.text, mailer, err)
}

func (a *app) checkDeclaredChannels(ctx context.Context, d *diagnosis, db *store.Store) {
	if db == nil {
		return
	}
	declared, err := db.DeclaredChannels(ctx)
	if err != nil {
		d.check("channels", err, "")
	}
	for _, channel := range declared {
		sender, err := a.provider(db, channel, drainOptions{}).Open(ctx)
		d.checkSender(ctx, "channel "+string(channel), "is set up", sender, err)
	}
}

func (a *app) checkAppURL(ctx context.Context, d *diagnosis, db *store.Store) {
	origin, err := a.config.AppURL.get()
	if origin == "" && err == nil && db != nil {
		err = needOfAppURL(ctx, db)
	}
	d.check("app URL", err, cmp.Or(origin, "NOTIFY_APP_URL is not set; no template needs it, but push or a call with a url would"))
}

// needOfAppURL says what cannot be sent without NOTIFY_APP_URL. Queued content is sealed, so only a drain finds a call's own url.
func needOfAppURL(ctx context.Context, db *store.Store) error {
	const hint = "set it to the application's origin"
	kinds, err := db.KindsNeedingAppURL(ctx)
	if err != nil {
		return err
	}
	if len(kinds) > 0 {
		return problem.Failure.Errorf("NOTIFY_APP_URL is not set, so mail of %s would stay queued", joined(kinds)).Then(hint)
	}
	waiting, err := db.QueuedWithoutOrigin(ctx, compose.ErrLacksSetting.Error())
	if waiting > 0 {
		return problem.Failure.Errorf("NOTIFY_APP_URL is not set, which holds up %s", counted(waiting, "message")).Then(hint)
	}
	return err
}

func (a *app) checkUnsubscribeURL(d *diagnosis) {
	link, err := a.config.UnsubscribeURL.get()
	u, _ := webURL(link)
	if link != "" && u.Scheme != "https" && u.Hostname() != "localhost" && u.Hostname() != "127.0.0.1" {
		err = errors.New("NOTIFY_UNSUBSCRIBE_URL is not https, which one-click unsubscribe needs; serve it behind TLS")
	}
	d.check("unsubscribe link", err, cmp.Or(link,
		"NOTIFY_UNSUBSCRIBE_URL is not set, so people unsubscribe by a mail that `receive` must read; large providers expect a web link"))
}

func (a *app) checkPush(ctx context.Context, d *diagnosis, db *store.Store, unlocked bool) {
	var inUse bool
	var err error
	if db != nil {
		inUse, err = db.UsesPush(ctx)
	}
	subject := a.config.VAPIDSubject
	switch {
	case err != nil:
		d.check("push", err, "")
	case inUse && a.config.writesFiles():
		d.check("push", nil, "is written to files, like mail")
	case inUse && !unlocked:
		d.check("push", nil, "not checked, for want of the key")
	case inUse:
		_, err := a.pusher(ctx, db, 1)
		d.check("push", err, "the VAPID key and subject are valid; not checked: whether the push services accept them")
	case subject != "":
		d.check("push", cmp.Or(push.CheckSubject(subject), a.config.PushAllow.err), "the VAPID subject is valid")
	case db != nil:
		d.check("push", nil, "not in use")
	}
}
