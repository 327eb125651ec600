package content

import (
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store/queue"
)

func TestATemplateIsRenderedWithoutADatabase(t *testing.T) {
	a := tasky(t)
	offline := a.With("DATABASE_URL", "", "NOTIFY_SECRET_KEY", "")
	data := comment("Ada", "AbC", 7)
	apptest.Contains(t, offline.OK("kind", "render", "--file", "comment.md", "--data", data),
		"From: Ada via Tasky <comments@mail.tasky.example>\nReply-To: reply+AbC@in.tasky.example\nSubject: Re: 7\n")
	apptest.Contains(t, offline.OK("kind", "render", "--file", "comment.md", "--data", data, "--locale", "de"), "Subject: Antwort")
	apptest.Contains(t, offline.OK("kind", "render", "--file", "daily.md", "--digest"), "3 things")
	apptest.Contains(t, offline.OK("kind", "render", "tasky.daily", "--file", "kinds.yaml", "--digest"), "3 things", "Unsubscribe")
	apptest.Contains(t, a.OK("kind", "render", "--file", "comment.md", "--data", data, "--contact", "cem"), "Hallo Cem.")

	a.Write("lines.md", "---\nsubject: Hi\n---\n{{range .data.lines}}{{.price}}{{end}}")
	for cause, arguments := range map[string][]string{
		"needs data.author":        {"--file", "comment.md", "--data", `{"issue": 1}`},
		"needs data.lines[].price": {"--file", "lines.md", "--data", `{"lines": [{"price": 1}, {}]}`},
		"no file none.md":          {"--file", "none.md"},
		"missing KIND":             {"--file", "kinds.yaml"},
		"declares no kind":         {"comment", "--file", "kinds.yaml"},
		"has no template":          {"tasky.ping", "--file", "kinds.yaml"},
	} {
		apptest.Contains(t, offline.Exit(2, append([]string{"kind", "render"}, arguments...)...).Stderr, cause)
	}
}

func TestAKindsTestGoesAtOnceToOneAddress(t *testing.T) {
	a := tasky(t)
	refusedCommand(a, "data.issue", "kind", "test", "tasky.comment", "--to", "me@example.org")
	a.OK("kind", "test", "tasky.comment", "--to", "me@example.org", "--contact", "cem", "--data", comment("Ada", "AbC", 7))
	mails := a.Mails()
	apptest.Equal(t, "mails", len(mails), 1)
	apptest.Equal(t, "mail", []string{mails[0].To, mails[0].From.Name}, []string{"me@example.org", "Ada über Tasky"})
	apptest.Contains(t, mails[0].Text, "Hallo Cem.")
	apptest.Lacks(t, mails[0].Text, "TOKEN")
	apptest.Equal(t, "queued", queuedRows(a), 0)
}

func TestATypoIsWarnedOfAndARetryUsesTheMendedTemplate(t *testing.T) {
	a := tasky(t)
	sync := func(body string, flags ...string) (warnings string) {
		a.Write("note.md", "---\nsubject: Hi\n---\n"+body)
		kinds := a.Write("notes.yaml", "app: notes\nkinds: [{key: note, required: [email], template: note.md}]")
		return a.Exit(0, append([]string{"kind", "sync", kinds}, flags...)...).Stderr
	}
	const broken = "{{.name}} {{.locale}} [Settings]({{.typo}})"
	for _, warnings := range []string{sync(broken, "--dry-run"), sync(broken)} {
		apptest.Contains(t, warnings, "no contact has the field .typo", "notes.note")
		apptest.Equal(t, "warnings", strings.Count(warnings, "Warning"), 1)
	}
	a.SQL(`select notify.send('acme', email => n || '@example.org', kind => 'notes.note', data => '{"page": "a"}') from generate_series(1, 60) n;
		select notify.send('acme', 'ada', 'notes.note', data => '{"page": "a"}'), notify.send('acme', 'bob', 'notes.note')`)
	a.Run("drain")
	apptest.Equal(t, "statuses", a.Statuses(), map[queue.Status]int{queue.Failed: 62})
	apptest.Contains(t, a.Exit(1, "status").Stdout, "notes.note")

	apptest.Lacks(t, sync("To {{.email}}, {{.id}}: [Settings](https://app.example/{{.data.page}})"), "no contact has")
	apptest.Contains(t, a.Exit(0, "delivery", "retry", "--kind", "notes.note", "--yes").Stderr, "1 delivery whose data does not fit")
	a.Run("drain")
	apptest.Equal(t, "statuses after the retry", a.Statuses(), map[queue.Status]int{queue.Sent: 61, queue.Failed: 1})
	mails := drained(a)
	apptest.Contains(t, mails["ada@example.org"].Text, "To ada@example.org, ada:", "https://app.example/a")
	apptest.Contains(t, mails["60@example.org"].Text, "To 60@example.org, :")
}
