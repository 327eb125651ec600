package render

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"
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
	MessageFields = []string{"data", "tenant", "unsubscribe_url", "url"}
	DigestFields  = []string{"count", "items", "more"}
)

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

	scope tmpl.Scope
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
	m := &message{values: values, frame: frame, given: t.given, edition: t.original, path: t.given.URL}
	m.scope.Fields = m
	if translation, ok := i18n.Pick(t.byLocale, values.Locale, frame.Brand.Locale); ok {
		m.edition = translation
	}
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

// Field returns the value of a name at the top of the template.
func (m *message) Field(name string) tmpl.Value {
	if at, listed := slices.BinarySearch(m.values.Fields, name); listed {
		if at >= len(m.values.FieldValues) {
			return tmpl.Value{}
		}
		if slices.Contains(contactColumns, name) {
			return tmpl.Text(m.values.FieldValues[at])
		}
		return tmpl.Attribute(m.values.FieldValues[at])
	}
	switch name {
	case "url":
		return tmpl.Text(m.absolute(m.path))
	case "tenant":
		return tmpl.Text(m.frame.Brand.Name)
	case "unsubscribe_url":
		return tmpl.Text(m.frame.UnsubscribeURL)
	case "data":
		return m.decodedData()
	case "items":
		return m.digestItems()
	case "count":
		return positive(m.values.Count)
	case "more":
		return positive(m.values.Count - len(m.values.Items))
	}
	return tmpl.Value{}
}

// positive makes zero a missing value, so that {{if .more}} is false for it.
func positive(n int) tmpl.Value {
	if n <= 0 {
		return tmpl.Value{}
	}
	return tmpl.Text(strconv.Itoa(n))
}

func (m *message) decodedData() tmpl.Value {
	if m.data.IsZero() {
		var err error
		if m.data, err = tmpl.JSON(m.values.Data); err != nil {
			limit.Abort(errors.New("the data is not valid JSON"))
		}
	}
	return m.data
}

// digestItems leaves each item's data as text, which is decoded only if the template looks into it.
func (m *message) digestItems() tmpl.Value {
	if m.items.IsZero() {
		items := make([]map[string]string, len(m.values.Items))
		for i, item := range m.values.Items {
			items[i] = map[string]string{"subject": item.Subject, "url": m.absolute(item.URL), "data": string(bytes.TrimSpace(item.Data))}
		}
		m.items = tmpl.Records(items)
	}
	return m.items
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
	return Mail{Subject: subject, Text: text, HTML: html}, nil
}

func (m *message) layout(locale string, rightToLeft bool) layout.Layout {
	tenant := &m.frame.Brand
	return layout.Layout{
		Name: tenant.Name, LogoURL: tenant.LogoURL, Footer: tenant.Footer, Colors: brand.Colors(tenant.Color),
		Words: m.words, UnsubscribeURL: m.frame.UnsubscribeURL, Language: i18n.Canonical(locale), RightToLeft: rightToLeft,
	}
}

// plainParts makes the mail of a notification that comes ready. A missing part is made from the other, or from the subject.
func (m *message) plainParts(subject string) (text, page string) {
	body := cmp.Or(m.plainBody(), subject)
	url := link.Encode(m.absolute(m.path))
	l := m.layout(cmp.Or(m.values.Locale, m.frame.Brand.Locale), markup.IsRightToLeft(body))

	page = m.given.HTML
	if hasText(page) {
		// The application's own HTML gets our footer only for the sake of the unsubscribe link.
		l.NoFooter = l.UnsubscribeURL == ""
		page = l.Complete(page, url)
	} else {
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

func (m *message) plainBody() string {
	body := m.given.Body
	if !hasText(body) && hasText(m.given.HTML) {
		// A page that is too intricate to read is still sent.
		body, _ = markup.TextOfPage(m.given.HTML)
	}
	if !hasText(body) {
		return ""
	}
	return strings.TrimRight(strings.TrimLeft(printable.UnixLineEnds(body), "\n"), " \t\n")
}

func (m *message) compiledParts() (text, html string, err error) {
	v, slots, err := m.edition.body.prepare(&m.scope, &m.frame)
	if err != nil {
		return "", "", err
	}
	l := m.layout(m.edition.locale, v.rightToLeft)
	l.Preheader = m.line("", func(e *edition) *tmpl.Program { return &e.preheader })
	l.LightOnly = v.ownColors
	isDocument := m.edition.body.isDocument
	l.NoFooter = isDocument && v.ownUnsubscribe

	var textPart, htmlPart strings.Builder
	textPart.Grow(v.text.FilledSize(slots) + l.TextSize())
	v.text.WriteText(&textPart, slots)
	l.EndText(&textPart)

	htmlPart.Grow(v.html.FilledSize(slots) + l.HTMLSize())
	if isDocument {
		v.html.WriteHTML(&htmlPart, slots, &l.Colors)
		return textPart.String(), l.Complete(htmlPart.String(), ""), nil
	}
	l.Open(&htmlPart)
	v.html.WriteHTML(&htmlPart, slots, &l.Colors)
	l.Close(&htmlPart)
	return textPart.String(), htmlPart.String(), nil
}

// Alert renders the message for a channel without layout.
func (t *Template) Alert(values Values, frame Frame) (alert Alert, err error) {
	defer limit.Recover(&err)
	m := t.message(values, frame)
	alert = Alert{Subject: m.subject(), Text: m.given.PushBody, Link: m.absolute(m.path)}
	alert.Title = cmp.Or(m.line(m.given.PushTitle, func(e *edition) *tmpl.Program { return &e.pushTitle }), alert.Subject)
	if m.edition == nil {
		alert.Body = m.plainBody()
		return alert, nil
	}
	if alert.Text == "" {
		alert.Text = printable.Lines(printable.Shorten(m.edition.pushBody.Text(&m.scope), maxPushBytes))
	}
	v, slots, err := m.edition.body.prepare(&m.scope, &m.frame)
	if err != nil {
		return Alert{}, err
	}
	var body strings.Builder
	body.Grow(v.text.FilledSize(slots))
	v.text.WriteText(&body, slots)
	alert.Body = body.String()
	return alert, nil
}

// Item renders the message as a line of a digest. A url that is no path is left out, so that it does not fail the other items.
func (t *Template) Item(values Values, frame Frame) (item Item, err error) {
	defer limit.Recover(&err)
	m := t.uncheckedMessage(values, frame)
	if m.hasBadPath() {
		m.path = ""
	}
	return Item{Subject: m.subject(), URL: m.path, Data: values.Data}, nil
}
