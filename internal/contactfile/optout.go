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
	statusHeader = regexp.MustCompile(`status$|^state$|^(email)?subscription$`)
)

// besideThePoint matches the snake_case of headers that are about another
// channel, or only about the mechanics of opting out.
var besideThePoint = regexp.MustCompile(`(^|_)(sms|text|phone|mobile|calls?|fax|whats_?app|push|postal|tracking|cookies?|` +
	`url|link|token|code|id|ip|campaign|source|method|count|rate)(_|$)`)

func optOutRuleFor(header string) optOutRule {
	key := matchKey(header)
	shortKey := key
	if bracket := strings.IndexAny(header, "(["); bracket > 0 {
		shortKey = matchKey(header[:bracket])
	}
	// HubSpot's "Opted out of email: Product calls" ends in a list's own name.
	subject, _, _ := strings.Cut(header, ":")
	refusal := refusalHeader.MatchString(key) || refusalHeader.MatchString(shortKey)
	switch {
	case besideThePoint.MatchString(snakeCase(subject)):
		return notOptOut
	case refusal && (strings.HasSuffix(shortKey, "reason") || strings.HasSuffix(shortKey, "suppressions")):
		return outWhenFilled
	case refusal:
		return outWhenTrue
	case consentHeader.MatchString(key) || consentHeader.MatchString(shortKey):
		return outWhenFalse
	case statusHeader.MatchString(shortKey):
		return outWhenNamed
	}
	return notOptOut
}

// answer is what a value says, apart from the column that it is in.
type answer int

const (
	unclear answer = iota
	nothing
	yes
	no
	wantsMail
	wantsNoMail // wherever it stands
	lapsed      // an opt-out only in a column about mail: a plan can be "cancelled" too
)

var answers = byKeyword(map[answer]string{
	nothing:   "null nil none na nan nat",
	yes:       "true t yes y on x checked ja j oui si sim wahr waar vrai verdadero",
	no:        "false f no n off unchecked never nein nee non nao falsch onwaar faux falso",
	wantsMail: "subscribed subscriber resubscribed active enabled confirmed optedin optin granted verified valid ok",
	wantsNoMail: "unsub unsubbed optout optedout suppressed cleaned bounce bounced hardbounce hardbounced complained complaint " +
		"spam spamcomplaint spamreport markedasspam junk donotemail donotmail donotcontact nonsubscribed notsubscribed " +
		"neversubscribed abgemeldet afgemeld desabonne desinscrit",
	lapsed: "cancelled canceled inactive disabled blocked archived deleted revoked denied withdrawn invalid pending unconfirmed transactional",
})

func byKeyword(lists map[answer]string) map[string]answer {
	index := map[string]answer{}
	for meaning, keywords := range lists {
		for keyword := range strings.FieldsSeq(keywords) {
			index[keyword] = meaning
		}
	}
	return index
}

var (
	refusalPhrase = regexp.MustCompile(`^(email|user|globally|auto)?(unsubscribe|optedout|(block|black)list)`)
	// timeShape takes 2026-02-11, 11.2.26 and Feb 11, 2026, and Excel's and Unix's day and second counts.
	timeShape = regexp.MustCompile(`^\d{1,4}[-/.]\d\d?[-/.]\d|^\d{5,}([.,]\d+)?$|\pL{3}.*\b(19|20)\d\d\b|^\d\d?-\pL{3}-\d\d|^\d{8}T\d`)
)

func interpret(value string) answer {
	switch value {
	case "", "-", "[]", `\N`:
		return nothing
	case "1", "1.0", "-1", "✓", "✔", "✅": // -1 is Access's true
		return yes
	case "0", "0.0":
		return no
	}
	key := matchKey(value)
	switch meaning, known := answers[key]; {
	case known:
		return meaning
	case refusalPhrase.MatchString(key):
		return wantsNoMail
	case strings.HasPrefix(value, "0000-00-00") || strings.HasPrefix(value, "0001-01-01"): // MySQL's and Go's "never"
		return nothing
	case timeShape.MatchString(value):
		return yes
	}
	return unclear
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
