package render

import (
	"errors"
	"strings"
	"testing"
)

var appFrame = Frame{AppURL: "https://app.test"}

func TestLinksLeadWhereTheyShould(t *testing.T) {
	t.Parallel()
	reader := contact{"id": "a/b", "path": "/o/7?tab=a&b", "host": "eu.test:8443", "query": "k=a%20b&n=1#x", "app_url": "https://other.test"}
	for target, want := range map[string]string{
		"/issues/{{.id}}":             "https://app.test/issues/a%2Fb",
		"/":                           "https://app.test/",
		"{{.path}}":                   "https://app.test/o/7?tab=a&b",
		"{{.app_url}}/p/{{.id}}":      "https://app.test/p/a%2Fb",
		"{{.app_url}}{{.path}}":       "https://app.test/o/7?tab=a&b",
		"https://{{.host}}/a":         "https://eu.test:8443/a",
		"https://{{.id}}/a":           "https://a%2Fb/a",
		"https://{{.host}}.a.test/":   "https://eu.test%3A8443.a.test/",
		"https://a.test/e?{{.query}}": "https://a.test/e?k=a%20b&n=1%23x",
		"/e?{{.query}}#top":           "https://app.test/e?k=a%20b&n=1%23x#top",
		"https://a.test/e?q={{.id}}":  "https://a.test/e?q=a%2Fb",
		"mailto:a@a.test?{{.host}}":   "mailto:a@a.test?eu.test%3A8443",
		"cid:logo.png":                "cid:logo.png",
	} {
		for _, template := range []*Template{
			mustCompile(t, "Subject", "[x]("+target+") ![y]("+target+")"),
			documentOf(t, `<a href="`+target+`">x</a> <img alt=y src='`+target+`'>`),
		} {
			mail := mustMail(t, template, reader.values(), appFrame)
			wantEqual(t, target, strings.Join(destinations(t, mail.HTML), " "), want+" "+want)
			wantEqual(t, target, mail.Text, "x ("+want+") y\n")
		}
	}
}

func TestTheOriginWorksOutsideLinksToo(t *testing.T) {
	t.Parallel()
	values := contact{"id": "a b", "q": "a=1&b=2"}.values()
	source := Source{Subject: "On {{.app_url}}", URL: "/e?{{.q}}", Body: "See {{.app_url}}/p/{{.id}}. {{.url}}"}
	mail := mustMail(t, mustCompileSource(t, source), values, appFrame)
	wantEqual(t, "subject", mail.Subject, "On https://app.test")
	wantEqual(t, "text", mail.Text, "See https://app.test/p/a%20b. https://app.test/e?a=1&b=2\n")
	wantEqual(t, "link", strings.Join(destinations(t, mail.HTML), " "), "https://app.test/p/a%20b")

	outlook := mustMail(t, documentOf(t, `<!--[if mso]><v:rect href="/a"><![endif]-->Hi`), values, appFrame)
	wantEqual(t, "for Outlook", outlook.HTML, `<!--[if mso]><v:rect href="https://app.test/a"><![endif]-->Hi`)
}

func TestAValueCannotLeaveTheApplication(t *testing.T) {
	t.Parallel()
	template := mustCompile(t, "Subject", "[x]({{.app_url}}{{.path}})")
	for _, path := range []string{".other.test/", "@other.test", "//other.test", `/\other.test`, "https://other.test", ""} {
		_, err := template.Mail(contact{"path": path}.values(), appFrame)
		wantError(t, err, "{{.path}}", "one slash")
	}
}

func TestAPathWaitsForTheOrigin(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"[x](/a)", "[x]({{.path}})", "{{.app_url}}"} {
		if _, err := mustCompile(t, "Subject", body).Mail(contact{"path": "/a"}.values(), Frame{}); !errors.Is(err, ErrNoAppURL) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestDeadLinksAreRefusedInFilesButStoredOnesStillRender(t *testing.T) {
	t.Parallel()
	for body, advice := range map[string]string{
		`<a href="https://a.test{{.v}}">x</a>`:          "{{.app_url}}",
		`<a href="https://a.test:81{{.v}}/b">x</a>`:     "straight after its host",
		`<p>See https://a.test{{.v}}.</p>`:              "straight after its host",
		`<a href="https://a.test/?u=%7b%7B.v%7D%7D">`:   "percent-encoded",
		`<img src="images/a.png">`:                      "cid:",
		`<a href="//a.test">x</a>`:                      "https://",
		`<a href="ada@a.test">x</a>`:                    "mailto:",
		`<!--[if mso]><v:fill src="a.png"><![endif]-->`: "not a full address",
	} {
		source := Source{Subject: "Subject", Body: "<p>Hello</p>\n" + body, HTML: true}
		_, err := checked(source)
		wantError(t, err, advice, "body line 2")
		stored, err := Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		mustMail(t, stored, contact{"v": "/a"}.values(), Frame{})
	}
	_, err := checked(Source{Subject: "Subject", Body: "[x](https://a.test{{.v}})"})
	wantError(t, err, "straight after its host")
	_, err = checked(Source{Subject: "Subject", Body: "x", URL: "{{.app_url}}/a"})
	wantError(t, err, "one leading slash")
	documentOf(t, `<a href="#top">x</a><a href="https://a.test:{{.port}}/">x</a><img src="data:image/png;base64,AA"><!-- <a href="old"> -->`)
}

func TestNeedsSayWhatALinkTakes(t *testing.T) {
	t.Parallel()
	var got []string
	for _, need := range mustCompile(t, "{{.data.a}}", "[x](/i/{{.data.a}}) [y]({{.app_url}}{{.data.b}}) [z]({{.data.c}}) {{.data.d}}").Needs() {
		got = append(got, need.String()+":"+string(need.Form))
	}
	wantEqual(t, "needs", strings.Join(got, " "), "data.a:part app_url: data.b:path data.c:link data.d:")
}

func TestAStyleTakesAColourButNoOtherFunction(t *testing.T) {
	t.Parallel()
	template := documentOf(t, `<p style="color:{{.v}}">x</p>`)
	for value, isKept := range map[string]bool{
		"rgb(15, 118, 110)": true, "hsl(10 20% 30% / .5)": true, "Arial, sans-serif": true,
		"url(//a.test)": false, "rgb(0);top:rgb(0)": false, "expression(x)": false,
	} {
		if page := mustRender(t, template, contact{"v": value}).HTML; strings.Contains(page, value) != isKept {
			t.Errorf("%s gives %s", value, page)
		}
	}
}

func TestQuotesMayBeEscapedAsInHTML(t *testing.T) {
	t.Parallel()
	template := documentOf(t, `<p>{{or .v &quot;R&amp;D&quot;}} {{or .v "&quot;"}}</p>`)
	wantEqual(t, "text", mustRender(t, template, nil).Text, "R&D &quot;\n")
}
