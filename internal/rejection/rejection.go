// Package rejection classifies the text with which another server rejects mail, in a reply or in a bounce.
// It recognises only wordings that leave no doubt.
//
// The functions take words as Plain returns them. A detail is an enhanced code of RFC 3463 without its class, such as 1.1.
package rejection

import (
	"regexp"
	"slices"
	"strings"
)

var (
	quotedName = regexp.MustCompile(`\S*@\S*|\S+://\S+`)

	pace = regexp.MustCompile(`\brate([ _-]?limit|\b)|throttl|slow down|too (fast|quickly|frequent|busy|much mail)|` +
		`too many (\w+ )?(requests|messages|e?-?mails)|per (second|minute)`)
	// Slowing down does not help against a spent quota or a bad reputation.
	noPace = regexp.MustCompile(`quota|daily|monthly|per (day|month)|(bounce|complaint|spam) rate`)

	ourAccount = regexp.MustCompile(`\bauth|submission|outgoing|outbound|your account|\bsending\b|\brelay(ing)?( access| denied| not|$)`)

	closure = regexp.MustCompile(`disabled|inactive|deactivated|suspended|discontinued`)
	nobody  = regexp.MustCompile(`(no such|unknown|non-?existent) (user|recipient|mailbox)\b|unrouteable address|no mailbox here|` +
		`(user|recipient|mailbox) (is |was )?(unknown|not ?found|(does not|doesn't) exist)`)
)

// Plain is the text on one line and in lower case, without addresses and links, since anyone can choose those.
func Plain(text string) string {
	return strings.Join(strings.Fields(strings.ToLower(quotedName.ReplaceAllString(text, ""))), " ")
}

// AboutRate reports whether the words ask us to send more slowly.
func AboutRate(words string) bool {
	return pace.MatchString(words) && !noPace.MatchString(words)
}

// AboutUs reports whether the words are about our own account or our right to send.
func AboutUs(words string) bool { return ourAccount.MatchString(words) }

// AboutNobody reports whether the words say that the recipient does not exist.
func AboutNobody(words string) bool { return nobody.MatchString(words) }

// DeadAddress reports whether the detail says that the address does not exist. For 2.1 the words must agree, because
// Google also gives that for a mailbox that gets too much mail, and relays give it for a sender's closed account.
func DeadAddress(detail, words string) bool {
	if detail == "2.1" {
		return closure.MatchString(words) && !AboutUs(words)
	}
	return slices.Contains([]string{"1.1", "1.2", "1.3", "1.6", "1.10"}, detail)
}

// BadSender reports whether the detail blames the sender's address.
func BadSender(detail string) bool { return detail == "1.7" || detail == "1.8" || detail == "7.27" }

// TooLarge reports whether the detail blames the message's size.
func TooLarge(detail string) bool { return detail == "2.3" || detail == "3.4" }
