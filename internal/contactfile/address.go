package contactfile

import (
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/idna"
)

// NormalizeAddress trims an address, lower-cases it and turns an international
// domain into punycode. It does not validate: the database does.
func NormalizeAddress(address string) string {
	address = cleanText(address)
	if at := strings.LastIndexByte(address, '@'); at >= 0 && !isASCII(address[at:]) {
		if domain, err := idna.Lookup.ToASCII(address[at+1:]); err == nil {
			address = address[:at+1] + domain
		}
	}
	return cleanText(strings.ToLower(address))
}

// splitMailbox finds the address in a cell, and the name if one came with it.
// A cell with several addresses is left whole, to be refused, not guessed at.
func splitMailbox(cell string) (name, address string) {
	address, _, _ = strings.Cut(cell, ":::") // Google lists a person's main address first
	address = strings.TrimSpace(address)
	if before, inside, found := strings.Cut(address, "<"); found && strings.HasSuffix(inside, ">") && !strings.Contains(inside, "<") {
		before, inside = strings.Trim(before, ` "'`), withoutMailto(strings.TrimSpace(inside[:len(inside)-1]))
		switch {
		case inside == "":
		case strings.EqualFold(before, inside):
			address = inside
		case !strings.Contains(before, "@"):
			name, address = before, inside
		}
	}
	return name, NormalizeAddress(withoutMailto(address))
}

func withoutMailto(text string) string {
	const scheme = "mailto:"
	if len(text) <= len(scheme) || !strings.EqualFold(text[:len(scheme)], scheme) {
		return text
	}
	escaped, _, _ := strings.Cut(text[len(scheme):], "?")
	if address, err := url.PathUnescape(escaped); err == nil && !strings.ContainsRune(address, 0) {
		return strings.ToValidUTF8(address, "\ufffd")
	}
	return text
}

var addressShape = regexp.MustCompile(`^[^\s@,;|]+@[^\s@,;|]+\.[^\s@,;|]+$`)

// looksLikeAddress tells data from headers and titles. It is no validation.
func looksLikeAddress(cell string) bool {
	_, address := splitMailbox(cell)
	return addressShape.MatchString(address)
}
