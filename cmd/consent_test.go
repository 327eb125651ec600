package cmd_test

import (
	"os/exec"
	"regexp"
	"testing"

	"pgregory.net/rapid"

	"notifyctl/internal/message"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/internal/testkit/pgtest"
	"notifyctl/internal/testkit/readmail"
)

const unsubscribeURL = "https://club.example/unsubscribe/{token}"

// outcome is what became of a delivery.
type outcome struct{ Status, Reason string }

func tokenOf(t *testing.T, mail readmail.Message) string {
	t.Helper()
	match := regexp.MustCompile(`^<https://club\.example/unsubscribe/(.+)>$`).FindStringSubmatch(mail.Header.Get("List-Unsubscribe"))
	if match == nil {
		t.Fatalf("no unsubscribe link in %v", mail.Header)
	}
	return match[1]
}

func TestAnOptOutAfterFinalizeHoldsThroughARetry(t *testing.T) {
	a := install(t).With("NOTIFY_RATE", "0")
	resend := a.UseResend(fakeresend.Config{})
	resend.Refuse(member(2))
	a.QueueBatch("default", 2)
	run(a, "contact unsubscribe", member(1))
	run(a, "drain")
	apptest.Equal(t, "first drain", rows[outcome](a, "delivery list --contact u1"), []outcome{{"skipped", "unsubscribed"}})

	resend.Refuse()
	run(a, "contact unsubscribe", member(2))
	run(a, "batch retry 1")
	run(a, "send --contact u1 --subject Receipt")
	run(a, "drain")
	apptest.Equal(t, "after the retry", rows[outcome](a, "batch recipients 1"), []outcome{{"skipped", "unsubscribed"}, {"skipped", "unsubscribed"}})
	apptest.Equal(t, "mails", resend.Count(), 1)
	apptest.Equal(t, "the required mail", resend.Mails()[0].Subject, "Receipt")
}

func TestAHardBounceStopsAllMailUntilItIsLifted(t *testing.T) {
	a := install(t).With("NOTIFY_RATE", "0")
	relay := a.UseSMTP(fakesmtp.Config{})
	relay.SetHook(fakesmtp.Sequence(fakesmtp.RcptTo, fakesmtp.UnknownUser()))
	send := func(tenant string) outcome {
		a.SQL(`select notify.send($1, email => 'ada@example.org', subject => 'Receipt')`, tenant)
		run(a, "drain")
		return rows[outcome](a, "delivery list --limit 1")[0]
	}
	apptest.Equal(t, "the bounce", send("acme").Status, "failed")
	apptest.Equal(t, "another tenant's mail", send("other"), outcome{"skipped", "suppressed"})
	run(a, "suppression remove ADA@example.org")
	refused(a, 2, "not suppressed", "suppression remove ada@example.org")
	apptest.Equal(t, "once lifted", send("other").Status, "sent")
}

func TestOnlyOptionalMailCarriesTheLinkAndItsHeaders(t *testing.T) {
	a := install(t).With("NOTIFY_UNSUBSCRIBE_URL", unsubscribeURL)
	a.QueueBatch("default", 1)
	a.QueueNotifications("default", 1)
	run(a, "drain")
	apptest.Equal(t, "mails", len(a.Mails()), 2)
	for _, mail := range a.Mails() {
		if mail.Subject != "Closed on Friday" {
			apptest.Lacks(t, mail.Text+mail.HTML+mail.Header.Get("List-Unsubscribe"), "unsubscribe")
			continue
		}
		apptest.Equal(t, "one-click", mail.Header.Get("List-Unsubscribe-Post"), "List-Unsubscribe=One-Click")
		apptest.Contains(t, mail.Text, tokenOf(t, mail))
		apptest.Contains(t, mail.HTML, tokenOf(t, mail))
	}
}

func TestSQLReadsEveryTokenThatGoMakesAndNoOther(t *testing.T) {
	a := install(t)
	a.DeclareKinds("club", `[{"key": "news", "recommended": ["email"]}, {"key": "tips", "recommended": ["email"]}]`)
	ids, err := open(a).Queue.MessageIDs(t.Context())
	apptest.Must(t, err)
	// Copies of the template database share their secret, so this one is migrated afresh.
	other := apptest.On(t, pgtest.NewDatabase(t))
	run(other, "migrate")
	foreign, err := open(other).Queue.MessageIDs(t.Context())
	apptest.Must(t, err)
	rapid.Check(t, func(t *rapid.T) {
		tenant := rapid.Int32Min(1).Draw(t, "tenant")
		address := rapid.StringMatching(`[a-z0-9+'/=_-]{1,242}@example\.org`).Draw(t, "address")
		kind := rapid.SampledFrom([]string{"", "club.news", "club.tips"}).Draw(t, "kind")
		link := message.Link{Tenant: tenant, Kind: kind, Address: address, ContactRef: rapid.Int64Min(0).Draw(t, "contact"),
			Locale: rapid.StringMatching(`([a-z]{2}(-[a-z0-9]{1,32})?)?`).Draw(t, "locale")}
		token := ids.Tokens.For(link)
		if got, want := a.ReadToken(token), id(int64(tenant))+" "+address+kind+" "+id(link.ContactRef)+link.Locale; got != want {
			t.Fatalf("read %q, want %q", got, want)
		}
		// The last character may hold bits that decode to nothing.
		at := rapid.IntRange(0, len(token)-2).Draw(t, "at")
		changed := token[:at] + rapid.StringMatching(`[ -~]`).Filter(func(s string) bool { return s[0] != token[at] }).Draw(t, "to") +
			token[at+1:]
		for _, forged := range []string{changed, token[:at], token + "AAAA", foreign.Tokens.For(link)} {
			if got := a.ReadToken(forged); got != "" {
				t.Fatalf("%q was read as %q", forged, got)
			}
		}
	})
}

func TestRemovingAContactErasesThemAndKeepsTheCounts(t *testing.T) {
	a := club(t, 1).With("NOTIFY_RATE", "0")
	resend := a.UseResend(fakeresend.Config{})
	importText(a, "email,name,city\nquirijn@example.org,Quirijn Vos,Zutphen\n", "--group members")
	const quirijn = "quirijn@example.org"
	run(a, "batch finalize --yes", a.Draft("default", "--group", "members"))
	run(a, "drain")
	resend.Refuse(quirijn)
	run(a, "batch finalize --yes", a.Draft("default", "--contact", quirijn, "--contact", "u1"))
	run(a, "drain")
	a.Draft("default", "--contact", quirijn, "--contact", "u1")
	a.SQL(`select notify.send(contact => $1, subject => 'For Quirijn', key => 'quirijn-1'), notify.send(email => $1, subject => 'Zutphen')`,
		quirijn)
	before := rows[tally](a, "batch list")

	run(a, "contact remove", quirijn)
	program, err := pgtest.Binary("pg_dump")
	apptest.Must(t, err)
	dump, err := exec.Command(program, "--data-only", a.Env["DATABASE_URL"]).Output()
	apptest.Must(t, err)
	apptest.Contains(t, string(dump), member(1))
	apptest.Lacks(t, string(dump), "uirijn", "Zutphen")
	apptest.Equal(t, "stored texts", a.Count(apptest.Contents), 0)
	apptest.Equal(t, "counts", rows[tally](a, "batch list"), before)
	apptest.Equal(t, "queued mail", rows[outcome](a, "delivery list --limit 2"),
		[]outcome{{"cancelled", "contact_removed"}, {"cancelled", "contact_removed"}})
	refused(a, 3, "no failed recipient", "batch retry 2")
	refused(a, 2, "unknown contact", "contact remove", quirijn)
	apptest.Equal(t, "the draft that named them", get[tally](a, "batch finalize 3 --yes").Pending, 1)
}
