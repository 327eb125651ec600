package render

import (
	"cmp"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"pgregory.net/rapid"
)

func plainMail(t rapid.TB, text Text, frame Frame) Mail {
	t.Helper()
	text.Subject, frame.AppURL = cmp.Or(text.Subject, "Subject"), "https://app.test"
	return mustMail(t, Plain(text), Values{}, frame)
}

func TestNotificationFromText(t *testing.T) {
	t.Parallel()
	const link = "https://app.test/i?a=1&copy=2"
	mail := plainMail(t, Text{
		Subject: "Due\r\nBcc: x", URL: "/i?a=1&copy=2",
		Body: "**{{.id}}** <b>\r\n  two\r\n\r\n\r\nSee (https://a.test/x_(y)), or ssh://b.\n",
	}, Frame{})
	wantEqual(t, "subject", mail.Subject, "Due Bcc: x")
	wantEqual(t, "text", mail.Text, "**{{.id}}** <b>\n  two\n\n\nSee (https://a.test/x_(y)), or ssh://b.\n\n"+link+"\n")
	var paragraphs []string
	for _, paragraph := range elements(t, mail.HTML, atom.P) {
		paragraphs = append(paragraphs, textWithBreaks(paragraph))
	}
	wantEqual(t, "html", strings.Join(paragraphs, "¶"), "**{{.id}}** <b>\n\n\u00a0\u00a0two¶See (https://a.test/x_(y)), or ssh://b.¶Open")
	wantEqual(t, "links", strings.Join(destinations(t, mail.HTML), " "), "https://a.test/x_(y) "+link)
}

func TestAnyNotificationBodyIsText(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		body := "A" + anyPrintableValue().Draw(t, "body") + "Z"
		mail := plainMail(t, Text{Body: body}, Frame{})
		wantEqual(t, "text", mail.Text, body+"\n")
		wantEqual(t, "html", oneLine(visibleText(t, mail.HTML)), oneLine(body))
		for _, link := range destinations(t, mail.HTML) {
			if !strings.HasPrefix(link, "http") || !strings.Contains(body, link) {
				t.Errorf("made the link %q", link)
			}
		}
	})
}

const applicationPage = `<html><head><title>Title</title><style>p{}</style></head><BODY>
<div style="display:none">Preview</div>
<table><tr><td><h1>Invoice
 42</h1><p>It is <b>due</b>.<br><a href="https://app.test/pay">Pay</a></p></td></tr>
<tr><td>Total</td><td>&euro;5</td></tr></table><script>x()</script></BODY></html>`

func TestNotificationKeepsTheApplicationsHTML(t *testing.T) {
	t.Parallel()
	mail := plainMail(t, Text{Body: "Body", HTML: applicationPage}, Frame{Brand: Brand{Name: "Acme"}})
	wantEqual(t, "html", mail.HTML, applicationPage)
	wantEqual(t, "text", mail.Text, "Body\n")

	for page, end := range map[string]string{applicationPage: "</BODY></html>", "<html>İ</html>\n": "</html>\n", "<p>a</p>": ""} {
		mail := plainMail(t, Text{Body: "Body", HTML: page}, clubFrame())
		added, keptStart := strings.CutPrefix(mail.HTML, strings.TrimSuffix(page, end))
		added, keptEnd := strings.CutSuffix(added, end)
		if !keptStart || !keptEnd || !strings.Contains(mail.Text, clubFrame().UnsubscribeURL) {
			t.Errorf("got %q", mail)
		}
		wantEqual(t, "footer", oneLine(visibleText(t, added)), "Acme Makers Unsubscribe")
	}
}

func TestBothPartsHaveTheLinkOnce(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{
		"/i?a&b": "https://app.test/pay https://app.test/i?a&b", "/pay": "https://app.test/pay",
		"/p": "https://app.test/pay https://app.test/p",
	} {
		mail := plainMail(t, Text{Body: "Body", HTML: applicationPage, URL: path}, Frame{})
		wantEqual(t, "html", strings.Join(destinations(t, mail.HTML), " "), want)
		wantEqual(t, "text", mail.Text, "Body\n\nhttps://app.test"+path+"\n")
	}
}

func TestNotificationFillsInAMissingBody(t *testing.T) {
	t.Parallel()
	for page, want := range map[string]string{
		applicationPage:                "Invoice 42\n\nIt is due.\nPay (https://app.test/pay)\n\nTotal €5\n",
		`<img src="https://a.test/i">`: "Subject\n",
		"":                             "Subject\n",
	} {
		wantEqual(t, "text", plainMail(t, Text{HTML: page}, Frame{}).Text, want)
	}
	wantEqual(t, "html", visibleText(t, plainMail(t, Text{Subject: "A & B"}, Frame{}).HTML), "A & B")
}

func BenchmarkNotification(b *testing.B) {
	notice := mustRender(b, noticeTemplate(b), noticeReader())
	for _, parts := range []struct{ name, body, html string }{
		{"text", notice.Text, ""}, {"both", notice.Text, notice.HTML}, {"html", "", notice.HTML},
	} {
		b.Run(parts.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				plainMail(b, Text{Subject: "Invoice 42 is due", Body: parts.body, HTML: parts.html, URL: "/invoices/42"}, clubFrame())
			}
		})
	}
}

// textWithBreaks is textContent with a line end for each <br>.
func textWithBreaks(parent *html.Node) string {
	var text strings.Builder
	for node := range parent.Descendants() {
		if node.Type == html.TextNode {
			text.WriteString(node.Data)
		} else if node.DataAtom == atom.Br {
			text.WriteByte('\n')
		}
	}
	return text.String()
}
