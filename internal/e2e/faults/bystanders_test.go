package faults

import (
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

func TestAnAddressErasedDuringItsBackOffStopsNobody(t *testing.T) {
	app, relay := withRelay(t)
	app.SQL(`select notify.upsert_contact('club', 'u1', 'old@club.example')`)
	app.SQL(`select notify.send(tenant => 'club', contact => 'u1', subject => 's', body => 'b')`)
	relay.SetHook(fakesmtp.Always(fakesmtp.RcptTo, fakesmtp.Reply(452, "4.2.2 mailbox full")))
	runDrain(app, "--limit", "1")
	relay.SetHook(nil)
	app.SQL(`select notify.upsert_contact('club', 'u1', '')`)
	app.OK("contact", "remove", "--email", "old@club.example", "--yes")
	app.Advance("1 minute")
	app.QueueNotifications("shop", 3)
	apptest.Equal(t, "sent", runDrain(app).Sent, 3)
	wantDeliveries(app, 1, `status = 'skipped' and reason = 'no_address'`)
}

func TestAnUncommittedCancelOfABatchStopsNobody(t *testing.T) {
	app, _ := withRelay(t)
	id := app.QueueBatch("club", 5)
	app.QueueNotifications("shop", 5)
	tx := app.Begin(`select notify.cancel_batch(` + id + `)`)
	runDrain(app)
	tx.Commit()
	wantDeliveries(app, 5, `tenant = 'shop' and status = 'sent'`)
}

func TestACancelThatMeetsAClaimHolds(t *testing.T) {
	app, _ := withRelay(t)
	id := app.QueueBatch("club", 100)
	delivery := apptest.Value[int64](app, `select min(id) + 3 from notify.deliveries`)
	claim := app.BeginClaim(id)
	cancelled := make(chan error)
	go func() { cancelled <- app.RequestCancel(delivery) }()
	app.Until("the cancel waits", func() bool { return app.WaitingForLocks() > 0 })
	claim.Commit()
	apptest.Must(t, <-cancelled)
	apptest.Equal(t, "marked", app.InQueue(delivery).CancelRequested, true)
}

func TestRetriesOfAFewBadRecipientsDoNotHoldTheirTenant(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 40)
	app.OK("tenant", "set", "club", "--from-address", "news@sender.example")
	relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step == fakesmtp.RcptTo && (strings.Contains(e.To, "5@") || strings.Contains(e.To, "8@")) {
			return fakesmtp.Reply(451, "4.3.0 Temporary lookup failure")
		}
		return fakesmtp.Action{}
	})
	for range 2 {
		runDrain(app, "--limit", "40", "--rate", "100", "--max-attempts", "2")
		app.Advance("1 minute")
	}
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 32, queue.Failed: 8})
}

func TestARoutedBatchLetsLaterWorkBeReleased(t *testing.T) {
	app, _ := withRelay(t)
	app.OK("kind", "sync", app.Write("kinds.yaml", "app: club\nkinds:\n  - {key: news, label: News, recommended: [push, email]}\n"))
	app.Import("club", 300)
	app.OK("batch", "finalize", app.Draft("club", "--group", "members", "--kind", "club.news"), "--yes")
	later := apptest.Value[int64](app,
		`select notify.send(tenant => 'shop', email => 'x@shop.example', subject => 's', body => 'b', send_at => now() + '1 minute')`)
	app.Advance("1 minute")
	apptest.Equal(t, "released", app.Release(50), 50)
	apptest.Equal(t, "ready", app.InQueue(later).Ready, true)
}

func TestWhoChoseAnotherChannelDoesNotWaitForTheMailer(t *testing.T) {
	app, relay := withRelay(t)
	app.OK("kind", "sync", app.Write("kinds.yaml", "app: club\nchannels: [{name: chat}]\nkinds: [{key: news, label: News, recommended: [email]}]\n"))
	app.UseEndpoint("chat")
	app.Import("club", 200)
	app.SQL(`select notify.set_preference('club', 'u200', 'club.news', '{chat}')`)
	app.OK("batch", "finalize", app.Draft("club", "--group", "members", "--kind", "club.news"), "--yes")
	relay.Close()
	app.Exit(1, "drain", "--max-time", "3s")
	wantDeliveries(app, 1, `channel = 'chat' and status = 'sent'`)
}

func TestAnAcceptanceThatCouldNotBeWrittenIsMarked(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 40)
	mend := app.RefuseHistory("u0000015@%", "P0001")
	app.Exit(1, "drain", "--lease", "5s", "--rate", "20")
	mend()
	app.Advance("1 minute")
	runDrain(app)
	wantDeliveries(app, 40, `status = 'sent'`)
	apptest.Equal(t, "some were repeated, all marked", audit(app, atRelay(relay)) > 0, true)
}

func TestAnOutageOfServerErrorsFailsNobody(t *testing.T) {
	app, resend := withResend(t)
	app.QueueNotifications("club", 1)
	resend.SetHook(fakeresend.Always(fakeresend.Error500))
	for range 6 {
		app.Exit(1, "drain", "--limit", "1", "--max-attempts", "1", "--max-time", "1s")
		app.Advance("1 hour")
	}
	wantDeliveries(app, 1, `status = 'pending' and attempts = 0 and maybe_duplicate`)
	resend.SetHook(nil)
	apptest.Equal(t, "sent", runDrain(app).Sent, 1)
}

func TestStatusNoticesABatchThatStandsWhileOtherMailMoves(t *testing.T) {
	app, _ := withRelay(t)
	app.QueueBatch("club", 5)
	app.Advance("3 hours")
	app.QueueNotifications("club", 3)
	runDrain(app, "--per-tenant", "3")
	apptest.Contains(t, app.Exit(1, "status").Stdout, "the batches of tenant club have work due")
	runDrain(app, "--per-tenant", "3")
	app.OK("status")
}

func TestARetriedDeliveryStaysUrgent(t *testing.T) {
	app, relay := withRelay(t)
	app.SQL(`select notify.send(tenant => 'club', email => 'x@club.example', subject => 's', body => 'b', urgent => true)`)
	relay.SetHook(fakesmtp.Always(fakesmtp.Dot, fakesmtp.Reply(554, "5.6.0 bad content")))
	runDrain(app)
	app.OK("delivery", "retry", "1")
	apptest.Equal(t, "urgent", app.InQueue(1).Urgent, true)
}
