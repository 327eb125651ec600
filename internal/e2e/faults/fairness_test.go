package faults

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"notifyctl/drain"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakesmtp"
)

// queueBurst is QueueBatch without the import, which is slow under the race detector.
func queueBurst(app *apptest.App, tenant string, recipients int) {
	app.T.Helper()
	app.Import(tenant, 1)
	app.AddContacts(tenant, 2, recipients)
	app.OK("batch", "finalize", app.Draft(tenant, "--all"), "--yes")
}

func placeOf(relay *fakesmtp.Server, address string) int {
	return slices.IndexFunc(atRelay(relay), func(r receipt) bool { return r.to == address })
}

func TestABurstHidesNoSmallTenant(t *testing.T) {
	app, resend := withResend(t)
	queueBurst(app, "large", 50_000)
	for n := range 50 {
		app.QueueNotifications(fmt.Sprint("small", n), 2)
	}

	apptest.Equal(t, "summary", runDrain(app, "--limit", "200"), drain.Summary{Scanned: 200, Sent: 200})
	counts := countByTenant(atResend(resend))
	apptest.Equal(t, "the large tenant's share", counts["large"], 100)
	for n := range 50 {
		apptest.Equal(t, "a small tenant's share", counts[fmt.Sprint("small", n)], 2)
	}
}

func TestTheNextRunCarriesOnWhereTheLastStopped(t *testing.T) {
	app, resend := withResend(t)
	for n := range 30 {
		app.QueueNotifications(fmt.Sprint("t", n), 3)
	}
	for range 3 {
		apptest.Equal(t, "sent", runDrain(app, "--limit", "10").Sent, 10)
	}
	apptest.Equal(t, "tenants served", len(countByTenant(atResend(resend))), 30)
}

func TestNotificationsGoBeforeBatchMailAndThenOldestFirst(t *testing.T) {
	app, resend := withResend(t)
	app.QueueBatch("club", 2)
	for _, name := range []string{"first", "second"} {
		app.SQL(`select notify.send(tenant => 'club', email => $1, subject => 'Hello')`, name+"@club.example")
	}
	runDrain(app)

	var order []string
	for _, r := range atResend(resend) {
		order = append(order, strings.TrimSuffix(r.to, "@club.example"))
	}
	apptest.Equal(t, "order", strings.Join(order, " "), "first second u0000001 u0000002")
}

func TestATenantsBatchesShareItsTurnOldestFirst(t *testing.T) {
	app, _ := withResend(t)
	app.Import("club", 3)
	app.SQL(`select count(notify.broadcast('club', '{members}', subject => n::text)) from generate_series(1, 30) n`)
	app.OK("batch", "pause", "1")
	app.OK("batch", "pause", "12")

	apptest.Equal(t, "sent", runDrain(app, "--limit", "61").Sent, 61)
	const progress = `select string_agg(sent::text, '' order by id) from notify.batch_status`
	apptest.Equal(t, "sent of each", apptest.Value[string](app, progress), "033333333330333333333310000000")
}

// awaitLookForWork returns once the running drain has seen all that is queued now. A scheduled message to someone without
// an address ends in the drain's next look, so when a second one has ended, the first look is over.
func awaitLookForWork(app *apptest.App) {
	app.T.Helper()
	app.SQL(`select notify.upsert_contact('marker', 'nobody')`)
	for range 2 {
		marker := apptest.Value[int64](app, `select notify.send('marker', 'nobody', subject => 'Marker', send_at => now() + '1 ms')`)
		app.Until("the drain has looked for work", func() bool {
			return apptest.Value[bool](app, `select status = 'skipped' from notify.deliveries where id = $1`, marker)
		})
	}
}

func TestNewcomersOvertakeARunningBurst(t *testing.T) {
	const before, window = 30, 20
	app, relay := withRelay(t)
	queueBurst(app, "large", 2000)
	held := holdAfter(app, relay, before)
	process := app.Start("drain", "--window", fmt.Sprint(window), "--concurrency", "1", "--limit", "200")
	held.await(app, process)

	app.SQL(`select notify.send(tenant => 'large', email => 'reset@large.example', subject => 'Reset your password')`)
	app.QueueNotifications("small", 1)
	awaitLookForWork(app)
	held.open()
	wantExit(app, process, 0)

	// Ahead of them are the window and a half already claimed, and the three inside the sender.
	for _, newcomer := range []string{"reset@large.example", apptest.Address("small", 1)} {
		if place := placeOf(relay, newcomer); place < 0 || place > before+2*window {
			t.Errorf("%s left in place %d, want at most %d", newcomer, place, before+2*window)
		}
	}
	apptest.Equal(t, "mails within --limit", relay.Count(), 200)
}

func TestAWindowShrinksWhenTheWorkTurnsSlow(t *testing.T) {
	app, relay := withRelay(t)
	queueBurst(app, "large", 3000)
	slow := newGate(t)
	relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		// The first go by at full speed, which grows the window.
		if e.Step == fakesmtp.Dot && relay.Count() >= 1200 {
			slow.reach()
			time.Sleep(50 * time.Millisecond)
		}
		return fakesmtp.Action{}
	})
	process := app.Start("drain", "--concurrency", "1", "--max-time", "10m")
	slow.await(app, process)

	app.QueueNotifications("small", 1)
	queuedAt := relay.Count()
	app.Until("the newcomer leaves", func() bool {
		if overtook := relay.Count() - queuedAt; overtook > 150 {
			t.Fatalf("%d mails went ahead of the newcomer", overtook)
		}
		return placeOf(relay, apptest.Address("small", 1)) >= 0
	})
	signal(app, process, syscall.SIGTERM)
	wantExit(app, process, 0)
	apptest.Equal(t, "repeats", audit(app, atRelay(relay)), 0)
	wantDeliveries(app, 0, `status = 'pending' and attempts > 0 or maybe_duplicate`)
}

func TestARoutedBatchLetsLaterWorkBePromoted(t *testing.T) {
	app, _ := withRelay(t)
	app.OK("kind", "sync", app.Write("kinds.yaml", "app: club\nkinds:\n  - {key: news, label: News, recommended: [push, email]}\n"))
	app.Import("club", 300)
	app.OK("batch", "finalize", app.Draft("club", "--group", "members", "--kind", "club.news"), "--yes")
	later := apptest.Value[int64](app,
		`select notify.send(tenant => 'shop', email => 'x@shop.example', subject => 's', body => 'b', send_at => now() + '1 minute')`)
	app.Advance("1 minute")
	apptest.Equal(t, "promoted", app.Promote(50), 26)
	apptest.Equal(t, "ready", app.InQueue(later).Ready, true)
}

func TestTenantsTakeTurnsAtWorkThatFallsDue(t *testing.T) {
	app, resend := withResend(t)
	queueReminders(app)
	app.SQL(`select notify.send('small' || n, email => format('ada@small%s.example', n), subject => 'Hello', send_at => now() + '2 minutes')
		from generate_series(1, 3) n`)
	app.Advance("1 hour")
	runDrain(app, "--limit", "8")
	apptest.Equal(t, "shares", countByTenant(atResend(resend)), map[string]int{"large": 5, "small1": 1, "small2": 1, "small3": 1})
}
