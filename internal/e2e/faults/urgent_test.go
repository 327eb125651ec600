package faults

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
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
	awaitLookForWork(app) // Meanwhile it gets from the claim to the backlog.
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

// dueReminders is more than one step releases.
const dueReminders = 5000

// queueReminders gives the tenant "large" reminders that are due in a minute.
func queueReminders(app *apptest.App) {
	app.SQL(`select count(notify.send('large', email => n || '@large.example', subject => 'Reminder', send_at => now() + '1 minute'))
		from generate_series(1, $1::integer) n`, dueReminders)
}

// scheduleReset queues urgent mail that falls due after the reminders.
func scheduleReset(app *apptest.App, tenant string) {
	app.SQL(`select notify.send($1, email => 'reset@club.example', subject => 'Reset', urgent => true, send_at => now() + '2 minutes')`, tenant)
}

// wantResetNext lets an hour pass, and expects a run that may send one mail to choose the reset.
func wantResetNext(app *apptest.App, resend *fakeresend.Server) {
	app.T.Helper()
	app.Advance("1 hour")
	runDrain(app, "--limit", "1")
	apptest.Equal(app.T, "mails", resend.Count(), 1)
	apptest.Equal(app.T, "the first mail", atResend(resend)[0].to, "reset@club.example")
}

func TestScheduledUrgentMailGoesAheadOfRemindersThatFellDueEarlier(t *testing.T) {
	t.Parallel()
	for name, tenant := range map[string]string{"another tenant's": "club", "the same tenant's": "large"} {
		t.Run(name, func(t *testing.T) {
			app, resend := withResend(t)
			queueReminders(app)
			scheduleReset(app, tenant)
			wantResetNext(app, resend)
		})
	}
}

func TestAnUrgentFallbackGoesAheadOfRemindersThatFellDueEarlier(t *testing.T) {
	app, resend := withResend(t)
	browser := app.UsePush(fakepush.Config{}).NewBrowser()
	browser.SetAction(fakepush.Action{Status: http.StatusTooManyRequests, RetryAfter: "20000"})
	app.DeclareKinds("club", `[{"key": "reset", "recommended": ["push", "email"]}]`)
	app.SQL(`select notify.upsert_contact('club', 'ada', 'reset@club.example'), notify.push_subscribe('club', 'ada', $1),
		notify.send('club', 'ada', 'club.reset', 'Reset', urgent => true)`, browser.JSON())
	runDrain(app)
	queueReminders(app)
	app.Advance("6 minutes")

	runDrain(app, "--limit", "1")
	wantDeliveries(app, 1, `status = 'sent' and address = 'reset@club.example'`)
	apptest.Equal(t, "mails", resend.Count(), 1)
}

func TestAnEnormousDigestLetsUrgentMailGoFirstAndIsOneMail(t *testing.T) {
	const items = 5000
	app, resend := withResend(t)
	app.OK("kind", "sync", app.Write("kinds.yaml", "app: club\nkinds: [{key: comment, recommended: [email], digest: 1m}]"))
	app.SQL(`select notify.upsert_contact('large', 'ada', 'ada@large.example')`)
	app.SQL(`select count(notify.send('large', 'ada', 'club.comment', 'Comment ' || n || '.')) from generate_series(1, $1::integer) n`, items)
	scheduleReset(app, "club")
	wantResetNext(app, resend)

	runDrain(app)
	wantStatuses(app, statuses{queue.Sent: 2, queue.Skipped: items})
	apptest.Equal(t, "mails", resend.Count(), 2)
	steps := apptest.Value[int](app, `select count(distinct finished_at) from notify.deliveries where reason = 'digested'`)
	apptest.Equal(t, "it was folded in several steps, between which other work can go", steps > 1, true)
	digest := resend.Mails()[1]
	apptest.Equal(t, "the digest's subject", strings.ReplaceAll(digest.Subject, ",", ""), "5000 new notifications")
	apptest.Contains(t, digest.Text, "Comment 1.", "Comment 50.")
	apptest.Lacks(t, digest.Text, "Comment 51.")
}
