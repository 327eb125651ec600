package notifications

import (
	"fmt"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
)

func (s shop) declareLinkedDigest(more string) {
	s.Write("digest.md", "---\nsubject: \"{{.count}} comments\"\n---\n"+
		"{{range .items}}\n- [{{.subject}}]({{.url}}): {{.data.excerpt}}\n{{end}}\n")
	s.declare("key: comment, required: [email, push], digest: 10m, keep_content: true, digest_template: digest.md" + more)
}

func TestItemsThatTheirTemplateCannotRenderGoAsAPlainList(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.Write("item.md", "---\nsubject: Own\nurl: '{{or .data.path \"\"}}'\n---\nA comment.\n")
	s.declareLinkedDigest(", template: item.md")
	s.contact("ada", 1)
	s.comment("ada", "Linked", `, data => '{"excerpt": "a", "path": "/posts/1"}'`)
	s.comment("ada", "No link", `, data => '{"excerpt": "b"}'`)
	s.comment("ada", "Long link", `, data => jsonb_build_object('excerpt', 'c', 'path', '/' || repeat('x', 3000))`)
	s.Advance("10 minutes")
	apptest.Contains(t, s.Exit(0, "drain").Stderr, "go as a plain list", "is a link, but is empty")
	s.expectSubjects("3 new notifications")
	apptest.Contains(t, s.Mails()[0].Text, "https://app.club.example/posts/1", "No link", "Long link")
	apptest.Equal(t, "pushes", s.push.Requests(), 1)
	digest := fmt.Sprint(s.id(`select id from notify.deliveries where status = 'sent' and channel = 'email'`))
	apptest.Contains(t, s.OK("delivery", "show", digest, "--content"), "3 new notifications")
	apptest.Contains(t, s.OK("delivery", "show", digest, "--json"), `"digest":`)
}

func TestAnItemThatLacksWhatItsDigestNeedsIsRefused(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.declareLinkedDigest("")
	s.contact("ada", 0)
	s.refuses(s.Run("send", "--contact", "ada", "--kind", "club.comment", "--subject", "Ben said"), 2, "digest needs data.excerpt")
	s.expectRows("notify.deliveries", 0)
	s.comment("ada", "Passes the digest", ", urgent => true")

	s.Write("digest.md", "---\nsubject: s\n---\n{{range .items}}{{.data.excerpt}} {{.data.author}}{{end}}")
	apptest.Contains(t, s.Exit(0, "kind", "sync", "kinds.yaml", "--dry-run").Stderr, "newly requires data.author.")
}

func TestRenderShowsADigestOfSampleItems(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.declareLinkedDigest("")
	apptest.Contains(t, s.OK("kind", "render", "club.comment"), "3 comments", "Sample item 3", "(data.excerpt)")
	s.refuses(s.Run("kind", "render", "club.comment", "--data", "{}"), 2, "data.excerpt")

	s.Write("item.md", "---\nsubject: Alone\n---\nA comment.\n")
	s.declareLinkedDigest(", template: item.md")
	apptest.Contains(t, s.OK("kind", "render", "club.comment"), "Alone")
	shown := apptest.JSON[struct{ Text string }](s.App, "kind", "render", "club.comment", "--digest", "--data", `{"excerpt": "Well put"}`)
	apptest.Equal(t, "excerpts", strings.Count(shown.Text, "Well put"), 3)

	s.Write("digest.md", "---\nsubject: s\n---\n{{range .items}}{{range .data.files}}[{{.name}}]({{.link}}) {{end}}{{end}}")
	s.OK("kind", "sync", "kinds.yaml")
	apptest.Contains(t, s.OK("kind", "render", "club.comment", "--digest"), "(data.files[].name)", "https://example.org/")
}
