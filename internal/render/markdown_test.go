package render

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/rivo/uniseg"
	"golang.org/x/net/html/atom"
	"pgregory.net/rapid"

	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/stencil"
)

func TestMarkdownIsReadAsItsAuthorMeansIt(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		body, text string
		tag        atom.Atom
		count      int
	}{
		"ranges":            {"Ages 4~7 or 8~12 (~30 places, ~5 left)", "Ages 4~7 or 8~12 (~30 places, ~5 left)", atom.Del, 0},
		"struck through":    {"~~€9~~ €7", "~€9~ €7", atom.Del, 1},
		"a signature":       {"Best,\n**Bo** Lindqvist\n4 Quay Road", "Best,\nBo Lindqvist\n4 Quay Road", atom.Br, 2},
		"one with fields":   {"> Best,\n> {{or .v \"the board\"}}\n> Acme", "> Best,\n> Ada\n> Acme", atom.Br, 2},
		"one in Japanese":   {"山田太郎\n東京都港区", "山田太郎\n東京都港区", atom.Br, 1},
		"breaks of its own": {"Best,<br>\nBo\\\nAcme", "Best,\nBo\nAcme", atom.Br, 2},
		"wrapped Japanese":  {strings.Repeat("語", 32) + "\n語語", strings.Repeat("語", 34), atom.Br, 0},
		"indented rows": {"<table>\n    <tr><td>a</td></tr>\n\n    <tr><td>b</td></tr>\n\n\t<tr><td>c</td></tr>\n</table>",
			"a\nb\nc", atom.Tr, 3},
		"indented text":      {"<div>\n\n    Some **text**\n\n    <p>More</p>\n\n</div>", "Some text\n\nMore", atom.Pre, 0},
		"code after HTML":    {"<div>a</div>\n\n    <b>code</b>", "a\n\n    <b>code</b>", atom.Pre, 1},
		"a footnote":         {"Free.[^fee]\n\n[^fee]: For {{.v}}.", "Free.[1]\n\n------------------------\n\n1. For Ada.", atom.Sup, 1},
		"Japanese bold":      {"これは**「重要」**です。**締切：**{{.v}}", "これは「重要」です。締切：Ada", atom.Strong, 2},
		"Korean bold":        {"**공지(필독)**입니다", "공지(필독)입니다", atom.Strong, 1},
		"Word's block":       {"<p class=MsoNormal><![if !supportLists]>1.<![endif]> Hi<o:p>&nbsp;</o:p></p>", "1. Hi\u00a0", atom.P, 1},
		"Word's inline tags": {"In <st1:City w:st=\"on\">Delft</st1:City><o:p></o:p>", "In Delft", atom.A, 0},
		"Word's typography":  {"{{\u00a0or\u00a0.w\u202f“you”}}, {{or .w \"a\u00a0b\"}}", "you, a\u00a0b", atom.P, 1},
		"fixed spaces":       {"#\u00a0Title\x1b\n-\u00a0item", "Title\n\n- item", atom.H1, 1},
		"fields in code":     {"Use `*|EMAIL|*` or {{\"*|X|*\"}}, 5%OFF%20", "Use *|EMAIL|* or *|X|*, 5%OFF%20", atom.Code, 1},
	} {
		mail := renderBody(t, test.body, contact{"v": "Ada"})
		wantEqual(t, name, mail.Text, test.text+"\n")
		if found := len(elements(t, mail.HTML, test.tag)); found != test.count {
			t.Errorf("%s: %d <%s> in %s", name, found, test.tag, mail.HTML)
		}
	}
}

func TestWrappedProseFlows(t *testing.T) {
	t.Parallel()
	word := rapid.SampledFrom([]string{"a", "the", "Müller,", "workshop.",
		"responsibilities", "{{.first_name}}", "https://a.test/some/long/path"})
	rapid.Check(t, func(t *rapid.T) {
		columns := rapid.IntRange(60, 100).Draw(t, "columns")
		lines := []string{"Start"}
		for _, next := range rapid.SliceOfN(word, 20, 60).Draw(t, "words") {
			if last := &lines[len(lines)-1]; uniseg.StringWidth(*last+" "+next) <= columns {
				*last += " " + next
			} else {
				lines = append(lines, next)
			}
		}
		mail := renderBody(t, strings.Join(lines, "\n"), contact{"first_name": "Bo"})
		if strings.Count(mail.Text, "\n") != 1 || strings.Contains(mail.HTML, "<br") {
			t.Errorf("broken: %q", mail.Text)
		}
	})
}

func TestALinkLandsOnItsHeading(t *testing.T) {
	t.Parallel()
	page := renderBody(t,
		"[a](#über-uns) [b](#qa) [c](#qa-1) [d](#Fees--dues)\n## Über *uns*\n## Q&A\n## Q&A\n## Fees & dues\n## Other", nil).HTML
	var targets, ids []string
	for _, link := range slices.DeleteFunc(destinations(t, page), func(link string) bool { return link == "" }) {
		target, _ := url.PathUnescape(link[1:])
		targets = append(targets, target)
	}
	for _, heading := range elements(t, page, atom.H2)[:4] {
		ids = append(ids, attribute(heading, "id"))
		wantEqual(t, "anchor", attribute(heading.FirstChild, "name"), attribute(heading, "id"))
	}
	wantEqual(t, "ids", strings.Join(ids, " "), strings.Join(targets, " "))
}

func TestARefusalSaysWhatToWrite(t *testing.T) {
	t.Parallel()
	for body, want := range map[string][]string{
		"Dear *|LNAME|*,":                    {"*|LNAME|*", "{{.first_name}}"},
		"{{if .a}}[Stop](*|UNSUB|*){{end}}":  {"*|UNSUB|*", "{{.unsubscribe_url}}"},
		"Dear %FIRSTNAME%,":                  {"another tool's"},
		"Dear {$name},":                      {"another tool's"},
		"Dear %recipient.first%,":            {"another tool's"},
		"{% if member %}Hi{% endif %}":       {"another tool's"},
		"Set `${{ env.TOKEN }}` first":       {`{{"{{"}}`},
		"Vue shows {{ message | upper }}":    {`{{"{{"}}`},
		"Write {{#each}} there":              {`{{"{{"}}`},
		"Ask [the desk](desk@club.example).": {"desk@club.example", "mailto:"},
	} {
		_, err := checked(Source{Subject: "Subject", Body: body})
		wantError(t, err, want...)
	}
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{
		noticeTemplate(f).original.body.program.Source(), invoice, designed,
		"{{range .data.lines -}} {{.}} {{- else}}x{{end}}[^1]\n\n[^1]: **注：**a", "<div>\n\n\t<o:p>{{.v}}", "[a](#a)\n# a\n" + stencil.Marker(9),
	} {
		f.Add(seed, hostileName, false)
		f.Add(seed, "https://a.test", true)
	}
	f.Fuzz(func(t *testing.T, body, value string, isDocument bool) {
		template, err := CompileChecked(Source{Subject: "Subject", Body: body, HTML: isDocument})
		if err != nil {
			return
		}
		template.Needs()
		values := contact{"v": value}.values()
		values.Data = []byte(invoiceData)
		if mail, err := template.Mail(values, clubFrame()); err == nil && len(mail.Text)+len(mail.HTML) > limit.MaxMailBytes {
			t.Error("the mail is too large")
		}
	})
}
