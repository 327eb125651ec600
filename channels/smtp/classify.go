package smtp

import (
	"bytes"
	"regexp"
	"strings"

	"notifyctl/channels"
	"notifyctl/internal/rejection"
)

// A reply that none of these patterns matches is Refused, which fails no delivery by itself.
// So the patterns may miss a wording, but they must never match a wrong one.
var (
	enhancedCode = regexp.MustCompile(`(?:^|#)([245])\.(\d{1,3}\.\d{1,3})\b`)

	aboutSender      = regexp.MustCompile(`sender|\bfrom (address|domain|header)|send ?as|not verified|unverified`)
	aboutBusyInbox   = regexp.MustCompile(`mailbox (is )?full|is receiving`)
	aboutSize        = regexp.MustCompile(`message (size|(is )?too (big|large))`)
	aboutConnections = regexp.MustCompile(`(too many|limit|maximum|concurrent).*(connection|session)|(connection|session).*limit`)
)

// flooded is the detail of RFC 3463's enhanced code for too much mail.
const flooded = "7.28"

// refusal is a reply, read for what it names.
type refusal struct {
	step step
	code int
	// detail is the enhanced code without its class, or empty.
	detail    string
	permanent bool
	// words are one line in lower case, without codes, addresses and links.
	words        string
	quotesSender bool
}

func readRefusal(f *failure, e envelope) refusal {
	r := refusal{step: f.step, code: f.reply.code, permanent: f.reply.code >= 500}
	lines := strings.Split(strings.ToLower(f.reply.text), "\n")
	for i, line := range lines {
		line = strings.TrimSpace(line)
		if match := enhancedCode.FindStringSubmatch(line); match != nil && r.detail == "" {
			r.detail, r.permanent = match[2], r.permanent && match[1] == "5"
		}
		lines[i] = enhancedCode.ReplaceAllString(line, "")
	}
	text := strings.Join(lines, " ")
	r.quotesSender = e.senderIsIn(text)
	r.words = rejection.Plain(text)
	return r
}

// senderIsIn finds the sender's address or domain, which reads the same in every language.
func (e envelope) senderIsIn(text string) bool {
	isRecipient := func(name string) bool { return isOrHosts(name, e.to) }
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t<>()[],;:\"'`", r) }) {
		name = strings.TrimRight(name, ".")
		if name != "" && !isRecipient(name) && (isOrHosts(name, e.from) || isOrHosts(name, e.author)) {
			return true
		}
	}
	return false
}

func isOrHosts(name, address string) bool {
	_, domain, _ := strings.Cut(address, "@")
	return strings.EqualFold(name, address) || strings.EqualFold(name, domain)
}

// classify turns a failure into a result without a Reason.
func classify(f *failure, e envelope) channels.Result {
	switch {
	case f.step.precedesMail():
		return channels.Result{Outcome: channels.Unavailable}
	case f.err == nil:
		return readRefusal(f, e).result()
	case f.step == atDot:
		return channels.Result{Outcome: channels.Unknown}
	}
	// The relay hung up before the dot. This mail may be the cause, so the relay is not called unavailable.
	return channels.Result{Outcome: channels.Refused}
}

// result goes by what the reply names, since its step and code prove little: Postfix refuses
// senders at RCPT, and hosted relays report the account's troubles as a 5xx after the dot.
func (r refusal) result() channels.Result {
	switch {
	case r.namesBusyMailbox():
		return channels.Result{Outcome: channels.TryLater}
	case rejection.AboutRate(r.words), r.detail == flooded:
		return channels.Result{Outcome: channels.Throttled}
	case r.namesConnection():
		return channels.Result{Outcome: channels.Refused}
	case r.step == atMail, r.quotesSender, rejection.BadSender(r.detail), aboutSender.MatchString(r.words):
		return channels.Result{Outcome: channels.Refused, NamesSender: true}
	case rejection.AboutUs(r.words):
		return channels.Result{Outcome: channels.Refused}
	case r.namesDeadAddress() && !r.permanent:
		return channels.Result{Outcome: channels.TryLater}
	case r.namesDeadAddress():
		return channels.Result{Outcome: channels.Rejected, Gone: r.step == atRcpt}
	case r.permanent && r.namesMessage():
		return channels.Result{Outcome: channels.Rejected, NamesContent: true}
	case r.permanent && r.step == atRcpt && rejection.AboutNobody(r.words):
		return channels.Result{Outcome: channels.Rejected}
	}
	return channels.Result{Outcome: channels.Refused}
}

func (r refusal) namesBusyMailbox() bool {
	if r.step == atMail || r.quotesSender || rejection.AboutUs(r.words) || r.namesDeadAddress() || r.namesMessage() {
		return false
	}
	// After the dot, Microsoft 365 uses the other x.2.x for the mailbox that sends.
	byCode := r.detail == "2.1" || r.detail == "2.2" || r.step == atRcpt && strings.HasPrefix(r.detail, "2.")
	return byCode || aboutBusyInbox.MatchString(r.words)
}

func (r refusal) namesDeadAddress() bool { return rejection.DeadAddress(r.detail, r.words) }

func (r refusal) namesMessage() bool {
	return rejection.TooLarge(r.detail) || strings.HasPrefix(r.detail, "6.") || r.code == 552 && aboutSize.MatchString(r.words)
}

// namesConnection reports whether the reply is plainly about a limit on connections, or on what one may carry.
func (r refusal) namesConnection() bool {
	return r.code == 432 || aboutConnections.MatchString(r.words)
}

// mayBeConnections reports whether another connection might get another answer.
func (r refusal) mayBeConnections() bool {
	if outcome := r.result().Outcome; outcome != channels.Refused && outcome != channels.Throttled {
		return false
	}
	// 451 and 454 report a fault at the relay, which waiting mends and dialling does not.
	return r.namesConnection() || r.code < 500 && (r.step == atMail || r.code != 451 && r.code != 454)
}

// queueID finds the id in Postfix's, Exim's and Amazon SES's words of acceptance, or returns nil.
func queueID(words []byte) []byte {
	_, rest, found := bytes.Cut(words, []byte("queued as "))
	if !found {
		_, rest, found = bytes.Cut(words, []byte(" id="))
	}
	if only, isSES := bytes.CutPrefix(words, []byte("Ok ")); !found && isSES && !bytes.Contains(only, []byte(" ")) {
		rest = bytes.Trim(only, "<>")
	}
	id, _, _ := bytes.Cut(rest, []byte(" "))
	if len(id) == 0 || len(id) > 100 || bytes.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' || r == '@' }) {
		return nil
	}
	return id
}
