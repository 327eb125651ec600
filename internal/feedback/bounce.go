package feedback

import (
	"cmp"
	"regexp"
	"strings"

	"notifyctl/internal/rejection"
)

var (
	// These two match a code only where it is not part of an IP address or a version number.
	enhancedCode  = regexp.MustCompile(`(?:^|[^\d.])([45]\.\d\.\d{1,3})(?:$|[^\d.]|\.\s)`)
	replyStart    = regexp.MustCompile(`(?:^|[\s:'"(#])([45]\d\d[ -]|[45]\.\d\.\d{1,3}\b[^.])`)
	repeatedCodes = regexp.MustCompile(`\b5\d\d[ -]5\.[12]\.\d+\b`)

	notABounce = regexp.MustCompile(`(?i)delayed|warning (message )?only|(will|continue to) (be )?(re)?tr(y|ied)|not yet been delivered|` +
		`authentication failure report`)
	aboutFailure = regexp.MustCompile(`(?i)fail|undeliver|(not|n't) be(en)? delivered|(n't|not) (able to )?deliver|unable to deliver`)
	// aboutOther is whatever else a bounce may be about. It outweighs any code, since a suppression is for good and for all tenants.
	aboutOther = regexp.MustCompile(`sender|spam|block|blacklist|policy|reputation|dmarc|\bspf\b|dkim|authenticat|` +
		`relay(ing)? (access )?(denied|not)|quota|\bfull\b|\bsize\b|too (large|big|many)|\brate\b|temporar|` +
		`again later|timed? ?out|mail from|\b(helo|ehlo)\b|(^|\s)4\d\d[ -]`)
	// aboutDestination adds to rejection.AboutNobody what a relay may also say of our own account or host.
	aboutDestination = regexp.MustCompile(`(no such|unknown|invalid|non-?existent) (\w+ )?` +
		`(user|recipient|mailbox|account|address|local.part)\b|` +
		`(address|account|domain|domain name|host) (is |was )?(unknown|not ?found|(does not|doesn't) exist)|` +
		`(you tried to reach|specified) does not exist|(doesn't|does not) have an? \S+ account|` +
		`(address|domain \S+) (you entered )?couldn't be found|nxdomain|` +
		// How Microsoft 365, Outlook.com, Yahoo, Cisco's gateways and Amazon SES put it.
		`5\.4\.1 recipient address rejected: access denied|5\.5\.0 requested action not taken: mailbox unavailable|` +
		`disabled or discontinued|#5\.1\.0 address rejected|5\.4\.4 invalid domain`)
)

// failures reads RFC 3464's fields or, without them, the plain text that Exim and others write.
func (m flatMail) failures() (failed []Recipient) {
	prose, hasFields := "", false
	for block := range strings.SplitSeq(m.own, "\n\n") {
		named := addresses(field(block, "Original-Recipient") + " " + field(block, "Final-Recipient"))
		action := strings.ToLower(field(block, "Action"))
		if named == nil || action == "" {
			if !hasFields && len(prose) < maxWordsBytes {
				prose += firstBytes(block) + "\n\n"
			}
			continue
		}
		hasFields = true
		if strings.HasPrefix(action, "fail") && len(failed) < maxRecipients {
			detail := cmp.Or(firstBytes(field(block, "Diagnostic-Code")), reply(prose))
			failed = append(failed, Recipient{named, provesDead(field(block, "Status"), detail), detail})
		}
	}
	subject, _ := m.header.Text("Subject")
	if hasFields || notABounce.MatchString(subject+prose) || !aboutFailure.MatchString(subject+prose) {
		return failed
	}
	named := addresses(cmp.Or(m.header.Get("X-Failed-Recipients"), prose))
	if named == nil {
		return nil
	}
	detail := reply(prose)
	return []Recipient{{named, provesDead("", detail), detail}}
}

// maxWordsBytes is how much of a text is searched for the reason, which comes near the start.
const maxWordsBytes = 4096

func firstBytes(text string) string { return text[:min(len(text), maxWordsBytes)] }

// reply is the paragraph in which a report quotes the other server, or else all that it says.
func reply(prose string) string {
	if found := replyStart.FindStringSubmatchIndex(prose); found != nil {
		lineStart := strings.LastIndexByte(prose[:found[2]], '\n') + 1
		prose, _, _ = strings.Cut(prose[lineStart:], "\n\n")
	}
	return strings.Join(strings.Fields(prose), " ")
}

// provesDead reports whether a bounce proves that the address does not exist. The other server's words count for more
// than the status, which is often a bare 5.0.0, or from Google 4.0.0.
func provesDead(status, diagnostic string) bool {
	words := rejection.Plain(diagnostic)
	codes := captures(enhancedCode, words+"  "+strings.TrimPrefix(status, "4.0.0"))
	// Google starts each line of a long reply with its codes, wherever that falls in the sentence.
	words = rejection.Plain(repeatedCodes.ReplaceAllString(words, " "))
	words = strings.ReplaceAll(words, "unknown address error", "") // Amazon SES says that of any failure
	if aboutOther.MatchString(words) {
		return false
	}
	dead := rejection.AboutNobody(words) || aboutDestination.MatchString(words)
	for _, code := range codes {
		class, detail, _ := strings.Cut(code, ".")
		isPolicyOrFull := strings.HasPrefix(detail, "7.") || detail == "2.2"
		if class == "4" || isPolicyOrFull || rejection.BadSender(detail) || rejection.TooLarge(detail) {
			return false
		}
		dead = dead || rejection.DeadAddress(detail, words)
	}
	return dead
}
