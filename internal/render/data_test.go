package render

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"notifyctl/internal/render/markup"

	"golang.org/x/net/html/atom"
)

const (
	invoice = `Hello {{or .first_name "there"}},

| Item | Price |
|---|--:|
{{range .data.lines}}
| {{.item}}{{if .note}} ({{.note}}){{end}} | {{.price}} |
{{end}}
| **Total** | {{.data.total}} |

[Pay {{.tenant}}]({{.url}} "button")`
	invoiceData = `{"number": "7/a", "total": 12.50, ` +
		`"lines": [{"item": "Clay", "price": 10}, {"item": "Glaze", "note": "blue", "price": 2.50}]}`
)

func invoiceSource() Source {
	return Source{Subject: "Invoice {{.data.number}}", Preheader: "€{{.data.total}} is due",
		URL: "/invoices/{{.data.number}}", Body: invoice}
}

func TestAnInvoice(t *testing.T) {
	t.Parallel()
	frame := Frame{AppURL: "https://app.test", Brand: Brand{Name: "Acme", Color: "#ffdd00"}}
	mail := mustMail(t, mustCompileSource(t, invoiceSource()), data(invoiceData), frame)
	wantEqual(t, "subject", mail.Subject, "Invoice 7/a")
	wantEqual(t, "text", mail.Text,
		"Hello there,\n\nItem          Price\n------------  -----\nClay             10\nGlaze (blue)   2.50\nTotal         12.50\n\n"+
			"Pay Acme: https://app.test/invoices/7%2Fa\n\n-- \nAcme\n")
	var cells []string
	for _, cell := range elements(t, mail.HTML, atom.Td) {
		cells = append(cells, textContent(cell))
	}
	wantEqual(t, "cells", strings.Join(cells, "|"), "Clay|10|Glaze (blue)|2.50|Total|12.50")
	button := elements(t, mail.HTML, atom.A)[0]
	wantEqual(t, "button", attribute(button, "style"), markup.ButtonStyle("#ffdd00", "#000000"))
	wantEqual(t, "link", attribute(button, "href"), "https://app.test/invoices/7%2Fa")
	if first := elements(t, mail.HTML, atom.Div)[0]; !strings.Contains(attribute(first, "style"), "display:none") || !strings.HasPrefix(textContent(first), "€12.50 is due") {
		t.Errorf("no preheader in %s", mail.HTML)
	}
}

func TestRange(t *testing.T) {
	t.Parallel()
	values := contact{"name": "Ada", "courses": `[{"title": "Welding"}]`}.values()
	values.Data = []byte(`{"tags": ["a", "b"], "none": [], "paid": false, "map": {"<": 1},
		"teams": [{"name": "x", "people": ["p", "q"]}, {"name": "y", "people": []}]}`)
	for body, want := range map[string]string{
		"{{range .data.tags}}{{.}}{{$.name}} {{end}}":                         "aAda bAda",
		"{{range .data.none}}x{{else}}No {{.name}}{{end}}":                    "No Ada",
		"a{{range .data.absent}}x{{end}}":                                     "a",
		"{{range .courses}}{{.title}}{{end}}":                                 "Welding",
		"{{if or .data.paid .data.none}}x{{end}}{{.data.paid}} {{.data.map}}": `false {"<":1}`,
		"{{range .data.tags}}\n" + strings.Repeat("x", 70) + "{{.}}\n{{end}}": strings.Repeat("x",
			70) + "a\n" + strings.Repeat("x", 70) + "b",
		"{{range .data.teams}}\n1. {{.name}}\n   {{range .people}}\n   - {{.}}\n   {{end}}\n{{end}}": "1. x\n   - p\n   - q\n2. y",
	} {
		wantEqual(t, body, mustMail(t, mustCompile(t, "Subject", body), values, Frame{}).Text, want+"\n")
	}
	wantEqual(t, "subject", mustMail(t, mustCompile(t, "{{range .data.tags}}#{{.}} {{end}}", "a"), values, Frame{}).Subject, "#a #b")
	_, err := mustCompile(t, "Subject", "{{range .name}}x{{end}}").Mail(values, Frame{})
	wantError(t, err, "{{.name}}", "list")
}

func TestNeeds(t *testing.T) {
	t.Parallel()
	template := mustCompileSource(t,
		Source{Subject: "{{.data.a.b}}", URL: "{{.data.path}}", Body: `{{or .data.c "x"}} {{.name}} {{.data.link}}
{{if .data.d}}[x]({{.data.a.b}}) {{.data.e}}{{end}} [x]({{.data.link}})
{{range .data.l}}{{.f}}{{range .m}}{{.}}{{$.data.g}}{{end}}{{else}}{{.data.h}}{{end}}`})
	var needs []string
	for _, need := range template.Needs() {
		needs = append(needs, need.String()+":"+string(need.Form))
	}
	wantEqual(t, "needs", strings.Join(needs, " "),
		"data.a.b: data.path:path name: data.link:link data.l:list data.l[].f: data.l[].m:list data.l[].m[]: data.g:")
}

func TestAListedFieldWinsOverOurOwn(t *testing.T) {
	t.Parallel()
	template := mustCompileSource(t, Source{Subject: "s", URL: "/a", Body: "{{.url}},{{.tenant}},{{.data}},{{.count}}"})
	mail := mustMail(t, template, contact{"url": "u", "tenant": "", "data": "d", "count": "c"}.values(), clubFrame())
	wantEqual(t, "text", strings.Fields(mail.Text)[0], "u,,d,c")
}

func TestOnlyAShownURLNeedsTheOrigin(t *testing.T) {
	t.Parallel()
	mustMail(t, mustCompileSource(t, Source{Subject: "s", URL: "/a", Body: "b"}), Values{}, Frame{})
	for _, template := range []*Template{Plain(Text{URL: "/a"}), mustCompileSource(t, invoiceSource())} {
		if _, err := template.Mail(data(invoiceData), Frame{}); !errors.Is(err, ErrNoAppURL) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAValueCannotLeadTheURLToAnotherHost(t *testing.T) {
	t.Parallel()
	template := mustCompileSource(t, Source{Subject: "s", URL: "{{.v}}", Body: "b"})
	for _, value := range []string{"@other.test", ".other.test/", "https://other.test"} {
		_, err := template.Alert(contact{"v": value}.values(), clubFrame())
		wantError(t, err, "path")
	}
	_, err := checked(Source{Subject: "s", URL: "https://other.test", Body: "b"})
	wantError(t, err, "leading slash")
}

func TestAlert(t *testing.T) {
	t.Parallel()
	source := Source{Subject: "Code {{.data.n}}", PushBody: "For {{.tenant}}", URL: "/c/{{.data.n}}", Body: "It is **{{.data.n}}**."}
	compiled := mustCompileSource(t, source)
	for template, want := range map[*Template]Alert{
		compiled: {Title: "Code 7", Text: "For Acme Makers", Subject: "Code 7", Body: "It is 7.", Link: "https://app.test/c/7"},
		compiled.With(Text{PushTitle: "T", URL: "/u"}): {Title: "T", Text: "For Acme Makers",
			Subject: "Code 7", Body: "It is 7.", Link: "https://app.test/u"},
		Plain(Text{Subject: "S", HTML: "<b>B</b>"}): {Title: "S", Subject: "S", Body: "B"},
	} {
		if got, err := template.Alert(data(`{"n": 7}`), clubFrame()); err != nil || got != want {
			t.Errorf("got %+v, %v, want %+v", got, err, want)
		}
	}
}

func TestTheLanguageIsTheContactsAndThenTheTenants(t *testing.T) {
	t.Parallel()
	source := Source{Subject: "original", URL: "/a", Body: "{{.url}}", Translations: map[string]Source{}}
	for _, locale := range []string{"de", "de_CH", "fr"} {
		source.Translations[locale] = Source{Subject: locale, Body: "{{.url}}"}
	}
	unnamed := mustCompileSource(t, source)
	source.Locale = "en"
	english := mustCompileSource(t, source)
	for _, test := range []struct {
		template                       *Template
		contact, tenant, subject, word string
	}{
		{unnamed, "de-AT", "fr", "de", "Abmelden"},
		{unnamed, "DE-ch", "", "de_CH", "Abmelden"},
		{unnamed, "nl", "fr", "fr", "Se désabonner"},
		{unnamed, "nl", "", "original", "Afmelden"},
		{unnamed, "", "", "original", "Unsubscribe"},
		{english, "en-GB", "de", "original", "Unsubscribe"},
		{english, "nl", "", "original", "Unsubscribe"},
		{Plain(Text{Subject: "plain", Body: "https://app.test/a"}), "ja", "nl", "plain", "Afmelden"},
	} {
		frame := clubFrame()
		frame.Brand.Locale = test.tenant
		mail := mustMail(t, test.template, Values{Locale: test.contact}, frame)
		wantEqual(t, "subject", mail.Subject, test.subject)
		wantEqual(t, "text", mail.Text, "https://app.test/a\n\n-- \nAcme Makers\n"+test.word+": "+frame.UnsubscribeURL+"\n")
	}
}

func TestATranslationMayNeedNothingMore(t *testing.T) {
	t.Parallel()
	translated := func(locale, body string) error {
		original := "{{.data.a}} {{or .data.b .plan}}"
		_, err := checked(Source{Subject: "s", Body: original, Translations: map[string]Source{locale: {Subject: "s", Body: body}}})
		return err
	}
	wantError(t, translated("de", "{{.data.c}}"), "translation de", ".data.c")
	wantError(t, translated("de", "{{.data.b}}"), "translation de", ".data.b")
	wantError(t, translated("de", "{{.salutation}}"), "translation de", ".salutation")
	wantError(t, translated("de", "<form>"), "translation de", "<form>")
	wantError(t, translated("German", "a"), "German", "language tag")
	if err := translated("de", `{{.data.a}} {{.name}} {{.plan}} {{or .salutation "Hallo"}}`); err != nil {
		t.Error(err)
	}
}

func TestDigests(t *testing.T) {
	t.Parallel()
	values := Values{Count: 5, Locale: "de", Items: []Item{{Subject: hostileName,
		URL: "/c/1", Data: []byte(`{"by": "Bo"}`)}, {Subject: "Two"}}}
	frame := Frame{AppURL: "https://app.test"}
	mail := mustMail(t, Digest(), values, frame)
	wantEqual(t, "subject", mail.Subject, "5 neue Benachrichtigungen")
	wantEqual(t, "text", mail.Text, mail.Subject+"\n\n- "+hostileName+" (https://app.test/c/1)\n- Two\n\nUnd 3 mehr.\n")
	wantEqual(t, "links", strings.Join(destinations(t, mail.HTML), " "), "https://app.test/c/1")

	own := mustCompile(t, "{{.count}} replies", `{{range .items}}{{or .data.by "someone"}}: {{.url}}; {{end}}`)
	wantEqual(t, "own", mustMail(t, own, values, frame).Text, "Bo: https://app.test/c/1; someone: ;\n")

	item, err := mustCompileSource(t, invoiceSource()).Item(data(invoiceData), frame)
	wantEqual(t, "item", fmt.Sprint(item.Subject, item.URL, err), "Invoice 7/a/invoices/7%2Fa<nil>")
}

func BenchmarkInvoice(b *testing.B) {
	template, values, frame := mustCompileSource(b, invoiceSource()), data(invoiceData), clubFrame()
	frame.Brand.Color = "#e8590c"
	b.ReportAllocs()
	for b.Loop() {
		mustMail(b, template, values, frame)
	}
}
