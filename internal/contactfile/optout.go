package contactfile

import (
	"fmt"
	"regexp"
	"strings"
)

// optOutRule says how a column tells that someone wants no mail.
type optOutRule int

const (
	notOptOut     optOutRule = iota
	outWhenTrue              // Unsubscribed, UNSUB_TIME, Do not email
	outWhenFalse             // Subscribed, Accepts marketing, Email status
	outWhenFilled            // Unsubscribe reason
	outWhenNo                // Newsletter, which may also say "weekly"
	outWhenNamed             // Status, which may be about anything else
)

// These match a header's key.
var (
	refusalHeader = regexp.MustCompile(`unsub($|scri|bed|time|date|at|reason)|opt(ed)?out|(block|black|deny)list|suppress|` +
		`do(no|n)t(e?mail|contact|send)|^noe?mails?$|^dn[ce]$|hardbounce|^(is|has|email)?(bounced|complained|cleaned)(at|on|date|time)?$|` +
		`^cleantime$|^spam(complaint|report)|markedasspam|emails?(disabled|blocked)|abgemeldet|afgemeld|desabonn|desinscri`)
	consentHeader = regexp.MustCompile(`^(is|has)?(e?mail)?(marketing|newsletter)?(subscribed|opt(ed)?in|consent)(status|state)?$|` +
		`^(subscribed|opt(ed)?in|consent)(to|for)(emails?|marketing|newsletter)|^(accepts?|allows?|receives?|wants)(emails?|marketing|emailmarketing)$|` +
		`^(email(subscriber|subscription|marketing)?|marketing|newsletter|subscriber)status$|^(can|may|okto)(email|contact)$|^e?mailable$`)
	detailHeader     = regexp.MustCompile(`(reason|suppressions|campaign|by|type)$`)
	preferenceHeader = regexp.MustCompile(`^(email)?(newsletter|marketing|subscribe|subscriber|subscription)$|^mailinglist$`)
	statusHeader     = regexp.MustCompile(`status$|^state$`)
)

// These match a header's snake_case.
var (
	otherChannel = regexp.MustCompile(`(^|_)(sms|text|phone|mobile|calls?|fax|whats_?app|push|postal|tracking|cookies?)(_|$)`)
	mechanics    = regexp.MustCompile(`_(url|link|token|code|id|ip|title|source|method|count|rate)$`)
)

// lenient rules are for columns that may hold other things, and so stay attributes.
func (r optOutRule) lenient() bool { return r == outWhenNo || r == outWhenNamed }

func optOutRuleFor(header string) optOutRule {
	key := matchKey(header)
	shortKey := key
	if bracket := strings.IndexAny(header, "(["); bracket > 0 {
		shortKey = matchKey(header[:bracket])
	}
	// HubSpot's "Opted out of email: Product calls" ends in a list's own name.
	subject, _, _ := strings.Cut(header, ":")
	refusal := refusalHeader.MatchString(key) || refusalHeader.MatchString(shortKey)
	words := snakeCase(subject)
	switch {
	case mechanics.MatchString(words), otherChannel.MatchString(words) && !strings.Contains(key, "email"):
		return notOptOut
	case refusal && detailHeader.MatchString(shortKey):
		return outWhenFilled
	case refusal:
		return outWhenTrue
	case consentHeader.MatchString(key) || consentHeader.MatchString(shortKey):
		return outWhenFalse
	case preferenceHeader.MatchString(shortKey):
		return outWhenNo
	case statusHeader.MatchString(shortKey):
		return outWhenNamed
	}
	return notOptOut
}

// optOutColumn is a column and the way to read it.
type optOutColumn struct {
	index  int
	header string
	rule   optOutRule
}

func (c optOutColumn) optedOut(value string) (bool, error) {
	switch meaning := interpret(value); {
	case meaning == wantsNoMail:
		return true, nil
	case c.rule == outWhenNo:
		return meaning == no, nil
	case meaning == nothing || meaning == wantsMail || c.rule == outWhenNamed:
		return false, nil
	case meaning == no:
		return c.rule == outWhenFalse, nil
	case meaning == yes:
		return c.rule != outWhenFalse, nil
	case meaning == lapsed || c.rule == outWhenFilled:
		return true, nil
	}
	return false, fmt.Errorf("cannot tell whether %.40q in column %q is an opt-out; write true or false", value, c.header)
}
