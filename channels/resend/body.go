package resend

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"strings"

	sdk "github.com/resend/resend-go/v2"

	"notifyctl/channels"
	"notifyctl/channels/eml"
	"notifyctl/internal/printable"
)

// idTag carries Message.ID into Resend's dashboard and webhooks.
const idTag = "notifyctl_id"

// body is a request's JSON, in pieces. The SDK would hold it three times over, and write a file as an array of numbers.
// The same messages must always give the same bytes, in every release: a replay depends on it.
type body struct {
	pieces []io.Reader
	length int64
}

func (b *body) add(text []byte) {
	b.pieces = append(b.pieces, bytes.NewReader(text))
	b.length += int64(len(text))
}

func (b *body) addBase64(content []byte) {
	b.pieces = append(b.pieces, &base64Reader{rest: content})
	b.length += int64(base64.StdEncoding.EncodedLen(len(content)))
}

// batchBody is for POST /emails/batch.
func batchBody(messages []channels.Message) *body {
	b := new(body)
	separator := "["
	for _, message := range messages {
		b.add([]byte(separator))
		b.add(marshal(toRequest(message)))
		separator = ","
	}
	b.add([]byte("]\n"))
	return b
}

// singleBody is for POST /emails, the only endpoint that keeps attachments.
func singleBody(message channels.Message) *body {
	type file struct {
		Name      string `json:"filename"`
		Type      string `json:"content_type"`
		ContentID string `json:"content_id,omitempty"`
	}
	b := new(body)
	b.add(leaveOpen(marshal(toRequest(message))))
	separator := `,"attachments":[`
	for _, attachment := range message.Mail.Attachments {
		b.add([]byte(separator))
		b.add(leaveOpen(marshal(file{eml.FileName(attachment), eml.ContentType(attachment), attachment.ContentID})))
		b.add([]byte(`,"content":"`))
		b.addBase64(attachment.Content)
		b.add([]byte(`"}`))
		separator = ","
	}
	b.add([]byte("]}\n"))
	return b
}

func leaveOpen(object []byte) []byte {
	return bytes.TrimSuffix(object, []byte("}"))
}

func marshal[T any](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // Strings always encode.
	}
	return text
}

// base64Reader encodes as it is read.
type base64Reader struct {
	rest    []byte
	encoded bytes.Buffer
}

func (r *base64Reader) Read(p []byte) (int, error) {
	// A multiple of three needs no padding.
	const chunkBytes = 3 << 13
	if r.encoded.Len() == 0 {
		n := min(chunkBytes, len(r.rest))
		r.encoded.Reset()
		r.encoded.Write(base64.StdEncoding.AppendEncode(r.encoded.AvailableBuffer(), r.rest[:n]))
		r.rest = r.rest[n:]
	}
	return r.encoded.Read(p)
}

func toRequest(message channels.Message) *sdk.SendEmailRequest {
	m := message.Mail
	return &sdk.SendEmailRequest{
		From:    formatSender(m),
		To:      []string{m.To},
		ReplyTo: m.ReplyTo,
		Subject: printable.TrimmedLine(m.Subject),
		Text:    m.Text,
		Html:    m.HTML,
		Tags:    []sdk.Tag{{Name: idTag, Value: message.ID}},
		Headers: maps.Collect(eml.OptionalHeaders(m)),
	}
}

// formatSender leaves the name in UTF-8, unlike mail.Address.String: Resend does the encoding.
func formatSender(m *channels.Mail) string {
	from := m.From
	name := printable.TrimmedLine(from.Name)
	if name == "" {
		return from.Address
	}
	// A reader would decode what resembles an encoded word, so such a name is itself encoded.
	if m.NameIsData && strings.Contains(name, "=?") {
		return "=?utf-8?b?" + base64.StdEncoding.EncodeToString([]byte(name)) + "?= <" + from.Address + ">"
	}
	if strings.ContainsAny(name, `()<>[]:;@\,."`) {
		name = `"` + strings.ReplaceAll(strings.ReplaceAll(name, `\`, `\\`), `"`, `\"`) + `"`
	}
	return name + " <" + from.Address + ">"
}
