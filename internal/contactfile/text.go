package contactfile

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// joiners are invisible, but Persian, Indic scripts and emoji are spelled with them.
const joiners = "\u200c\u200d"

// cleanText removes what copying and pasting adds, so that values that look
// the same are the same.
func cleanText(text string) string {
	if isASCII(text) {
		return strings.TrimSpace(text)
	}
	return strings.TrimFunc(norm.NFC.String(strings.Map(visible, text)), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(joiners, r)
	})
}

func visible(r rune) rune {
	switch {
	case r == '\u00a0' || r == '\u202f': // no-break spaces
		return ' '
	case r == '\u00ad' || r == '\u200b' || r == '\u2060' || r == '\ufeff' || unicode.Is(unicode.Bidi_Control, r):
		return -1
	}
	return r
}

func isASCII(text string) bool { return utf8.RuneCountInString(text) == len(text) }

// oneLine turns each run of white space into a single space.
func oneLine(text string) string {
	if !strings.ContainsAny(text, "\t\n") && !strings.Contains(text, "  ") {
		return text
	}
	return strings.Join(strings.Fields(text), " ")
}

// matchKey is what is left of a header or keyword without case, accents,
// spacing and punctuation: "E-Mail " and "email" have the same key.
func matchKey(text string) string {
	return strings.Map(func(r rune) rune {
		if !isAlphanumeric(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFD.String(text))
}

// snakeCase joins the words of "First Name", "FIRST-NAME" or "firstName" with underscores.
func snakeCase(text string) string {
	var spaced strings.Builder
	var previous rune
	for _, r := range text {
		if unicode.IsLower(previous) && unicode.IsUpper(r) {
			spaced.WriteByte(' ')
		}
		if !unicode.IsMark(r) { // a template's field names cannot hold one
			spaced.WriteRune(unicode.ToLower(r))
			previous = r
		}
	}
	return strings.Join(strings.FieldsFunc(spaced.String(), func(r rune) bool { return !isAlphanumeric(r) }), "_")
}

// unbracketed is a header without a suffix such as "(required)".
func unbracketed(header string) string {
	if bracket := strings.IndexAny(header, "(["); bracket > 0 {
		return header[:bracket]
	}
	return header
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
