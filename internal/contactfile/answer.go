package contactfile

import (
	"regexp"
	"strings"
)

// answer is what a value says, apart from the column that it is in.
type answer int

const (
	unclear answer = iota
	nothing
	yes
	no
	wantsMail
	wantsNoMail
	deadAddress
	inactive // an opt-out only in a column about mail: a plan can be "cancelled" too
)

var answers = byKeyword(map[answer]string{
	nothing: "null nil none na nan nat ok",
	yes:     "true t yes y on x checked ja j oui si sim wahr waar vrai verdadero",
	no:      "false f no n off unchecked never nein nee non nao falsch onwaar faux falso",
	wantsMail: "subscribed subscriber resubscribed active aktiv actief actif activo enabled confirmed optedin optin granted " +
		"verified valid member customer trial trialing vip",
	wantsNoMail: "unsub unsubbed unsubscribe unsubscribed optout optedout blocklisted blacklisted suppressed complained complaint " +
		"spam spamcomplaint spamreport markedasspam junk donotemail donotmail donotcontact nonsubscribed notsubscribed " +
		"neversubscribed abgemeldet afgemeld uitgeschreven desabonne desinscrit",
	deadAddress: "cleaned bounce bounced hardbounce hardbounced unreachable undeliverable",
	inactive: "cancelled canceled inactive inaktiv inactief inactif inactivo disabled deactivated blocked archived deleted removed " +
		"revoked denied withdrawn invalid pending unconfirmed transactional",
})

func byKeyword[Meaning comparable](lists map[Meaning]string) map[string]Meaning {
	index := map[string]Meaning{}
	for meaning, keywords := range lists {
		for keyword := range strings.FieldsSeq(keywords) {
			index[keyword] = meaning
		}
	}
	return index
}

var (
	optOutPhrase = regexp.MustCompile(`^(email|user|globally|auto)?(unsubscribe|optedout|(block|black)list)`)
	// timeShape takes 2026-02-11, 11.2.26 and Feb 11, 2026, and Excel's and Unix's day and second counts.
	timeShape = regexp.MustCompile(`\d[-/.]\d\d?[-/.]\d|\d{5}|\b(19|20)\d\d\b|\d-\pL{3}-\d\d`)
	// onlyTimeWords keeps "withdrawn 2026-02-11" from passing as the time of a consent.
	onlyTimeWords = regexp.MustCompile(`(?i)^(\PL|\d(t|z|st|nd|rd|th|[ap]m)|\b([ap]m|at|utc|gmt|[a-z]{1,2}[sd]t|[cew]et|` +
		`(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*)\b)+$`)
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
	case strings.Contains(key, "hardbounce"):
		return deadAddress
	case optOutPhrase.MatchString(key):
		return wantsNoMail
	case strings.HasPrefix(value, "0000-00-00") || strings.HasPrefix(value, "0001-01-01"): // MySQL's and Go's "never"
		return nothing
	case timeShape.MatchString(value) && onlyTimeWords.MatchString(value):
		return yes
	}
	return unclear
}
