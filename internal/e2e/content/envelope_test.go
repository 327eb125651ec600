package content

import (
	"fmt"
	"net/mail"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/internal/testkit/readmail"
	"notifyctl/store/queue"
)

const commentTemplate = `---
subject: "Re: {{.data.issue}}"
from_name: "{{.data.author}} via {{.tenant}}"
from_address: comments@mail.tasky.example
reply_to: "reply+{{.data.token}}@in.tasky.example"
thread: "issue-{{.data.issue}}"
translations: {de: comment.de.md}
---
Hello {{.name}}.
`

// tasky has the tenant acme with the contacts ada, bob and cem, who reads German.
func tasky(t *testing.T) *apptest.App {
	t.Parallel()
	a := apptest.New(t).With("NOTIFY_FROM", "Tasky <hello@tasky.example>", "NOTIFY_RATE", "0", "NOTIFY_TENANT", "acme")
	a.Write("comment.md", commentTemplate)
	a.Write("comment.de.md", "---\nsubject: Antwort\nfrom_name: '{{.data.author}} über {{.tenant}}'\n---\nHallo {{.name}}.")
	a.Write("daily.md", "---\nsubject: Today\nfrom_name: Your day\nfrom_address: daily@tasky.example\n---\n{{.count}} things")
	a.OK("kind", "sync", a.Write("kinds.yaml", `
app: tasky
kinds:
  - {key: comment, recommended: [email], template: comment.md}
  - {key: folded, recommended: [email], template: comment.md, digest: 10m}
  - {key: daily, recommended: [email], template: comment.md, digest: 10m, digest_template: daily.md}
  - {key: confirm, required: [email, push], template: comment.md, digest: 10m}
  - {key: ping, required: [push]}`))
	a.SQL(`select notify.upsert_contact('acme', n, n || '@example.org', initcap(n)), notify.add_to_group('acme', 'all', n)
		from unnest('{ada,bob,cem}'::text[]) n;
		select notify.upsert_contact('acme', 'cem', attributes => '{"locale": "de"}'), notify.set_tenant('acme', reply_to => 'help@acme.example')`)
	return a
}

func comment(author, token string, issue int) string {
	return fmt.Sprintf(`{"author": %q, "token": %q, "issue": %d}`, author, token, issue)
}

// envelope is a mail's headers, as another parser reads them.
type envelope struct{ Name, From, ReplyTo, Thread, List string }

func envelopeOf(t *testing.T, header mail.Header) envelope {
	t.Helper()
	from, err := mail.ParseAddress(header.Get("From"))
	apptest.Must(t, err)
	apptest.Equal(t, "In-Reply-To", header.Get("In-Reply-To"), header.Get("References"))
	return envelope{from.Name, from.Address, header.Get("Reply-To"), header.Get("References"), header.Get("List-Id")}
}

// mailers each make an installation use one, and return how to read the headers of its mail by recipient.
var mailers = map[string]func(*apptest.App) func() map[string]mail.Header{
	"file": func(a *apptest.App) func() map[string]mail.Header {
		return func() map[string]mail.Header { return headersOf(a.Mails()) }
	},
	"SMTP": func(a *apptest.App) func() map[string]mail.Header {
		relay := a.UseSMTP(fakesmtp.Config{})
		return func() map[string]mail.Header {
			var mails []readmail.Message
			for _, received := range relay.Mails() {
				parsed, err := received.Parse()
				apptest.Must(a.T, err)
				mails = append(mails, parsed)
			}
			return headersOf(mails)
		}
	},
	"Resend": func(a *apptest.App) func() map[string]mail.Header {
		resend := a.UseResend(fakeresend.Config{})
		return func() map[string]mail.Header {
			headers := map[string]mail.Header{}
			for _, m := range resend.Mails() {
				headers[m.To[0]] = mail.Header{"From": {m.From}, "Reply-To": {m.ReplyTo}}
				for name, value := range m.Headers {
					headers[m.To[0]][name] = []string{value}
				}
			}
			return headers
		}
	},
}

func headersOf(mails []readmail.Message) map[string]mail.Header {
	headers := map[string]mail.Header{}
	for _, m := range mails {
		headers[m.To] = m.Header
	}
	return headers
}

func TestTheEnvelopeOfKindsDigestsAndBatches(t *testing.T) {
	t.Parallel()
	for name, use := range mailers {
		t.Run(name, func(t *testing.T) {
			a := tasky(t)
			received := use(a)
			const send = `select notify.send('acme', email => $1 || '@x.example', kind => 'tasky.' || $2, data => $3)`
			a.SQL(send, "kind", "comment", comment("Moreno, \"Ада\"\r\nBcc: x", "AbC", 7))
			a.SQL(send, "bad", "comment", comment("Ada", "a b", 8))
			a.SQL(send, "folded", "folded", comment("Ada", "AbC", 7))
			a.SQL(send, "folded", "folded", comment("Bob", "AbC", 7))
			a.SQL(send, "daily", "daily", comment("Ada", "one", 7))
			a.SQL(send, "daily", "daily", comment("Ada", "two", 7))
			a.SQL(send, "lone", "daily", comment("Ada", "AbC", 7))
			a.SQL(`select notify.send('acme', 'cem', 'tasky.comment', data => $1)`, comment("Ada", "AbC", 7))
			a.SQL(`select notify.send('acme', email => 'call@x.example', kind => 'tasky.comment', data => $1, from_name => 'Eve',
				reply_to => 'Eve@bücher.example', thread => 'issue-7', attachments => array[notify.attachment('a.txt', 'a')])`, comment("Ada", "x", 9))
			a.SQL(`select notify.set_tenant('own', from_address => 'post@own.example'),
				notify.send('own', email => 'own@x.example', kind => 'tasky.comment', data => $1)`, comment("Ada", "AbC", 7))
			a.OK("send", "--email", "flags@x.example", "--subject", "Hi", "--from-name", "Eve", "--reply-to", "eve@x.example", "--thread", "issue-7")
			a.OK("send", "--jsonl", a.Write("n.jsonl", `{"email": "jsonl@x.example", "subject": "Hi", "from_name": "Eve", "thread": "issue-7"}`))
			batch := a.OK("batch", "create", "--contact", "ada", "--json", "--file", a.Write("news.md",
				"---\nsubject: News\nfrom_name: 'For {{.name}}'\nfrom_address: news@tasky.example\nreply_to: '{{.id}}@x.example'\nthread: issue-7\n---\nHi"))
			a.OK("batch", "finalize", fmt.Sprint(apptest.Decode[struct{ ID int64 }](a, batch)[0].ID), "--yes")
			a.SQL(`select notify.add_to_group('acme', 'b', 'bob');
				select notify.broadcast('acme', '{b}', 'Hi', from_name => 'Admin', reply_to => 'admin@x.example')`)
			a.Advance("11m")
			log := a.Exit(0, "drain").Stderr
			apptest.Equal(t, "warnings", strings.Count(log, "reply_to does not come to one bare address"), 1)

			got := map[string]envelope{}
			for to, header := range received() {
				local, _, _ := strings.Cut(to, "@")
				got[local] = envelopeOf(t, header)
			}
			const comments, reply, help, hello = "comments@mail.tasky.example", "reply+AbC@in.tasky.example", "help@acme.example", "hello@tasky.example"
			thread, ofIssue8, ofOtherTenant := got["kind"].Thread, got["bad"].Thread, got["own"].Thread
			apptest.Equal(t, "distinct threads", len(map[string]bool{"": true, thread: true, ofIssue8: true, ofOtherTenant: true}), 4)
			tenantsList := strings.TrimSuffix(strings.TrimPrefix(got["bob"].List, "<"), ".tasky.example>")
			list := func(kind, domain string) string { return "<" + kind + tenantsList + domain + ".tasky.example>" }
			apptest.Contains(t, got["own"].List, "<tasky.comment.t", ".own.example>")
			apptest.Equal(t, "envelopes", got, map[string]envelope{
				"kind":   {`Moreno, "Ада" Bcc: x via Tasky`, comments, reply, thread, list("tasky.comment.", ".mail")},
				"bad":    {"Ada via Tasky", comments, help, ofIssue8, list("tasky.comment.", ".mail")},
				"folded": {"Tasky", comments, reply, thread, list("tasky.folded.", ".mail")},
				"daily":  {"Your day", "daily@tasky.example", help, thread, list("tasky.daily.", "")},
				"lone":   {"Ada via Tasky", comments, reply, thread, list("tasky.daily.", ".mail")},
				"cem":    {"Ada über Tasky", comments, reply, thread, list("tasky.comment.", ".mail")},
				"call":   {"Eve", comments, "Eve@xn--bcher-kva.example", thread, list("tasky.comment.", ".mail")},
				"own":    {"Ada via Tasky", "post@own.example", reply, ofOtherTenant, got["own"].List},
				"flags":  {"Eve", hello, "eve@x.example", thread, ""},
				"jsonl":  {"Eve", hello, help, thread, ""},
				"ada":    {"For Ada", "news@tasky.example", "ada@x.example", thread, list("", "")},
				"bob":    {"Admin", hello, "admin@x.example", "", list("", "")},
			})
		})
	}
}

func TestABadEnvelopeIsRefused(t *testing.T) {
	a := tasky(t)
	for _, bad := range []string{"nobody", "a@a.example, b@b.example", "Ada <a@a.example>", "a@a.example\r\nBcc: b@b.example", " "} {
		refusedCall(a, "reply_to", `select notify.send('acme', 'ada', subject => 'Hi', reply_to => $1)`, bad)
		refusedCall(a, "reply_to", `select notify.broadcast('acme', '{all}', 'Hi', reply_to => $1)`, bad)
	}
	refusedCall(a, "from_name", `select notify.send('acme', 'ada', subject => 'Hi', from_name => repeat('n', 2001))`)
	refusedCall(a, "data.token", `select notify.send('acme', 'ada', 'tasky.comment', data => '{"author": "A", "issue": 1}')`)
	refusedCall(a, "sends no e-mail", `select notify.send('acme', 'ada', 'tasky.ping', 'Hi', email => 'a@a.example')`)
	refusedCommand(a, "reply_to", "send", "--contact", "ada", "--subject", "Hi", "--reply-to", "nobody")
	refusedCommand(a, `"from_address"`, "send", "--jsonl", a.Write("n.jsonl", `{"contact": "ada", "subject": "Hi", "from_address": "a@a.example"}`))
	for line, cause := range map[string]string{
		`from_address: "{{.name}}@a.example"`: "holds no fields", "from_address: Ada <a@a.example>": "not a bare address", "reply_to: nobody": "not a bare address",
	} {
		refusedCommand(a, cause, "batch", "create", "--all", "--file", a.Write("bad.md", "---\nsubject: Hi\n"+line+"\n---\nHi"))
	}
}

func TestACallReplacesWhenItsEnvelopeOrAddressDiffers(t *testing.T) {
	a := tasky(t)
	call := func(arguments string) int64 {
		return apptest.Value[int64](a, `select notify.send('acme', 'ada', subject => 'Hi', key => 'k', replace => true`+arguments+`)`)
	}
	seen := map[int64]bool{call(""): true, call(", from_name => '', reply_to => '', thread => ''"): true}
	apptest.Equal(t, "notifications for an empty envelope", len(seen), 1)
	for _, arguments := range []string{", from_name => 'x'", ", thread => 'x'", ", email => 'typo@example.org'", ", email => 'new@example.org'"} {
		seen[call(arguments)], seen[call(arguments)] = true, true
	}
	apptest.Equal(t, "notifications", len(seen), 5)
	a.OK("drain")
	apptest.Equal(t, "mails", len(a.Mails()), 1)
	apptest.Equal(t, "recipient", a.Mails()[0].To, "new@example.org")
}

func TestMailToAContactAtAnotherAddressKeepsThatAddress(t *testing.T) {
	a := tasky(t)
	const confirm = `select notify.send('acme', $1, 'tasky.confirm', email => $2, data => $3, key => $2, send_at => now() + $4::interval)`
	data := comment("Ada", "t", 1)
	a.SQL(confirm, "cem", "now@new.example", data, "0")
	a.SQL(confirm, "cem", "later@new.example", data, "1h")
	a.SQL(confirm, "cem", "cancelled@new.example", data, "1h")
	a.SQL(confirm, "cem", "blocked@new.example", data, "0")
	a.SQL(confirm, "bob", "erased@new.example", data, "1h")
	a.SQL(`select notify.send('acme', 'cem', subject => 'Hi', email => 'removed@new.example', send_at => now() + '1h')`)
	a.Fail(apptest.Value[int64](a, confirm, "cem", "retried@new.example", data, "0"))
	a.Suppress("bounced", "blocked@new.example")
	apptest.Contains(t, drained(a)["now@new.example"].Text, "Hallo Cem.")

	apptest.Equal(t, "cancelled", apptest.Value[int](a, `select notify.cancel('acme', 'cancelled@new.example', contact => 'cem')`), 1)
	a.SQL(`select notify.upsert_contact('acme', 'cem', 'moved@example.org'), notify.remove_contact('acme', 'bob')`)
	a.OK("contact", "remove", "--email", "removed@new.example", "--yes")
	a.OK("delivery", "retry", "--contact", "cem", "--yes")
	a.Advance("2h")
	a.OK("drain")
	apptest.Equal(t, "deliveries", apptest.Column[string](a, `select concat_ws(' ', contact, address, status) from notify.deliveries order by id`),
		[]string{"cem now@new.example sent", "cem later@new.example sent", "cem cancelled@new.example cancelled",
			"cem blocked@new.example skipped", "cancelled", "cem moved@example.org cancelled", "cem retried@new.example sent"})
	apptest.Equal(t, "mails", len(a.Mails()), 3)
	apptest.Lacks(t, a.Everything(), "erased@new.example", "removed@new.example")
}

func TestARefusedTemplateAddressHoldsOnlyItsMail(t *testing.T) {
	t.Parallel()
	for domain, held := range map[string]string{"mail.tasky.example": "comments@mail.tasky.example", "tasky.example": "hello@tasky.example"} {
		t.Run(domain, func(t *testing.T) {
			a := tasky(t)
			resend := a.UseResend(fakeresend.Config{})
			resend.Unverify(domain)
			a.SQL(`select notify.send('acme', email => n || '@a.example', kind => 'tasky.comment', data => $1),
				notify.send('acme', email => n || '@b.example', subject => 'Reset') from generate_series(1, 150) n`, comment("Ada", "t", 1))
			a.SQL(`select notify.broadcast('acme', '{all}', kind => 'tasky.comment', data => $1), notify.broadcast('acme', '{all}', 'Hi')`,
				comment("Ada", "t", 1))
			a.Run("drain")
			apptest.Equal(t, "statuses", a.Statuses(), map[queue.Status]int{queue.Sent: 153, queue.Pending: 153})
			apptest.Contains(t, a.Exit(1, "status").Stdout, held)

			// The next run knows of the refusal from its start.
			a.SQL(`select notify.send('acme', 'ada', 'tasky.comment', data => $1), notify.send('acme', 'ada', subject => 'Reset')`, comment("Ada", "t", 1))
			a.Run("drain")
			apptest.Equal(t, "mails", resend.Count(), 154)

			resend.Unverify()
			a.Advance("1h")
			a.OK("drain")
			apptest.Equal(t, "statuses once mended", a.Statuses(), map[queue.Status]int{queue.Sent: 308})
			apptest.Equal(t, "mails once mended", resend.Count(), 308)
		})
	}
}
