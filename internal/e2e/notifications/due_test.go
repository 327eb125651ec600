package notifications

import (
	"fmt"
	"path/filepath"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
)

func (s shop) schedule(contact, kind string) int64 {
	s.T.Helper()
	return apptest.Value[int64](s.App,
		`select notify.send('default', $1, nullif($2, ''), 'Reminder', send_at => now() + interval '1 hour')`,
		contact, kind)
}

func (s shop) move(contact, address string) {
	s.T.Helper()
	s.SQL(`select notify.upsert_contact('default', $1, $2)`, contact, address)
}

func (s shop) finalizeToAll(flags ...string) {
	s.T.Helper()
	s.OK(append([]string{"batch", "finalize", s.Draft("default", "--all"), "--yes"}, flags...)...)
}

func TestWhatWaitsGoesByTheContactAsItIsWhenDue(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	for _, contact := range []string{"moves", "leaves", "subscribes", "chooses", "returns"} {
		s.contact(contact, 0)
	}
	s.SQL(`select notify.set_unsubscribed('default', 'returns@example.org')`)
	moves, leaves := s.schedule("moves", ""), s.schedule("leaves", "")
	subscribes, chooses, returns := s.schedule("subscribes", pushFirst), s.schedule("chooses", pushOnly), s.schedule("returns", mailFirst)
	s.expectRows(fmt.Sprintf(`notify.deliveries where status = 'pending' and id in (%d, %d, %d, %d, %d)`, moves, leaves, subscribes,
		chooses, returns), 5)

	s.move("moves", "moved@example.org")
	s.move("leaves", "")
	s.subscribe("default", "subscribes", s.push.NewBrowser())
	s.SQL(`select notify.set_preference('default', 'chooses', $1, '{email}'),
		notify.set_unsubscribed('default', 'returns@example.org', false)`, pushOnly)
	s.Advance("1 hour")
	apptest.Equal(t, "skipped", s.drain().Skipped, 1)
	s.expectMailTo("moved", "chooses", "returns")
	s.expect(leaves, "email skipped no_address")
	s.expect(subscribes, "push sent", "email skipped fallback_not_needed")
	s.expectStored(apptest.Contents, 0)
}

func TestWhatIsDueAtOnceKeepsTheAddressOfItsCall(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("old", 0)
	s.send("old", receipt)
	s.move("old", "new@example.org")
	s.drain()
	s.expectMailTo("old")
}

func TestARetryGoesToTheCorrectedAddress(t *testing.T) {
	t.Parallel()
	s := newShop(t).with("NOTIFY_RATE", "0")
	resend := s.UseResend(fakeresend.Config{})
	resend.Refuse("typo@example.org", "twin@example.org")
	s.contact("typo", 0)
	s.contact("twin", 0)
	s.contact("ada", 0)
	s.send("typo", receipt)
	s.finalizeToAll()
	apptest.Equal(t, "failed", s.drain().Failed, 3)

	s.move("typo", "right@example.org")
	s.move("twin", "ada@example.org")
	s.OK("delivery", "retry", "--tenant", "default", "--yes")
	s.drain()
	var got []string
	for _, mail := range resend.Mails() {
		got = append(got, mail.To[0])
	}
	sameItems(t, "recipients", got, []string{"ada@example.org", "right@example.org", "right@example.org"})
	s.expectRows(`notify.deliveries where contact = 'twin' and reason = 'duplicate_address'`, 1)
}

func TestABatchReachesEachPresentAddressOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	for _, contact := range []string{"first", "joins_first", "joins_last", "swap_a", "swap_b", "pair_a", "pair_b", "cleared", "last"} {
		s.contact(contact, 0)
	}
	s.finalizeToAll()
	s.drain("--limit", "1")
	for contact, address := range map[string]string{
		"joins_first": "first", "joins_last": "last", "swap_a": "swap_b", "swap_b": "swap_a", "pair_a": "home", "pair_b": "home",
	} {
		s.move(contact, address+"@example.org")
	}
	s.move("cleared", "")
	s.drain()
	s.expectMailTo("first", "swap_a", "swap_b", "home", "last")
	s.expectRows(`notify.deliveries where reason = 'duplicate_address'`, 3)
	s.expectRows(`notify.batch_status where status = 'completed' and sent = 5 and skipped = 4`, 1)
}

func TestOneRecipientOfAWaitingBatchCanBeFoundAndCancelled(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Import("default", 1200)
	s.finalizeToAll()
	id := fmt.Sprint(apptest.Value[int64](s.App, `select id from notify.deliveries where contact = 'u700'`))
	for _, filter := range [][]string{{"--contact", "u700"}, {"--email", apptest.Address("default", 700)}} {
		apptest.Equal(t, filter[0], fmt.Sprint(apptest.JSON[struct{ ID int64 }](s.App, append([]string{"delivery", "list"}, filter...)...).ID), id)
	}
	s.OK("delivery", "cancel", id)
	apptest.Equal(t, "its status", apptest.JSON[struct{ Status string }](s.App, "delivery", "show", id).Status, "cancelled")
	s.OK("batch", "cancel", "1")
	s.expectRows(`notify.deliveries where status = 'cancelled'`, 1200)
	s.expectStored(apptest.Pages, 0)
}

func TestWithAFileMailerNothingLeavesOnAnyChannel(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	sms := s.UseEndpoint("sms")
	s.syncKinds("app: all\nchannels: [{name: sms}]\nkinds: [{key: k, required: [email, push, sms]}]")
	s.contact("ada", 1)
	s.send("ada", "all.k")
	s.SeemCopied()

	out := t.TempDir()
	apptest.Equal(t, "sent", s.with("NOTIFY_MAILER", "file://"+out, "NOTIFY_BACKUP_MAILER", s.Env["NOTIFY_MAILER"]).drain().Sent, 3)
	files, err := filepath.Glob(out + "/*")
	s.check(err)
	apptest.Equal(t, "files", len(files), 3)
	apptest.Equal(t, "requests", s.push.Requests()+len(sms.Requests())+len(s.Mails()), 0)

	s.Adopt()
	s.send("ada", "all.k")
	mistyped := s.with("NOTIFY_MAILER", "file://./mail", "NOTIFY_BACKUP_MAILER", s.Env["NOTIFY_MAILER"])
	s.refuses(mistyped.Run("drain"), 1, "file:///absolute/directory")
	apptest.Equal(t, "requests under a mistyped directory", s.push.Requests()+len(sms.Requests())+len(s.Mails()), 0)
}
