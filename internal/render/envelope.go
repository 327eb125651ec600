package render

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/net/idna"

	"notifyctl/internal/printable"
	"notifyctl/internal/render/tmpl"
)

const maxNameBytes, maxAddressBytes = 256, 254

// Envelope is what a message says about its sender and its conversation. Any field may be empty. Its JSON is stored.
type Envelope struct {
	FromName string `json:"from_name,omitempty"`
	ReplyTo  string `json:"reply_to,omitempty"`
	Thread   string `json:"thread,omitempty"`
}

// or fills each empty field from another envelope.
func (e Envelope) or(other Envelope) Envelope {
	return Envelope{cmp.Or(e.FromName, other.FromName), cmp.Or(e.ReplyTo, other.ReplyTo), cmp.Or(e.Thread, other.Thread)}
}

// sharedWith keeps the fields on which two envelopes agree.
func (e Envelope) sharedWith(other Envelope) Envelope {
	return Envelope{Agreed(e.FromName, other.FromName), Agreed(e.ReplyTo, other.ReplyTo), Agreed(e.Thread, other.Thread)}
}

// Agreed is what a digest takes from its first and last items: their value if it is the same, and else nothing.
func Agreed(first, last string) string {
	if first != last {
		return ""
	}
	return first
}

// envelope takes each value from the call, else from the template, and else from a digest's items.
func (m *message) envelope() Envelope {
	own := Envelope{
		FromName: printable.Shorten(m.line(m.given.FromName, func(e *edition) *tmpl.Program { return &e.fromName }), maxNameBytes),
		ReplyTo:  m.line(m.given.ReplyTo, func(e *edition) *tmpl.Program { return &e.replyTo }),
		Thread:   m.line(m.given.Thread, func(e *edition) *tmpl.Program { return &e.thread }),
	}
	if items := m.values.Items; len(items) > 0 {
		last := cmp.Or(m.values.Last, &items[len(items)-1])
		return own.or(items[0].sharedWith(last.Envelope))
	}
	return own
}

// FromAddress is the template's own sender, or empty.
func (t *Template) FromAddress() string { return t.fromAddress }

// addressSyntax is that of notify._address_problem, which checks the addresses in a call.
var addressSyntax = regexp.MustCompile("(?i)^[a-z0-9!#$%&'*+/=?^_`{|}~-]+(?:\\.[a-z0-9!#$%&'*+/=?^_`{|}~-]+)*" +
	`@(?:localhost|(?:[a-z0-9]+(?:-+[a-z0-9]+)*\.)+[a-z][a-z0-9-]*[a-z0-9])$`)

// BareAddress returns the one address that text is, with its domain as DNS has it.
// The part before the @ keeps its case, because it may hold a token.
func BareAddress(text string) (address string, ok bool) {
	local, domain, _ := strings.Cut(text, "@")
	domain, err := idna.Lookup.ToASCII(domain)
	address = local + "@" + domain
	// Some letters outside ASCII match [a-z] when case is ignored.
	isASCII := !strings.ContainsFunc(address, func(r rune) bool { return r > '~' })
	if err != nil || !isASCII || len(address) > maxAddressBytes || !addressSyntax.MatchString(address) {
		return "", false
	}
	return address, true
}

// checkReplyTo refuses a reply_to that has no fields, and so would be wrong in every mail.
func (e *edition) checkReplyTo() error {
	text := e.replyTo.AllText()
	if _, ok := BareAddress(text); !ok && text != "" && e.replyTo.IsConstant() {
		return fmt.Errorf("reply_to %.80q is not a bare address; write one such as help@example.org", text)
	}
	return nil
}
