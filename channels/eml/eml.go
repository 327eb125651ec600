// Package eml writes a mail as an RFC 5322 message.
//
// It appends to the caller's buffer and does not allocate for ordinary mail,
// because at 30,000 mails a second a general MIME library would need both cores.
package eml

import (
	"errors"
	"strings"
	"time"

	"notifyctl/channels"
)

var (
	errRecipient = errors.New("the recipient is not a plain ASCII address")
	errSender    = errors.New("the sender is not a plain ASCII address; check NOTIFY_FROM")
	errReplyTo   = errors.New("the reply-to is not a plain ASCII address")
	errMessage   = errors.New("the message has no mail or a malformed id")
)

// boundaryPrefix cannot occur in quoted-printable or base64.
const boundaryPrefix = "=_"

// Append adds the message to dst. The result is 7-bit, every line ends in CRLF
// and none begins with a dot, so SMTP can carry it unchanged.
func Append(dst []byte, message channels.Message, date time.Time) ([]byte, error) {
	if err := validate(message); err != nil {
		return dst, err
	}
	m := message.Mail
	dst = appendHeaders(dst, message, date)
	switch {
	case m.HTML == "":
		return appendPart(dst, "text/plain", endLine(m.Text)), nil
	case m.Text == "":
		return appendPart(dst, "text/html", endLine(m.HTML)), nil
	}
	dst = appendAll(dst, "Content-Type: multipart/alternative;\r\n boundary=\"", boundaryPrefix, message.ID, "\"\r\n")
	dst = appendAll(dst, "\r\n--", boundaryPrefix, message.ID, "\r\n")
	dst = appendPart(dst, "text/plain", m.Text)
	dst = appendAll(dst, "\r\n--", boundaryPrefix, message.ID, "\r\n")
	dst = appendPart(dst, "text/html", m.HTML)
	return appendAll(dst, "\r\n--", boundaryPrefix, message.ID, "--\r\n"), nil
}

// Refusal is the result for a message that Append would not write.
func Refusal(err error) channels.Result {
	if errors.Is(err, errSender) || errors.Is(err, errReplyTo) {
		return channels.Result{Outcome: channels.TryLater, BlamesSetup: true, Reason: err.Error()}
	}
	return channels.Result{Outcome: channels.Rejected, Reason: err.Error()}
}

func validate(message channels.Message) error {
	m := message.Mail
	switch {
	case m == nil || !isID(message.ID):
		return errMessage
	case !IsAddress(m.From.Address):
		return errSender
	case !IsAddress(m.To):
		return errRecipient
	case m.ReplyTo != "" && !IsAddress(m.ReplyTo):
		return errReplyTo
	}
	return nil
}

func isID(id string) bool {
	// A boundary has at most 70 characters.
	return id != "" && len(id) <= 64 && !strings.ContainsFunc(id, func(r rune) bool {
		return r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}

// endLine completes the last line of a part that no boundary follows.
func endLine(text string) string {
	if strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

func appendAll(dst []byte, texts ...string) []byte {
	for _, text := range texts {
		dst = append(dst, text...)
	}
	return dst
}
