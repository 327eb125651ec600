package faults

import (
	"slices"
	"strings"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakesmtp"
)

func queueBusyTenants(app *apptest.App, tenants, each int) {
	app.SQL(`select count(notify.send('t' || t, email => format('u%s@t%s.example', n, t), subject => 'Hello'))
		from generate_series(1, $1::integer) t, generate_series(1, $2::integer) n`, tenants, each)
}

func TestUrgentMailGoesAheadOfEveryTenantsBacklog(t *testing.T) {
	t.Parallel()
	app := apptest.New(t)
	relay := app.UseSMTP(fakesmtp.Config{})
	app.QueueNotifications("club", 3000)
	queueBusyTenants(app, 300, 2)
	held := holdAfter(app, relay, 3)
	process := app.Start("drain", "--concurrency", "1")
	held.await(app, process)

	app.OK("send", "--tenant", "club", "--email", "reset@club.example", "--subject", "Reset your password", "--urgent")
	app.Until("it is claimed", func() bool {
		return apptest.Value[bool](app, `select status = 'sending' from notify.deliveries where address = 'reset@club.example'`)
	})
	time.Sleep(200 * time.Millisecond) // From the claim's commit to the backlog.
	held.open()
	app.Until("it has left", func() bool { return placeOf(relay, "reset@club.example") >= 0 })
	// Only the one that the relay held is ahead of it.
	apptest.Equal(t, "its place", placeOf(relay, "reset@club.example"), 4)
	kill(process)
}

func TestAFloodOfUrgentMailTakesTurnsAndHalfOfThePace(t *testing.T) {
	app, relay := withRelay(t)
	app.OK("kind", "sync", app.Write("kinds.yaml", "app: shop\nkinds: [{key: alarm, required: [email], urgent: true}]"))
	app.SQL(`select count(notify.send(t, kind => 'shop.alarm', email => format('urgent%s@%s.example', n, t), subject => 'Alarm'))
		from unnest('{flood,other}'::text[]) t, generate_series(1, 400) n`)
	app.QueueNotifications("flood", 100)
	app.QueueBatch("club", 100)
	runDrain(app, "--rate", "400", "--concurrency", "1", "--limit", "300")

	sent := atRelay(relay)
	apptest.Equal(t, "the first is urgent", strings.HasPrefix(sent[0].to, "urgent"), true)
	urgent := slices.DeleteFunc(slices.Clone(sent), func(r receipt) bool { return !strings.HasPrefix(r.to, "urgent") })
	if shares := countByTenant(urgent); len(urgent) < 110 || len(urgent) > 170 || shares["flood"]-shares["other"] > 1 {
		t.Errorf("of 300 mails, the urgent ones were %v", shares)
	}
}

func TestARetriedDeliveryStaysUrgent(t *testing.T) {
	app, relay := withRelay(t)
	app.SQL(`select notify.send(tenant => 'club', email => 'x@club.example', subject => 's', body => 'b', urgent => true)`)
	relay.SetHook(fakesmtp.Always(fakesmtp.Dot, fakesmtp.Reply(554, "5.6.0 bad content")))
	runDrain(app)
	app.OK("delivery", "retry", "1")
	apptest.Equal(t, "urgent", app.InQueue(1).Urgent, true)
}
