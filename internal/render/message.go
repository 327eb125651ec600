package render

import (
	"cmp"
	"errors"
	"strings"

	"notifyctl/internal/i18n"
	"notifyctl/internal/printable"
	"notifyctl/internal/render/brand"
	"notifyctl/internal/render/layout"
	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/link"
	"notifyctl/internal/render/markup"
	"notifyctl/internal/render/tmpl"
)

// The fields that do not come from a contact. A contact's field of the same name wins, if [Values] lists it.
var (
	MessageFields = []string{AppURLField, "data", "tenant", "unsubscribe_url", "url"}
	DigestFields  = []string{"count", "first_item", "items", "last_item", "more"}
)

// AppURLField is the exception: no attribute overrides it, because links with secrets start with it.
const AppURLField = "app_url"

// TimeZoneField is the attribute that a template with dates uses without naming it.
const TimeZoneField = tmpl.TimeZoneField

// contactColumns are the fields that every contact has. They are no attributes, so someone called No has a name.
var contactColumns = []string{"id", "email", "name"}

// message is a template being rendered for one recipient.
type message struct {
	values Values
	frame  Frame
	given  Text
	// edition is nil for a plain template.
	edition *edition
	words   *i18n.Words
	// path is the message's url.
	path string

	scope     tmpl.Scope
	untrusted markup.Untrusted
	// data and items are made when the template first reads them.
	data, items tmpl.Value
}

func (t *Template) message(values Values, frame Frame) *message {
	m := t.uncheckedMessage(values, frame)
	if m.hasBadPath() {
		limit.Abort(errNoPath)
	}
	return m
}

// hasBadPath reports whether the template made a url that is no path. A url from the call was checked by the database.
func (m *message) hasBadPath() bool {
	return m.given.URL == "" && m.path != "" && (!strings.HasPrefix(m.path, "/") || len(m.path) > link.MaxPathBytes)
}

func (t *Template) uncheckedMessage(values Values, frame Frame) *message {
	m := &message{values: values, frame: frame, given: t.given, edition: t.editionFor(values, frame), path: t.given.URL}
	m.scope.Recipient = m
	if m.edition == nil {
		m.words = i18n.For(values.Locale, frame.Brand.Locale)
		return m
	}
	m.words = i18n.For(m.edition.locale, values.Locale, frame.Brand.Locale)
	if m.path == "" && !m.edition.url.IsEmpty() {
		m.path = m.edition.url.Path(&m.scope)
	}
	return m
}

// absolute puts the application's origin before a path.
func (m *message) absolute(path string) string {
	if path == "" || link.IsWeb(path) {
		return path
	}
	if m.frame.AppURL == "" {
		limit.Abort(ErrNoAppURL)
	}
	return m.frame.AppURL + path
}

// A template's subject and push text may be as long as those that a call gives.
const maxLineBytes, maxPushBytes = 2000, 16384

var errNoPath = errors.New("the url does not come to a path of up to 2,000 bytes, such as /invoices/42")

// line returns the given text, or else that part of the edition, as one line.
func (m *message) line(given string, part func(*edition) *tmpl.Program) string {
	if given == "" && m.edition != nil {
		given = part(m.edition).Text(&m.scope)
	}
	return printable.TrimmedLine(printable.Shorten(given, maxLineBytes))
}

// subject is never empty, because providers refuse a mail without one.
func (m *message) subject() string {
	return cmp.Or(m.line(m.given.Subject, func(e *edition) *tmpl.Program { return &e.subject }), m.words.NoSubject)
}

// Mail renders one recipient's e-mail. An error never quotes a value.
func (t *Template) Mail(values Values, frame Frame) (mail Mail, err error) {
	defer limit.Recover(&err)
	m := t.message(values, frame)
	subject := m.subject()
	var text, html string
	if m.edition == nil {
		text, html = m.plainParts(subject)
	} else if text, html, err = m.compiledParts(); err != nil {
		return Mail{}, err
	}
	limit.CheckSize(len(text) + len(html))
	return Mail{Subject: subject, Text: text, HTML: html, Envelope: m.envelope()}, nil
}

func (m *message) layout(rightToLeft bool) layout.Layout {
	tenant := &m.frame.Brand
	return layout.Layout{
		Name: tenant.Name, LogoURL: tenant.LogoURL, Footer: tenant.Footer, Colors: brand.Colors(tenant.Color),
		Words: m.words, UnsubscribeURL: m.frame.UnsubscribeURL, Language: m.language(), RightToLeft: rightToLeft,
	}
}

// plainParts makes the mail of a notification that comes ready. A missing part is made from the other, or from the subject.
func (m *message) plainParts(subject string) (text, page string) {
	body, formatted := m.plainBody()
	body = cmp.Or(body, subject)
	url := link.Encode(m.absolute(m.path))
	l := m.layout(markup.IsRightToLeft(body))

	switch {
	case formatted != "":
		page = l.PageOfHTML(formatted, url)
	case hasText(m.given.HTML):
		// The application's own HTML gets our footer only for the sake of the unsubscribe link.
		l.NoFooter = l.UnsubscribeURL == ""
		page = l.Complete(m.given.HTML, url)
	default:
		page = l.PageOfText(body, url)
	}

	var out strings.Builder
	out.Grow(len(body) + len("\n\n") + len(url) + l.TextSize())
	out.WriteString(body)
	if url != "" {
		out.WriteString("\n\n")
		out.WriteString(url)
	}
	l.EndText(&out)
	return out.String(), page
}

// plainBody returns the text of a notification that comes ready, and its HTML too if it comes as Markdown.
func (m *message) plainBody() (body, formatted string) {
	if hasText(m.given.Markdown) {
		return m.Markdown(m.given.Markdown)
	}
	body = m.given.Body
	if !hasText(body) && hasText(m.given.HTML) {
		// A page that is too intricate to read is still sent.
		body, _ = markup.TextOfPage(m.given.HTML)
	}
	if !hasText(body) {
		return "", ""
	}
	return strings.TrimRight(strings.TrimLeft(printable.UnixLineEnds(body), "\n"), " \t\n"), ""
}

func (m *message) compiledParts() (text, html string, err error) {
	v, filling, err := m.edition.body.prepare(&m.scope, &m.frame)
	if err != nil {
		return "", "", err
	}
	l := m.layout(v.rightToLeft)
	l.Preheader = m.line("", func(e *edition) *tmpl.Program { return &e.preheader })
	l.LightOnly = v.ownColors
	isDocument := m.edition.body.isDocument
	l.NoFooter = isDocument && m.edition.body.mentionsUnsubscribe

	var textPart, htmlPart strings.Builder
	textPart.Grow(v.text.FilledSize(&filling) + l.TextSize())
	v.text.WriteText(&textPart, &filling)
	l.EndText(&textPart)
	text = markup.LayOutTables(textPart.String())

	htmlPart.Grow(v.html.FilledSize(&filling) + l.HTMLSize())
	if isDocument {
		v.html.WriteHTML(&htmlPart, &filling, &l.Colors)
		return text, l.Complete(htmlPart.String(), ""), nil
	}
	l.Open(&htmlPart)
	v.html.WriteHTML(&htmlPart, &filling, &l.Colors)
	l.Close(&htmlPart)
	return text, htmlPart.String(), nil
}

// Alert renders the message for a channel without layout.
func (t *Template) Alert(values Values, frame Frame) (alert Alert, err error) {
	defer limit.Recover(&err)
	m := t.message(values, frame)
	alert = Alert{Subject: m.subject(), Text: m.given.PushBody, Link: m.absolute(m.path)}
	alert.Title = cmp.Or(m.line(m.given.PushTitle, func(e *edition) *tmpl.Program { return &e.pushTitle }), alert.Subject)
	if m.edition == nil {
		alert.Body, _ = m.plainBody()
		return alert, nil
	}
	if alert.Text == "" {
		alert.Text = printable.Lines(printable.Shorten(m.edition.pushBody.Text(&m.scope), maxPushBytes))
	}
	v, filling, err := m.edition.body.prepare(&m.scope, &m.frame)
	if err != nil {
		return Alert{}, err
	}
	var body strings.Builder
	body.Grow(v.text.FilledSize(&filling))
	v.text.WriteText(&body, &filling)
	alert.Body = markup.LayOutTables(body.String())
	return alert, nil
}

// Item renders the message as a line of a digest. A url that is no path is left out, so that it does not fail the other items.
func (t *Template) Item(values Values, frame Frame) (item Item, err error) {
	defer limit.Recover(&err)
	m := t.uncheckedMessage(values, frame)
	if m.hasBadPath() {
		m.path = ""
	}
	return Item{Subject: m.subject(), URL: m.path, Data: values.Data, Envelope: m.envelope()}, nil
}
