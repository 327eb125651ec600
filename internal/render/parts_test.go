package render

import (
	"strings"
	"testing"

	"golang.org/x/net/html/atom"
)

func TestTextPart(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		"# Title\n**Bold**, _soft_ and `code`\nnext":    "Title\n\nBold, soft and code\nnext",
		`1 \* 2 &amp; &euro;3, \<name>`:                 "1 * 2 & €3, <name>",
		"a  \nb<br>c":                                   "a\nb\nc",
		"~~10~~ 8":                                      "~10~ 8",
		"9. a\n   - b\n   - c\n10. d\n    e":            "9. a\n   - b\n   - c\n10. d\n    e",
		"> a\n>\n> b":                                   "> a\n>\n> b",
		"```go\nif a {\n  b\n}\n```":                    "    if a {\n      b\n    }",
		"[a](https://a.test) ![logo](https://a.test/l)": "a (https://a.test) logo",
		"www.a.test, d@a.test and https://a.test/é_a_":  "www.a.test, d@a.test and https://a.test/é_a_",
		"a\n\n<!-- a note -->\n\nb":                     "a\n\nb",
		"| 品 | n |\n|--|--:|\n| tea | 1 |\n| é | 100 |": "品     n\n---  ---\ntea    1\né    100",
		"| a | b |\n|--|--|\n| 1 | {{.v}} |":            "a  b\n-  ---\n1  Ada",
		"| a | b |\n|--|--|\n| {{.v}} | 2 |\n| 3 | |":   "a    b\n---  -\nAda  2\n3",
		"| a |\n|--|\n| " + strings.Repeat("x", 80):     "a: " + strings.Repeat("x", 80),
	} {
		wantEqual(t, body, renderBody(t, body, contact{"v": "Ada"}).Text, want+"\n")
	}
}

func TestAuthorsHTMLIsKept(t *testing.T) {
	t.Parallel()
	mail := renderBody(t,
		`<div align="center"><a href="https://a.test" style="color:red">Book</a>`+"\n\n<!-- {{.v}} secret -->", contact{"v": "-->"})
	anchor := elements(t, mail.HTML, atom.A)[0]
	wantEqual(t, "style", attribute(anchor, "style"), "color:#0b57d0;color:red")
	wantEqual(t, "align", attribute(anchor.Parent, "align"), "center")
	wantEqual(t, "text", mail.Text, "Book (https://a.test)\n")
	if strings.Count(mail.HTML, "<div") != strings.Count(mail.HTML, "</div>") || strings.Contains(mail.HTML, "secret") {
		t.Errorf("an open tag or a comment is left in %s", mail.HTML)
	}
}

func TestLongParagraphsAreFoldedButCodeIsNot(t *testing.T) {
	t.Parallel()
	prose := strings.TrimSpace(strings.Repeat("wörd https://a.test/x ", 300))
	for _, page := range []string{renderBody(t, prose, nil).HTML, plainMail(t, Text{Body: strings.Repeat("wörd ", 900)}, Frame{}).HTML} {
		if longest := longestLine(page); longest > 900 {
			t.Errorf("a line has %d bytes", longest)
		}
	}
	wantEqual(t, "prose", strings.Join(strings.Fields(visibleText(t, renderBody(t, prose, nil).HTML)), " "), prose)
	wantEqual(t, "code", visibleText(t, renderBody(t, "    "+prose, nil).HTML), prose)
}

func TestMailIsLean(t *testing.T) {
	t.Parallel()
	compiled := noticeTemplate(t)
	mail, err := compiled.Mail(noticeReader().values(), clubFrame())
	if err != nil {
		t.Fatal(err)
	}
	if size := len(mail.Text) + len(mail.HTML); size > 7<<10 {
		t.Errorf("%d bytes of Markdown made %d of mail", len(compiled.original.body.program.Source()), size)
	}
}

func TestAValuesLinesStayInTheirQuoteOrItem(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		"> {{.v}}\n\nReply.":           "> one\n>\n> two\n\nReply.",
		"10. {{.w}} - {{.v}}":          "10. w - one\n\n    two",
		"> - {{.v}}":                   "> - one\n>\n>   two",
		"{{.w}} > {{.v}}":              "w > one\n\ntwo",
		"> | a |\n> |-|\n> | {{.w}} |": "> a: w",
	} {
		wantEqual(t, body, renderBody(t, body, contact{"v": "one\n\ntwo", "w": "w"}).Text, want+"\n")
	}
}

func TestAnInvoiceThatIsTooWideForColumnsHasALineForEachItem(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("clay ", 20) + "bag"
	mail := renderBody(t, "| Item | Price |\n|-|-:|\n| {{.item}} | 5 |\n| Total | 5 |", contact{"item": long})
	wantEqual(t, "text", mail.Text, long+": 5\nTotal: 5\n")
}

func TestTheTextPartLeavesOutWhatIsHidden(t *testing.T) {
	t.Parallel()
	const page = `<html><head><style>/* inbox */ p{margin:0} .x, div#y { color:red; DISPLAY: none !important }
		@media (max-width:600px){.wide{display:none}}</style></head>
		<body><b class="big x">a</b><div id="y">b</div><i hidden>c</i><i style="color:red;display :none">d</i><p class="wide">Shown</p></body></html>`
	mail := mustMail(t, documentOf(t, page), Values{}, Frame{})
	wantEqual(t, "text", mail.Text, "Shown\n")
	wantEqual(t, "html", mail.HTML, page)
}
