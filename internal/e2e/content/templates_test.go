package content

import (
	"context"
	"html"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store"
)

const (
	awkwardLine = `Clay | <b>[x](https://other.test)</b> {{.id}}`
	invoice     = `{"number": 42, "due": "May", "currency": "EUR", "total": 12.50, "lines": [{"item": "` + awkwardLine + `", "price": "€5"}]}`
	sendInvoice = `select notify.send(kind => 'club.invoice', contact => $1, data => $2)`
)

func TestAnInvoiceArrivesInTheContactsLanguageAndTheTenantsBrand(t *testing.T) {
	a := club(t)
	a.SQL(`select notify.set_tenant('default', from_name => 'Töpferei <Brühl>', from_address => 'Post@Toepferei.example',
		app_url => 'https://toepferei.test/', logo_url => 'https://toepferei.test/l.png?a&b', color => '#ffdd00', footer => 'Am Ufer 2')`)
	a.SQL(sendInvoice, "u3", invoice)
	a.OK("send", "--kind", "club.invoice", "--contact", "u1", "--data", invoice)
	a.OK("send", "--kind", "club.invoice", "--email", "guest@example.org", "--data", "invoice.json", "--locale", "de")
	mails := drained(a)

	german := mails["zoe@example.org"]
	apptest.Equal(t, "subject", german.Subject, "Rechnung 42")
	apptest.Equal(t, "sender", german.From.Name+" "+german.From.Address, "Töpferei <Brühl> post@toepferei.example")
	apptest.Contains(t, german.Text, "Guten Tag Zoë,", awkwardLine, "€\u00a012,50", "Jetzt bezahlen: https://toepferei.test/invoices/42", "Am Ufer 2")
	apptest.Contains(t, german.HTML, html.EscapeString(awkwardLine), `lang="de"`, "background:#ffdd00", "l.png?a&amp;b", "Töpferei &lt;Brühl&gt;")
	apptest.Equal(t, "links", strings.Count(german.HTML, "href="), 1)
	apptest.Contains(t, mails["ada@example.org"].Text, "Hello Ada,", awkwardLine, "12.50")
	apptest.Equal(t, "subject by --locale", mails["guest@example.org"].Subject, "Rechnung 2027-042")
}

func TestTheTenantsLocaleIsForContactsWithoutOne(t *testing.T) {
	a := club(t).With("NOTIFY_UNSUBSCRIBE_URL", "https://app.test/u/{token}")
	a.OK("tenant", "set", "default", "--locale", "de")
	a.SQL(sendInvoice, "u1", invoice)
	a.SQL(sendInvoice, "u2", invoice)
	a.SQL(`select notify.send(contact => 'u3', subject => 'Bonjour', url => '/a', locale => 'fr')`)
	mails := drained(a)
	apptest.Equal(t, "English", mails["ada@example.org"].Subject, "Invoice 42")
	apptest.Equal(t, "none", mails["bo@example.org"].Subject, "Rechnung 42")
	apptest.Contains(t, mails["zoe@example.org"].HTML, ">Ouvrir</a>")
}

func TestACallThatLacksAFieldIsRefusedByName(t *testing.T) {
	a := club(t)
	for data, cause := range map[string]string{
		`{}`: "data.number, which is missing",
		strings.Replace(invoice, `42`, "null", 1):                             "data.number, which is missing",
		strings.Replace(invoice, `"}]`, `"}, {"item": 1}]`, 1):                "data.lines[].price",
		`{"number": 1, "due": 1, "total": 1, "currency": 1, "lines": "none"}`: "data.lines to be a list",
		`[]`: "JSON object",
		`{"a": "` + strings.Repeat("x", 300_000) + `"}`: "the limit is 262144",
	} {
		refusedCall(a, cause, sendInvoice, "u1", data)
	}
	refusedCall(a, "data.number", sendInvoice, "u1", nil)
	refusedCall(a, "language tag", `select notify.send(contact => 'u1', subject => 's', locale => 'German')`)
	refusedCommand(a, "data.token", "send", "--kind", "club.reset", "--contact", "u1", "--data", `{"minutes": 5}`)
	refusedCommand(a, "data.token for its url", "send", "--kind", "club.reset", "--contact", "u1", "--data", `{"token": "", "minutes": 5}`)
	refusedCommand(a, "did you mean club.reset?", "send", "--kind", "reset", "--contact", "u1")
	refusedCommand(a, "not JSON", "send", "--kind", "club.reset", "--contact", "u1", "--data", `{minutes: 5}`)
	refusedCommand(a, "data.number", "kind", "render", "club.invoice")

	a.Write("reset.md", "---\nsubject: s\n---\n[a]({{.data.link}}) [b]({{.url}})")
	a.OK("kind", "sync", "kinds.yaml")
	const sendReset = `select notify.send(kind => 'club.reset', contact => 'u1', data => $1, url => $2)`
	refusedCall(a, "data.link to be an http", sendReset, `{"link": "javascript:x"}`, "/b")
	refusedCall(a, "needs url", sendReset, `{"link": "https://a.test"}`, nil)
	a.SQL(sendReset, `{"link": "https://a.test"}`, "/b")
	apptest.Contains(t, drained(a)["ada@example.org"].Text, "a (https://a.test) b (https://app.test/b)")
}

func TestQueuedMailKeepsTheTemplateOfItsCall(t *testing.T) {
	a := club(t)
	a.SQL(`select notify.send(kind => 'club.reset', contact => 'u1', data => '{"token": "a b", "minutes": 5}', send_at => now() + '1h')`)
	a.Write("reset.md", "---\nsubject: New\n---\n{{.name}}: {{.data.code}}")
	a.OK("kind", "sync", "kinds.yaml")
	a.SQL(`select notify.send(kind => 'club.reset', contact => 'u2', data => '{"code": 7}')`)
	a.SQL(`select notify.send(kind => 'club.reset', contact => 'u3', subject => 'Own', body => 'As before')`)
	a.OK("kind", "sync", a.Write("none.yaml", "app: club\nkinds: [{key: reset, required: [email]}]"))
	a.Advance("2h")
	mails := drained(a)
	apptest.Contains(t, mails["ada@example.org"].Text, "Hello Ada,", "https://app.test/reset?token=a%20b")
	apptest.Contains(t, mails["bo@example.org"].Text, "Bo Lindqvist: 7")
	apptest.Contains(t, mails["zoe@example.org"].Text, "As before")
}

func TestADryRunListsChangesAndWarnsOfNewFields(t *testing.T) {
	a := club(t)
	apptest.Contains(t, a.OK("kind", "sync", "kinds.yaml", "--dry-run"), "0 changes")
	a.Write("reset.md", "---\nsubject: s\n---\n{{.data.token}} {{.data.device}} {{or .data.place \"\"}}")
	a.Write("next.yaml", `app: club
channels: [{name: sms}]
kinds:
- {key: reset, label: Password reset, required: [email, sms], urgent: true, template: reset.md}
- {key: news, recommended: [email]}`)
	before := a.StoredKinds()
	result := a.Exit(0, "kind", "sync", "next.yaml", "--dry-run", "--json")
	apptest.Contains(t, a.Exit(0, "kind", "sync", "next.yaml", "--dry-run").Stderr, "club.reset newly requires data.device.")
	apptest.Equal(t, "changes", apptest.Decode[struct{ Changes []store.KindChange }](a, result.Stdout)[0].Changes, []store.KindChange{
		{Kind: "club.comment", Change: "deactivated", Keys: []string{}, NewlyRequired: []string{}},
		{Kind: "club.invitation", Change: "deactivated", Keys: []string{}, NewlyRequired: []string{}},
		{Kind: "club.invoice", Change: "deactivated", Keys: []string{}, NewlyRequired: []string{}},
		{Kind: "club.news", Change: "added", Keys: []string{}, NewlyRequired: []string{}},
		{Kind: "club.reset", Change: "changed", Keys: []string{"required", "template"}, NewlyRequired: []string{"data.device"}},
	})

	for german, cause := range map[string]string{
		"{{.data.iban}}": "translation de: it needs .data.iban", "{{if .data.total}}<form>{{end}}": "translation de: body line 1",
	} {
		a.Write("invoice.de.md", "---\nsubject: s\n---\n"+german)
		refusedCommand(a, cause, "kind", "sync", "kinds.yaml", "--dry-run")
		refusedCommand(a, cause, "kind", "sync", "kinds.yaml")
	}
	refusedCommand(a, "gone.md", "kind", "sync", a.Write("bad.yaml", "app: club\nkinds: [{key: a, required: [email], template: gone.md}]"))
	refusedCommand(a, `"fax"`, "kind", "sync", "--dry-run", a.Write("bad.yaml", "app: club\nkinds: [{key: a, required: [fax]}]"))
	apptest.Equal(t, "kinds", a.StoredKinds(), before)
}

func TestRenderShowsWhatWouldBeSent(t *testing.T) {
	a := club(t)
	shown := apptest.JSON[struct{ Subject, Text, HTML string }](a, "kind", "render",
		"club.invoice", "--data", "invoice.json", "--contact", "u3")
	a.OK("send", "--kind", "club.invoice", "--data", "invoice.json", "--contact", "u3")
	sent := drained(a)["zoe@example.org"]
	apptest.Equal(t, "mail", []string{shown.Subject, shown.Text, shown.HTML}, []string{sent.Subject, sent.Text, sent.HTML})
	apptest.Contains(t, a.OK("kind", "render", "club.invoice", "--data", "invoice.json", "--locale", "de_CH"), "Subject: Rechnung", "Guten Tag,")
}

func TestKeptContentIsSealedUntilPruneOrRemoval(t *testing.T) {
	a := club(t)
	kept := apptest.Value[string](a, sendInvoice+"::text", "u1", invoice)
	removed := apptest.Value[string](a, sendInvoice+"::text", "u2", invoice)
	reset := apptest.Value[string](a,
		`select notify.send(kind => 'club.reset', contact => 'u3', data => '{"token": 1, "minutes": 5}')::text`)
	sent := drained(a)["ada@example.org"]
	apptest.Contains(t, a.OK("delivery", "show", kept, "--content"), sent.Text)
	apptest.Contains(t, a.Exit(3, "delivery", "show", reset, "--content").Stderr, "erased")
	apptest.Equal(t, "in clear", a.Unsealed(apptest.Contents)+a.SecretsWith(apptest.Contents, []byte("Clay")), 0)

	a.OK("contact", "remove", "u2", "--yes")
	a.Exit(3, "delivery", "show", removed, "--content")
	a.AgeHistory("1 year")
	a.OK("prune", "--older-than", "30d", "--yes")
	apptest.Equal(t, "contents", a.Count(apptest.Contents), 0)
}

func TestQueuedShowsOnlyThisTransaction(t *testing.T) {
	a := club(t)
	a.SQL(`select notify.send(contact => 'u2', subject => 'Earlier')`)
	ctx := context.Background()
	var got []string
	err := pgx.BeginFunc(ctx, a.DB, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			select notify.send(email => 'x@example.org', subject => 'Plain', body => 'Bödy', url => '/a', send_at => now() + '1h');
			savepoint undone; select notify.send(contact => 'u1', subject => 'Undone'); rollback to undone;
			savepoint kept; select notify.send(kind => 'club.reset', contact => 'u1', data => '{"token": "t", "minutes": 5}',
				attachments => array[notify.attachment('a.bin', '\x00ff')]); release kept`)
		if err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, `select concat_ws(' ', contact, email, kind, subject, body, url, data ->> 'token') from notify.queued()`)
		got, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	apptest.Equal(t, "error", err, nil)
	apptest.Equal(t, "queued", got, []string{"x@example.org Plain Bödy /a", "u1 ada@example.org club.reset t"})
	apptest.Equal(t, "afterwards", apptest.Value[int](a, `select count(*) from notify.queued()`), 0)
}

func TestANotificationsOwnHTMLGetsItsLink(t *testing.T) {
	a := club(t)
	a.OK("send", "--contact", "u1", "--subject", "s", "--html", "<p>Due</p>", "--url", "/pay")
	mail := drained(a)["ada@example.org"]
	apptest.Contains(t, mail.HTML, "<p>Due</p>", `href="https://app.test/pay"`)
	apptest.Contains(t, mail.Text, "Due", "https://app.test/pay")
}

func TestDoctorMissesTheOriginThatATemplateNeeds(t *testing.T) {
	a := club(t)
	a.OK("doctor")
	a = a.With("NOTIFY_APP_URL", "")
	apptest.Contains(t, a.Exit(1, "doctor").Stdout,
		"NOTIFY_APP_URL is not set, so mail of club.comment, club.invitation, club.invoice, club.reset would stay queued")
	a.OK("tenant", "set", "default", "--app-url", "https://own.test")
	a.OK("doctor")
}
