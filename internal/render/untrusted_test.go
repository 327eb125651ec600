package render

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"pgregory.net/rapid"

	"notifyctl/internal/render/stencil"
)

func comment(text string) Values {
	quoted, _ := json.Marshal(text)
	return data(`{"c": ` + string(quoted) + `}`)
}

var styles = regexp.MustCompile(` style="[^"]*"|\n`)

func TestAStrangersMarkdownIsFormatted(t *testing.T) {
	t.Parallel()
	template := documentOf(t, "{{markdown .data.c}}")
	for source, want := range map[string][2]string{
		"**a** _b_ ~~c~~ `<d>`":                             {"a b ~c~ <d>", "<strong>a</strong> <em>b</em> <del>c</del> <code>&lt;d&gt;</code>"},
		"a\r\nb":                                            {"a\nb", "a<br/>b"},
		"# a\n\n3. b\n4. c":                                 {"a\n\n3. b\n4. c", `<div dir="auto"><h1>a</h1><ol start="3"><li>b</li><li>c</li></ol></div>`},
		"> a\n```\n*b*\n```":                                {"> a\n\n    *b*", `<div dir="auto"><blockquote><p>a</p></blockquote><pre>*b*</pre></div>`},
		"<b>a</b> &lt; \\* \\&lt;":                          {"<b>a</b> < * &lt;", "&lt;b&gt;a&lt;/b&gt; &lt; * &amp;lt;"},
		"{{.name}} [^1]":                                    {"{{.name}} [^1]", "{{.name}} [^1]"},
		`[a](https://a.test/?a&amp;b "button")`:             {"a (https://a.test/?a&b)", `<a href="https://a.test/?a&amp;b">a</a>`},
		"![a](https://a.test/a.png)":                        {"a (https://a.test/a.png)", `<a href="https://a.test/a.png">a</a>`},
		"www.a.test, a@a.test":                              {"www.a.test, a@a.test", `<a href="http://www.a.test">www.a.test</a>, <a href="mailto:a@a.test">a@a.test</a>`},
		"[a](/admin) [b](javascript:x) <tel:1> ![c](cid:c)": {"a b tel:1 c", "a b tel:1 c"},
		"[a]: b": {"[a]: b", "[a]: b"},
		"a|b\n-|-:\nc|10": {"a   b\n-  --\nc  10", `<div dir="auto"><div><table width="100%" cellpadding="8"><tbody><tr><th align="left">a</th>` +
			`<th align="right">b</th></tr><tr><td>c</td><td align="right">10</td></tr></tbody></table></div></div>`},
	} {
		mail := mustMail(t, template, comment(source), Frame{})
		wantEqual(t, source, mail.Text, want[0]+"\n")
		wantEqual(t, source, styles.ReplaceAllString(mail.HTML, ""), want[1])
	}
}

func TestAFormattedValueFitsItsPlace(t *testing.T) {
	t.Parallel()
	values := comment("**a**\n\n[b](https://b.test)")
	quoted := mustMail(t, mustCompile(t, "{{markdown .data.c}}", "> {{markdown .data.c}}\n\nEnd"), values, Frame{})
	wantEqual(t, "subject", oneLine(quoted.Subject), "a b (https://b.test)")
	wantEqual(t, "text", quoted.Text, "> a\n>\n> b (https://b.test)\n\nEnd\n")
	wantEqual(t, "paragraphs", fmt.Sprint(len(elements(t, quoted.HTML, atom.P))), "3")

	inLink := mustMail(t, mustCompile(t, "S", `[{{markdown .data.c}}](https://a.test) <b title="{{markdown .data.c}}">x</b>`), values, Frame{})
	wantEqual(t, "links", strings.Join(destinations(t, inLink.HTML), " "), "https://a.test")

	fallback := mustCompile(t, "S", `{{or (markdown .data.c) "*none*"}}`)
	wantEqual(t, "or", visibleText(t, mustMail(t, fallback, comment(""), Frame{}).HTML), "*none*")
	wantEqual(t, "or", fmt.Sprint(len(elements(t, mustMail(t, fallback, values, Frame{}).HTML, atom.Strong))), "1")
}

func TestAStrangersMarkdownCanBeTheWholeBody(t *testing.T) {
	t.Parallel()
	mail := plainMail(t, Text{Markdown: "**Hi** <i>", URL: "/a"}, Frame{AppURL: "https://app.test", Brand: Brand{Name: "Acme"}})
	wantEqual(t, "text", mail.Text, "Hi <i>\n\nhttps://app.test/a\n\n-- \nAcme\n")
	wantEqual(t, "html", oneLine(visibleText(t, mail.HTML)), "Acme Hi <i> Open Acme")
	wantEqual(t, "bold", textContent(elements(t, mail.HTML, atom.Strong)[0]), "Hi")
}

// pathological returns comments of about this size that are slow to parse, or that grow when they are.
func pathological(size int) map[string]string {
	fill := func(piece string) string { return strings.Repeat(piece, size/len(piece)) }
	half := strings.Repeat("a", size/2)
	var backticks strings.Builder
	for n := 1; backticks.Len() < size-n; n++ {
		backticks.WriteString(strings.Repeat("`", n) + " ")
	}
	return map[string]string{
		"open links": fill("[a]("), "brackets": fill("["), "angles": fill("[a](<"), "emphasis": fill("*a_ "), "stars": fill("*a **a "),
		"quotes": fill(">"), "lists": fill("- "), "items": fill("- a\n"), "lines": fill("a\n"), "escapes": fill(`"`),
		"backticks": backticks.String(), "addresses": fill("a_"), "hosts": fill("(www.a"), "definitions": fill("[a]: b\n"),
		"titles": fill("[a]: b '\n"), "entities": fill("&a"), "autolinks": fill("<a:"), "spaces": "a" + fill(" ")[2:] + "a",
		"references": "[a]: https://a.test/" + half + "\n\n" + fill("[a] ")[:size/4],
		"cells":      fill("|a")[:size/4] + "\n" + fill("|-")[:size/4] + "\n" + fill("a\n")[:size/4],
		"headings":   "a|b|" + half + "\n-|-|-\n" + fill("a|b|c\n")[:size/16],
		"indents":    strings.Repeat("> ", 19) + "```\n" + fill(strings.Repeat(">", 19) + "\n")[:size/2],
	}
}

func TestAnIntricateValueIsShownAsItWasTyped(t *testing.T) {
	t.Parallel()
	template := mustCompile(t, "Subject", "{{markdown .data.c}}")
	comments := pathological(60 << 10)
	comments["large"] = strings.Repeat("**word** and more words.\n\n", 10_000) + "End"
	for name, source := range comments {
		mail := mustMail(t, template, comment(source), Frame{})
		mustFallBack := slices.Contains([]string{"large", "open links", "quotes", "items", "references", "cells", "headings"}, name)
		if mustFallBack && mail.Text != source+"\n" {
			t.Errorf("%s gives %.80q", name, mail.Text)
		}
	}
}

func TestAMailsValuesShareTheLimits(t *testing.T) {
	t.Parallel()
	quoted, _ := json.Marshal(slices.Repeat([]string{strings.Repeat("- **a**\n", 500)}, 50))
	mail := mustMail(t, mustCompile(t, "S", "{{range .data.l}}{{markdown .}}\n\n{{end}}"), data(`{"l":`+string(quoted)+`}`), Frame{})
	if !strings.HasPrefix(mail.Text, "- a\n") || !strings.HasSuffix(mail.Text, "- **a**\n\n") {
		t.Errorf("got %.20q … %q", mail.Text, mail.Text[len(mail.Text)-20:])
	}
}

var (
	harmlessTags       = strings.Fields("a blockquote br code del div em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th tr ul")
	harmlessAttributes = strings.Fields("align cellpadding dir href start style width")
	harmlessLink       = regexp.MustCompile(`^(?i:https?://|mailto:)[!-~]*$`)
	markdownPieces     = []string{
		"*", "**", "_", "`", "```", "~~", "[", "]", "(", ")", "![", "](", "<", ">", "&", "\\", "|", "-", "# ", "1. ", " ", "    ", "\n", "\n\n",
		"\n-|-\n", "]: ", `"`, ` "button")`, "https://a.test", "javascript:x", "JAVA&#9;script:", "/path", "a@a.test", "www.", "<script>",
		"</main>", "<img src=x>", "<!--", "&#0;", "&#2;", "&#x1b;", "\x02", "{{.data.secret}}", stencil.Marker(0), stencil.Origin,
	}
)

// checkHarmless renders a comment inside <main>, and checks that it stays there as text with harmless formatting.
func checkHarmless(t rapid.TB, template *Template, source string) {
	quoted, _ := json.Marshal(source)
	mail := mustMail(t, template, data(`{"secret": "s3cr3t", "c": `+string(quoted)+`}`), Frame{AppURL: "https://s3cr3t.test"})
	if both := mail.Text + mail.HTML; strings.ContainsAny(both, "\x00\x02\x1b\r") ||
		strings.Contains(both, "s3cr3t") && !strings.Contains(source, "3") {
		t.Fatalf("%q gives %q", source, both)
	}
	main := elements(t, mail.HTML, atom.Main)[0]
	if after := main.NextSibling; after == nil || after.Data != "End" || after.NextSibling != nil {
		t.Fatalf("%q leaves its place: %s", source, mail.HTML)
	}
	for node := range main.Descendants() {
		if node.Type != html.TextNode && (node.Type != html.ElementNode || !slices.Contains(harmlessTags, node.Data)) {
			t.Fatalf("%q gives <%s>", source, node.Data)
		}
		for _, a := range node.Attr {
			isButton := a.Key == "style" && strings.Contains(a.Val, "inline-block")
			if !slices.Contains(harmlessAttributes, a.Key) || a.Key == "href" && !harmlessLink.MatchString(a.Val) || isButton {
				t.Fatalf("%q gives %s=%q", source, a.Key, a.Val)
			}
		}
	}
}

const commentPage = `<body><main>{{markdown .data.c}}</main>End</body>`

func TestAnyMarkdownIsHarmless(t *testing.T) {
	t.Parallel()
	template := documentOf(t, commentPage)
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(markdownPieces), rapid.StringN(0, 3, -1)), 0, 60).Draw(t, "pieces")
		checkHarmless(t, template, strings.Join(pieces, ""))
	})
}

func FuzzMarkdownValue(f *testing.F) {
	f.Add(typicalComment)
	f.Add(strings.Join(markdownPieces, ""))
	f.Add("a|b\n-|:-:\n[![c](https://a.test)](mailto:a)|<https://a.test>\n\n[r]: https://a.test 't'\n[r]")
	template := mustCompileSource(f, Source{Subject: "Subject", Body: commentPage, HTML: true})
	f.Fuzz(func(t *testing.T, source string) { checkHarmless(t, template, source) })
}

// typicalComment has about 1 KB.
var typicalComment = strings.Repeat("I had a look at **the export**, and `flush()` runs before the last page is written. "+
	"That explains why only large workspaces see it, as [the report](https://a.test/issues/41) says.\n\n"+
	"- Write the last page first\n- Add a test with _two_ pages\n\n> Can we ship this on Friday?\n\nYes, if the review is done by then.\n\n", 3)

// BenchmarkComment changes the comment for each mail, so that none is converted only once.
func BenchmarkComment(b *testing.B) {
	comments := map[string]string{"plain": typicalComment, "typical": typicalComment}
	for _, kibibytes := range []int{4, 16, 63, 256} {
		for name, source := range pathological(kibibytes << 10) {
			comments[fmt.Sprint(name, kibibytes)] = source
		}
	}
	for name, source := range comments {
		body := "{{markdown .data.c}}"
		if name == "plain" {
			body = "{{.data.c}}"
		}
		template, values := mustCompile(b, "Subject", body), []Values{comment(source + "a"), comment(source + "b")}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				mustMail(b, template, values[i%2], clubFrame())
			}
		})
	}
}
