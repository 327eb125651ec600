package smtp

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"notifyctl/channels"
)

// Codes alone do not say whose fault a refusal is: Postfix reports relay and sender
// refusals at RCPT, and Amazon SES uses 454 for rate, quota and login alike.
var (
	enhancedCode = regexp.MustCompile(`^[245]\.(\d{1,3}\.\d{1,3})\b`)
	addresses    = regexp.MustCompile(`\S+@\S+`)

	aboutRate        = regexp.MustCompile(`\brate\b|throttl|too many|too fast|too busy`)
	aboutFullMailbox = regexp.MustCompile(`mailbox (is )?full|over ?quota|quota exceeded|insufficient (system )?storage|out of storage`)
	aboutSetup       = regexp.MustCompile(`relay(ing)? (access )?(is )?(denied|not (permitted|allowed)|prohibited)|` +
		`(unable|not (permitted|allowed)|do not) (to )?relay|` +
		`(sender( address)?|client host|helo command) rejected|sender verify failed|` +
		`authenticat(ion|e) (is )?(required|first|failure)|not (authenticated|logged in)|must issue a starttls|` +
		`not verified|unverified (sender|domain)|verified sender|(not (allowed|authorized)|permissions?) to send as|` +
		`(hourly|daily|monthly|sending) (\w+ )?(quota|limit)|account (is |has been )?(suspended|paused)`)
)

// classify turns a failure into a result without a Reason.
func classify(f *failure) channels.Result {
	if f.err != nil {
		return channels.Result{Outcome: brokenAt(f.step)}
	}
	code := f.reply.code
	words := strings.ToLower(addresses.ReplaceAllString(f.reply.text, ""))
	rateLimited := aboutRate.MatchString(words) && !strings.Contains(words, "quota")
	switch {
	case code == 421 && (f.step != atGreeting || rateLimited), code == 454 && rateLimited:
		return channels.Result{Outcome: channels.Throttled}
	case f.step != atRcpt && f.step != atData && f.step != atBody && f.step != atDot,
		code == 454 && strings.Contains(words, "quota"):
		return channels.Result{Outcome: channels.Unavailable}
	}
	return classifyRefusedMail(f.step, code, words)
}

func classifyRefusedMail(at step, code int, words string) channels.Result {
	// detail is the enhanced code without its class; x.0.0 says no more than none.
	detail := ""
	if match := enhancedCode.FindStringSubmatch(words); match != nil && match[1] != "0.0" {
		detail = match[1]
	}
	deadAddress := at == atRcpt && slices.Contains([]string{"1.1", "1.2", "1.3", "1.6", "1.10", "2.1"}, detail)
	switch {
	case code == 530, detail == "1.7", detail == "1.8", aboutSetup.MatchString(words) && (!deadAddress || strings.Contains(words, "sender")):
		return channels.Result{Outcome: channels.TryLater, BlamesSetup: true}
	case code < 500, detail == "2.2", aboutFullMailbox.MatchString(words):
		return channels.Result{Outcome: channels.TryLater}
	case deadAddress:
		return channels.Result{Outcome: channels.Rejected, Gone: true}
	case at == atDot, at == atBody, code == 552, detail == "3.4", strings.HasPrefix(detail, "6."),
		at == atRcpt && detail == "" && (code == 550 || code == 553):
		return channels.Result{Outcome: channels.Rejected}
	}
	return channels.Result{Outcome: channels.TryLater}
}

// brokenAt is the outcome when the connection dies or falls silent.
func brokenAt(at step) channels.Outcome {
	switch at {
	case atDot:
		return channels.Unknown
	case atRcpt, atData, atBody:
		// This very mail may be what the relay chokes on, so it must not be tried for ever.
		return channels.TryLater
	default:
		return channels.Unavailable
	}
}

// queueID finds the id in Postfix's and Exim's words of acceptance, or returns nil.
func queueID(words []byte) []byte {
	_, rest, found := bytes.Cut(words, []byte("queued as "))
	if !found {
		_, rest, _ = bytes.Cut(words, []byte(" id="))
	}
	id, _, _ := bytes.Cut(rest, []byte(" "))
	if len(id) == 0 || len(id) > 100 || bytes.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' || r == '@' }) {
		return nil
	}
	return id
}
