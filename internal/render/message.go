package render

import (
	"cmp"
	"errors"
	"strings"

	"notifyctl/internal/printable"
	"notifyctl/internal/words"
)

// message is a template, set for one recipient.
type message struct {
	scope
	given Text
	// edition is nil for a plain template.
	edition *edition
	words   *words.Words
}

func (t *Template) message(values Values, frame Frame) *message {
	m := t.uncheckedMessage(values, frame)
	if m.hasBadPath() {
		panic(overrun{errNoPath})
	}
	return m
}

// hasBadPath judges a url that the template made. One that the call gave was checked then.
func (m *message) hasBadPath() bool {
	return m.given.URL == "" && m.path != "" && (!strings.HasPrefix(m.path, "/") || len(m.path) > maxPathBytes)
}

func (t *Template) uncheckedMessage(values Values, frame Frame) *message {
	m := &message{scope: scope{values: values, frame: frame, path: t.given.URL}, given: t.given, edition: t.original}
	if translation, ok := words.Pick(t.byLocale, values.Locale, frame.Brand.Locale); ok {
		m.edition = translation
	}
	if m.edition == nil {
		m.words = words.For(values.Locale, frame.Brand.Locale)
		return m
	}
	m.words = words.For(m.edition.locale, values.Locale, frame.Brand.Locale)
	if m.path == "" && m.edition.url != nil {
		m.path = m.edition.url.path(&m.scope)
	}
	return m
}

// As long as a notification's own may be.
const maxPathBytes, maxLineBytes, maxPushBytes = 2000, 2000, 16384

var errNoPath = errors.New("the url does not come to a path of up to 2,000 bytes, such as /invoices/42")

// line is given, or else a part of the edition, on one line.
func (m *message) line(given string, part func(*edition) program) string {
	if given == "" && m.edition != nil {
		given = part(m.edition).text(&m.scope)
	}
	return printable.TrimmedLine(printable.Shorten(given, maxLineBytes))
}

// subject is never empty, which providers refuse.
func (m *message) subject() string {
	return cmp.Or(m.line(m.given.Subject, func(e *edition) program { return e.subject }), m.words.NoSubject)
}

// Mail renders one recipient's e-mail. An error never quotes a value.
func (t *Template) Mail(values Values, frame Frame) (mail Mail, err error) {
	defer stopAtLimit(&err)
	m := t.message(values, frame)
	subject := m.subject()
	var text, html string
	if m.edition == nil {
		text, html = m.plainParts(subject)
	} else if text, html, err = m.compiledParts(); err != nil {
		return Mail{}, err
	}
	requireSize(len(text) + len(html))
	return Mail{Subject: subject, Text: text, HTML: html}, nil
}

func (m *message) compiledParts() (text, html string, err error) {
	v, outputs, err := m.edition.body.prepare(&m.scope)
	if err != nil {
		return "", "", err
	}
	l := m.layout(m.edition.locale, v.rightToLeft)
	l.preheader = m.line("", func(e *edition) program { return e.preheader })
	l.lightOnly = v.ownColors
	isDocument := m.edition.body.isDocument
	l.noFooter = isDocument && v.ownUnsubscribe

	var textPart, htmlPart strings.Builder
	textPart.Grow(v.text.size(outputs) + l.textSize())
	v.text.writeText(&textPart, outputs)
	l.endText(&textPart)

	htmlPart.Grow(v.html.size(outputs) + l.htmlSize())
	if isDocument {
		v.html.writeHTML(&htmlPart, outputs, &l.colors)
		return textPart.String(), l.complete(htmlPart.String(), ""), nil
	}
	l.open(&htmlPart)
	v.html.writeHTML(&htmlPart, outputs, &l.colors)
	l.close(&htmlPart)
	return textPart.String(), htmlPart.String(), nil
}

// Alert renders the message for a channel without layout.
func (t *Template) Alert(values Values, frame Frame) (alert Alert, err error) {
	defer stopAtLimit(&err)
	m := t.message(values, frame)
	alert = Alert{Subject: m.subject(), Text: m.given.PushBody, Link: m.link(m.path)}
	alert.Title = cmp.Or(m.line(m.given.PushTitle, func(e *edition) program { return e.pushTitle }), alert.Subject)
	if m.edition == nil {
		alert.Body = m.plainBody()
		return alert, nil
	}
	if alert.Text == "" {
		alert.Text = printable.Lines(printable.Shorten(m.edition.pushBody.text(&m.scope), maxPushBytes))
	}
	v, outputs, err := m.edition.body.prepare(&m.scope)
	if err != nil {
		return Alert{}, err
	}
	var body strings.Builder
	body.Grow(v.text.size(outputs))
	v.text.writeText(&body, outputs)
	alert.Body = body.String()
	return alert, nil
}

// Item renders the message as a line of a digest. A url that is no path is left out, so that it does not fail the other items.
func (t *Template) Item(values Values, frame Frame) (item Item, err error) {
	defer stopAtLimit(&err)
	m := t.uncheckedMessage(values, frame)
	if m.hasBadPath() {
		m.path = ""
	}
	return Item{Subject: m.subject(), URL: m.path, Data: values.Data}, nil
}
