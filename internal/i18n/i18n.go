// Package i18n is the catalogue of what notifyctl itself says to recipients, and picks their language.
package i18n

import "strings"

// Words are our own words in one language. They are plain text. Each {name} in them is for [Fill].
type Words struct {
	// Language is a tag such as de.
	Language string

	// In mail.
	Open, Unsubscribe, NoSubject string
	// A digest of {count} items, which is two or more, and its last line if {count} are not listed.
	DigestSubject, DigestMore string

	// The page that asks before unsubscribing from one {kind}, or from all that a {sender} may leave out.
	AskKind, AskAll string
	// ThisSender stands for a sender without a name.
	ThisSender string
	// What it says afterwards.
	Unsubscribed, StoppedKind, StoppedAll, RequiredStillComes string
	// What its choices do not reach: other tenants' mail, and the state of a person who has moved.
	OthersStillCome, Moved string
	// Its checkboxes, of which Rest is the last.
	Preferences, StopAll, Choose, Rest, RestCovers, Save, Saved string
	// What it notes about a checkbox.
	Suppressed, IsRequired, HasNoEmail, OffElsewhere, OffInWorkspace, IsFallback string
	// What it says when it cannot help.
	BadLink, BadLinkHint, Trouble, TroubleHint string
}

var catalogued = NewSet(catalogue)

// For returns the words for the first of the locales that the catalogue has, or else English.
func For(locales ...string) *Words {
	if found, ok := catalogued.Pick(locales...); ok {
		return found
	}
	return catalogue["en"]
}

// All returns the words of every language, by its tag.
func All() map[string]*Words { return catalogue }

// Canonical writes de-AT, de_AT and de_AT.UTF-8 alike, as de-at. It is empty for what is no locale.
func Canonical(locale string) string {
	const longestTag = 35
	tag, _, _ := strings.Cut(strings.TrimSpace(locale), ".")
	tag = strings.ToLower(strings.ReplaceAll(tag, "_", "-"))
	language, _, _ := strings.Cut(tag, "-")
	if len(language) < 2 || len(language) > 3 || len(tag) > longestTag || strings.ContainsFunc(tag, isForeignToTag) {
		return ""
	}
	return tag
}

func isForeignToTag(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' }

// Fill puts a value in place of a phrase's {name}. The result is plain text.
func Fill(phrase, name, value string) string {
	return strings.ReplaceAll(phrase, "{"+name+"}", value)
}
