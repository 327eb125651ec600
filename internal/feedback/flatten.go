package feedback

import (
	"bytes"
	"io"
	"regexp"
	"strings"

	"github.com/emersion/go-message"
)

// maxMailBytes is how much of a mail is read. All that matters in a report comes before the returned mail's body.
const maxMailBytes = 1 << 20

const maxDepth = 5

// flatMail is a mail as text, with the report's own words apart from the mail that it returns.
// That one is a user's, and must never be read as a report.
type flatMail struct {
	header                         message.Header
	own, returned                  string
	hasStatusPart, hasFeedbackPart bool
}

var (
	// A pipe from a mail server starts with a line that is no header.
	envelopeLine = regexp.MustCompile(`^\s*(From [^\n]*\n)?`)
	// copyStart finds the returned mail where it stands in the report's text.
	copyStart = regexp.MustCompile(`(?im)^[> \t]*(return-path|received|dkim-signature|message-id|from):`)
)

func flatten(raw []byte) (m flatMail) {
	raw = raw[:min(len(raw), maxMailBytes)]
	if !bytes.Contains(raw, []byte("\n")) {
		raw = bytes.ReplaceAll(raw, []byte("\r"), []byte("\n"))
	}
	raw = bytes.ReplaceAll(raw[len(envelopeLine.Find(raw)):], []byte("\r\n"), []byte("\n"))
	// An unknown charset is no obstacle, since codes and addresses are ASCII.
	entity, _ := message.Read(bytes.NewReader(raw))
	if entity == nil {
		return m
	}
	m.header = entity.Header
	var own, returned strings.Builder
	m.add(entity, &own, &returned, 0)
	if own.Len()+returned.Len() == 0 { // its boundaries are broken
		_, body, _ := strings.Cut(string(raw), "\n\n")
		prose, fields, _ := strings.Cut(body, "message/delivery-status")
		addText(prose, &own, &returned)
		addText(fields, &own, &returned)
	}
	m.own, m.returned = own.String(), returned.String()
	return m
}

func (m *flatMail) add(entity *message.Entity, own, returned *strings.Builder, depth int) {
	if parts := entity.MultipartReader(); parts != nil {
		for part, _ := parts.NextPart(); part != nil && depth < maxDepth; part, _ = parts.NextPart() {
			m.add(part, own, returned, depth+1)
		}
		return
	}
	body, _ := io.ReadAll(entity.Body) // a part that was cut off still counts
	text := strings.ReplaceAll(string(body), "\r\n", "\n") + "\n\n"
	switch mediaType, _, _ := entity.Header.ContentType(); mediaType {
	case "message/delivery-status", "message/global-delivery-status":
		m.hasStatusPart = true
		own.WriteString(text)
	case "message/feedback-report":
		m.hasFeedbackPart = true
		own.WriteString(text)
	case "message/rfc822", "message/global", "text/rfc822-headers", "message/rfc822-headers", "message/global-headers":
		returned.WriteString(text)
	case "text/plain", "":
		addText(text, own, returned)
	}
}

func addText(text string, own, returned *strings.Builder) {
	end := len(text)
	if found := copyStart.FindStringIndex(text); found != nil {
		end = found[0]
	}
	own.WriteString(text[:end] + "\n")
	returned.WriteString(text[end:])
}

// field returns the first header of that name in the text, on one line.
func field(text, name string) string {
	var value []string
	for line := range strings.Lines(text) {
		if value != nil && line[0] != ' ' && line[0] != '\t' {
			break
		} else if value != nil {
			value = append(value, strings.Fields(line)...)
		} else if key, rest, found := strings.Cut(line, ":"); found && strings.EqualFold(key, name) {
			value = append([]string{}, strings.Fields(rest)...)
		}
	}
	return strings.Join(value, " ")
}
