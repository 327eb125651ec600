package faults

import (
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"syscall"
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

func TestALineBreakInASubjectAddsNoHeaderAndBlocksNobody(t *testing.T) {
	app, relay := withRelay(t)
	app.SQL(`select notify.send(tenant => 'club', email => 'ann@club.example', subject => $1)`, "Hello\r\nBcc: eve@other.example")
	app.QueueNotifications("club", 10)
	runDrain(app)

	wantOnce(app, atRelay(relay), statuses{queue.Sent: 11})
	mail, err := relay.Mails()[placeOf(relay, "ann@club.example")].Parse()
	apptest.Must(t, err)
	apptest.Equal(t, "Bcc", mail.Header.Get("Bcc"), "")
	apptest.Equal(t, "subject", mail.Subject, "Hello Bcc: eve@other.example")
}

func TestMailThatCannotBeComposedBlocksNobody(t *testing.T) {
	app, resend := withResend(t)
	app.SQL(`select notify.send(tenant => 'club', email => 'link@club.example', subject => 'Hello', url => '/orders/1')`)
	damaged := apptest.Value[int64](app, `select notify.send(tenant => 'club', email => 'damaged@club.example', subject => 'Hello')`)
	app.GarbleContent(damaged)
	app.QueueNotifications("club", 10)

	apptest.Contains(t, app.Exit(1, "drain").Stderr, "NOTIFY_APP_URL")
	wantOnce(app, atResend(resend), statuses{queue.Sent: 10, queue.Failed: 1, queue.Pending: 1})
	drainToEnd(app.With("NOTIFY_APP_URL", "https://app.club.example"))
	wantOnce(app, atResend(resend), statuses{queue.Sent: 11, queue.Failed: 1})
}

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
