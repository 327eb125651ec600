package channels

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"notifyctl/internal/printable"
)

const (
	maxReasonBytes = 300
	// A shorter subject or title is not scrubbed, since a match is more likely one of the provider's own words.
	minQuotedBytes = 8
	maxQuotedLines = 100
)

// addressPattern is loose, since providers quote the very addresses that they find malformed.
var addressPattern = regexp.MustCompile(`(?:"[^"@]{1,64}"|[^\s<>()\[\],;:"'` + "`" + `@][^\s<>()\[\],;:"` + "`" + `@]*)@`)

// Scrub makes a provider's words safe to log and to store: one short line of
// valid UTF-8, without the secrets and with addresses masked.
func Scrub(text string, secrets ...string) string {
	text = printable.Words(text)
	for _, secret := range longestFirst(secrets) {
		// Each secret is put on one line like the text, so that it is found even if the provider wrapped it.
		secret = printable.Words(secret)
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	if strings.Contains(text, "@") {
		text = addressPattern.ReplaceAllStringFunc(text, MaskAddress)
	}
	return printable.Shorten(text, maxReasonBytes)
}

// MaskAddress keeps the first character and the domain: a***@example.org.
func MaskAddress(address string) string {
	local, domain := address, ""
	if at := strings.LastIndexByte(address, '@'); at >= 0 {
		local, domain = address[:at], address[at:]
	}
	_, first := utf8.DecodeRuneInString(local)
	return printable.Words(local[:first] + "***" + domain)
}

// Content lists what a provider might quote from the request, for Scrub to remove.
func (r Request) Content() []string {
	var content []string
	for _, m := range r.Messages {
		if m.Mail != nil {
			content = append(content, m.Mail.Subject, m.Mail.UnsubscribeURL)
		} else if a := m.Alert; a != nil {
			content = append(content, a.Title, a.Text, a.Subject, a.Body, a.Link, a.Address)
			// An endpoint that echoes its JSON has escaped the line breaks.
			content = append(content, strings.SplitN(a.Text+"\n"+a.Body, "\n", maxQuotedLines)...)
		}
	}
	return slices.DeleteFunc(content, func(s string) bool { return len(s) < minQuotedBytes })
}

// longestFirst keeps a secret that is part of another from breaking the other's match.
func longestFirst(secrets []string) []string {
	return slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}
