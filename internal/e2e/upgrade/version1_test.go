package upgrade

import (
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/store"
)

func TestAllThatVersion1StoredOpensWhole(t *testing.T) {
	t.Parallel()
	app, known := version1.restore(t)
	apptest.Contains(t, app.Exit(1, "status").Stderr, "run `notifyctl migrate`")
	app.OK("migrate")
	wantLines(t, "deliveries", deliveries(app), known.Deliveries)
	app = app.With("NOTIFY_TENANT", "default", "NOTIFY_VAPID_SUBJECT", "mailto:ops@club.example")

	file := app.Write("notice.md", notice)
	apptest.Equal(t, "fingerprint", apptest.JSON[store.Preview](app, "batch", "preview", "--file", file).Fingerprint, known.Fingerprint)
	apptest.Contains(t, app.OK("batch", "create", "--file", file), "seen before, as batch 1")
	apptest.Equal(t, "a key's notification", known.KeyedNotification,
		apptest.Value[int64](app, `select notify.send('default', 'u8', subject => 'Sent', key => 'order-1')`))
	apptest.Contains(t, app.OK("contact", "show", "u2"), "members", "club.news")

	resend := app.UseResend(fakeresend.Config{})
	app.SQL(
		`select notify.upsert_contact('default', 'typo', 'right@example.org'), notify.upsert_contact('default', 'u4', 'cy@new.example')`)
	app.OK("delivery", "retry", "1")
	app.OK("batch", "finalize", "2", "--yes")
	app.OK("batch", "resume", "3")
	app.OK("tenant", "resume", "held")
	app.Advance("1 minute")
	app.OK("drain")
	known.wantTheSameReplay(t, resend)
	app.Advance("1 day")
	app.OK("drain")

	wantLines(t, "mails", mailsAt(resend), []string{
		"ada@example.org | Chained | Chained",
		"bare@example.org | In clear | Größe",
		"cy@example.org | Closed on Friday | Hello there, we are closed.",
		"cy@new.example | Reminder | Sealed, for tomorrow.",
		"di@example.org | Closed on Friday | Hello Di, we are closed.",
		"di@example.org | The draft one | Hello Di, we are closed.",
		"di@example.org | The paused one | Hello Di, we are closed.",
		"held@example.org | Held | Held",
		"right@example.org | Failed | Kept for a retry.",
		"zoe@example.org | Closed on Friday | Hello Zoë, we are closed.",
	})
	wantLines(t, "in doubt", apptest.Column[string](app, `select address from notify.deliveries where maybe_duplicate`),
		[]string{"bare@example.org"})
	// Only a subscription that could be unsealed is known to be revoked.
	apptest.Contains(t, apptest.Value[string](app, `select reason from notify.deliveries where channel = 'push'`), "revoked")

	known.wantTheLinkToWork(app, "default")
	apptest.Contains(t, app.OK("key", "rotate", "--json"), `"remaining":0`)
}
