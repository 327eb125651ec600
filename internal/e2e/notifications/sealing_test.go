package notifications

import (
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"notifyctl/internal/seal"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
)

// Newer versions of pg_dump fence each dump with a random word.
var restrictLine = regexp.MustCompile(`(?m)^\\(un)?restrict .*$`)

func (s shop) dump() string {
	s.T.Helper()
	return restrictLine.ReplaceAllString(s.Dump("--data-only"), "")
}

// holds looks for a secret as text, and in the hex of a dumped bytea.
func holds(dump, secret string) bool {
	return strings.Contains(dump, secret) || strings.Contains(dump, hex.EncodeToString([]byte(secret)))
}

func TestDumpAfterADrainHoldsNoSecret(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.UseResend(fakeresend.Config{}).SetHook(fakeresend.Always(fakeresend.AcceptThen504))
	file, pair := s.vapidFile("vapid.json")
	s.OK("push", "key", "--import", file)
	browsers := s.contact("ada", 2)
	browsers[0].SetAction(quoting(http.StatusBadRequest, browsers[0]))
	s.SQL(`select notify.send(contact => 'ada', kind => $1, send_at => now() + delay, subject => 'secret-subject', body => 'secret-body',
			html => 'secret-html', url => '/secret-url', push_title => 'secret-title', push_body => 'secret-push')
		from unnest('{0, 1 day}'::interval[]) delay`, receipt)
	secrets := []string{"secret-subject", "secret-body", "secret-html", "secret-url", "secret-title", "secret-push"}
	for _, browser := range browsers {
		secrets = append(secrets, pathOf(browser), browser.Subscription.Auth, browser.Subscription.P256dh)
	}
	before := s.dump()
	for _, secret := range secrets {
		apptest.Equal(t, "finding "+secret+" before the drain", holds(before, secret), true)
	}

	s.Exit(1, "drain", "--limit", "3")
	s.expectStored(apptest.Attempts, 1)
	s.expectStored(apptest.Contents, 2)
	scalar, err := base64.RawURLEncoding.DecodeString(pair.Private)
	s.check(err)
	key, err := base64.StdEncoding.DecodeString(s.Env["NOTIFY_SECRET_KEY"])
	s.check(err)
	after := s.dump()
	for _, secret := range append(secrets, pair.Private, string(scalar), s.Env["NOTIFY_SECRET_KEY"], string(key)) {
		if holds(after, secret) {
			t.Errorf("the dump holds %q", secret)
		}
	}
}

func TestContentIsKeptOnlyWhileADeliveryCanNeedIt(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("sent", 2)
	s.contact("cancelled", 0)
	s.contact("mailed_instead", 1)[0].SetStatus(http.StatusGone)
	refusing := s.contact("failed", 1)[0]
	refusing.SetStatus(http.StatusBadRequest)
	s.contact("pruned", 1)[0].SetStatus(http.StatusBadRequest)
	s.send("sent", pushFirst)
	s.send("mailed_instead", pushFirst)
	s.send("pruned", pushOnly)
	failed := s.send("failed", pushOnly)
	s.OK("delivery", "cancel", strconv.FormatInt(s.send("cancelled", receipt), 10), "--yes")
	s.drain()
	s.expectStored(apptest.Contents, 2)

	refusing.SetStatus(0)
	s.OK("delivery", "retry", strconv.FormatInt(failed, 10), "--yes")
	s.drain()
	apptest.Equal(t, "the retried push", s.onlyPush(refusing).Title, "For failed")
	s.expectStored(apptest.Contents, 1)

	s.AgeHistory("1 year")
	s.OK("prune", "--yes")
	s.expectStored(apptest.Contents, 0)
}

func TestContentIsErasedAlthoughItIsBeingSealed(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	s.send("ada", receipt)
	sealing := s.BeginSealing()
	running := s.Start("drain")
	s.Until("the mail is recorded, or about to be", func() bool { return s.WaitingForLocks() == 1 || s.Statuses()["sent"] == 1 })
	sealing.Commit()
	s.succeeds(running.Wait())
	s.expectStored(apptest.Contents, 0)
}

func TestWrongOrMissingKeyChangesNothing(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	browser := s.contact("ada", 1)[0]
	id := s.send("ada", receipt)
	before := s.dump()
	wrong := s.with("NOTIFY_SECRET_KEY", seal.NewKey())
	for _, command := range [][]string{
		{"drain"}, {"send", "--contact", "ada", "--subject", "Hi"}, {"push", "key"},
		{"push", "subscribe", "--contact", "ada"}, {"key", "rotate"},
	} {
		s.refuses(wrong.Pipe(browser.JSON(), command...), 1, "NOTIFY_SECRET_KEY lacks a key")
	}
	s.refuses(s.with("NOTIFY_SECRET_KEY", "").Run("drain"), 1, "NOTIFY_SECRET_KEY is not set")
	s.refuses(s.with("NOTIFY_SECRET_KEY", "short").Run("drain"), 1, "32 bytes")
	apptest.Equal(t, "the database is unchanged", s.dump() == before, true)
	s.expectMailTo()

	s.drain()
	s.expect(id, "email sent", "push sent")
}

func TestUnreadableRowFailsAlone(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 0)
	s.contact("bob", 0)
	s.succeeds(s.Pipe(s.push.NewBrowser().JSON(), "push", "subscribe", "--contact", "bob"))
	damaged := s.sendByCLI("--contact", "ada", "--subject", "Hi").ID
	s.DamageSecrets(apptest.Contents)
	s.DamageSecrets(apptest.Subscriptions)
	garbled, missing, unknownKey := s.send("ada", receipt), s.send("ada", receipt), s.send("ada", receipt)
	s.GarbleContent(garbled)
	s.LoseContent(missing)
	s.LoseContentKey(unknownKey)
	good, toBob := s.send("ada", receipt), s.send("bob", pushFirst)

	s.drain()
	for _, id := range []int64{damaged, garbled, missing, unknownKey} {
		s.expect(id, "email failed")
	}
	s.expect(good, "email sent")
	s.expect(toBob, "push failed", "email sent")
	s.expectRows("notify.deliveries where reason like '%cannot be read%'", 5)

	both, _ := s.withNewKey()
	apptest.Equal(t, "older keys can go", both.rotate().OlderKeysCanGo, true)
}
