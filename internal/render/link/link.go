// Package link says what counts as a link in a message, and encodes values that go into one.
package link

import (
	"strings"
)

// MaxPathBytes is the longest path that a message's url may be, whether a template or a call gives it.
const MaxPathBytes = 2000

// IsWeb reports whether url is an http:// or https:// address with a host.
func IsWeb(url string) bool {
	scheme, rest, _ := strings.Cut(url, "://")
	return (strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "http")) &&
		rest != "" && rest[0] > ' ' && !strings.ContainsAny(rest[:1], `/\?#`)
}

// IsPath reports whether text starts a path in the application. Browsers read // and /\ as the start of a host.
func IsPath(text string) bool {
	return strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "//") && !strings.Contains(text, `\`)
}

// WritePart percent-encodes value so that it is safe in any part of a URL,
// and in HTML. Punctuation at its end is encoded too: in the text part, a mail
// client would take the dot of "Acme Inc." for the end of the sentence.
func WritePart(out *strings.Builder, value string, keepAt bool) {
	for i := range len(value) {
		switch c := value[i]; {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '@' && keepAt,
			(c == '-' || c == '.' || c == '_' || c == '~') && i < len(value)-1:
			out.WriteByte(c)
		default:
			writePercent(out, c)
		}
	}
}

// Encode encodes only what cannot stand in a URL, and so keeps its structure.
func Encode(url string) string {
	url = strings.TrimSpace(url)
	var out strings.Builder
	done := 0
	for i := range len(url) {
		if c := url[i]; c <= ' ' || c > '~' || c == '"' || c == '<' || c == '>' || c == '\\' || c == '`' {
			out.WriteString(url[done:i])
			writePercent(&out, c)
			done = i + 1
		}
	}
	if done == 0 {
		return url
	}
	return out.String() + url[done:]
}

// EncodeQuery encodes a whole query, which keeps its = and & but cannot start a fragment.
func EncodeQuery(query string) string { return strings.ReplaceAll(Encode(query), "#", "%23") }

// WriteHost is [WritePart] for a whole host, which keeps its port.
func WriteHost(out *strings.Builder, host string) {
	name, port, _ := strings.Cut(host, ":")
	if port == "" || strings.Trim(port, "0123456789") != "" {
		WritePart(out, host, false)
		return
	}
	WritePart(out, name, false)
	out.WriteString(":" + port)
}

func writePercent(out *strings.Builder, c byte) {
	const hex = "0123456789ABCDEF"
	out.WriteByte('%')
	out.WriteByte(hex[c>>4])
	out.WriteByte(hex[c&15])
}

// TrimPunctuation drops the punctuation that belongs to the sentence around a bare URL.
func TrimPunctuation(url string) string {
	parentheses := strings.Count(url, ")") - strings.Count(url, "(")
	brackets := strings.Count(url, "]") - strings.Count(url, "[")
	for {
		url = strings.TrimRight(url, ".,:;!?'")
		switch {
		case parentheses > 0 && strings.HasSuffix(url, ")"):
			parentheses--
		case brackets > 0 && strings.HasSuffix(url, "]"):
			brackets--
		default:
			return url
		}
		url = url[:len(url)-1]
	}
}
