package eml

import (
	"encoding/base64"
	"iter"
	"net/mail"
	"strings"
	"time"
	"unicode/utf8"

	"notifyctl/channels"
	"notifyctl/internal/printable"
)

const (
	maxAddressBytes = 254
	// maxLiteralBytes keeps a line under 998 even if every byte needs a backslash and an address follows.
	maxLiteralBytes = 300
	// wordBytes keeps "Subject: " and one encoded word within RFC 2047's 76 columns.
	wordBytes = 39
)

func appendHeaders(dst []byte, message channels.Message, date time.Time) []byte {
	m := message.Mail
	dst = appendMailbox(append(dst, "From: "...), m.From)
	dst = appendAll(dst, "\r\nTo: ", m.To)
	if m.ReplyTo != "" {
		dst = appendAll(dst, "\r\nReply-To: ", m.ReplyTo)
	}
	dst = append(dst, "\r\nSubject: "...)
	if subject := printable.TrimmedLine(m.Subject); isLiteral(subject) {
		dst = append(dst, subject...)
	} else {
		dst = appendEncodedWords(dst, subject)
	}
	dst = date.AppendFormat(append(dst, "\r\nDate: "...), time.RFC1123Z)
	_, domain, _ := strings.Cut(m.From.Address, "@")
	dst = appendAll(dst, "\r\nMessage-ID: <", message.ID, "@", domain, ">")
	for name, value := range OptionalHeaders(m) {
		dst = appendAll(dst, "\r\n", name, ": ", value)
	}
	return append(dst, "\r\nMIME-Version: 1.0\r\n"...)
}

// OptionalHeaders yields the names and values that the mail's optional fields ask for.
func OptionalHeaders(m *channels.Mail) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		// RFC 8058's one click is a POST, which a mailto: link cannot take.
		oneClick := m.UnsubscribeURL != "" && !strings.HasPrefix(m.UnsubscribeURL, "mailto:")
		for _, header := range [...]struct {
			wanted      bool
			name, value string
		}{
			{m.UnsubscribeURL != "", "List-Unsubscribe", bracketed(m.UnsubscribeURL)},
			{oneClick, "List-Unsubscribe-Post", "List-Unsubscribe=One-Click"},
			{m.ListID != "", "List-Id", bracketed(m.ListID)},
			{m.ThreadID != "", "In-Reply-To", bracketed(m.ThreadID)},
			{m.ThreadID != "", "References", bracketed(m.ThreadID)},
			{m.Automatic, "Auto-Submitted", "auto-generated"},
		} {
			if header.wanted && !yield(header.name, header.value) {
				return
			}
		}
	}
}

// IsAddress reports whether address can stand bare in a header and an SMTP
// command, and mean exactly one mailbox there.
func IsAddress(address string) bool {
	at := strings.IndexByte(address, '@')
	if at < 1 || at == len(address)-1 || len(address) > maxAddressBytes {
		return false
	}
	for i := range len(address) {
		switch c := address[i]; c {
		case '(', ')', '<', '>', '[', ']', ':', ';', '\\', ',', '"', '@':
			if i != at {
				return false
			}
		default:
			if c <= ' ' || c > '~' {
				return false
			}
		}
	}
	return true
}

// bracketed never folds or word-encodes: mailbox providers take a URL as it stands.
func bracketed(url string) string {
	if url == "" {
		return ""
	}
	dst := append(make([]byte, 0, 256), '<')
	for i := range len(url) {
		if c := url[i]; c <= ' ' || c > '~' || c == '<' || c == '>' {
			dst = appendEscape(dst, '%', c)
		} else {
			dst = append(dst, c)
		}
	}
	return string(append(dst, '>'))
}

func appendMailbox(dst []byte, mailbox mail.Address) []byte {
	name := printable.TrimmedLine(mailbox.Name)
	if name == "" {
		return append(dst, mailbox.Address...)
	}
	if !isLiteral(name) {
		return appendAll(appendEncodedWords(dst, name), "\r\n <", mailbox.Address, ">")
	}
	dst = append(dst, '"')
	for i := range len(name) {
		if name[i] == '"' || name[i] == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, name[i])
	}
	return appendAll(dst, "\" <", mailbox.Address, ">")
}

// isLiteral reports whether a line reads back as itself without encoding.
// Text that resembles an encoded word would be decoded by the reader.
func isLiteral(line string) bool {
	return len(line) <= maxLiteralBytes && countUnusual(line) == 0 && !strings.Contains(line, "=?")
}

// appendEncodedWords writes valid UTF-8 as RFC 2047 words, one to a line, each of whole characters.
func appendEncodedWords(dst []byte, text string) []byte {
	for {
		end := min(wordBytes, len(text))
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end--
		}
		dst = base64.StdEncoding.AppendEncode(append(dst, "=?utf-8?b?"...), []byte(text[:end]))
		dst = append(dst, "?="...)
		text = text[end:]
		if text == "" {
			return dst
		}
		dst = append(dst, "\r\n "...)
	}
}
