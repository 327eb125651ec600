package faults

import (
	"strings"
	"syscall"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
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
		app.Exit(1, "drain")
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

func TestAnOutageOfServerErrorsFailsNobody(t *testing.T) {
	app, resend := withResend(t)
	app.QueueNotifications("club", 1)
	resend.SetHook(fakeresend.Always(fakeresend.Error500))
	for range 6 {
		app.Exit(1, "drain", "--limit", "1", "--max-attempts", "1")
		app.Advance("1 hour")
	}
	wantDeliveries(app, 1, `status = 'pending' and attempts = 0 and maybe_duplicate`)
	resend.SetHook(nil)
	apptest.Equal(t, "sent", runDrain(app).Sent, 1)
}

// failAllNight runs drains over twelve hours, and expects each to exit 1 with the cause.
func failAllNight(app *apptest.App, cause string) {
	app.T.Helper()
	for range 3 {
		apptest.Contains(app.T, app.Exit(1, "drain", "--max-attempts", "2", "--limit", "30").Stderr, cause)
		app.Advance("4 hours")
	}
	apptest.Contains(app.T, app.Exit(1, "status", "--json").Stdout, cause)
	wantDeliveries(app, 0, `status <> 'sent' and (status <> 'pending' or attempts > 0 or maybe_duplicate)`)
}

func TestAnUnavailableResendFailsNobody(t *testing.T) {
	t.Parallel()
	for cause, fault := range map[string]fakeresend.Fault{
		"API key is invalid": fakeresend.BadKey, "domain is not verified": fakeresend.UnverifiedDomain, "Resend 302": fakeresend.Redirect,
	} {
		t.Run(cause, func(t *testing.T) {
			app, resend := withResend(t)
			app.QueueNotifications("club", 5)
			resend.SetHook(fakeresend.Always(fault))
			failAllNight(app, cause)

			resend.SetHook(nil)
			runDrain(app)
			wantOnce(app, atResend(resend), statuses{queue.Sent: 5})
			apptest.Equal(t, "keys", keysUsed(resend), len(resend.Calls()))
			app.OK("status")
		})
	}
}

func TestMailWaitsOutASpentQuota(t *testing.T) {
	app, resend := withResend(t)
	app.QueueNotifications("club", 30)
	runDrain(app, "--limit", "10")
	resend.SetHook(fakeresend.Always(fakeresend.QuotaSpent))
	failAllNight(app, "quota")

	resend.SetHook(nil)
	apptest.Equal(t, "sent once the quota is back", runDrain(app).Sent, 20)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 30})
}

func TestAnUnavailableRelayFailsNobody(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(*apptest.App, *fakesmtp.Server) *apptest.App{
		"535": func(app *apptest.App, relay *fakesmtp.Server) *apptest.App {
			return app.With("NOTIFY_MAILER", strings.Replace(relay.URL, "secret", "wrong", 1))
		},
		"connection refused": func(app *apptest.App, _ *fakesmtp.Server) *apptest.App {
			return app.With("NOTIFY_MAILER", "smtp://127.0.0.1:1")
		},
		"Not your domain": func(app *apptest.App, relay *fakesmtp.Server) *apptest.App {
			relay.SetHook(fakesmtp.Always(fakesmtp.MailFrom, fakesmtp.Reply(550, "5.7.1 Not your domain")))
			return app
		},
	} {
		t.Run(cause, func(t *testing.T) {
			app := unpaced(t)
			relay := app.UseSMTP(fakesmtp.Config{Username: "club", Password: "secret"})
			app.QueueNotifications("club", 5)
			failAllNight(spoil(app, relay), cause)

			relay.SetHook(nil)
			runDrain(app)
			wantOnce(app, atRelay(relay), statuses{queue.Sent: 5})
		})
	}
}

func TestANightOfRelayAccessDeniedFailsNobody(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 3)
	relay.SetHook(fakesmtp.Always(fakesmtp.RcptTo, fakesmtp.RelayDenied()))
	for range 12 {
		apptest.Contains(t, app.Exit(1, "drain", "--max-attempts", "2", "--limit", "3").Stderr, "email is unavailable: 554 5.7.1 Relay access denied")
		app.Advance("1 hour")
	}

	relay.SetHook(nil)
	runDrain(app)
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 3})
}

func TestASenderThatResendRefusesFailsNobody(t *testing.T) {
	app, resend := withResend(t)
	app.QueueNotifications("club", 40)
	resend.SetHook(fakeresend.Always(fakeresend.InvalidFrom))
	apptest.Contains(t, app.Exit(1, "drain").Stderr, "`from`")
	wantStatuses(app, statuses{queue.Pending: 40})

	resend.SetHook(nil)
	drainToEnd(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 40})
}

func TestARelayThatRefusesAllIsOnlyProbed(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 300)
	relay.SetHook(fakesmtp.Always(fakesmtp.RcptTo, fakesmtp.Defer()))
	apptest.Contains(t, app.Exit(1, "drain", "--concurrency", "1").Stderr, "email is unavailable: 451")

	wantDeliveries(app, 300, `status = 'pending' and attempts = 0`)
	// Fourteen show that it is down, and three seconds hold sixteen probes.
	if tried := apptest.Value[int](app, `select count(reason) from notify.deliveries`); tried < 14 || tried > 40 {
		t.Errorf("the run tried %d deliveries, want 14 to 40", tried)
	}
}
