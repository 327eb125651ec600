//go:build upgrade

package upgrade

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
)

const kindsOfVersion2 = `app: club
channels: [{name: sms, address: phone}]
kinds:
  - {key: news, recommended: [push, email]}
  - {key: receipt, required: [email], template: receipt.md, keep_content: true}
  - {key: comment, recommended: [email], digest: 10m}
  - {key: code, required: [sms]}
  - {key: tip, recommended: [email]%s}
`

// statesOfVersion2 has a relation for each state in which work can wait, as version 2 stores it.
var statesOfVersion2 = map[string]string{
	"frozen":           `notify.page where taken < size`,
	"bundled":          `notify.bundle`,
	"unrouted":         `notify.queue where awaits = 'route' and digest_key is null`,
	"item":             `notify.queue where digest_key is not null`,
	"folded digest":    `notify.queue q join notify.content c using (id) where c.items is not null`,
	"taken back":       `notify.queue join notify.cancellation using (notification_id)`,
	"held":             `notify.queue where awaits = 'address' and address = 'held@example.org'`,
	"fallback":         `notify.queue where deferred`,
	"backing off":      `notify.queue where attempts = 1 and not ready and due_at > now()`,
	"ready":            `notify.queue where ready and run_id = 0`,
	"claimed":          `notify.queue q join notify.run r on r.id = q.run_id where r.lease_until < now()`,
	"in doubt":         `notify.clearance where ids <> '{}'`,
	"in an attempt":    `notify.queue q join notify.attempt a on a.key = q.attempt_key`,
	"erasure":          `notify.erasure join notify.queue using (contact_ref)`,
	"refused sender":   `notify.refused_sender`,
	"at a daily limit": `notify.daily_use where used = 1 and held_until > now()`,
	"a long phone":     `notify.queue where ready and batch_id is not null and length(address) = 3000`,
}

// version2Writer brings each tenant's work into one state, and then pauses the tenant so that later drains leave it there.
type version2Writer struct {
	*apptest.App
	resend *fakeresend.Server
	known  facts
	paused []string
}

func writeVersion2(old *apptest.App) facts {
	w := &version2Writer{App: old, known: facts{SecretKey: old.Env["NOTIFY_SECRET_KEY"]}}
	w.OK("migrate")
	w.resend = w.UseResend(fakeresend.Config{})
	push := w.UsePush(fakepush.Config{})
	w.Write("receipt.md", "---\nsubject: Receipt {{.data.number}}\n---\nThank you, {{or .name \"friend\"}}.\n")
	w.syncKinds("")

	w.history()
	w.foldedDigest()
	w.heldByQuietHours()
	w.backingOff()
	w.crashedRuns()
	w.refusedSenderAndDailyLimit()
	w.openAttemptAndBadBatch()
	w.notYetSeenByADrain(push.NewBrowser().Subscription)
	w.badNotifications()

	for _, tenant := range w.paused {
		w.OK("tenant", "resume", tenant)
	}
	w.SQL(`update notify.run set lease_until = now()`)
	for state, relation := range statesOfVersion2 {
		apptest.Equal(w.T, state, apptest.Value[bool](old, `select exists (select from `+relation+`)`), true)
	}
	w.known.WrittenAt, w.known.Deliveries = time.Now(), deliveries(old)
	return w.known
}

func (w *version2Writer) syncKinds(moreOfTip string) {
	w.OK("kind", "sync", w.Write("kinds.yaml", fmt.Sprintf(kindsOfVersion2, moreOfTip)))
}

func (w *version2Writer) pause(tenants ...string) {
	for _, tenant := range tenants {
		w.OK("tenant", "pause", tenant)
	}
	w.paused = append(w.paused, tenants...)
}

// history is a finished batch, a keyed receipt whose content is kept, and a failure that can be retried.
func (w *version2Writer) history() {
	w.SQL(`select notify.upsert_contact('club', 'ada', 'ada@example.org', 'Ada Moreno', '{"first_name": "Ada"}'),
		notify.add_to_group('club', 'everyone', 'ada'), notify.upsert_contact('club', 'typo', 'typo@example.org')`)
	file := w.Write("notice.md", notice)
	w.known.Fingerprint = apptest.JSON[struct{ Fingerprint string }](w.App, "batch", "preview", "--file", file, "--tenant", "club").Fingerprint
	w.OK("batch", "create", "--file", file, "--tenant", "club")
	w.OK("batch", "finalize", "1", "--yes")
	w.OK("drain")
	w.known.noteLink(w.resend.Mails()[0])

	w.resend.Refuse("typo@example.org")
	w.OK("send", "--tenant", "club", "--contact", "typo", "--subject", "Failed", "--body", "Kept for a retry.")
	w.known.KeyedNotification = apptest.Value[int64](w.App,
		`select notify.send('club', 'ada', 'club.receipt', data => '{"number": 1}', key => 'order-1')`)
	w.OK("drain")
}

func (w *version2Writer) foldedDigest() {
	w.SQL(`select notify.send('folded', email => 'folded@example.org', kind => 'club.comment', subject => 'Comment ' || n)
		from generate_series(1, 3) n`)
	w.pause("folded")
	w.Age(10 * time.Minute)
	w.OK("drain")
}

// heldByQuietHours takes them out of the kind again, so that the time of day does not matter to a test.
func (w *version2Writer) heldByQuietHours() {
	w.SQL(`select notify.upsert_contact('club', 'held', 'held@example.org'), notify.send('club', 'held', 'club.tip', 'Held')`)
	now := time.Now().UTC()
	w.syncKinds(fmt.Sprintf(`, quiet_hours: "%s-%s"`, now.Add(-time.Hour).Format("15:04"), now.Add(time.Hour).Format("15:04")))
	w.OK("drain")
	w.syncKinds("")
}

func (w *version2Writer) backingOff() {
	bySMTP := w.With()
	bySMTP.UseSMTP(fakesmtp.Config{}).SetHook(fakesmtp.Always(fakesmtp.RcptTo, fakesmtp.Reply(452, "4.2.2 Mailbox full")))
	w.SQL(`select notify.send('club', email => 'full@example.org', subject => 'Backing off')`)
	bySMTP.OK("drain", "--limit", "1")
	w.SQL(`update notify.queue set due_at = now() + interval '1 hour' where address = 'full@example.org'`)
}

// crashedRuns leaves one with the smallest bundle, and one with two notifications. The contact of one of those is then removed.
func (w *version2Writer) crashedRuns() {
	w.QueueBatch("paged", pagedRecipients)
	w.crashWhileSending(16)
	w.pause("paged")

	w.SQL(`select notify.send('crashed', email => 'claimed@example.org', subject => 'Claimed'),
		notify.upsert_contact('left', 'leaver', 'leaver@example.org'), notify.send('left', 'leaver', subject => 'Never', key => 'leaver-1')`)
	w.crashWhileSending(2)
	w.SQL(`select notify.remove_contact('left', 'leaver')`)
}

func (w *version2Writer) crashWhileSending(mails int) {
	bySMTP := w.With()
	var sending atomic.Int64
	bySMTP.UseSMTP(fakesmtp.Config{}).SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step != fakesmtp.Dot {
			return fakesmtp.Action{}
		}
		sending.Add(1)
		return fakesmtp.Hang()
	})
	run := bySMTP.Start("drain", "--limit", fmt.Sprint(mails), "--concurrency", fmt.Sprint(mails), "--lease", "1h", "--max-time", "1h")
	w.Until("all of them are under way", func() bool { return sending.Load() == int64(mails) })
	apptest.Must(w.T, run.Kill())
	run.Wait()
}

func (w *version2Writer) refusedSenderAndDailyLimit() {
	w.OK("tenant", "set", "refused", "--from-address", "post@unverified.example")
	w.OK("tenant", "set", "limited", "--daily-limit", "1")
	w.resend.Unverify("unverified.example")
	w.QueueNotifications("limited", 2)
	w.QueueNotifications("refused", 1)
	w.Run("drain")
	w.pause("refused")
}

// openAttemptAndBadBatch has one drain for both. It routes the batch, whose channel has no settings yet.
func (w *version2Writer) openAttemptAndBadBatch() {
	w.QueueNotifications("open", 2)
	w.SQL(`select notify.upsert_contact('bad', id, attributes => jsonb_build_object('phone', phone)), notify.add_to_group('bad', 'all', id)
		from (values ('first', '+49301'), ('long', $1), ('last', '+49302')) people (id, phone)`, apptest.Incompressible(3000))
	w.SQL(`select notify.broadcast('bad', '{all}', kind => 'club.code', subject => 'Door code')`)
	w.resend.SetHook(fakeresend.Always(fakeresend.Error503))
	apptest.Contains(w.T, w.Exit(1, "drain").Stderr, "sms is unavailable")
	w.known.noteLastCall(w.resend)
}

func (w *version2Writer) notYetSeenByADrain(browser fakepush.Subscription) {
	// A push to this host ends without a connection.
	browser.Endpoint = "https://push.invalid/send/chained"
	w.SQL(`select notify.upsert_contact('club', 'chained', 'chained@example.org'), notify.push_subscribe('club', 'chained', $1, 'Laptop')`,
		browser.JSON())
	w.OK("send", "--tenant", "club", "--contact", "ada", "--kind", "club.receipt", "--data", `{"number": 2}`,
		"--attach", w.Write("receipt.txt", "Sealed with its file."))
	w.SQL(strings.Join([]string{
		`select notify.send('club', 'chained', 'club.news', 'Chained')`,
		`select notify.send('club', email => 'ready@example.org', subject => 'In clear', html => '<p>Größe</p>')`,
		`select notify.send('club', email => 'unrouted@example.org', subject => 'Reminder', send_at => now() + interval '1 hour')`,
		`select notify.send('club', email => 'item@example.org', kind => 'club.comment', subject => 'Comment ' || n) from generate_series(1, 2) n`,
		`select notify.send('club', email => 'cancelled@example.org', subject => 'Never', key => 'gone'), notify.cancel('club', 'gone')`,
		moveBooking,
	}, ";"))
}

// badNotifications are what version 2 accepted and could not then send or list.
func (w *version2Writer) badNotifications() {
	w.SQL(`select notify.send('bad', email => 'zero@example.org', subject => 'Zero', key => 'zero', expires_at => '0001-01-01 00:00Z'),
		notify.send('bad', 'long', 'club.code', 'Later', key => 'long', send_at => now() + interval '1 hour'),
		notify.send('bad', email => 'far@example.org', subject => 'Far', key => 'far', send_at => to_timestamp(1799000000000)),
		notify.broadcast('bad', '{all}', kind => 'club.code', subject => 'Far', key => 'far', send_at => to_timestamp(1799000000000))`)
}
