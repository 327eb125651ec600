package eml

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"mime"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"notifyctl/channels"
	"notifyctl/internal/printable"
)

const (
	anyBytes = "application/octet-stream"
	calendar = "text/calendar"
	// With these, a header's line stays under 998 bytes even if every byte is escaped.
	maxNameBytes      = 255
	maxExtensionBytes = 16
	maxTypeBytes      = 300
)

var calendarMethod = regexp.MustCompile(`(?im)^METHOD:[ \t]*([a-z-]{1,40})[ \t]*\r?$`)

// FileName is the attachment's name on one line, cut to what file systems take.
func FileName(attachment channels.Attachment) string {
	name := cmp.Or(printable.TrimmedLine(attachment.Name), "attachment")
	if len(name) <= maxNameBytes {
		return name
	}
	extension := path.Ext(name)
	if len(extension) > maxExtensionBytes {
		extension = ""
	}
	return strings.ToValidUTF8(name[:maxNameBytes-len(extension)], "") + extension
}

// ContentType is the attachment's type as a header's value. A calendar's repeats the file's METHOD,
// which is what makes mail programs show an invitation.
func ContentType(attachment channels.Attachment) string {
	mediaType, params, err := mime.ParseMediaType(attachment.Type)
	// Readers would look for structure in these two, and base64 is not allowed for them.
	composite := strings.HasPrefix(mediaType, "multipart/") || strings.HasPrefix(mediaType, "message/")
	if err != nil || composite || !strings.Contains(mediaType, "/") {
		mediaType, params = anyBytes, map[string]string{}
	}
	if mediaType == anyBytes && strings.EqualFold(path.Ext(attachment.Name), ".ics") {
		mediaType = calendar
	}
	if strings.HasPrefix(mediaType, "text/") && params["charset"] == "" && utf8.Valid(attachment.Content) {
		params["charset"] = "utf-8"
	}
	if mediaType == calendar {
		if match := calendarMethod.FindSubmatch(attachment.Content); match != nil {
			params["method"] = strings.ToUpper(string(match[1]))
		}
	}
	if value := mime.FormatMediaType(mediaType, params); value != "" && len(value) <= maxTypeBytes {
		return value
	}
	return anyBytes
}

// writeAttachment encodes a line at a time, so that the file is never held twice. w keeps any error.
func writeAttachment(w *bufio.Writer, attachment channels.Attachment) {
	name, placement := FileName(attachment), "attachment"
	head := appendType(append(w.AvailableBuffer(), "Content-Type: "...), ContentType(attachment), name)
	if attachment.ContentID != "" {
		placement = "inline"
		head = appendAll(head, "\r\nContent-ID: ", bracketed(attachment.ContentID))
	}
	_, _ = w.Write(appendAll(head, "\r\nContent-Disposition: ", disposition(placement, name), "\r\nContent-Transfer-Encoding: base64\r\n\r\n"))
	for line := range slices.Chunk(attachment.Content, base64LineBytes) {
		if _, err := w.Write(append(base64.StdEncoding.AppendEncode(w.AvailableBuffer(), line), '\r', '\n')); err != nil {
			return
		}
	}
}

// appendType repeats the file's name in its type, in the form that Outlook reads in place of RFC 2231's.
func appendType(dst []byte, contentType, name string) []byte {
	dst = append(dst, contentType...)
	// A parameter may not be given twice, and a name that resembles an encoded word would be decoded.
	_, params, _ := mime.ParseMediaType(contentType)
	if _, hasName := params["name"]; hasName || strings.Contains(name, "=?") {
		return dst
	}
	dst = append(dst, ";\r\n name=\""...)
	if isLiteral(name) && !strings.ContainsAny(name, `"\`) {
		return appendAll(dst, name, `"`)
	}
	return append(appendEncodedWords(dst, name), '"')
}

func disposition(placement, name string) string {
	if !strings.Contains(name, "=?") {
		return mime.FormatMediaType(placement, map[string]string{"filename": name})
	}
	// Mail programs decode what resembles an encoded word even in quotes, but not in RFC 2231's form.
	value := []byte(placement + "; filename*=utf-8''")
	for _, c := range []byte(name) {
		value = appendEscape(value, '%', c)
	}
	return string(value)
}
