package faults

import (
	"fmt"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

// runUntil runs drains with a short --max-time until one has got far enough, and returns how that ended.
// On a busy machine the time may be up before the first send.
func runUntil(app *apptest.App, isFarEnough func() bool, flags ...string) apptest.Result {
	app.T.Helper()
	for seconds := 1; ; seconds *= 2 {
		process := app.Start(append([]string{"drain", "--max-time", fmt.Sprint(seconds, "s")}, flags...)...)
		app.Until("the drain exits", process.Ended)
		if isFarEnough() {
			return process.Wait()
		}
		if seconds > 30 {
			app.T.Fatalf("no drain got far enough: %+v", process.Wait())
		}
		app.Advance("2 hours")
	}
}

// A send that outlived --max-time would come too late for its outcome to be recorded, as these tests expect it to be.

func TestARunEndsByMaxTimeWhenResendHangs(t *testing.T) {
	app, resend := withResend(t)
	app.QueueNotifications("club", 3)
	hanging := newGate(t)
	resend.SetHook(func(fakeresend.Request) fakeresend.Fault { hanging.reach(); return fakeresend.AcceptThenHang })
	runUntil(app, hanging.isReached)
	wantDeliveries(app, 3, `status = 'sending' and reason like '%timed out'`)

	resend.SetHook(nil)
	drainToEnd(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 3})
}

func TestARunEndsByMaxTimeWhenTheRelayHangs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		step fakesmtp.Step
		mail string
	}{
		"at EHLO":    {fakesmtp.Hello, `attempts = 0 and not maybe_duplicate`},
		"at RCPT":    {fakesmtp.RcptTo, `attempts = 0 and not maybe_duplicate`},
		"at the dot": {fakesmtp.Dot, `attempts = 1 and maybe_duplicate`},
	} {
		t.Run(name, func(t *testing.T) {
			app, relay := withRelay(t)
			app.QueueNotifications("club", 1)
			hanging := newGate(t)
			relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
				if e.Step != c.step {
					return fakesmtp.Action{}
				}
				hanging.reach()
				return fakesmtp.Hang()
			})
			runUntil(app, hanging.isReached)
			wantDeliveries(app, 1, `status = 'pending' and reason like '%timed out%' and `+c.mail)

			relay.SetHook(nil)
			drainToEnd(app)
			wantOnce(app, atRelay(relay), statuses{queue.Sent: 1})
		})
	}
}

func TestARunEndsByMaxTimeWhenTheDatabaseNeverAnswers(t *testing.T) {
	app, network := throughProxy(unpaced(t))
	network.silent.Store(true)
	// With no timeout on connecting, only --max-time can end this run.
	app = app.With("PGCONNECT_TIMEOUT", "3600")
	wantExit(app, app.Start("drain", "--max-time", "100ms"), 1)
}

func TestARunThatCannotRecordStopsSendingAndEndsByMaxTime(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 200)
	proxied, network := throughProxy(app)
	silenced := newGate(t)
	relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step == fakesmtp.Dot && relay.Count() >= 20 {
			network.silent.Store(true)
			silenced.reach()
		}
		return fakesmtp.Action{}
	})
	result := runUntil(proxied, silenced.isReached, "--rate", crashRate, "--lease", "1h")
	apptest.Equal(t, "exit code", result.Code, 1)
	apptest.Contains(t, result.Stderr, "did not answer in time")

	app.Advance("1 hour")
	drainToEnd(app)
	wantStatuses(app, statuses{queue.Sent: 200})
	if repeats := audit(app, atRelay(relay)); repeats > repeatsPerCrash {
		t.Errorf("%d repeats, want at most %d", repeats, repeatsPerCrash)
	}
}

func TestAChannelThatStallsBeforeItsFirstLookDoesNotPanic(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 2)
	stall := app.LockTable(apptest.Providers)
	process := app.Start("drain")
	app.Until("the drain stalls", func() bool { return app.WaitingForLocks() > 0 })
	time.Sleep(time.Second) // Its timers fire meanwhile.
	stall.Commit()
	wantExit(app, process, 0)
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 2})
}
