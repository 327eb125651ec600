package faults

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"notifyctl/drain"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/store/queue"
)

func TestFutureWorkLeavesARunIdleAndStatusHealthy(t *testing.T) {
	app, resend := withResend(t)
	app.SQL(`select notify.send(tenant => 'club', email => 'ann@club.example', subject => 'Later', send_at => now() + interval '3 hours')`)

	idle := wantExit(app, app.Start("drain", "--max-time", "4h"), 0)
	apptest.Equal(t, "output", idle, apptest.Result{})
	app.OK("status")
	apptest.Equal(t, "requests", len(resend.Calls()), 0)
	app.Advance("3 hours")
	apptest.Equal(t, "sent when due", runDrain(app).Sent, 1)
}

func TestAWaitingRunSendsWhatArrivesLater(t *testing.T) {
	app, resend := withResend(t)
	process := app.Start("drain", "--wait", "--max-time", "1h")
	for n := 1; n <= 3; n++ {
		app.QueueNotifications(fmt.Sprint("t", n), 1)
		app.Until("the mail is recorded", func() bool { return app.Statuses()[queue.Sent] == n })
	}
	signal(app, process, syscall.SIGINT)
	apptest.Contains(t, wantExit(app, process, 0).Stdout, "sent 3")
	wantOnce(app, atResend(resend), statuses{queue.Sent: 3})
}

func TestSIGTERMRecordsWhatIsInFlightAndHandsTheRestBack(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 300)
	held := holdAfter(app, relay, 20)
	process := app.Start("drain", "--lease", "1h")
	held.await(app, process)
	signal(app, process, syscall.SIGTERM)
	relay.SetHook(slowDots(200 * time.Millisecond))
	held.open()
	wantExit(app, process, 0)
	wantOnce(app, atRelay(relay), statuses{queue.Sent: relay.Count(), queue.Pending: 300 - relay.Count()})

	relay.SetHook(nil)
	runDrain(app)
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 300})
	wantDeliveries(app, 300, `attempts = 1 and not maybe_duplicate`)
}

func TestPerTenantCapsEachTenantsShareOfARun(t *testing.T) {
	app, resend := withResend(t)
	app.QueueNotifications("large", 50)
	app.QueueNotifications("small", 3)

	runDrain(app, "--per-tenant", "5")
	apptest.Equal(t, "shares", fmt.Sprint(countByTenant(atResend(resend))), "map[large:5 small:3]")
	runDrain(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 53})
}

func TestWindowBoundsWhatARunHolds(t *testing.T) {
	app, resend := withResend(t)
	app.QueueNotifications("club", 40)
	runDrain(app, "--window", "4")

	byRequest := map[string]int{}
	for _, mail := range resend.Mails() {
		// The next window is claimed when half of the last is left.
		if byRequest[mail.Key]++; byRequest[mail.Key] > 6 {
			t.Fatal("a request held more than a window and a half")
		}
	}
	wantOnce(app, atResend(resend), statuses{queue.Sent: 40})
}

func TestDryRunShowsTheSharesAndWritesNothing(t *testing.T) {
	app, resend := withResend(t)
	app.QueueNotifications("large", 50)
	app.QueueNotifications("small", 3)
	before := app.RowVersions()

	plan := apptest.JSON[struct{ Tenants []drain.Share }](app, "drain", "--dry-run", "--limit", "20")
	apptest.Equal(t, "shares", fmt.Sprint(plan.Tenants), "[{large 50 17} {small 3 3}]")
	apptest.Equal(t, "row versions", app.RowVersions(), before)
	apptest.Equal(t, "requests", len(resend.Calls()), 0)
}
