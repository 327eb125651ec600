package contactfile

import (
	"net/url"
	"regexp"
	"strings"
)

// splitMailbox finds the address in a cell, and the name if one came with it. The database checks
// and normalises addresses, so a cell with several is left whole for it to refuse.
func splitMailbox(cell string) (name, address string) {
	address, _, _ = strings.Cut(cell, ":::") // Google lists a person's main address first
	address = strings.TrimSpace(address)
	before, inside, _ := strings.Cut(address, "<")
	inside, closed := strings.CutSuffix(inside, ">")
	if closed && inside != "" && !strings.Contains(inside, "<") {
		before, inside = strings.Trim(before, ` "'`), withoutMailto(strings.TrimSpace(inside))
		if strings.EqualFold(before, inside) {
			address = inside
		} else if !strings.Contains(before, "@") {
			name, address = before, inside
		}
	}
	address = withoutMailto(address)
	if isASCII(address) {
		address = strings.ToLower(address) // spares the database a second pass over nearly every row
	}
	return name, address
}

func withoutMailto(text string) string {
	const scheme = "mailto:"
	if len(text) <= len(scheme) || !strings.EqualFold(text[:len(scheme)], scheme) {
		return text
	}
	escaped, _, _ := strings.Cut(text[len(scheme):], "?")
	if address, err := url.PathUnescape(escaped); err == nil && !strings.ContainsRune(address, 0) {
		return cleanText(strings.ToValidUTF8(address, "\ufffd"))
	}
	return text
}

var addressShape = regexp.MustCompile(`^[^\s@,;|/]+@[^\s@,;|/]+\.[^\s@,;|/]+$`)

// looksLikeAddress is a loose test for finding the column of addresses. It validates nothing.
func looksLikeAddress(cell string) bool {
	_, address := splitMailbox(cell)
	return addressShape.MatchString(address)
}
