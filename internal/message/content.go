// Package message has the forms in which messages are stored and named. Later releases must read all of them.
package message

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"

	"notifyctl/internal/render"
)

// Content is a notification's text, data and attachments, as a call of notify.send gives them.
type Content struct {
	Subject   string `json:"subject"`
	Body      string `json:"body,omitempty"`
	HTML      string `json:"html,omitempty"`
	URL       string `json:"url,omitempty"`
	PushTitle string `json:"push_title,omitempty"`
	PushBody  string `json:"push_body,omitempty"`

	Locale      string          `json:"locale,omitempty"`
	Data        json.RawMessage `json:"data,omitempty"`
	Attachments []Attachment    `json:"attachments,omitempty"`
	render.Envelope
}

// CheckRenderedSize refuses a text that would grow past the limit of a mail, as half a megabyte of links does.
func (c Content) CheckRenderedSize() error {
	const cannotGrowThatFar, largestBody = 64 << 10, 512 << 10
	// The database refuses a body above largestBody, with a better error.
	if len(c.Body) < cannotGrowThatFar || len(c.Body) > largestBody || c.HTML != "" {
		return nil
	}
	_, err := render.Plain(c.Text()).Mail(render.Values{}, render.SampleFrame)
	return err
}

// jsonEscape matches one escape of a JSON string. It captures those that PostgreSQL refuses: a NUL, and half a surrogate pair.
var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..|\\u0000)|\\.`)

// CheckData refuses JSON that the database cannot hold.
func CheckData(data json.RawMessage) error {
	if !bytes.Contains(data, []byte(`\u`)) {
		return nil
	}
	for _, escape := range jsonEscape.FindAllSubmatch(data, -1) {
		if escape[1] != nil {
			return fmt.Errorf("the data holds %s, which is a NUL or half of a character such as an emoji; cut text only between characters", escape[1])
		}
	}
	return nil
}

// Text is the content's own text, for rendering.
func (c Content) Text() render.Text {
	return render.Text{
		Subject: c.Subject, Body: c.Body, HTML: c.HTML, URL: c.URL, PushTitle: c.PushTitle, PushBody: c.PushBody, Envelope: c.Envelope,
	}
}

// ContentFormat is the newest value of notify.content's format that this release reads.
//
// Each field is ended by a NUL, which PostgreSQL's text cannot hold; decoding JSON would take a third of a
// drain's time. Format 1 has the six of textFields. Format 2 adds the locale, the data, and for each
// attachment its name, its type, its length and then its bytes. An envelope comes before the attachments: an empty
// field, which no name is, and then its three. notify._enqueue writes the same.
// Format 3 is a digest, which has no text and lists its items in a column.
const ContentFormat, DigestFormat = 3, 3

func (c *Content) textFields() []*string {
	return []*string{&c.Subject, &c.Body, &c.HTML, &c.URL, &c.PushTitle, &c.PushBody}
}

func (c *Content) envelopeFields() []*string { return []*string{&c.FromName, &c.ReplyTo, &c.Thread} }

// Encode returns the stored form.
func (c *Content) Encode() (stored []byte) {
	add := func(field string) { stored = append(append(stored, field...), 0) }
	for _, field := range c.textFields() {
		add(*field)
	}
	hasEnvelope := c.Envelope != render.Envelope{}
	if !hasEnvelope && c.Locale == "" && len(c.Data) == 0 && len(c.Attachments) == 0 {
		return stored
	}
	add(c.Locale)
	add(string(c.Data))
	if hasEnvelope {
		add("")
		for _, field := range c.envelopeFields() {
			add(*field)
		}
	}
	for _, file := range c.Attachments {
		add(file.Name)
		add(file.Type)
		add(strconv.Itoa(len(file.Content)))
		stored = append(stored, file.Content...)
	}
	return stored
}

// DecodeContent shares the memory of stored with the data and the attachments.
func DecodeContent(stored []byte) (c Content, whole bool) {
	next := func() (field []byte) {
		field, stored, whole = bytes.Cut(stored, []byte{0})
		return field
	}
	for _, field := range c.textFields() {
		*field = string(next())
	}
	if len(stored) == 0 {
		return c, whole
	}
	c.Locale = string(next())
	c.Data = next()
	if len(stored) > 0 && stored[0] == 0 {
		next()
		for _, field := range c.envelopeFields() {
			*field = string(next())
		}
	}
	for len(stored) > 0 {
		file := Attachment{Name: string(next()), Type: string(next())}
		length, err := strconv.Atoi(string(next()))
		if err != nil || length < 0 || length > len(stored) {
			return c, false
		}
		file.Content, stored = stored[:length], stored[length:]
		c.Attachments = append(c.Attachments, file)
	}
	return c, whole
}

// Complete adds the call's data and language, if there was a call, to a recipient's values.
func (c *Content) Complete(values render.Values) render.Values {
	if c != nil {
		values.Data, values.Locale = c.Data, cmp.Or(c.Locale, values.Locale)
	}
	return values
}
