package faults

import (
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"testing"

	"notifyctl/drain"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/store/queue"
)

// subscribe is the statement that gives a contact a browser. Nothing is ever pushed to it.
func subscribe(t testing.TB, contact, browser string) string {
	key, err := ecdh.P256().GenerateKey(rand.Reader)
	apptest.Must(t, err)
	encode := base64.RawURLEncoding.EncodeToString
	return fmt.Sprintf(`select notify.push_subscribe('club', '%s', '{"endpoint": "https://127.0.0.1:1/%s", "keys": {"p256dh": "%s", "auth": "%s"}}')`,
		contact, browser, encode(key.PublicKey().Bytes()), encode(make([]byte, 16)))
}

func TestARolledBackSendSendsNothing(t *testing.T) {
	app, resend := withResend(t)
	app.Begin(`select notify.send(tenant => 'club', email => 'ann@club.example', subject => 'Order placed')`).Rollback()

	apptest.Equal(t, "summary", runDrain(app), drain.Summary{})
	apptest.Equal(t, "requests", len(resend.Calls()), 0)
}

func TestARepeatedKeySendsOnce(t *testing.T) {
	app, resend := withResend(t)
	const send = `select notify.send(tenant => 'club', email => 'ann@club.example', subject => 'Invoice', key => 'invoice-42')`
	first := apptest.Value[int64](app, send)
	apptest.Equal(t, "id while queued", apptest.Value[int64](app, send), first)
	runDrain(app)
	apptest.Equal(t, "id once sent", apptest.Value[int64](app, send), first)
	runDrain(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 1})
}

func TestAnOpenApplicationTransactionHoldsUpNoDrain(t *testing.T) {
	app, resend := withResend(t)
	app.UsePush(fakepush.Config{})
	app.QueueBatch("club", 8)
	app.SQL(`select notify.send(tenant => 'club', contact => 'u1', email => null, subject => 'Goodbye')`)
	app.SQL(subscribe(t, "u4", "shared"))
	app.SQL(subscribe(t, "u6", "old"))
	tx := app.Begin(
		`select notify.send(tenant => 'club', email => 'late@club.example', subject => 'Late', key => 'late')`,
		`select notify.send(tenant => 'new', email => 'late@new.example', subject => 'Late')`,
		`select notify.remove_contact('club', 'u1')`,
		`select notify.upsert_contact('club', 'u2', 'u0000002@club.example', 'Renamed')`,
		`select notify.add_to_group('club', 'board', 'u3')`,
		`select notify.remove_from_group('club', 'members', 'u3')`,
		subscribe(t, "u5", "shared"),
		`select notify.push_unsubscribe('club', 'u6', 'https://127.0.0.1:1/old')`,
		`select notify.set_unsubscribed('club', 'u0000007@club.example')`)

	apptest.Equal(t, "sent beside the transaction", runDrain(app).Sent, 8)
	tx.Commit()
	apptest.Equal(t, "sent after it", runDrain(app).Sent, 2)
	wantStatuses(app, statuses{queue.Sent: 10, queue.Cancelled: 1})
	apptest.Equal(t, "mails", resend.Count(), 10)
}

func TestADrainHoldsUpNoApplicationTransaction(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueBatch("club", 3)
	held := holdAfter(app, relay, 0)
	process := app.Start("drain", "--concurrency", "1")
	held.await(app, process)

	tx := app.Begin(`set local lock_timeout = '20s'`, `select notify.remove_contact('club', 'u1')`,
		`select notify.send(tenant => 'club', contact => 'u2', subject => 'Hello')`)
	held.open()
	wantExit(app, process, 0)
	tx.Rollback()
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 3})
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

func TestRemovingContactsInAnOpenTransactionLetsARunningDrainFinish(t *testing.T) {
	app, resend := withResend(t)
	app.QueueBatch("club", 3000)
	process := app.Start("drain", "--rate", "20")
	app.Until("the drain is under way", func() bool { return resend.Count() > 0 })
	removal := app.Begin(`select count(notify.remove_contact('club', 'u' || n)) from generate_series(1, 2500) n`)
	wantExit(app, process, 0)

	removal.Rollback()
	runDrain(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 3000})
}
