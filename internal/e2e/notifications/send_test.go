package notifications

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store"
)

func inHours(hours time.Duration) string {
	return time.Now().Add(hours * time.Hour).Format(time.RFC3339)
}

func (s shop) sendByCLI(flags ...string) store.Enqueued {
	s.T.Helper()
	return apptest.JSON[store.Enqueued](s.App, append([]string{"send"}, flags...)...)
}

func TestNotificationArrivesAsWritten(t *testing.T) {
	t.Parallel()
	s := newShop(t).with("NOTIFY_APP_URL", "https://app.club.example")
	const subject, html = "Café {{.id}} is ready", "<p>Our <b>own</b> {{.id}}</p>"
	// Long enough to be fetched apart from its claim.
	body := "<b>R&D</b> **{{.name}}**\n" + strings.Repeat("word ", 3000) + "end"
	s.sendByCLI("--email", "Ada@Example.org", "--subject", subject, "--body", body, "--html", html, "--url", "/orders/1?a=b")
	s.SQL(`select notify.send(email => 'Ada@Example.org', subject => $1, body => $2, html => $3, url => '/orders/1?a=b')`,
		subject, body, html)
	s.drain()
	s.expectMailTo("ada", "ada")
	for _, mail := range s.Mails() {
		apptest.Equal(t, "the subject", mail.Subject, subject)
		if !strings.Contains(mail.Text, body) || !strings.Contains(mail.Text, "https://app.club.example/orders/1?a=b") ||
			!strings.Contains(mail.HTML, html) {
			t.Errorf("the mail is\n%.200s\n%.200s", mail.Text, mail.HTML)
		}
	}
}

func TestScheduledNotificationIsRoutedWhenDue(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 1)
	id := s.sendByCLI("--contact", "ada", "--kind", pushFirst, "--subject", "Later", "--at", inHours(3)).ID
	s.Advance("2 hours")
	apptest.Equal(t, "scanned early", s.drain().Scanned, 0)
	s.expect(id, "push pending")
	s.Advance("1 hour")
	s.drain()
	s.expect(id, "push sent", "email skipped fallback_not_needed")
}

func TestSendSaysWhenNothingWillGo(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	if said := s.OK("send", "--contact", "ada", "--kind", pushOnly, "--subject", "Hi"); !strings.Contains(said, "no_subscription") {
		t.Errorf("send said %q", said)
	}
	s.expectStored(apptest.Contents, 0)
}

func TestKeyIsPerTenantKindAndRecipient(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	s.contact("bob", 0)
	s.SQL(`select notify.upsert_contact('other', 'ada', 'ada@example.org')`)
	sendAll := func() []string {
		return apptest.Column[string](s.App, `
			select notify.send(tenant => tenant, contact => contact, kind => kind, key => key, subject => 'Hi')::text
			from (values ('default', 'ada', null, 'k'), ('other', 'ada', null, 'k'), ('default', 'bob', null, 'k'),
				('default', 'ada', 'shop.receipt', 'k'), ('default', 'ada', null, 'K')) given (tenant, contact, kind, key)`)
	}
	sameItems(t, "the ids of repeated calls", sendAll(), sendAll())
	s.expectRows("notify.deliveries", 5)
}

func TestConcurrentCallsWithOneKeyQueueOnce(t *testing.T) {
	t.Parallel()
	const call, callers = `select notify.send(email => 'ada@example.org', subject => 'Hi', key => 'k')`, 4
	for _, end := range []string{"commit", "rollback"} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			s.contact("ada", 0)
			first := s.begin(call)
			var calling sync.WaitGroup
			ids, errs := make([]int64, callers), make([]error, callers)
			for i := range callers {
				caller := s.connect()
				calling.Go(func() { errs[i] = caller.QueryRow(t.Context(), call).Scan(&ids[i]) })
			}
			s.Until("all wait for the first", func() bool { return s.WaitingForLocks() == callers })
			first.do(end)
			calling.Wait()

			s.expectRows("notify.deliveries", 1)
			for i := range callers {
				s.check(errs[i])
				s.expect(ids[i], "email pending")
			}
		})
	}
}

func TestKeyOutlivesPrune(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	first := s.sendByCLI("--email", "ada@example.org", "--subject", "Hi", "--key", "k")
	apptest.Equal(t, "created at first", first.Created, true)
	s.drain()
	s.AgeHistory("1 year")
	s.OK("prune", "--yes")
	apptest.Equal(t, "the repeat", s.sendByCLI("--email", "ADA@example.org", "--subject", "Other", "--key", "k"), store.Enqueued{ID: first.ID})
	s.expectRows("notify.deliveries", 0)
}

func TestBadNotificationsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	app := s.connect()
	const good = `contact => 'ada', subject => 'Hi', `
	for arguments, cause := range map[string]string{
		`subject => 'Hi'`:                              "either a contact or an email",
		`contact => 'eve', subject => 'Hi'`:            `unknown contact "eve"`,
		`email => 'ada', subject => 'Hi'`:              `malformed address "ada"`,
		`contact => 'ada'`:                             "subject is empty",
		`contact => 'ada', subject => E' \n'`:          "subject is empty",
		good + `tenant => 'typo'`:                      `tenant "typo"`,
		good + `kind => 'shop.typo'`:                   `unknown kind "shop.typo"`,
		good + `url => 'https://other.test/'`:          "unsafe url",
		good + `url => '//other.test'`:                 "unsafe url",
		good + `url => '/\other.test'`:                 "unsafe url",
		good + `url => E'/\t/other.test'`:              "unsafe url",
		good + `url => '@other.test'`:                  "unsafe url",
		good + `key => repeat('k', 256)`:               "key is longer",
		good + `body => repeat('x', 524289)`:           "body has 524289 bytes",
		good + `send_at => 'infinity'`:                 "send_at must be in the years 1970 to 2999",
		good + `send_at => now(), expires_at => now()`: "after send_at",
	} {
		app.raises("NF002", cause, `select notify.send(`+arguments+`)`)
	}
	s.refuses(s.Run("send", "--email", "eve@example.org", "--tenant", "new", "--subject", "Hi", "--kind", "shop.typo"),
		2, "shop.typo", "kind sync")
	s.refuses(s.Run("send", "--contact", "ada", "--subject", "Hi", "--at", "2027-07-01 09:00"), 2, "zone")
	s.refuses(s.Run("send", "--contact", "ada", "--subject", "caf\xe9"), 2, "UTF-8")
	s.expectRows("notify.deliveries", 0)
	s.expectStored(apptest.Tenants, 1)
}

// goodLines is more than goes to the database in one round trip.
func goodLines() string {
	var lines strings.Builder
	for n := range 510 {
		fmt.Fprintf(&lines, `{"email": "u%d@example.org", "subject": "Hi", "key": "k"}`+"\n", n)
	}
	return lines.String()
}

func TestJSONLinesQueuesAllAndReportsEach(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("17", 0)
	file := "\ufeff" + goodLines() + "\r\n" +
		`{"contact": 17, "kind": "shop.receipt", "subject": "Later", "body": null, "send_at": "2099-07-01 09:00 Europe/Amsterdam"}` +
		"\r\n" +
		`{"tenant": "other", "email": "u0@example.org", "subject": "Hi", "key": "k"}` + "\n" +
		`{"email": "U0@example.org", "subject": "Again", "key": "k"}`
	results := apptest.Decode[store.Enqueued](s.App, s.succeeds(s.Pipe(file, "send", "--jsonl", "-", "--json")))
	if len(results) != 513 {
		t.Fatalf("%d results, want 513", len(results))
	}
	apptest.Equal(t, "the repeated key", results[512], store.Enqueued{ID: results[0].ID})
	s.expectRows("notify.deliveries", 512)
	s.expectRows("notify.deliveries where contact = '17' and due_at = '2099-07-01 07:00Z'", 1)
	s.expectRows("notify.deliveries where tenant = 'other'", 1)
	apptest.Equal(t, "texts in clear", s.Unsealed(apptest.Contents), 0)
}

func TestJSONLinesQueuesNoneAndNamesTheBadLine(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.refuses(s.Pipe(goodLines()+`{"contact": "eve", "subject": "Hi"}`, "send", "--jsonl", "-"), 2, "line 511:", `unknown contact "eve"`)

	const good = `{"email": "ada@example.org", "subject": "Hi"`
	for line, cause := range map[string]string{
		good + `, "url": "//other.test"}`: "unsafe url",
		good + `, "body": "a\u0000b"}`:    "NUL",
		good + `, "bodyy": "Hello"}`:      `unknown field "bodyy"`,
		good + `, "body": 3}`:             "body must be a string",
		good + `, "key": true}`:           "key must be a string",
		good + `, "send_at": "tomorrow"}`: "send_at",
		good + ", \"body\": \"caf\xe9\"}": "not UTF-8",
		good:                              "not a JSON object",
		good + `}` + good + `}`:           "text follows",
	} {
		s.refuses(s.Pipe(good+"}\n\n"+line+"\n"+good+"}\n", "send", "--jsonl", "-"), 2, "line 3:", cause)
	}
	s.expectRows("notify.deliveries", 0)
	s.expectStored(apptest.DedupeKeys, 0)
}
