// Package feedback acts on what comes back: bounces, complaint reports, mailto: unsubscribes, and Resend's
// list of suppressed addresses. [Parse] only says what a mail claims. An [Inbox] then asks the database
// whether that answers a real delivery, and records it.
package feedback

import (
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Type is what a mail reports.
type Type string

// The first two are also the names of a provider's events.
const (
	Bounced     Type = "bounced"
	Complained  Type = "complained"
	Unsubscribe Type = "unsubscribe"
	// Nothing is a delay, an auto-reply, a person's answer, or no mail at all.
	Nothing Type = "nothing"
)

// Report is what one mail says has happened.
type Report struct {
	Type Type
	// At is zero if the mail has no date.
	At time.Time
	// References are ids of the mail that it answers: Message-IDs up to their @, and the relay's own.
	References []string
	Recipients []Recipient
	// Token is an unsubscribe token. It comes from the subject of an unsubscribe, or from the mail that a complaint returns.
	Token string
}

// Recipient is someone whom a report is about.
type Recipient struct {
	// Addresses are the one that was written to and, if it forwards, the one that failed.
	Addresses []string
	// Dead is set when a bounce proves that the address does not exist.
	Dead   bool
	Detail string
}

// We send each mail to one person, so a report about many is not about ours.
const maxRecipients, maxReferences = 20, 10

var (
	daemon         = regexp.MustCompile(`(?i)mailer-?daemon|postmaster|mail delivery|microsoftexchange|^\s*<>\s*$`)
	unsubscribing  = regexp.MustCompile(`(?i)^\s*unsubscribe[\s:+]+([\w-]{28,500})\s*$`)
	unsubscribeURL = regexp.MustCompile(`(?:%20|[/=])([\w-]{28,500})`)
	addressPattern = regexp.MustCompile(`[\w.!#$%&*+/=?^{|}~-][\w.!#$%&'*+/=?^{|}~-]*@[\w-]+(\.[\w-]+)*`)
	messageID      = regexp.MustCompile(`([^\s<>@]+)@`)
	originalID     = regexp.MustCompile(`(?im)^[> \t]*(?:x-original-)?message-id:\s*<?([^\s<>@]+)@`)
	queueID        = regexp.MustCompile(`(?im)^x-postfix-queue-id: *(\w+)`)
)

// Parse reads one mail. What it cannot read reports Nothing.
func Parse(raw []byte) Report {
	m := flatten(raw)
	report := Report{Type: Nothing}
	subject, _ := m.header.Text("Subject")
	switch request := unsubscribing.FindStringSubmatch(subject); {
	case m.isComplaint():
		report.Type, report.Recipients = Complained, m.complainant()
		if link := unsubscribeURL.FindAllStringSubmatch(field(m.returned, "List-Unsubscribe"), -1); link != nil {
			report.Token = link[len(link)-1][1]
		}
	case m.hasFeedbackPart:
	case m.hasStatusPart || m.header.Has("X-Failed-Recipients") || daemon.MatchString(m.header.Get("From")):
		report.Recipients = m.failures()
		if len(report.Recipients) > 0 {
			report.Type = Bounced
		}
	case request != nil:
		// Apple Mail marks its request as an auto-reply. A real one repeats our subject, which is never this.
		report.Type, report.Token = Unsubscribe, request[1]
	}
	report.At, _ = mail.ParseDate(m.header.Get("Date"))
	answered := m.header.Get("In-Reply-To") + " " + m.header.Get("References")
	report.References = slices.Concat(captures(originalID, m.own+m.returned), captures(messageID, answered), captures(queueID, m.own))
	report.References = report.References[:min(len(report.References), maxReferences)]
	return report
}

// isComplaint knows RFC 5965, and Microsoft's report, which only wraps the mail.
func (m flatMail) isComplaint() bool {
	if m.hasFeedbackPart {
		return slices.Contains([]string{"abuse", "fraud", "opt-out"}, strings.ToLower(field(m.own, "Feedback-Type")))
	}
	return !m.hasStatusPart && field(m.returned, "X-HmXmrOriginalRecipient") != "" &&
		strings.HasPrefix(strings.ToLower(m.header.Get("Subject")), "complaint")
}

func (m flatMail) complainant() []Recipient {
	named := field(m.own, "Original-Rcpt-To") + " " + field(m.returned, "X-HmXmrOriginalRecipient") + " " + field(m.returned, "To")
	return []Recipient{{Addresses: addresses(named)}}
}

func addresses(text string) []string { return addressPattern.FindAllString(text, maxRecipients) }

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, maxReferences) {
		found = append(found, match[1])
	}
	return found
}
