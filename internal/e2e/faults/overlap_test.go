package faults

import (
	"os"
	"syscall"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

// shortLease has to run out in real time, since a drain times it on its own clock. It is renewed with over three seconds to spare.
const shortLease = "5s"

func signal(app *apptest.App, process *apptest.Process, sig os.Signal) {
	app.T.Helper()
	apptest.Must(app.T, process.Signal(sig))
}

func slowDots(each time.Duration) func(fakesmtp.Event) fakesmtp.Action {
	return func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step == fakesmtp.Dot {
			time.Sleep(each)
		}
		return fakesmtp.Action{}
	}
}

// freezePastLease stops a drain while the relay holds its first mail, until its lease has lapsed.
// thaw lets the relay give its verdict and the drain go on, and expects that to exit 1.
func freezePastLease(app *apptest.App, relay *fakesmtp.Server, verdict fakesmtp.Action) (thaw func()) {
	app.T.Helper()
	held := newGate(app.T)
	relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step != fakesmtp.Dot {
			return fakesmtp.Action{}
		}
		relay.SetHook(nil)
		held.pass()
		return verdict
	})
	return freezeAt(app, held)
}

// freezeAt starts a drain, and stops it at the gate until its lease has lapsed.
func freezeAt(app *apptest.App, held *gate) (thaw func()) {
	app.T.Helper()
	process := app.Start("drain", "--concurrency", "1", "--lease", shortLease)
	held.await(app, process)
	signal(app, process, syscall.SIGSTOP)
	app.Until("the lease lapses", func() bool {
		return apptest.Value[bool](app, `select $1 < now()`, app.LeaseEnd())
	})
	return func() {
		app.T.Helper()
		held.open()
		signal(app, process, syscall.SIGCONT)
		apptest.Contains(app.T, wantExit(app, process, 1).Stderr, "lease")
	}
}

func TestOverlappingRunsSendEachMailOnce(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 200)
	relay.SetHook(slowDots(50 * time.Millisecond))
	drainTogether(app, 4)
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 200})
}

func TestARunKeepsItsClaimsBeyondOneLease(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 20)
	held := holdAfter(app, relay, 0)
	first := app.Start("drain", "--lease", shortLease)
	held.await(app, first)
	firstLease := app.LeaseEnd()
	app.Until("the first lease is over", func() bool { return apptest.Value[bool](app, `select now() > $1`, firstLease) })

	relay.SetHook(nil)
	runDrain(app)
	held.open()
	wantExit(app, first, 0)
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 20})
	wantDeliveries(app, 0, `maybe_duplicate`)
}

func TestARunStoppedPastItsLeaseStartsNothingAndOverwritesNothing(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 10)
	thaw := freezePastLease(app, relay, fakesmtp.Reply(554, "5.6.0 Too late"))
	runDrain(app)
	app.QueueNotifications("later", 3)

	thaw()
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 10, queue.Pending: 3})
	wantDeliveries(app, 3, `tenant = 'later' and attempts = 0 and not maybe_duplicate`)
}

func TestALateAcceptanceIsAlwaysRecorded(t *testing.T) {
	app, relay := withRelay(t)
	batch := app.QueueBatch("club", 5)
	thaw := freezePastLease(app, relay, fakesmtp.Action{})
	app.OK("batch", "cancel", batch)
	runDrain(app)
	wantStatuses(app, statuses{queue.Cancelled: 5})

	thaw()
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 1, queue.Cancelled: 4})
	apptest.Equal(t, "the batch's count", apptest.JSON[struct{ Sent int }](app, "batch", "show", batch).Sent, 1)
}

func TestALateAcceptanceOfPartOfARequestStrandsNobody(t *testing.T) {
	app, resend := withResend(t)
	app.QueueNotifications("club", 10)
	resend.Refuse(apptest.Address("club", 7))
	held := newGate(t)
	resend.SetHook(func(request fakeresend.Request) fakeresend.Fault {
		if request.Permissive {
			resend.SetHook(fakeresend.Always(fakeresend.Drop))
			held.pass()
		}
		return fakeresend.None
	})
	thaw := freezeAt(app, held)
	tryOnce(app, 1, 10)

	thaw()
	resend.SetHook(nil)
	app.Advance("5 minutes")
	runDrain(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 9, queue.Failed: 1})
}

func TestARunWhoseLeaseHasLapsedClaimsNothing(t *testing.T) {
	app, resend := withResend(t)
	leaveOpen(app, resend)
	app.QueueNotifications("later", 3)
	app.Advance("1 minute")

	claims, attempts := app.ClaimWithLapsedLease()
	apptest.Equal(t, "claims", claims, 0)
	apptest.Equal(t, "attempts", attempts, 0)
}
