package render

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"pgregory.net/rapid"
)

const designed = `<!DOCTYPE html>
<HTML xmlns:v="urn:schemas-microsoft-com:vml"><head><title>{{.v}}</title>
<style>@media (max-width:480px){.col{width:100%}}</style>
<!--[if mso]><xml><o:AllowPNG/></xml><![endif]--></head>
<body bgcolor=#eee><table role=presentation><tr><td>Hi {{.v}}&nbsp;!</td></tr>
{{range .data.lines}}<tr><td>{{.item}}</td></tr>{{end}}</table>
<!--[if mso]><v:roundrect href="https://a.test/{{.v}}">Go</v:roundrect><![endif]-->
<!--[if !mso]><!--><a href="https://a.test/{{.v}}">Go</a><!--<![endif]--><img src="cid:logo">
</body></HTML>`

func documentOf(t rapid.TB, body string) *Template {
	t.Helper()
	return mustCompileSource(t, Source{Subject: "Subject", Body: body, HTML: true})
}

func TestADocumentIsSentAsWritten(t *testing.T) {
	t.Parallel()
	values := contact{"v": "R&D"}.values()
	values.Data = []byte(invoiceData)
	mail := mustMail(t, documentOf(t, designed), values, Frame{})
	wantEqual(t, "html", mail.HTML, strings.NewReplacer("/{{.v}}", "/R%26D", "{{.v}}", "R&amp;D",
		"{{range .data.lines}}<tr><td>{{.item}}</td></tr>{{end}}", "<tr><td>Clay</td></tr><tr><td>Glaze</td></tr>").Replace(designed))
	wantEqual(t, "text", mail.Text, "Hi R&D\u00a0!\nClay\nGlaze\n\nGo (https://a.test/R%26D)\n")
}

func TestADocumentThatMentionsTheLinkNeverGetsOurFooter(t *testing.T) {
	t.Parallel()
	template := documentOf(t, `<body>Acme Ltd{{if .unsubscribe_url}} <a href="{{.unsubscribe_url}}">Leave</a>{{end}}</body>`)
	required := mustMail(t, template, Values{}, Frame{Brand: Brand{Name: "Acme", Footer: "1 Quay"}})
	wantEqual(t, "html", required.HTML, "<body>Acme Ltd</body>")
	wantEqual(t, "text", required.Text, "Acme Ltd\n")
}

func TestADocumentGetsOurFooterUnlessItHasTheLink(t *testing.T) {
	t.Parallel()
	frame := clubFrame()
	frame.UnsubscribeURL = "mailto:leave@a.test?subject=x"
	for body, want := range map[string]string{
		`<body>a</body>`: "a Acme Makers Unsubscribe",
		`<body><a href="{{.unsubscribe_url}}">Leave</a></body>`: "Leave",
	} {
		mail := mustMail(t, documentOf(t, body), Values{}, frame)
		wantEqual(t, body, oneLine(visibleText(t, mail.HTML)), want)
		wantEqual(t, body, strings.Join(destinations(t, mail.HTML), " "), frame.UnsubscribeURL)
		if strings.Count(mail.Text, frame.UnsubscribeURL) != 1 {
			t.Errorf("%s: the text is %q", body, mail.Text)
		}
	}
}

func TestADocumentRefusesFieldsWhereValuesWouldNotStayText(t *testing.T) {
	t.Parallel()
	for _, body := range []string{
		"<script>x = '{{.v}}'</script>", `<a onclick="{{.v}}">`, "<td {{.v}}>", "<h{{.v}}>", "</{{.v}}>", `<iframe srcdoc="{{.v}}">`,
		`<a href="javascript:{{.v}}">`, `<meta http-equiv="refresh" content="0;{{.v}}">`, "<style></{{.v}}></style>", `<a title="{{.v}}`,
	} {
		_, err := checked(Source{Subject: "Subject", Body: "<p>\n" + body, HTML: true})
		wantError(t, err, "body line 2")
	}
}

// outline is a page's elements and the names of their attributes.
func outline(t rapid.TB, page string) string {
	var out strings.Builder
	for node := range elements(t, page, atom.Html)[0].Descendants() {
		if node.Type == html.ElementNode && node.DataAtom != atom.Br {
			out.WriteString("<" + node.Data)
			for _, a := range node.Attr {
				out.WriteString(" " + a.Key)
			}
		}
	}
	return out.String()
}

func TestAnyValueStaysWhatItIsInAnyPlace(t *testing.T) {
	t.Parallel()
	text := func(node *html.Node) string { return textContent(node) }
	title := func(node *html.Node) string { return attribute(node, "title") }
	query := func(node *html.Node) string {
		link, _ := url.Parse(attribute(node, "href"))
		return link.Query().Get("q")
	}
	for _, place := range []struct {
		body       string
		isDocument bool
		tag        atom.Atom
		read       func(*html.Node) string
	}{
		{"| h |\n|-|\n{{range .data.l}}\n| A{{.v}}Z |\n{{end}}", false, atom.Td, text},
		{"{{range .data.l}}{{range $.data.l}}\n- A{{.v}}Z\n{{end}}{{end}}", false, atom.Li, text},
		{`[A{{.data.v}}Z](https://a.test "button")`, false, atom.A, text},
		{`[x](https://a.test?q=A{{.data.v}}Z "button")`, false, atom.A, query},
		{`[x]({{.url}})`, false, atom.A, query},
		{"a[^1]\n\n[^1]: **A{{.data.v}}Z**", false, atom.Strong, text},
		{`<b style="color:{{.data.v}}">A{{.data.v}}Z</b>`, false, atom.B, text},
		{"<title>A{{.data.v}}Z</title>", true, atom.Title, text},
		{"<i><{{.data.v}}></i><b>A{{.data.v}}Z</b>", true, atom.B, text},
		{"<b title=A{{.data.v}}Z>x</b>", true, atom.B, title},
		{"<b title='A{{.data.v}}Z'>x</b>", true, atom.B, title},
		{"<a href=https://a.test?q=A{{.data.v}}Z>x</a>", true, atom.A, query},
		{"<noscript>a</noscript><!-- {{.data.v}} --><style>b{color:{{.data.v}}}</style><b>A{{.data.v}}Z</b>", true, atom.B, text},
	} {
		t.Run(place.body, func(t *testing.T) {
			t.Parallel()
			template := mustCompileSource(t, Source{
				Subject: "Subject", Preheader: "-{{.data.v}}", URL: "/?q=A{{.data.v}}Z", Body: place.body, HTML: place.isDocument,
			})
			with := func(t rapid.TB, value string) Mail {
				quoted, _ := json.Marshal(value)
				return mustMail(t, template, data(`{"v":`+string(quoted)+`,"l":[{"v":`+string(quoted)+`}]}`),
					Frame{AppURL: "https://app.test"})
			}
			harmless := with(t, "x")
			rapid.Check(t, func(t *rapid.T) {
				value := anyPrintableValue().Draw(t, "value")
				mail := with(t, value)
				wantEqual(t, "elements", outline(t, mail.HTML), outline(t, harmless.HTML))
				wantEqual(t, "html", place.read(elements(t, mail.HTML, place.tag)[0]), "A"+value+"Z")
				if strings.Contains(harmless.Text, "AxZ") && !strings.Contains(harmless.Text,
					"=AxZ") && !strings.Contains(withoutMargins(mail.Text), withoutMargins("A"+value+"Z")) {
					t.Errorf("the text part is %q", mail.Text)
				}
			})
		})
	}
}
