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
	wantEqual(t, "sent", runDrain(app).Sent, 3)
	wantDeliveries(app, 1, `status = 'skipped' and reason = 'no_address'`)
}

func TestAnUncommittedCancelOfABatchStopsNobody(t *testing.T) {
	app, _ := withRelay(t)
	id := app.QueueBatch("club", 5)
	app.QueueNotifications("shop", 5)
	tx := begin(app, `select notify.cancel_batch(`+id+`)`)
	runDrain(app)
	must(t, tx.Commit(t.Context()))
	wantDeliveries(app, 5, `tenant = 'shop' and status = 'sent'`)
}

func TestACancelThatMeetsAClaimHolds(t *testing.T) {
	app, _ := withRelay(t)
	id := app.QueueBatch("club", 100)
	delivery := apptest.Value[int64](app, `select first_id + 3 from notify.page`)
	claim := begin(app, `select from notify.take_from_pages(notify.start_run('1 minute', 1), '{`+id+`}', '{50}', 1000, true)`)
	cancelled := make(chan error)
	go func() {
		_, err := app.DB.Exec(t.Context(), `select notify.request_cancel(array[$1::bigint])`, delivery)
		cancelled <- err
	}()
	app.Until("the cancel waits", func() bool {
		return apptest.Value[bool](app, `select count(*) > 0 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`)
	})
	must(t, claim.Commit(t.Context()))
	must(t, <-cancelled)
	wantEqual(t, "marked", apptest.Value[int](app, `select count(*) from notify.queue where cancel_requested and id = $1`, delivery), 1)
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
	app.SQL(`select notify.send(tenant => 'shop', email => 'x@shop.example', subject => 's', body => 'b', send_at => now() + '1 minute')`)
	app.Advance("1 minute")
	wantEqual(t, "released", apptest.Value[int](app, `select released from notify.release(50)`), 50)
	wantEqual(t, "ready", apptest.Value[bool](app, `select ready from notify.queue where batch_id is null`), true)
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
	app.SQL(`create function public.fail() returns trigger language plpgsql as $$ begin raise 'disk trouble'; end $$;
		create trigger fail before insert on notify.history for each row when (new.address like 'u0000015@%') execute function public.fail()`)
	app.Exit(1, "drain", "--lease", "5s", "--rate", "20")
	app.SQL(`drop trigger fail on notify.history`)
	app.Advance("1 minute")
	runDrain(app)
	wantDeliveries(app, 40, `status = 'sent'`)
	wantEqual(t, "some were repeated, all marked", audit(app, atRelay(relay)) > 0, true)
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
	wantEqual(t, "sent", runDrain(app).Sent, 1)
}

func TestStatusNoticesABatchThatStandsWhileOtherMailMoves(t *testing.T) {
	app, _ := withRelay(t)
	app.QueueBatch("club", 5)
	app.Advance("3 hours")
	app.QueueNotifications("club", 3)
	runDrain(app, "--per-tenant", "3")
	wantText(t, app.Exit(1, "status").Stdout, "the batches of tenant club have work due")
	runDrain(app, "--per-tenant", "3")
	app.OK("status")
}

func TestARetriedDeliveryStaysUrgent(t *testing.T) {
	app, relay := withRelay(t)
	app.SQL(`select notify.send(tenant => 'club', email => 'x@club.example', subject => 's', body => 'b', urgent => true)`)
	relay.SetHook(fakesmtp.Always(fakesmtp.Dot, fakesmtp.Reply(554, "5.6.0 bad content")))
	runDrain(app)
	app.OK("delivery", "retry", "1")
	wantEqual(t, "urgent", apptest.Value[bool](app, `select urgent from notify.queue`), true)
}
