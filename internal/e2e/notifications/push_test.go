package notifications

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"notifyctl/channels/push"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/store"
)

// onlyPush returns the one message that a browser has received.
func (s shop) onlyPush(browser *fakepush.Browser) fakepush.Message {
	s.T.Helper()
	messages := browser.Messages()
	if len(messages) != 1 {
		s.T.Fatalf("the browser got %d messages, want 1", len(messages))
	}
	return messages[0]
}

func TestPushHoldsTitleLinkAndTagButNeverTheBody(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	plain, worded := s.contact("ada", 1)[0], s.contact("bob", 1)[0]
	s.SQL(`select notify.send(contact => 'ada', kind => $1, subject => 'Results', body => 'private', html => '<p>private</p>')`, pushOnly)
	s.sendByCLI("--contact", "bob", "--kind", pushOnly, "--subject", "private", "--body", "private",
		"--push-title", "Café", "--push-body", "Open the app.", "--url", "/r/1", "--expires", inHours(2))
	s.drain()

	first, second := s.onlyPush(plain), s.onlyPush(worded)
	apptest.Equal(t, "the plain push", first.Notification,
		fakepush.Notification{Title: "Results", Navigate: "https://app.club.example/", Tag: first.Tag})
	apptest.Equal(t, "the worded push", second.Notification,
		fakepush.Notification{Title: "Café", Body: "Open the app.", Navigate: "https://app.club.example/r/1", Tag: second.Tag})
	if payloads := string(first.Payload) + string(second.Payload); strings.Contains(payloads, "private") || first.Tag == "" ||
		first.Tag == second.Tag {
		t.Errorf("pushed %s", payloads)
	}
	if first.TTL != 86400 || second.TTL < 3600 || second.TTL > 7200 {
		t.Errorf("TTLs of %d and %d, want a day and up to two hours", first.TTL, second.TTL)
	}
	apptest.Equal(t, "the signer", first.VAPIDPublicKey, apptest.Value[string](s.App, `select notify.push_key()`))
	apptest.Equal(t, "the VAPID subject", first.VAPIDSubject, s.Env["NOTIFY_VAPID_SUBJECT"])
}

func TestRacingCommandsMakeOneVAPIDKey(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.connect().raises("NF003", "no VAPID key", `select notify.push_key()`)
	gate := s.LockTable(apptest.VAPIDKey)
	racers := []*apptest.Process{s.Start("push", "key"), s.Start("push", "key"), s.Start("push", "key")}
	s.Until("each has made a pair", func() bool { return s.WaitingForLocks() == len(racers) })
	gate.Commit()
	for _, racer := range racers {
		apptest.Equal(t, "the printed key", s.succeeds(racer.Wait()), apptest.Value[string](s.App, `select notify.push_key()`)+"\n")
	}
}

// vapidFile writes a new pair as the web-push package for Node does.
func (s shop) vapidFile(name string) (path string, pair push.KeyPair) {
	s.T.Helper()
	pair, err := push.GenerateKeys()
	s.check(err)
	return s.Write(name, fmt.Sprintf(`{"publicKey": %q, "privateKey": %q}`, pair.Public, pair.Private)), pair
}

func TestSubscriptionsKeepTheVAPIDKeyThatTheyNeed(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.Empty(apptest.VAPIDKey)
	browser := s.contact("ada", 1)[0]
	s.refuses(s.Run("push", "key"), 3, "another VAPID key", "--import")

	own, pair := s.vapidFile("own.json")
	other, otherPair := s.vapidFile("other.json")
	mixed := s.Write("mixed.json", fmt.Sprintf(`{"publicKey": %q, "privateKey": %q}`, pair.Public, otherPair.Private))
	s.refuses(s.Run("push", "key", "--import", mixed), 2, "mixed.json")
	for range 2 {
		apptest.Equal(t, "the imported key", s.OK("push", "key", "--import", own), pair.Public+"\n")
	}
	s.refuses(s.Run("push", "key", "--import", other), 3, "need the present VAPID key")
	s.send("ada", pushOnly)
	s.drain()
	apptest.Equal(t, "the signer", s.onlyPush(browser).VAPIDPublicKey, pair.Public)

	s.succeeds(s.Pipe(browser.JSON(), "push", "unsubscribe", "--contact", "ada"))
	apptest.Equal(t, "the key once nobody needs the old one", s.OK("push", "key", "--import", other), otherPair.Public+"\n")
}

func TestBrowserBelongsToOnePersonInEveryTenant(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	browser := s.push.NewBrowser()
	subscribe := func(tenant, contact, email string, owners ...string) {
		t.Helper()
		s.SQL(`select notify.upsert_contact($1, $2, $3)`, tenant, contact, email)
		s.subscribe(tenant, contact, browser)
		sameItems(t, "the owners", apptest.Column[string](s.App, `select tenant || '/' || contact from notify.browsers`), owners)
	}
	subscribe("a", "1", "ada@example.org", "a/1")
	subscribe("a", "1", "ada@example.org", "a/1")
	subscribe("b", "1", "ada@example.org", "a/1", "b/1")
	subscribe("c", "1", "bob@example.org", "c/1")
	subscribe("c", "2", "bob@example.org", "c/2")
	subscribe("a", "1", "ada@example.org", "a/1")
	subscribe("b", "1", "ada@example.org", "a/1", "b/1")

	browser.SetStatus(http.StatusGone)
	s.SQL(`select notify.send(tenant => 'a', contact => '1', kind => $1, subject => 'Hi')`, pushOnly)
	s.drain()
	s.expectRows("notify.browsers", 0)
}

func TestRacingSubscribersLeaveOneOwner(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 0)
	s.contact("bob", 0)
	browser, later := s.push.NewBrowser(), s.connect()
	earlier := s.begin(`select notify.push_subscribe('default', 'ada', $1)`, browser.JSON())
	done := make(chan error, 1)
	go func() {
		_, err := later.Exec(t.Context(), `select notify.push_subscribe('default', 'bob', $1)`, browser.JSON())
		done <- err
	}()
	s.Until("the later one waits or is done", func() bool { return s.WaitingForLocks() == 1 || len(done) == 1 })
	earlier.do(`commit`)
	s.check(<-done)
	sameItems(t, "the owners", apptest.Column[string](s.App, `select contact from notify.browsers`), []string{"bob"})
}

func TestMovingManyBrowsersOverTakesABoundedNumberOfLocks(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 0)
	moving := s.begin(`select notify.push_subscribe('default', 'ada', $1::jsonb || jsonb_build_object('endpoint', $2::text || '/' || n))
		from generate_series(1, 1200) n`, s.push.NewBrowser().JSON(), s.push.URL)
	if locks := apptest.Value[int](s.App, `select count(*) from pg_locks where pid = $1`, moving.PgConn().PID()); locks > 1024 {
		t.Errorf("the transaction holds %d locks", locks)
	}
}

func TestOnlyItsOwnerUnsubscribesABrowser(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 0)
	s.contact("bob", 0)
	browser := s.push.NewBrowser()
	s.succeeds(s.Pipe(browser.JSON(), "push", "subscribe", "--contact", "ada", "--label", "Laptop"))
	apptest.Equal(t, "subscriptions in clear", s.Unsealed(apptest.Subscriptions), 0)
	s.subscribe("default", "ada", browser)
	listed := apptest.JSON[store.Browser](s.App, "push", "list", "--contact", "ada")
	apptest.Equal(t, "the label", listed.Label, "Laptop")

	id := strconv.FormatInt(listed.ID, 10)
	s.refuses(s.Run("push", "unsubscribe", "--contact", "bob", "--id", id), 2, "no such browser")
	s.refuses(s.Pipe(browser.JSON(), "push", "unsubscribe", "--contact", "bob"), 2, "no such browser")
	s.expectRows("notify.browsers", 1)
	s.OK("push", "unsubscribe", "--contact", "ada", "--id", id)
	s.expectStored(apptest.Subscriptions, 0)
}

func TestMalformedSubscriptionsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 0)
	browser := s.push.NewBrowser()
	good, keys := browser.JSON(), browser.Subscription
	with := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	offCurve := base64.RawURLEncoding.EncodeToString(append([]byte{4}, make([]byte, 64)...))
	app := s.connect()
	for subscription, cause := range map[string]string{
		`[]`:                              "JSON object",
		`{}`:                              "endpoint must be an https URL",
		with("https://", "http://"):       "endpoint must be an https URL",
		with("https://", "https://me:p@"): "endpoint must be an https URL",
		with("/push/", "/a b/"):           "endpoint must be an https URL",
		with("/push/", "/"+strings.Repeat("x", 9000)): "the limit is 8192",
		with(keys.P256dh, offCurve):                   "p256dh",
		with(keys.P256dh, "%%%"):                      "p256dh",
		with(`"keys"`, `"other"`):                     "p256dh",
		with(keys.Auth, keys.Auth[:20]):               "auth must be 16 bytes",
		with("null", `"tomorrow"`):                    "expirationTime",
		with("null", "1000"):                          "not in the future",
	} {
		app.raises("NF002", cause, `select notify.push_subscribe('default', 'ada', $1)`, subscription)
	}
	s.refuses(s.Pipe(good[:40], "push", "subscribe", "--contact", "ada"), 2, "PushSubscription")
	s.refuses(s.Pipe(good, "push", "subscribe", "--contact", "eve"), 2, `unknown contact "eve"`)
	s.expectStored(apptest.Subscriptions, 0)

	app.do(`select notify.push_subscribe('default', 'ada', $1)`,
		strings.Replace(with("null", "4102444800000"), keys.Auth, keys.Auth+"==", 1))
	s.expectRows("notify.browsers where expires_at = '2100-01-01 00:00Z'", 1)
}

func TestLoopbackIsDialledOnlyWhenAllowed(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	browser := s.contact("ada", 1)[0]
	s.SQL(`select notify.push_subscribe('default', 'ada', replace($1, '127.0.0.1', 'localhost')::jsonb)`, browser.JSON())
	for _, allow := range []string{"", "127.0.0.2/32"} {
		id := s.send("ada", pushFirst)
		s.with("NOTIFY_PUSH_ALLOW", allow).drain()
		s.expect(id, "push failed", "push failed", "email sent")
	}
	apptest.Equal(t, "requests", s.push.Requests(), 0)
	s.expectRows("notify.deliveries where reason like '%NOTIFY_PUSH_ALLOW%'", 4)
	s.expectRows("notify.browsers", 2)
}

func TestRedirectIsNotFollowed(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 1)[0].SetStatus(http.StatusTemporaryRedirect)
	id := s.send("ada", pushFirst)
	s.drain()
	s.expect(id, "push failed", "email sent")
	apptest.Equal(t, "requests", s.push.Requests(), 1)
	s.expectRows("notify.browsers", 1)
}
