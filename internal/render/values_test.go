package render

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"notifyctl/internal/render/stencil"

	"golang.org/x/net/html/atom"
	"pgregory.net/rapid"
)

// anyValue mixes arbitrary text with what Markdown, HTML, URLs and templates treat specially.
func anyValue() *rapid.Generator[string] {
	special := rapid.SampledFrom([]string{
		hostileName, "*", "_", "`", "|", "\\", "&amp;", `"`, "'", "</p>", "<!--", "# ", "\n", "\n\n", " ", "%41", "+", ".", ")",
		"javascript:alert(1)", "https://other.test", stencil.Marker(0),
	})
	return rapid.Map(rapid.SliceOfN(rapid.OneOf(special, rapid.String()), 0, 5), func(parts []string) string {
		return strings.Join(parts, "")
	})
}

func anyPrintableValue() *rapid.Generator[string] {
	return rapid.Map(anyValue(), func(value string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsControl(r) && r != '\n' {
				return -1
			}
			return r
		}, value)
	})
}

func TestHostileNameArrivesAsText(t *testing.T) {
	t.Parallel()
	mail := mustRender(t, mustCompile(t, "{{.name}}", "{{.name}}"), contact{"name": hostileName})
	wantEqual(t, "subject", mail.Subject, hostileName)
	wantEqual(t, "text", mail.Text, hostileName+"\n")
	wantEqual(t, "html", visibleText(t, mail.HTML), hostileName)
	if links := destinations(t, mail.HTML); len(links) > 0 {
		t.Errorf("the name made links: %q", links)
	}
}

func TestAnyValueArrivesAsText(t *testing.T) {
	t.Parallel()
	for body, tag := range map[string]atom.Atom{
		"A{{.v}}Z":                                 atom.P,
		"## A{{.v}}Z":                              atom.H2,
		"x **A{{.v}}Z** y":                         atom.Strong,
		"`A{{.v}}Z`":                               atom.Code,
		"```\nA{{.v}}Z\n```":                       atom.Code,
		"- A{{.v}}Z":                               atom.Li,
		"> A{{.v}}Z":                               atom.P,
		"| h |\n|---|\n| A{{.v}}Z |":               atom.Td,
		"[A{{.v}}Z](https://club.example)":         atom.A,
		"<center>A{{.v}}Z</center>":                atom.Center,
		`{{if .v}}A{{or .w .v}}Z{{else}}AZ{{end}}`: atom.P,
	} {
		t.Run(body, func(t *testing.T) {
			t.Parallel()
			compiled := mustCompile(t, "Subject", body)
			rapid.Check(t, func(t *rapid.T) {
				value := anyPrintableValue().Draw(t, "value")
				mail := mustRender(t, compiled, contact{"v": value})
				found := elements(t, mail.HTML, tag)
				if len(found) != 1 {
					t.Fatalf("%d <%s> in %s", len(found), tag, mail.HTML)
				}
				wantEqual(t, "html", strings.TrimSuffix(textContent(found[0]), "\n"), "A"+value+"Z")
				if !strings.Contains(withoutMargins(mail.Text), withoutMargins("A"+value+"Z")) {
					t.Errorf("text part %q lacks the value", mail.Text)
				}
			})
		})
	}
}

func TestAnyValueArrivesInAnAttribute(t *testing.T) {
	t.Parallel()
	compiled := mustCompile(t, "Subject", `![{{.v}}](https://club.example/a.png "{{.v}}")`)
	rapid.Check(t, func(t *rapid.T) {
		value := anyPrintableValue().Draw(t, "value")
		image := elements(t, mustRender(t, compiled, contact{"v": value}).HTML, atom.Img)[0]
		wantEqual(t, "alt", attribute(image, "alt"), value)
		wantEqual(t, "title", attribute(image, "title"), value)
	})
}

func TestControlCharactersNeverArrive(t *testing.T) {
	t.Parallel()
	compiled := mustCompile(t, "{{.v}}", "{{.v}} [x](https://club.example/{{.v}})")
	rapid.Check(t, func(t *rapid.T) {
		mail := mustRender(t, compiled, contact{"v": anyValue().Draw(t, "value") + "\x1b[2J\x00\r\u009b"})
		parts := strings.NewReplacer("\n", "", "\t", "").Replace(mail.Text + mail.HTML)
		if strings.ContainsFunc(mail.Subject+parts, unicode.IsControl) {
			t.Errorf("control character in %q", mail)
		}
	})
}

func TestLinksDecodeToTheValues(t *testing.T) {
	t.Parallel()
	const link = "https://club.example/b?m={{.email}}&n={{.name}}"
	writtenOut := regexp.MustCompile(`https?://[^\s)>"]+`)
	for _, body := range []string{
		"[x](" + link + ")",
		"[x](<" + link + ">)",
		"[" + link + "](" + link + ")",
		"[x][ref]\n\n[ref]: " + link,
		"[![x](" + link + ")](" + link + ")",
		"<" + link + ">",
		"See " + link + " today",
		"**" + link + "**",
		`Link:"` + link + `"`,
		"`" + link + "` [x](" + link + ")",
		"| h |\n|---|\n| " + link + " |",
		`<a href="` + link + `">x</a>`,
		"http://localhost:8080/Müller?m={{.email}}&n={{.name}}",
		"[x]({{.base}}/b?m={{.email}}&n={{.name}})",
	} {
		t.Run(body, func(t *testing.T) {
			t.Parallel()
			compiled := mustCompile(t, "Subject", body)
			check := func(t rapid.TB, email, name string) {
				mail := mustRender(t, compiled, contact{"email": email, "name": name, "base": "https://club.example"})
				inHTML, inText := destinations(t, mail.HTML), writtenOut.FindAllString(mail.Text, -1)
				if len(inHTML) == 0 || len(inText) == 0 {
					t.Fatalf("a part has no link: %q", mail)
				}
				for _, link := range slices.Concat(inHTML, inText) {
					parsed, err := url.Parse(link)
					if err != nil {
						t.Fatal(err)
					}
					wantEqual(t, "m of "+link, parsed.Query().Get("m"), email)
					wantEqual(t, "n of "+link, parsed.Query().Get("n"), name)
				}
			}
			check(t, "a+b@example.org", "R&D Team")
			rapid.Check(t, func(t *rapid.T) { check(t, anyValue().Draw(t, "email"), anyValue().Draw(t, "name")) })
		})
	}
}

func TestValuesInOtherLinks(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ body, value, href, text string }{
		{"[x]({{.v}})", ` HTTPS://a.test/p q?a=1&b="é"%20 `, "HTTPS://a.test/p%20q?a=1&b=%22%C3%A9%22%20",
			"x (HTTPS://a.test/p%20q?a=1&b=%22%C3%A9%22%20)"},
		{"[{{.v}}]({{.v}})", "https://a.test", "https://a.test", "https://a.test"},
		{`[x]({{or .v "https://b.test"}})`, "", "https://b.test", "x (https://b.test)"},
		{"[x](https://a.test/{{.v}}/y)", "a/b?c", "https://a.test/a%2Fb%3Fc/y", "x (https://a.test/a%2Fb%3Fc/y)"},
		{"https://{{.v}}/y.", "a.test", "https://a.test/y", "https://a.test/y."},
		{"https://a.test/?n={{.v}}", "Inc.", "https://a.test/?n=Inc%2E", "https://a.test/?n=Inc%2E"},
		{"[{{.v}}](mailto:{{.v}})", "a+b@a.test", "mailto:a%2Bb@a.test", "a+b@a.test"},
		{"[x](mailto:d@a.test?subject={{.v}})", "a@b&cc=c", "mailto:d@a.test?subject=a%40b%26cc%3Dc",
			"x (mailto:d@a.test?subject=a%40b%26cc%3Dc)"},
	} {
		mail := renderBody(t, test.body, contact{"v": test.value})
		wantEqual(t, test.body, strings.Join(destinations(t, mail.HTML), " "), test.href)
		wantEqual(t, test.body, mail.Text, test.text+"\n")
	}
}

func TestAValueCannotChooseTheScheme(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"[x]({{.url}})", "![x]({{.url}})", "[x]({{.url}}script:alert(1))", `<a href=" {{.url}}">x</a>`} {
		compiled := mustCompile(t, "Subject", body)
		for _, value := range []string{"javascript:alert(1)", "java", "javascript://https://a.test",
			"data:text/html,x", "//a.test", `/\a.test`, "https://", "https:///x"} {
			_, err := compiled.Mail(contact{"url": value}.values(), Frame{})
			wantError(t, err, "{{.url}}", "not an http")
		}
		_, err := compiled.Mail(Values{}, Frame{})
		wantError(t, err, "{{.url}}", "empty", "{{if}}")
	}
	wantEqual(t, "guarded", renderBody(t, "a{{if .url}} [x]({{.url}}){{end}}", nil).Text, "a\n")
}

func TestMarkdownAroundAField(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		"**{{.v}}**, _{{.v}}_ and *a*{{.v}}": "Ada, Ada and aAda",
		"Ada <{{.v}}>":                       "Ada <Ada>",
		"{{.v}}. Not a list":                 "Ada. Not a list",
		`{{"{{"}}.v}}`:                       "{{.v}}",
	} {
		mail := renderBody(t, body, contact{"v": "Ada"})
		wantEqual(t, body, mail.Text, want+"\n")
		wantEqual(t, body, visibleText(t, mail.HTML), want)
	}
}
