package upgrade

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
)

// upgradedVersion2 is ready for a drain, whose mail goes to the fake.
func upgradedVersion2(t *testing.T) (*apptest.App, facts, *fakeresend.Server) {
	t.Parallel()
	app, known := version2.restore(t)
	app.OK("migrate")
	app.OK("adopt", "--yes")
	app.Env["NOTIFY_VAPID_SUBJECT"] = "mailto:ops@club.example"
	return app, known, app.UseResend(fakeresend.Config{})
}

// drainVersion2 expects each waiting state to end in its mail: some at once, and the rest by the next day.
func drainVersion2(app *apptest.App, resend *fakeresend.Server) {
	app.T.Helper()
	app.OK("drain")
	mails := []string{
		"ada@example.org | Receipt 2 | Thank you, Ada Moreno.",
		"chained@example.org | Chained | Chained",
		"claimed@example.org | Claimed | Claimed",
		"folded@example.org | 3 new notifications | 3 new notifications",
		"ready@example.org | In clear | Größe",
		"u0000001@open.example | Order 1 is ready | Pick it up before six.",
		"u0000001@refused.example | Order 1 is ready | Pick it up before six.",
		"u0000002@open.example | Order 2 is ready | Pick it up before six.",
	}
	for n := 1; n <= pagedRecipients; n++ {
		mails = append(mails, fmt.Sprintf("%s | Closed on Friday | Hello Member %d, the workshop is closed.", apptest.Address("paged", n), n))
	}
	wantLines(app.T, "the mails that were due", mailsAt(resend), slices.Sorted(slices.Values(mails)))

	app.Advance("1 day")
	app.OK("drain")
	mails = append(mails,
		"full@example.org | Backing off | Backing off",
		"held@example.org | Held | Held",
		"item@example.org | 2 new notifications | 2 new notifications",
		"u0000002@limited.example | Order 2 is ready | Pick it up before six.",
		"unrouted@example.org | Reminder | Reminder",
	)
	wantLines(app.T, "the mails by the next day", mailsAt(resend), slices.Sorted(slices.Values(mails)))
}

func TestAllThatVersion2StoredOpensWhole(t *testing.T) {
	app, known, resend := upgradedVersion2(t)
	wantLines(t, "deliveries", deliveries(app), known.Deliveries)
	app.OK("tenant", "remove", "bad", "--yes")

	file := app.Write("notice.md", notice)
	preview := apptest.JSON[struct{ Fingerprint string }](app, "batch", "preview", "--file", file, "--tenant", "club")
	apptest.Equal(t, "fingerprint", preview.Fingerprint, known.Fingerprint)
	apptest.Contains(t, app.OK("batch", "create", "--file", file, "--tenant", "club"), "seen before, as batch 1")
	apptest.Equal(t, "a key's notification", known.KeyedNotification,
		apptest.Value[int64](app, `select notify.send('club', 'ada', 'club.receipt', data => '{"number": 1}', key => 'order-1')`))
	apptest.Contains(t, app.OK("delivery", "show", strconv.FormatInt(known.KeyedNotification, 10), "--content"), "Receipt 1")
	booking := apptest.Value[int64](app, `select id from notify.deliveries where key = 'booking'`)
	apptest.Equal(t, "the same replacing call", apptest.Value[int64](app, moveBooking), booking)

	drainVersion2(app, resend)
	known.wantTheSameReplay(t, resend)
	receipt := resend.Mails()[slices.IndexFunc(resend.Mails(), func(mail fakeresend.Mail) bool { return mail.Subject == "Receipt 2" })]
	apptest.Equal(t, "the attachment", string(receipt.Attachments[0].Content), "Sealed with its file.")
	inDoubt := apptest.Column[string](app, `select tenant from notify.deliveries where maybe_duplicate and status = 'sent' order by 1`)
	apptest.Equal(t, "the mails that crashed runs were sending", inDoubt, append([]string{"crashed"}, slices.Repeat([]string{"paged"}, 16)...))
	apptest.Equal(t, "what still waits", apptest.Column[string](app, `select key from notify.deliveries where finished_at is null`),
		[]string{"booking"})
	apptest.Lacks(t, app.Everything(), "leaver")
	// Only a subscription that could be unsealed is known to be revoked.
	apptest.Contains(t, apptest.Value[string](app, `select reason from notify.deliveries where channel = 'push'`), "revoked")

	app.SQL(`select notify.upsert_contact('club', 'typo', 'right@example.org')`)
	app.OK("delivery", "retry", "--channel", "email", "--yes")
	app.OK("drain")
	apptest.Equal(t, "the failure was retried", slices.Contains(mailsAt(resend), "right@example.org | Failed | Kept for a retry."), true)
	known.wantTheLinkToWork(app, "club")
	apptest.Contains(t, app.OK("key", "rotate", "--json"), `"remaining":0`)
	app.OK("status")
}

func TestBadRowsThatVersion2StoredAreListed(t *testing.T) {
	app, _, _ := upgradedVersion2(t)
	type listed struct{ Key, Status string }
	far := listed{"far", "pending"}
	apptest.Equal(t, "the notification of the year 58978", slices.Contains(apptest.List[listed](app, "delivery", "list", "--tenant", "bad"), far), true)
	apptest.Equal(t, "its batch", slices.Contains(apptest.List[listed](app, "batch", "list", "--tenant", "bad"), listed{"far", "ready"}), true)

	notification := apptest.Value[string](app, `select id::text from notify.deliveries where address = 'far@example.org'`)
	batch := apptest.Value[string](app, `select id::text from notify.batch_status where key = 'far'`)
	for _, command := range [][]string{
		{"delivery", "list"}, {"delivery", "show", notification}, {"batch", "show", batch}, {"batch", "recipients", batch},
		{"contact", "export", "--email", "far@example.org"}, {"drain", "--dry-run"},
	} {
		app.OK(command...)
		app.OK(append(command, "--json")...)
	}
	// It is unhealthy for its refused sender.
	apptest.Contains(t, app.Exit(1, "status").Stdout, "Channel email")
	apptest.Contains(t, app.Exit(1, "status", "--json").Stdout, `"healthy":false`)
	apptest.Contains(t, app.Exit(1, "status", "--prometheus").Stdout, "notifyctl_healthy 0")
}

func TestBadRowsThatVersion2StoredEndAlone(t *testing.T) {
	app, _, resend := upgradedVersion2(t)
	sms := app.UseEndpoint("sms")
	drainVersion2(app, resend)

	var texted []string
	for _, request := range sms.Requests() {
		if request.Data.Contact != "long" {
			texted = append(texted, request.Data.Contact)
		}
	}
	apptest.Equal(t, "the others in the batch", slices.Sorted(slices.Values(texted)), []string{"first", "last"})
	apptest.Equal(t, "the long phone got one request at most", len(sms.Requests()) <= 3, true)
	wantLines(t, "the notifications", apptest.Column[string](app,
		`select concat_ws(' ', key, status, reason) from notify.deliveries where tenant = 'bad' and batch_id is null order by id`),
		[]string{"zero skipped expired", "long skipped no_address", "far pending"})
	wantLines(t, "the batches that are not finished", apptest.Column[string](app,
		`select key from notify.batch_status where pending > 0 or finished_at is null`), []string{"far"})
	app.OK("status")
	app.OK("status", "--json")
}
