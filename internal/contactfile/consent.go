package contactfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// topic is what a header says that its column is about.
type topic int

const (
	aboutAnything   topic = iota // any other column: only a value such as "unsubscribed" raises a question
	aboutOther                   // SMS, payments, a link: never about consent to e-mail
	aboutOptOut                  // Unsubscribed: yes opts out
	aboutBounce                  // CLEAN_TIME: yes means that it bounced
	aboutOptIn                   // Subscribed: no opts out
	aboutPreference              // Newsletter: no opts out, and it may also say "weekly"
	aboutStatus                  // Status: the value decides, as "active" or "unsubscribed"
)

// These are parts of a header's match key.
const (
	neutralWords = `(?:is|has|of|from|to|for|by|at|on|date|time|all|global|status|state|reason|type|campaign|e?mails?|marketing|` +
		`newsletters?|emailsms|accepts?|allows?|receives?|wants)*`
	bounceWords = `(hard)?bounced?|clean(ed|time)|undeliverable|unreachable`
	optOutWords = `unsub(scribed?|scription|bed)?|opt(ed)?out|(block|black|deny)list(ed)?|suppress(ed|ions?)|` +
		`do(no|n)t(e?mail|contact|send)|^no(e?mails?|newsletter|marketing)|^dn[ce]$|complain(ed|t)|spam(complaint|report)|` +
		`markedasspam|emails?(disabled|blocked)|abgemeldet|afgemeld|uitgeschreven|desabonne|desinscrit`
	optInWords = `subscribed|opt(ed)?in|consent|e?mailable|` +
		`(accepts?|allows?|receives?|wants|can|may|okto)(e?mails?|marketing|contact)|` +
		`(email(subscription)?|marketing|newsletter|subscriber)status`
	preferenceWords = `newsletter|marketing|subscriber?|mailinglist|emailsubscription`
)

// wholeHeader matches a header that has one of the words, and otherwise only neutral ones.
func wholeHeader(words string) *regexp.Regexp {
	return regexp.MustCompile("^" + neutralWords + "(" + words + ")" + neutralWords + "$")
}

// A header is certain only if all of its words are known: "Directory opt-out" may be about anything.
var topics = []struct {
	header  *regexp.Regexp
	topic   topic
	certain bool
}{
	{wholeHeader(bounceWords), aboutBounce, true},
	{wholeHeader(optOutWords), aboutOptOut, true},
	{wholeHeader(optInWords), aboutOptIn, true},
	{wholeHeader(preferenceWords), aboutPreference, true},
	{regexp.MustCompile(`^(subscription|contact|list)?(status|state|statut|estado|stato)$`), aboutStatus, true},
	{regexp.MustCompile(optOutWords + `|hardbounce|bounced`), aboutOptOut, false},
	{wholeHeader(`cancell?ed|inactive|disabled|deactivated|blocked|archived|deleted|removed`), aboutOptOut, false},
	{regexp.MustCompile(optInWords + `|` + preferenceWords + `|einwilligung|nieuwsbrief|toestemming`), aboutPreference, false},
	{wholeHeader(`active|enabled|confirmed|subscription|(contact|send)(by|via)?e?mail|e?mail(notifications|updates)|e?mail$`), aboutPreference, false},
	{regexp.MustCompile(`status$`), aboutStatus, false},
}

// These match a header's snake_case.
var (
	otherTopic = regexp.MustCompile(`(^|_)(sms|text|phone|mobile|calls?|fax|whats_?app|push|postal|tracking|cookies?|` +
		`photos?|payments?|orders?|invoices?)(_|$)`)
	technicalDetail = regexp.MustCompile(`_(url|link|token|code|id|ip|title|source|method|count|rate)$|(^|_)soft_?bounce`)
	detail          = regexp.MustCompile(`(reason|suppressions|campaign|by|type)$`)
)

// consentColumn reads one column's values for signs that someone must get no mail, and collects its doubts.
type consentColumn struct {
	header  string
	topic   topic
	certain bool
	detail  bool // any value at all counts, as under "Unsubscribe reason"

	answered bool     // the user has said what the doubtful values mean
	optOuts  []string // the match keys of those that do opt out

	doubts        []doubt // values that may be an opt-out
	unknown       []doubt // values whose meaning we do not know
	hasMailStatus bool    // the column has had a value such as "active"
}

type doubt struct {
	line  int
	value string
}

func newConsentColumn(header string) *consentColumn {
	c := &consentColumn{header: header, detail: detail.MatchString(snakeCase(unbracketed(header)))}
	key, words := matchKey(header), snakeCase(header)
	if technicalDetail.MatchString(words) || otherTopic.MatchString(words) && !strings.Contains(key, "email") {
		c.topic = aboutOther
		return c
	}
	for _, known := range topics {
		if known.header.MatchString(key) {
			c.topic, c.certain = known.topic, known.certain
			break
		}
	}
	// A value under "Bounce reason" may be only a full mailbox, and one under "Newsletter type" may be anything.
	if c.detail && c.topic != aboutOptOut && !strings.HasPrefix(strings.TrimPrefix(key, "email"), "hard") {
		c.certain = false
	}
	return c
}

// isOnlyConsent reports whether the column holds nothing but consent. Such a column becomes no attribute, which would go stale.
func (c *consentColumn) isOnlyConsent() bool {
	return c.certain && (c.topic == aboutOptOut || c.topic == aboutBounce || c.topic == aboutOptIn)
}

// note marks the row if the value certainly opts it out, and remembers a value that only may.
func (c *consentColumn) note(row *Row, value string) error {
	if value == "" || c.topic == aboutOther {
		return nil
	}
	if c.optOuts != nil && slices.Contains(c.optOuts, matchKey(value)) {
		row.OptedOut = true
		return nil
	}
	switch meaning := c.meaning(value); {
	case meaning == wantsMail:
		c.hasMailStatus = true
	case meaning == unclear && c.isOnlyConsent() && !c.answered:
		return fmt.Errorf("cannot tell whether %.40q in column %q is an opt-out; add --opt-out %q if it is, or --keep %[2]q if not",
			value, c.header, c.header+"="+value)
	case meaning == unclear:
		c.unknown = remember(c.unknown, doubt{row.Line, value})
	case meaning == nothing:
	case !c.certain || meaning == inactive:
		c.doubts = remember(c.doubts, doubt{row.Line, value})
	default:
		c.hasMailStatus = true
		row.OptedOut = row.OptedOut || meaning == wantsNoMail
		row.Bounced = row.Bounced || meaning == deadAddress
	}
	return nil
}

// meaning is what a value says under this header. It is never a bare yes or no.
func (c *consentColumn) meaning(value string) answer {
	if c.topic == aboutAnything {
		const longestWord = 20
		if len(value) <= longestWord && slices.Contains([]answer{wantsNoMail, deadAddress}, answers[matchKey(value)]) {
			return wantsNoMail
		}
		return nothing
	}
	said := interpret(value)
	negative := c.topic == aboutOptOut || c.topic == aboutBounce
	affirmed := said == yes || said == inactive || said == unclear && c.detail
	switch {
	case c.topic == aboutBounce && affirmed:
		return deadAddress
	case c.topic == aboutOptOut && affirmed, c.topic == aboutOptIn && said == inactive, !negative && c.topic != aboutStatus && said == no:
		return wantsNoMail
	case c.topic == aboutStatus && said == no:
		return inactive
	case said == yes || said == no:
		return nothing
	}
	return said
}

func remember(doubts []doubt, next doubt) []doubt {
	const most = 8
	if len(doubts) == most || slices.ContainsFunc(doubts, func(d doubt) bool { return strings.EqualFold(d.value, next.value) }) {
		return doubts
	}
	return append(doubts, next)
}

// question asks about the column's doubtful values, once the whole file has been read.
func (c *consentColumn) question() error {
	doubts := c.doubts
	// In a column that also has "active" or "unsubscribed", an unknown value may be another tool's word for an opt-out.
	if c.topic == aboutStatus && c.certain && c.hasMailStatus || c.topic == aboutOptOut {
		doubts = slices.Concat(doubts, c.unknown)
	}
	if c.answered || len(doubts) == 0 {
		return nil
	}
	values := make([]string, len(doubts))
	for i, d := range doubts {
		values[i] = fmt.Sprintf("%.40q", d.value)
	}
	field := cmp.Or(map[topic]use{aboutOptOut: useUnsubscribed, aboutBounce: useBounced}[c.topic], useSubscribed)
	ifSo := fmt.Sprintf("--map %q", string(field)+"="+c.header)
	if c.topic == aboutAnything || len(c.unknown) > 0 {
		ifSo = fmt.Sprintf("--opt-out %q (once for each such value)", c.header+"="+doubts[0].value)
	}
	return fmt.Errorf("line %d: does %s in column %q mean that they want no mail? If so, add %s; if not, --keep %[3]q, or --ignore %[3]q "+
		"to leave the whole column unread", doubts[0].line, strings.Join(values, " or "), c.header, ifSo)
}
