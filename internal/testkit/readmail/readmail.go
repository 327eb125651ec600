// Package readmail reads a message back as a mail program would, with the standard library alone.
package readmail

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"strings"
)

// Message is a decoded mail. Its parts have LF line ends.
type Message struct {
	Header      mail.Header
	From        mail.Address
	To          string
	Subject     string
	Text        string
	HTML        string
	Attachments []Attachment
}

// Attachment is a decoded file, byte for byte.
type Attachment struct {
	Name string
	// Type is the media type, and Params are its parameters, such as an invitation's method.
	Type    string
	Params  map[string]string
	Content []byte
	// ContentID is set for a file that is shown in place.
	ContentID string
}

// Parse decodes raw, which has one recipient and a text part, an HTML part or both, and perhaps attachments.
func Parse(raw []byte) (Message, error) {
	parsed, err := mail.ReadMessage(bytes.NewReader(raw))
	if err != nil {
		return Message{}, err
	}
	m := Message{Header: parsed.Header}
	from, fromErr := mail.ParseAddress(m.Header.Get("From"))
	to, toErr := mail.ParseAddress(m.Header.Get("To"))
	subject, subjectErr := new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject"))
	if err := errors.Join(fromErr, toErr, subjectErr); err != nil {
		return Message{}, err
	}
	m.From, m.To, m.Subject = *from, to.Address, subject
	err = m.readPart(textproto.MIMEHeader(m.Header), parsed.Body)
	return m, err
}

func (m *Message) readPart(header textproto.MIMEHeader, body io.Reader) error {
	mediaType, params, err := mime.ParseMediaType(header.Get("Content-Type"))
	if err != nil {
		return err
	}
	if disposition := header.Get("Content-Disposition"); disposition != "" {
		placement, names, err := mime.ParseMediaType(disposition)
		content, readErr := io.ReadAll(decoded(header, body))
		file := Attachment{Name: names["filename"], Type: mediaType, Params: params, Content: content}
		if placement == "inline" {
			file.ContentID = strings.Trim(header.Get("Content-ID"), "<>")
		}
		m.Attachments = append(m.Attachments, file)
		return errors.Join(err, readErr)
	}
	switch mediaType {
	case "multipart/alternative", "multipart/mixed", "multipart/related":
		return m.readParts(multipart.NewReader(body, params["boundary"]))
	case "text/plain":
		m.Text, err = readText(header, body)
	case "text/html":
		m.HTML, err = readText(header, body)
	default:
		err = fmt.Errorf("unexpected part %s", mediaType)
	}
	return err
}

func (m *Message) readParts(parts *multipart.Reader) error {
	for {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF means that the closing boundary is missing.
			return nil
		}
		if err != nil {
			return err
		}
		if err := m.readPart(part.Header, part); err != nil {
			return err
		}
	}
}

func decoded(header textproto.MIMEHeader, body io.Reader) io.Reader {
	switch header.Get("Content-Transfer-Encoding") {
	case "quoted-printable":
		return quotedprintable.NewReader(body)
	case "base64":
		return base64.NewDecoder(base64.StdEncoding, body)
	}
	return body
}

func readText(header textproto.MIMEHeader, body io.Reader) (string, error) {
	text, err := io.ReadAll(decoded(header, body))
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err
}
