package render

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"pgregory.net/rapid"
)

const hostileName = `R&D <b>[x](https://other.test)</b> {{.id}}`

type contact map[string]string

func (c contact) values() Values {
	values := Values{Fields: slices.Sorted(maps.Keys(c))}
	for _, field := range values.Fields {
		values.FieldValues = append(values.FieldValues, c[field])
	}
	return values
}

func mustCompile(t rapid.TB, subject, body string) *Template {
	t.Helper()
	return mustCompileSource(t, Source{Subject: subject, Body: body})
}

// checked allows all the time that a slow machine needs.
func checked(source Source) (*Template, error) {
	template, err := Compile(source)
	if err != nil {
		return nil, err
	}
	return template, template.check(time.Now().Add(time.Hour))
}

func mustCompileSource(t rapid.TB, source Source) *Template {
	t.Helper()
	template, err := checked(source)
	if err != nil {
		t.Fatalf("%.200q: %v", source.Body, err)
	}
	return template
}

func mustMail(t rapid.TB, template *Template, values Values, frame Frame) Mail {
	t.Helper()
	mail, err := template.Mail(values, frame)
	if err != nil {
		t.Fatalf("%.200q: %v", values.FieldValues, err)
	}
	return mail
}

func data(object string) Values { return Values{Data: []byte(object)} }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

var margins = regexp.MustCompile(`\n[> ]*`)

// withoutMargins drops what keeps a value's later lines inside a quote or a list.
func withoutMargins(text string) string { return margins.ReplaceAllString(text, "\n") }

func mustRender(t rapid.TB, template *Template, to contact) Mail {
	t.Helper()
	return mustMail(t, template, to.values(), Frame{})
}

func renderBody(t rapid.TB, body string, to contact) Mail {
	t.Helper()
	return mustRender(t, mustCompile(t, "Subject", body), to)
}

func noticeTemplate(t testing.TB) *Template {
	t.Helper()
	source, err := os.ReadFile("testdata/notice.md")
	if err != nil {
		t.Fatal(err)
	}
	return mustCompile(t, `The workshop is closed on Friday, {{or .first_name "member"}}`, string(source))
}

func noticeReader() contact {
	return contact{"id": "u17", "email": "ada+club@example.org", "first_name": "Ada", "locker": "B12"}
}

func clubFrame() Frame {
	return Frame{Brand: Brand{Name: "Acme Makers"}, AppURL: "https://app.test",
		UnsubscribeURL: "https://club.example/unsubscribe/Zm9vYmFyYmF6cXV4Zm9vYmFy"}
}

// elements returns those with the tag, as a browser would parse the page.
func elements(t rapid.TB, page string, tag atom.Atom) []*html.Node {
	t.Helper()
	document, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	var found []*html.Node
	for node := range document.Descendants() {
		if node.DataAtom == tag {
			found = append(found, node)
		}
	}
	return found
}

func textContent(node *html.Node) string {
	var text strings.Builder
	for child := range node.Descendants() {
		if child.Type == html.TextNode {
			text.WriteString(child.Data)
		}
	}
	return text.String()
}

func visibleText(t rapid.TB, page string) string {
	t.Helper()
	return strings.TrimSpace(textContent(elements(t, page, atom.Body)[0]))
}

// destinations returns where the page's links, and then its images, point.
func destinations(t rapid.TB, page string) []string {
	t.Helper()
	var links []string
	for _, anchor := range elements(t, page, atom.A) {
		links = append(links, attribute(anchor, "href"))
	}
	for _, image := range elements(t, page, atom.Img) {
		links = append(links, attribute(image, "src"))
	}
	return links
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func wantEqual(t rapid.TB, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func longestLine(text string) int {
	longest := 0
	for line := range strings.Lines(text) {
		longest = max(longest, len(line))
	}
	return longest
}

func attribute(node *html.Node, key string) string {
	for _, a := range node.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}
