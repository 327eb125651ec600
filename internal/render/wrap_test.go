package render

import (
	"strings"
	"testing"
)

func TestAMarkdownLayoutStaysInsideTheFrame(t *testing.T) {
	t.Parallel()
	source := Source{Subject: "Subject", Body: "- {{.v}}", Layout: &Layout{Body: "Hello {{.name}},\n{{ .content }}\nYours,\n[Help](/help)"}}
	template := mustCompileSource(t, source)
	mail := mustMail(t, template, contact{"name": "Ada", "v": "a"}.values(), Frame{AppURL: "https://app.test", Brand: Brand{Name: "Acme"}})
	wantEqual(t, "text", mail.Text, "Hello Ada,\n\n- a\n\nYours,\nHelp (https://app.test/help)\n\n-- \nAcme\n")
	wantEqual(t, "fields", strings.Join(template.Fields(), " "), "name v")
}

func TestAnHTMLLayoutReplacesTheFrame(t *testing.T) {
	t.Parallel()
	layout := &Layout{HTML: true, Body: `<html><body><h1>{{.tenant}}</h1><td>{{.content}}</td>` +
		`{{if .unsubscribe_url}}<a href="{{.unsubscribe_url}}">Leave</a>{{end}}</body></html>`}
	frame := Frame{Brand: Brand{Name: "A&B"}, UnsubscribeURL: "https://a.test/u"}
	for _, c := range []struct {
		source     Source
		text, html string
	}{
		{Source{Body: "{{if .v}}\n**{{.v}}**\nBo\n{{end}}"}, "<i>\nBo", "<p><strong>&lt;i&gt;</strong><br/>\nBo</p>\n"},
		{Source{Body: "<p>**{{.v}}**</p>", HTML: true}, "**<i>**", "<p>**&lt;i&gt;**</p>"},
	} {
		c.source.Subject, c.source.Layout = "Subject", layout
		mail := mustMail(t, mustCompileSource(t, c.source), contact{"v": "<i>"}.values(), frame)
		wantEqual(t, "text", mail.Text, "A&B\n\n"+c.text+"\n\nLeave (https://a.test/u)\n")
		wantEqual(t, "html", mail.HTML, `<html><body><h1>A&amp;B</h1><td>`+c.html+`</td><a href="https://a.test/u">Leave</a></body></html>`)
	}
}

func TestALayoutsMistakesAreNamed(t *testing.T) {
	t.Parallel()
	for layout, want := range map[Layout]string{
		{Body: "Hello"}:                                     "{{.content}} once",
		{Body: "{{.content}}{{.content}}"}:                  "{{.content}} once",
		{Body: "{{if .a}}{{.content}}{{end}}"}:              "outside any",
		{Body: "{{.content}}\n{{name}}"}:                    "layout line 2",
		{Body: "{{.content}} [a](b)"}:                       "not a full address",
		{Body: "{{.content}} *|FNAME|*"}:                    "another tool's field",
		{Body: `<p title="{{.content}}">a</p>`, HTML: true}: "between the tags",
		{Body: `<title>{{.content}}</title>a`, HTML: true}:  "between the tags",
	} {
		_, err := checked(Source{Subject: "Subject", Body: "Hi", Layout: &layout})
		wantError(t, err, want)
	}
	_, err := checked(Source{Subject: "Subject", Body: "Hi\n[a](b)", Layout: &Layout{Body: "a\nb\nc\n{{.content}}"}})
	wantError(t, err, "body line 2")
}
