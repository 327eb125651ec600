// Package eml writes a mail as an RFC 5322 message.
//
// It encodes headers and text itself, straight into the writer's buffer, because mime/multipart and
// mime/quotedprintable would add about a fifth to what a mail costs a drain. BenchmarkWrite compares the two.
package eml

import (
	"bufio"
	"errors"
	"strings"
	"time"

	"notifyctl/channels"
)

var (
	errRecipient  = errors.New("the recipient is not a plain ASCII address")
	errSender     = errors.New("the sender is not a plain ASCII address")
	errReplyTo    = errors.New("the reply-to is not a plain ASCII address")
	errReturnPath = errors.New("the return address is not a plain ASCII address")
	errMessage    = errors.New("the message has no mail or a malformed id")
)

// boundaryPrefix cannot occur in quoted-printable or base64.
const boundaryPrefix = "=_"

// Write writes a message that has passed Check, and leaves flushing, which reports any error, to the caller.
// The result is 7-bit, every line ends in CRLF and none begins with a dot, so SMTP can carry it unchanged.
func Write(w *bufio.Writer, message channels.Message, date time.Time) {
	head := appendHeaders(w.AvailableBuffer(), message, date)
	if len(message.Mail.Attachments) == 0 {
		_, _ = w.Write(appendContent(head, message))
		return
	}
	var inline, attached []channels.Attachment
	for _, file := range message.Mail.Attachments {
		if file.ContentID != "" {
			inline = append(inline, file)
		} else {
			attached = append(attached, file)
		}
	}
	// An id has no full stop or underscore, so no boundary is the beginning of another.
	mixed, related := boundaryPrefix+"."+message.ID, boundaryPrefix+"_"+message.ID
	if attached != nil {
		head = appendMultipart(head, "multipart/mixed", mixed)
	}
	if inline != nil {
		head = appendMultipart(head, `multipart/related; type="`+contentType(message.Mail)+`"`, related)
	}
	_, _ = w.Write(appendContent(head, message))
	endMultipart(w, related, inline)
	endMultipart(w, mixed, attached)
}

// appendMultipart writes a multipart's header, and opens its first part.
func appendMultipart(dst []byte, mediaType, boundary string) []byte {
	return appendAll(dst, "Content-Type: ", mediaType, ";\r\n boundary=\"", boundary, "\"\r\n\r\n--", boundary, "\r\n")
}

// endMultipart writes the files as its remaining parts. Without files, there is no such multipart.
func endMultipart(w *bufio.Writer, boundary string, files []channels.Attachment) {
	for _, file := range files {
		_, _ = w.WriteString("\r\n--" + boundary + "\r\n")
		writeAttachment(w, file)
	}
	if files != nil {
		_, _ = w.WriteString("\r\n--" + boundary + "--\r\n")
	}
}

// contentType is the type of what appendContent writes for a mail with HTML.
func contentType(m *channels.Mail) string {
	if m.Text == "" {
		return "text/html"
	}
	return "multipart/alternative"
}

// appendContent writes the text, the HTML or both as one part.
func appendContent(dst []byte, message channels.Message) []byte {
	m := message.Mail
	switch {
	case m.HTML == "":
		return appendPart(dst, "text/plain", endLine(m.Text))
	case m.Text == "":
		return appendPart(dst, "text/html", endLine(m.HTML))
	}
	dst = appendAll(dst, "Content-Type: multipart/alternative;\r\n boundary=\"", boundaryPrefix, message.ID, "\"\r\n")
	dst = appendAll(dst, "\r\n--", boundaryPrefix, message.ID, "\r\n")
	dst = appendPart(dst, "text/plain", m.Text)
	dst = appendAll(dst, "\r\n--", boundaryPrefix, message.ID, "\r\n")
	dst = appendPart(dst, "text/html", m.HTML)
	return appendAll(dst, "\r\n--", boundaryPrefix, message.ID, "--\r\n")
}

// Refusal is the result for a message that Check did not pass.
func Refusal(err error) channels.Result {
	if errors.Is(err, errRecipient) || errors.Is(err, errMessage) {
		return channels.Result{Outcome: channels.Rejected, Reason: err.Error()}
	}
	return channels.Result{Outcome: channels.Refused, NamesSender: true, Reason: err.Error()}
}

// Check says why a message cannot be written, if it cannot.
func Check(message channels.Message) error {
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
	case m.ReturnPath != "" && !IsAddress(m.ReturnPath):
		return errReturnPath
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
