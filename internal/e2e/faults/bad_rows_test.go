package faults

import (
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store/queue"
)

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
