package content

import (
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
)

func TestANullPrintsAsNothingExceptInALink(t *testing.T) {
	a := club(t)
	a.Write("t.md", "---\nsubject: Hi\n---\nA{{.data.note}}{{date .data.note}}{{range .data.lines}}{{.}}{{end}}Z "+
		"[a](/i/{{.data.id}}) [b]({{.data.link}})")
	a.OK("kind", "sync", a.Write("k.yaml", "app: x\nkinds: [{key: t, required: [email], template: t.md}]"))
	const send = `select notify.send(kind => 'x.t', contact => 'u1', data => $1)`
	const data = `{"note": null, "lines": null, "id": 7, "link": "/pay"}`
	refusedCall(a, "data.id, which is missing", send, strings.Replace(data, "7", "null", 1))
	refusedCall(a, "data.link, which is missing", send, strings.Replace(data, `"/pay"`, "null", 1))
	refusedCall(a, "one leading slash", send, strings.Replace(data, "/pay", "//other.test", 1))
	refusedCall(a, "data.note, which is missing", send, strings.Replace(data, "note", "nite", 1))
	a.SQL(send, data)
	apptest.Contains(t, drained(a)["ada@example.org"].Text, "AZ a (https://app.test/i/7) b (https://app.test/pay)")
}

func TestDatesAreOnTheRecipientsClockOrElseTheTenants(t *testing.T) {
	a := club(t)
	a.OK("tenant", "set", "default", "--time-zone", "Europe/Lisbon")
	a.Write("b.md", "---\nsubject: '{{datetime \"2027-07-01T12:00:00Z\"}}'\nall: true\n---\n[Open]({{.app_url}}/a)")
	a.OK("batch", "preview", "--file", "b.md")
	a.SQL(`select notify.upsert_contact('default', 'u3', 'zoe@example.org', 'Zoë',
		'{"locale": "de", "time_zone": "Asia/Tokyo", "app_url": "https://other.test"}')`)
	a.OK("batch", "create", "--file", "b.md")
	a.OK("batch", "finalize", "1", "--yes")
	mails := drained(a)
	apptest.Equal(t, "own", mails["zoe@example.org"].Subject, "1. Juli 2027, 21:00 JST")
	apptest.Equal(t, "the tenant's", mails["ada@example.org"].Subject, "July 1, 2027, 1:00 PM WEST")
	apptest.Contains(t, mails["zoe@example.org"].Text, "Open (https://app.test/a)")
}

func TestAKindsFilesLayoutWrapsTemplatesAndDigests(t *testing.T) {
	a := club(t)
	a.Write("layout.md", "{{.content}}\n\nYours, {{.tenant}}")
	a.Write("wrapped.md", "---\nsubject: '{{.data.n}}'\n---\n{{markdown .data.text}}")
	a.Write("bare.md", "---\nsubject: Bare\nlayout: none\n---\nBare")
	a.Write("whole.html", "---\nsubject: Whole\n---\n<html><body>Whole</body></html>")
	a.Write("digest.md", "---\nsubject: '{{.first_item.subject}} to {{.last_item.subject}}'\n---\n"+
		"{{.more}} more. {{markdown .last_item.data.text}}")
	a.OK("kind", "sync", a.Write("k.yaml", `app: x
layout: layout.md
kinds:
  - {key: wrapped, required: [email], template: wrapped.md}
  - {key: bare, required: [email], template: bare.md}
  - {key: whole, required: [email], template: whole.html}
  - {key: many, required: [email], template: wrapped.md, digest: 1s, digest_template: digest.md}`))
	a.SQL(`select notify.send(kind => 'x.' || k, email => k || '@example.org', data => '{"n": 1, "text": "**Hi**"}')
		from unnest('{wrapped,bare,whole}'::text[]) k`)
	a.SQL(`select notify.send(kind => 'x.many', email => 'many@example.org', data => jsonb_build_object('n', n, 'text', '_' || n || '_'))
		from generate_series(1, 60) n`)
	a.Until("the digest is sent", func() bool { return len(drained(a)) == 4 })
	mails := drained(a)
	apptest.Contains(t, mails["wrapped@example.org"].HTML, "<strong>Hi</strong>", "Yours, ")
	apptest.Lacks(t, mails["bare@example.org"].Text+mails["whole@example.org"].Text, "Yours")
	apptest.Equal(t, "subject", mails["many@example.org"].Subject, "1 to 60")
	apptest.Contains(t, mails["many@example.org"].HTML, "10 more. <em>60</em>", "Yours, ")
}

func TestTheExampleInvitationAndComment(t *testing.T) {
	a := club(t)
	a.OK("send", "--kind", "club.invitation", "--email", "new@example.org", "--data", "invitation.json")
	a.OK("send", "--kind", "club.comment", "--contact", "u1", "--data", "comment.json")
	mails := drained(a)
	invitation, comment := mails["new@example.org"], mails["ada@example.org"]
	apptest.Equal(t, "sender", invitation.From.Name+" "+invitation.Header.Get("Reply-To"), "Ada Moreno via Club ada@example.org")
	apptest.Contains(t, invitation.Text, "> We fire on Friday", "https://app.test/invitations/k3Jx9", "March 12, 2027, 5:00 PM UTC")
	apptest.Contains(t, comment.HTML, "<strong>20 °C too low</strong>", `href="https://app.test/settings"`)
	apptest.Contains(t, comment.Header.Get("References"), "@")
}
