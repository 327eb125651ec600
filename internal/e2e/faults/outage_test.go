package faults

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/internal/testkit/pgtest"
	"notifyctl/store/queue"
)

func stopGently(app *apptest.App, process *apptest.Process, code int) {
	app.T.Helper()
	signal(app, process, syscall.SIGTERM)
	wantExit(app, process, code)
}

// throughOutage leaves a batch's first requests open, after three runs of 503.
func throughOutage(t *testing.T) (app *apptest.App, resend *fakeresend.Server, batch string) {
	app, resend = withResend(t)
	batch = app.QueueBatch("club", 300)
	resend.SetHook(fakeresend.Always(fakeresend.Error503))
	for range 3 {
		app.Exit(1, "drain", "--max-time", "1500ms")
		app.Advance("1 minute")
	}
	resend.SetHook(nil)
	return app, resend, batch
}

func TestACancelHoldsThroughAnOutage(t *testing.T) {
	app, resend, batch := throughOutage(t)
	app.MarkCancelled(batch)
	runDrain(app)
	apptest.Equal(t, "mails", resend.Count(), 0)
	wantStatuses(app, statuses{queue.Cancelled: 300})
}

func TestAPauseHoldsThroughAnOutageAndResumingRepeatsNothing(t *testing.T) {
	app, resend, batch := throughOutage(t)
	app.OK("batch", "pause", batch)
	app.Advance("1 hour")
	runDrain(app)
	apptest.Equal(t, "mails", resend.Count(), 0)

	app.OK("batch", "resume", batch)
	runDrain(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 300})
	wantDeliveries(app, 0, `maybe_duplicate`)
}

func TestAReplayUnderAnotherAccountsKeyIsMarked(t *testing.T) {
	app, resend := withResend(t)
	leaveOpen(app, resend)
	other := app.UseResend(fakeresend.Config{APIKey: "re_another_team"})
	app.Advance("1 minute")
	runDrain(app)
	wantOnce(app, atResend(other), statuses{queue.Sent: 3})
	wantDeliveries(app, 3, `maybe_duplicate`)
}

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
	app.Exit(1, "drain", "--window", "1", "--max-time", "1s")
	apptest.Equal(t, "by the backup", backup.Count(), 0)
}

func TestACopyDoesNotSendUntilItIsAdopted(t *testing.T) {
	original, resend := withResend(t)
	original.QueueNotifications("club", 2)
	restored := apptest.On(t, pgtest.NewDatabase(t))
	restored.Restore(original.Dump())
	restored.Env = original.With("DATABASE_URL", restored.Env["DATABASE_URL"]).Env

	apptest.Contains(t, restored.Exit(1, "drain").Stderr, "notifyctl adopt --yes")
	restored.OK("migrate")
	apptest.Contains(t, restored.Exit(1, "doctor").Stdout, "is a copy")
	restored.Exit(3, "adopt")
	restored.Exit(1, "drain")
	apptest.Equal(t, "requests", len(resend.Calls()), 0)

	restored.OK("adopt", "--yes")
	restored.VacuumFull()
	apptest.Equal(t, "sent", runDrain(restored).Sent, 2)
}

func TestACrashPutsInDoubtOnlyWhatMayHaveLeft(t *testing.T) {
	const people = 1500
	app := unpaced(t)
	relay := app.UseSMTP(fakesmtp.Config{Latency: 20 * time.Millisecond})
	queueBurst(app, "club", people)
	process := app.Start("drain", "--concurrency", "10")
	app.Until("the drain is at full speed", func() bool { return relay.Count() > 500 })
	kill(process)
	app.Advance("1 minute")
	app.OK("batch", "cancel", "1")

	rest := apptest.JSON[struct{ Target, Uncertain int }](app, "batch", "preview", "--rest-of", "1")
	if neither := people - relay.Count() - rest.Target; neither > 60 || rest.Uncertain < neither || rest.Uncertain == 0 {
		t.Errorf("%d people get neither mail, and %d are called uncertain", neither, rest.Uncertain)
	}
	audit(app, atRelay(relay))
	apptest.Contains(t, app.OK("batch", "preview", "--rest-of", "1"), "Left out")
}

func TestRunsThatDieBeforeAnythingLeavesCostNothing(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 3)
	for range 13 {
		greeting := newGate(t)
		relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
			if e.Step == fakesmtp.RcptTo {
				greeting.pass()
			}
			return fakesmtp.Action{}
		})
		process := app.Start("drain")
		greeting.await(app, process)
		kill(process)
		app.Advance("1 minute")
	}
	relay.SetHook(fakesmtp.Always(fakesmtp.RcptTo, mailboxFull()))
	tryOnce(app, 0, 3)
	wantDeliveries(app, 3, `status = 'pending' and attempts = 1 and not maybe_duplicate`)
}

func TestTheDrainsRecordsAreDurableWhateverTheDefault(t *testing.T) {
	app, _ := withRelay(t)
	app.SQL(`do $$ begin execute format('alter database %I set synchronous_commit = off', current_database()); end $$;
		create table public.commits (setting text)`)
	app.AtCommit(`insert into public.commits values (current_setting('synchronous_commit'))`, apptest.History, apptest.Attempts)
	app.QueueNotifications("relay", 1)
	runDrain(app)
	app.UseResend(fakeresend.Config{})
	app.QueueNotifications("resend", 1)
	runDrain(app)
	apptest.Equal(t, "the setting at each commit", strings.Join(apptest.Column[string](app, `table public.commits`), " "), "on on on")
}

// The rate allows one request in the whole run, so skipping would never get there if it took slots.
func TestSkippingIsNotPaced(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 3000)
	app.ExpireQueue()
	app.SQL(`select notify.send('club', email => 'reset@club.example', subject => 'Reset your password')`)
	runDrain(app, "--rate", "0.01")
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 1, queue.Skipped: 3000})
}

func TestAChannelThatStallsBeforeItsFirstLookDoesNotPanic(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 2)
	stall := app.LockTable(apptest.Providers)
	process := app.Start("drain")
	time.Sleep(time.Second)
	stall.Commit()
	wantExit(app, process, 0)
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 2})
}
