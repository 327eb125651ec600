package faults

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/internal/testkit/pgtest"
	"notifyctl/store/queue"
)

// At 200 mails a second, 20 ms of sending is fewer than two for each of the four connections.
const crashRate, repeatsPerCrash = "200", 2 * 4

func TestAKilledRunsBatchStaysOpenUntilEveryoneIsReached(t *testing.T) {
	app, relay := withRelay(t)
	batch := app.QueueBatch("club", 500)
	status := func() string { return apptest.JSON[struct{ Status string }](app, "batch", "show", batch).Status }
	const kills = 3
	for n := 1; n <= kills; n++ {
		app.Advance("1 hour")
		held := holdAfter(app, relay, 120*n)
		process := app.Start("drain", "--rate", crashRate, "--lease", "1h")
		held.await(app, process)
		kill(process)
		held.open()
	}
	relay.SetHook(nil)
	runDrain(app)
	apptest.Equal(t, "status while a dead run holds claims", status(), "running")

	app.Advance("1 hour")
	drainToEnd(app)
	apptest.Equal(t, "status", status(), "completed")
	wantStatuses(app, statuses{queue.Sent: 500})
	repeats := audit(app, atRelay(relay))
	t.Logf("%d kills, %d repeats", kills, repeats)
	if repeats == 0 || repeats > kills*repeatsPerCrash {
		t.Errorf("%d repeats, want 1 to %d", repeats, kills*repeatsPerCrash)
	}
	wantOneMessageIDEach(t, relay)
}

func TestAHundredKillsWithRequestsInFlightLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	for n := range 4 {
		t.Run(fmt.Sprint("installation ", n), func(t *testing.T) { killWithRequestsInFlight(t, 25) })
	}
}

func killWithRequestsInFlight(t *testing.T, kills int) {
	const mailsPerKill = 6
	app := unpaced(t)
	resend := app.UseResend(fakeresend.Config{Latency: 2 * time.Millisecond})
	for n := range kills {
		app.QueueNotifications(fmt.Sprint("t", n), mailsPerKill)
		inFlight := newGate(t)
		// Earlier attempts get their replay. A new one is lost, accepted unanswered, or raced with the kill.
		fault := []fakeresend.Fault{fakeresend.Hang, fakeresend.AcceptThenHang, fakeresend.None}[n%3]
		resend.SetHook(func(r fakeresend.Request) fakeresend.Fault {
			if r.Mails[0].From != fmt.Sprintf("run%d@club.example", n) {
				return fakeresend.None
			}
			inFlight.reach()
			return fault
		})
		process := app.With("NOTIFY_FROM", fmt.Sprintf("run%d@club.example", n)).Start("drain", "--wait", "--window", "3")
		inFlight.await(app, process)
		crashAndLapse(app, process, "1 minute")
	}
	resend.SetHook(nil)
	drainToEnd(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: kills * mailsPerKill})
	wantDeliveries(app, 0, `maybe_duplicate or attempts <> 1`)
}

func TestAPostgreSQLCrashLosesNothing(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	apptest.Must(t, apptest.Migrate(server.URL()))
	app := apptest.On(t, server.URL()).With("NOTIFY_RATE", "0")
	crash := func(held *gate, process *apptest.Process) {
		held.await(app, process)
		server.Crash()
		app.DB.Reset()
		held.open()
		app.Until("the drain exits", process.Ended)
		drainToEnd(app)
	}

	relay := app.UseSMTP(fakesmtp.Config{})
	app.QueueNotifications("smtp", 200)
	crash(holdAfter(app, relay, 50), app.Start("drain", "--rate", crashRate))
	wantStatuses(app, statuses{queue.Sent: 200})
	repeats := audit(app, atRelay(relay))
	if t.Logf("%d repeats over SMTP", repeats); repeats > repeatsPerCrash {
		t.Errorf("want at most %d", repeatsPerCrash)
	}

	resend, held := app.UseResend(fakeresend.Config{}), newGate(t)
	resend.SetHook(func(fakeresend.Request) fakeresend.Fault {
		if resend.Count() >= 50 {
			held.pass()
		}
		return fakeresend.None
	})
	app.QueueNotifications("resend", 300)
	crash(held, app.Start("drain", "--window", "10", "--concurrency", "2"))
	wantStatuses(app, statuses{queue.Sent: 500})
	apptest.Equal(t, "repeats over Resend", audit(app, append(atRelay(relay), atResend(resend)...))-repeats, 0)
}

func TestAnAcceptanceThatCouldNotBeWrittenIsMarked(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 40)
	mend := app.Refuse(apptest.Record, "u0000015@%", "P0001")
	apptest.Equal(t, "exit code", runUntil(app, app.HasRefused, "--rate", "100").Code, 1)
	mend()
	app.Advance("1 minute")
	runDrain(app)
	wantDeliveries(app, 40, `status = 'sent'`)
	apptest.Equal(t, "some were repeated, all marked", audit(app, atRelay(relay)) > 0, true)
}

func TestACrashPutsInDoubtOnlyWhatMayHaveLeft(t *testing.T) {
	const people = 1500
	app := unpaced(t)
	relay := app.UseSMTP(fakesmtp.Config{Latency: 20 * time.Millisecond})
	queueBurst(app, "club", people)
	process := app.Start("drain", "--concurrency", "10")
	app.Until("the drain is at full speed", func() bool { return relay.Count() > 500 })
	crashAndLapse(app, process, "1 minute")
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
		crashAndLapse(app, process, "1 minute")
	}
	relay.SetHook(fakesmtp.Always(fakesmtp.RcptTo, mailboxFull()))
	tryOnce(app, 0, 3)
	wantDeliveries(app, 3, `status = 'pending' and attempts = 1 and not maybe_duplicate`)
}

const outOfAttempts = `status = 'failed' and maybe_duplicate and reason like '%no attempts left'`

func TestAMessageThatCrashesEveryRunFailsAfterMaxAttempts(t *testing.T) {
	t.Parallel()
	// So many claims of a batch are held in one row.
	const maxAttempts, mails = 3, 16
	for name, enqueue := range map[string]func(*apptest.App){
		"notifications": func(app *apptest.App) { app.QueueNotifications("club", mails) },
		"a batch":       func(app *apptest.App) { app.QueueBatch("club", mails) },
	} {
		t.Run(name, func(t *testing.T) {
			app, relay := withRelay(t)
			app = app.With("NOTIFY_MAX_ATTEMPTS", fmt.Sprint(maxAttempts), "NOTIFY_CONCURRENCY", fmt.Sprint(mails))
			enqueue(app)
			var written atomic.Int64
			relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
				if e.Step != fakesmtp.Dot {
					return fakesmtp.Action{}
				}
				written.Add(1)
				return fakesmtp.Hang()
			})
			for crashes := int64(1); crashes <= maxAttempts; crashes++ {
				process := app.Start("drain", "--wait", "--max-time", "10m")
				app.Until("every mail waits for its answer", func() bool { return written.Load() == crashes*mails })
				crashAndLapse(app, process, "1 hour")
			}
			relay.SetHook(nil)
			runDrain(app)

			apptest.Equal(t, "mails that were written", int(written.Load())+relay.Count(), maxAttempts*mails)
			wantDeliveries(app, mails, fmt.Sprint(outOfAttempts, ` and attempts = `, maxAttempts))

			app.OK("delivery", "retry", "1")
			apptest.Equal(t, "sent on the operator's word", runDrain(app).Sent, 1)
		})
	}
}
