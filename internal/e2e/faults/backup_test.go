package faults

import (
	"fmt"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

func withBackup(t *testing.T) (*apptest.App, *fakeresend.Server, *fakesmtp.Server) {
	app, resend := withResend(t)
	backup := fakesmtp.Start(fakesmtp.Config{})
	t.Cleanup(backup.Close)
	app.Env["NOTIFY_BACKUP_MAILER"], app.Env["NOTIFY_BACKUP_RATE"] = backup.URL, "0"
	return app, resend, backup
}

func TestTheBackupCarriesNotificationsWhileTheKeyIsRefused(t *testing.T) {
	app, resend, backup := withBackup(t)
	app.QueueNotifications("early", 2)
	runDrain(app)
	apptest.Equal(t, "connections to a backup that is not needed", backup.Connections(), 0)

	app.QueueBatch("club", 20)
	app.QueueNotifications("shop", 30)
	resend.SetHook(fakeresend.Always(fakeresend.BadKey))
	apptest.Contains(t, app.Exit(1, "drain").Stderr, "email is unavailable")
	apptest.Equal(t, "by the backup", fmt.Sprint(countByTenant(atRelay(backup))), "map[shop:30]")
	apptest.Contains(t, app.Exit(1, "status").Stdout, "email is unavailable")

	resend.SetHook(nil)
	runDrain(app)
	wantOnce(app, append(atResend(resend), atRelay(backup)...), statuses{queue.Sent: 52})
	app.OK("status")
}

func TestMailInDoubtStaysWithTheMailerThatMayHaveIt(t *testing.T) {
	app, resend, backup := withBackup(t)
	leaveOpen(app, resend)
	app.Advance("1 minute")
	resend.SetHook(fakeresend.Always(fakeresend.BadKey))
	app.QueueNotifications("shop", 6)
	held := holdAfter(app, backup, 2)
	process := app.Start("drain", "--concurrency", "1")
	held.await(app, process)
	kill(process)
	held.open()

	resend.SetHook(nil)
	drainToEnd(app)
	wantStatuses(app, statuses{queue.Sent: 9})
	byBackup := map[string]bool{}
	for _, r := range atRelay(backup) {
		byBackup[r.to] = true
	}
	for _, r := range atResend(resend) {
		if byBackup[r.to] {
			t.Errorf("%s got it from both mailers", r.to)
		}
	}
	audit(app, append(atResend(resend), atRelay(backup)...))
}

func TestASilentMailerIsNotCertainlyDown(t *testing.T) {
	app, resend, backup := withBackup(t)
	app.QueueNotifications("shop", 40)
	resend.SetHook(fakeresend.Always(fakeresend.AcceptThen504))
	app.Exit(1, "drain", "--window", "1")
	apptest.Equal(t, "by the backup", backup.Count(), 0)
}
