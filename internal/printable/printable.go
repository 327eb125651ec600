// Package printable is the one place that takes control characters out of users' text.
package printable

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line makes text fit for a header or a subject: line breaks and control characters become spaces.
func Line(text string) string {
	return blank(text, func(r rune) bool { return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' })
}

// TrimmedLine is Line without the spaces at its ends.
func TrimmedLine(text string) string { return strings.TrimSpace(Line(text)) }

// Lines is Line for text whose line breaks and tabs are meant.
func Lines(text string) string {
	if isCleanText(text) {
		return text
	}
	return blank(text, func(r rune) bool { return unicode.IsControl(r) && !isLayout(r) })
}

// Words turns each run of spaces and invisible characters into one space, and trims the ends.
func Words(text string) string {
	isGap := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), isGap), " ")
}

// SpelledLine makes text one line that a terminal cannot obey, with its control characters spelled out.
func SpelledLine(text string) string { return spell(text, steersTerminal) }

// SpelledLines is SpelledLine for text whose line breaks and tabs are meant.
func SpelledLines(text string) string {
	return spell(text, func(r rune) bool { return steersTerminal(r) && !isLayout(r) })
}

// Shorten cuts a text that has more bytes than that, and marks the cut.
func Shorten(text string, mostBytes int) string {
	if len(text) <= mostBytes {
		return text
	}
	return strings.ToValidUTF8(text[:mostBytes-len("…")], "") + "…"
}

// UnixLineEnds turns every line end into a line feed.
func UnixLineEnds(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

func isLayout(r rune) bool { return r == '\n' || r == '\t' }

// steersTerminal reports whether a terminal would obey r, by escape code or by reordering what follows.
func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069
}

func blank(text string, unwanted func(rune) bool) string {
	if isPlainASCII(text) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if unwanted(r) {
			return ' '
		}
		return r
	}, UnixLineEnds(text))
}

// isCleanText is a quick test for most of the texts that Lines would leave alone. In UTF-8, the controls above ASCII start with 0xc2.
func isCleanText(text string) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' && c != '\n' && c != '\t' || c == 0x7f || c == 0xc2 {
			return false
		}
	}
	return utf8.ValidString(text)
}

func isPlainASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

func spell(text string, unwanted func(rune) bool) string {
	if !strings.ContainsFunc(text, unwanted) {
		return strings.ToValidUTF8(text, "\ufffd")
	}
	var safe strings.Builder
	for _, r := range text {
		if unwanted(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
