package cmd_test

import (
	"testing"

	"golang.org/x/net/idna"
	"pgregory.net/rapid"

	"notifyctl/internal/testkit/apptest"
)

func TestAnAddressIsTheSameThroughSQLTheCLIAndImport(t *testing.T) {
	a := install(t)
	const typed, stored = " Info@MÜLLER.example\u200b", "info@xn--mller-kva.example"
	importText(a, "email\n"+typed+"\ninfo@mu\u0308ller.example\n", "")
	a.SQL(`select notify.upsert_contact('default', 'u1', $1), notify.send(tenant => 'default', email => $1, subject => 'Hi')`, typed)
	run(a, "send --subject Hi --email", typed)
	run(a, "drain")
	apptest.Equal(t, "mail", recipientsOfMail(a), []string{stored, stored})
	apptest.Equal(t, "contacts", rows[person](a, "contact list"),
		[]person{{stored, stored, "", map[string]string{}}, {"u1", stored, "", map[string]string{}}})
	apptest.Contains(t, run(a, "contact unsubscribe", typed), stored)
	for _, malformed := range []string{"jörg@example.org", "a@example.org”", "a@mü ller.example", "müller.example"} {
		refused(a, 2, "malformed address", "contact unsubscribe", malformed)
	}
}

func TestDomainsAreWrittenAsDNSHasThem(t *testing.T) {
	a := install(t)
	label := rapid.StringMatching(`[a-cA-C1üÜéÉßøØłŁçğıșţжЖйЙїЇёσΣάΆ中文例한ａＢ]{1,14}`)
	rapid.Check(t, func(t *rapid.T) {
		domain := label.Draw(t, "first") + rapid.SampledFrom([]string{".", "。"}).Draw(t, "dot") + label.Draw(t, "second")
		want, err := idna.Lookup.ToASCII(domain)
		if got := a.NormalAddress("A@" + domain); err != nil || got != "a@"+want {
			t.Fatalf("%s gives %s, want %s (%v)", domain, got, want, err)
		}
	})
}
