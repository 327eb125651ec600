package content

import (
	"crypto/sha256"
	"strconv"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store"
	"notifyctl/store/queue"
)

func finalized(a *apptest.App, file string) string {
	a.T.Helper()
	id := strconv.FormatInt(apptest.JSON[store.Batch](a, "batch", "create", "--file", file).ID, 10)
	a.OK("batch", "finalize", id, "--yes")
	return id
}

func fingerprint(a *apptest.App, file string) string {
	return apptest.JSON[store.Preview](a, "batch", "preview", "--file", file).Fingerprint
}

func TestTheExampleNewsletter(t *testing.T) {
	a := club(t)
	finalized(a, "newsletter.md")
	apptest.Contains(t, drained(a)["bo@example.org"].Text, "Hello Bo,",
		"Book a place: https://club.example/courses?member=u2", "See you there,\nThe board")
}

func TestABatchsTranslationsAreUnderItsFingerprint(t *testing.T) {
	a := club(t).With("NOTIFY_UNSUBSCRIBE_URL", "https://app.test/u/{token}")
	a.Write("news.md", "---\nsubject: News\nall: true\nurl: /n/{{.id}}\ntranslations: {de: de.html}\n---\n[{{.tenant}}]({{.url}})")
	a.Write("de.html", "---\nsubject: Alt\n---\n<body>Alt</body>")
	before := fingerprint(a, "news.md")
	a.Write("de.html", "---\nsubject: Neues\n---\n<body><a href='{{.url}}'>{{.name}}</a></body>")
	if fingerprint(a, "news.md") == before {
		t.Error("the fingerprint ignores the translation")
	}
	finalized(a, "news.md")
	mails := drained(a)
	apptest.Contains(t, mails["ada@example.org"].Text, "Club (https://app.test/n/u1)", "Unsubscribe: https://app.test/u/")
	apptest.Contains(t, mails["zoe@example.org"].Text, "Zoë Brühl (https://app.test/n/u3)", "Abmelden: https://app.test/u/")
	apptest.Contains(t, a.OK("batch", "render", "--file", "news.md", "--contact", "u3"), "Subject: Neues")
}

func TestAttributesWithOurNamesStayAttributes(t *testing.T) {
	a := club(t)
	a.SetAttributes("u1", `{"url": "U", "tenant": "T", "data": "D", "count": 3}`)
	id := finalized(a, a.Write("old.md", "---\nsubject: s\nall: true\nurl: /a\n---\n({{.url}}{{.tenant}}{{.data}}{{.count}})"))
	// This is the form in which version 1 stored it, and took its digest from.
	const stored = `{"tenant":"default","subject":"s","body":"({{.url}}{{.tenant}}{{.data}}{{.count}})","url":"/a","all":true,` +
		`"fields":["count","data","tenant","url"]}`
	apptest.Equal(t, "digest", [sha256.Size]byte(a.SpecDigest(id)), sha256.Sum256([]byte(stored)))
	a.AddToSpecs(`{"push_body": "{{ was text"}`)
	mails := drained(a)
	apptest.Contains(t, mails["ada@example.org"].Text, "(UTD3)")
	apptest.Contains(t, mails["bo@example.org"].Text, "()")
}

func TestPreviewNamesAContactWhoseMailCannotBeRendered(t *testing.T) {
	for name, test := range map[string]struct{ body, value, cause string }{
		"a link":       {"[Pay]({{.v}})", "Delft", "not an http"},
		"in a branch":  {"{{if eq .id \"u2\"}}[Pay]({{.v}}){{end}}", "Delft", "not an http"},
		"a long value": {strings.Repeat("{{.v}} ", 700), strings.Repeat("x", 100_000), "3 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			a := club(t)
			a.SetAttributes("%", `{"v": "https://a.test"}`)
			file := a.Write("pay.md", "---\nsubject: s\nall: true\n---\nHi "+test.body)
			a.OK("batch", "preview", "--file", file)
			a.SetAttributes("u2", `{"v": "`+test.value+`"}`)
			apptest.Contains(t, a.Exit(2, "batch", "preview", "--file", file).Stderr, "1 recipient", `"u2"`, test.cause)

			a.OK("batch", "create", "--file", file)
			apptest.Contains(t, a.Exit(0, "batch", "finalize", "1", "--yes").Stderr, "Warning", `"u2"`)
			a.Run("drain")
			apptest.Equal(t, "statuses", a.Statuses(), map[queue.Status]int{queue.Sent: 2, queue.Failed: 1})
		})
	}
}

func TestABatchThatLacksDataOrAURLIsRefusedByName(t *testing.T) {
	a := club(t)
	for field, cause := range map[string]string{"{{.data.total}}": `"data"`, "{{.url}}": `"url"`} {
		refusedCommand(a, cause, "batch", "create", "--file", a.Write("b.md", "---\nsubject: s\nall: true\n---\n"+field))
	}
}
