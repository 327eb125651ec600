package notifications

import (
	"testing"

	"notifyctl/internal/seal"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/store/secrets"
)

// withNewKey returns the installation with a new key before the old one, and with the new one alone.
func (s shop) withNewKey() (both, newOnly shop) {
	key := seal.NewKey()
	return s.with("NOTIFY_SECRET_KEY", key+","+s.Env["NOTIFY_SECRET_KEY"]), s.with("NOTIFY_SECRET_KEY", key)
}

func (s shop) rotate() secrets.Rotation {
	s.T.Helper()
	return apptest.JSON[secrets.Rotation](s.App, "key", "rotate")
}

func TestRotationResealsEverythingAndAnOpenAttemptStillSendsOnce(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	resend := s.UseResend(fakeresend.Config{})
	resend.SetHook(fakeresend.Sequence(fakeresend.AcceptThen504))
	browser := s.contact("ada", 1)[0]
	inDoubt := s.send("ada", mailFirst)
	s.Exit(1, "drain", "--limit", "1")
	s.expect(inDoubt, "email sending", "push deferred")
	// More than one step of resealing, and all still in clear.
	s.SQL(`select notify.send(email => 'u@example.org', subject => 'Later', send_at => now() + interval '1 day')
		from generate_series(1, 1001)`)

	both, newOnly := s.withNewKey()
	s.refuses(newOnly.Run("key", "rotate"), 1, "list both")
	const vapidKeyAttemptBrowserAndContents = 1 + 1 + 1 + 1002
	apptest.Equal(t, "the rotation", both.rotate(), secrets.Rotation{Resealed: vapidKeyAttemptBrowserAndContents, OlderKeysCanGo: true})
	apptest.Equal(t, "a second rotation", both.rotate(), secrets.Rotation{OlderKeysCanGo: true})
	s.refuses(s.Run("drain"), 1, "NOTIFY_SECRET_KEY lacks a key")

	s.Advance("1 minute")
	s.send("ada", pushOnly)
	newOnly.drain("--rate", "0")
	s.expect(inDoubt, "email sent", "push skipped fallback_not_needed")
	apptest.Equal(t, "mails", resend.Count(), 1)
	apptest.Equal(t, "the push", s.onlyPush(browser).Title, "For ada")
}

func TestRotationBesideADrainThatLacksTheNewKey(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	running := s.Start("drain", "--wait", "--max-time", "10m", "--lease", "10m")
	s.Until("the drain runs", func() bool { return s.Count(apptest.Runs) > 0 })

	both, newOnly := s.withNewKey()
	apptest.Equal(t, "the rotation beside it", both.rotate(), secrets.Rotation{OlderCommands: 1})
	id := both.sendByCLI("--contact", "ada", "--subject", "Hi").ID
	s.refuses(running.Wait(), 1, "NOTIFY_SECRET_KEY lacks a key")
	s.expect(id, "email pending")

	apptest.Equal(t, "the rotation after it", both.rotate(), secrets.Rotation{OlderKeysCanGo: true})
	newOnly.drain()
	s.expect(id, "email sent")
}

func TestRotationKeepsAKeyThatAnUnfinishedSendUses(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	gate := s.begin(`select notify.send(contact => 'ada', subject => 'Hi', key => 'k')`)
	sending := s.Start("send", "--contact", "ada", "--subject", "Hi", "--key", "k")
	s.Until("the send is under way", func() bool { return s.WaitingForLocks() == 1 })

	both, newOnly := s.withNewKey()
	apptest.Equal(t, "the rotation beside it", both.rotate(), secrets.Rotation{OlderCommands: 1})
	gate.do(`rollback`)
	s.succeeds(sending.Wait())
	apptest.Equal(t, "the rotation after it", both.rotate(), secrets.Rotation{Resealed: 1, OlderKeysCanGo: true})
	newOnly.drain()
	s.expectMailTo("ada")
}
