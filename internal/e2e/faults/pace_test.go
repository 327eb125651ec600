package faults

import (
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

// wantNoFasterThan checks that no request came before its turn. A busy machine can only make it later.
// That no second holds too many is for the pacer's own test, which runs in simulated time.
func wantNoFasterThan(t *testing.T, perSecond float64, began time.Time, arrivals []time.Time) {
	t.Helper()
	for n, at := range arrivals {
		if turn := time.Duration(float64(n) / perSecond * float64(time.Second)); at.Sub(began) < turn {
			t.Fatalf("request %d came after %v, before its turn at %v", n+1, at.Sub(began), turn)
		}
	}
}

func arrivalsAtRelay(relay *fakesmtp.Server) (arrivals []time.Time) {
	for _, mail := range relay.Mails() {
		arrivals = append(arrivals, mail.At)
	}
	return arrivals
}

func arrivalsAtResend(resend *fakeresend.Server) (arrivals []time.Time) {
	for _, call := range resend.Calls() {
		arrivals = append(arrivals, call.At)
	}
	return arrivals
}

func TestDefaultFlagsFollowResendsLimit(t *testing.T) {
	t.Parallel()
	app := apptest.New(t)
	resend := app.UseResend(fakeresend.Config{RateLimit: 10, Latency: 300 * time.Millisecond})
	queueBurst(app, "club", 2000)
	began := time.Now()
	runDrain(app)

	wantNoFasterThan(t, 9, began, arrivalsAtResend(resend))
	wantOnce(app, atResend(resend), statuses{queue.Sent: 2000})
	apptest.Equal(t, "the limit remembered", app.AdvertisedRate(), 10)
}

func TestSuccessiveAndOverlappingRunsShareTheProvidersLimit(t *testing.T) {
	t.Parallel()
	app := apptest.New(t)
	resend := app.UseResend(fakeresend.Config{RateLimit: 5})
	app.QueueNotifications("club", 18)
	began := time.Now()
	for range 2 {
		drainTogether(app, 3, "--window", "1", "--limit", "3")
	}
	runDrain(app)
	wantNoFasterThan(t, 4.5, began, arrivalsAtResend(resend))
	wantOnce(app, atResend(resend), statuses{queue.Sent: 18})
}

func TestOverlappingRunsTogetherStayWithinTheRate(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 80)
	began := time.Now()
	drainTogether(app, 4, "--rate", "20")

	wantNoFasterThan(t, 20, began, arrivalsAtRelay(relay))
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 80})
}

func TestMailThatWaitedForASlowHandshakeDoesNotLeaveInABunch(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 8)
	handshake := newGate(t)
	relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step == fakesmtp.Hello {
			handshake.pass()
		}
		return fakesmtp.Action{}
	})
	process := app.Start("drain", "--rate", "5")
	app.Until("four mails wait for a connection", func() bool { return relay.Connections() == 4 })
	began := time.Now()
	handshake.open()
	wantExit(app, process, 0)

	wantNoFasterThan(t, 5, began, arrivalsAtRelay(relay))
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 8})
}

func TestSMTPIsPacedByDefault(t *testing.T) {
	t.Parallel()
	app := apptest.New(t)
	relay := app.UseSMTP(fakesmtp.Config{})
	app.QueueNotifications("club", 20)
	began := time.Now()
	runDrain(app)

	wantOnce(app, atRelay(relay), statuses{queue.Sent: 20})
	wantNoFasterThan(t, 10, began, arrivalsAtRelay(relay))
}

func TestRetryAfterHoldsEveryRunForTenMinutesAtMost(t *testing.T) {
	app := unpaced(t)
	resend := app.UseResend(fakeresend.Config{RetryAfter: 3600})
	resend.SetHook(fakeresend.Sequence(fakeresend.RateLimited))
	app.QueueNotifications("first", 2)
	runDrain(app)

	app.QueueNotifications("second", 2)
	app.Advance("5 minutes")
	runDrain(app)
	apptest.Equal(t, "requests during the wait", len(resend.Calls()), 1)
	wantDeliveries(app, 4, `status = 'pending' and attempts = 0`)

	app.Advance("5 minutes")
	runDrain(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 4})
}

func TestARunWaitsOutAShortRetryAfter(t *testing.T) {
	app, resend := withResend(t)
	resend.SetHook(fakeresend.Sequence(fakeresend.RateLimited))
	app.QueueNotifications("club", 3)
	runDrain(app)

	wantOnce(app, atResend(resend), statuses{queue.Sent: 3})
	wantDeliveries(app, 3, `attempts = 1`)
	if calls := resend.Calls(); calls[1].At.Sub(calls[0].At) < time.Second || calls[1].Key == calls[0].Key {
		t.Errorf("want a second's wait and a fresh key, got %+v", calls)
	}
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
