package resend

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"notifyctl/channels"
	"notifyctl/channels/internal/httpcall"
	"notifyctl/internal/rejection"
)

// refusal is the body of an error. Neither the status nor the name alone says whose fault it is.
type refusal struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

// classify leaves the Reason unscrubbed.
func (c *call) classify(ctx context.Context) channels.Result {
	switch {
	case c.err == nil:
		return channels.Result{Outcome: channels.Accepted}
	case c.status >= http.StatusMultipleChoices:
		return c.classifyRefusal()
	case c.status != 0:
		reason := fmt.Sprintf("Resend answered %d, but the rest was cut off or unreadable", c.status)
		return channels.Result{Outcome: channels.Unknown, Reason: reason}
	}
	result := c.progress.Unanswered(ctx, c.err)
	if result.Reason != "" {
		result.Reason = "Resend " + result.Reason
	}
	return result
}

func (c *call) classifyRefusal() channels.Result {
	r := c.refusal()
	result := channels.Result{
		Reason:     strings.TrimSpace(fmt.Sprintf("Resend %d %s", c.status, r.Name)) + ": " + r.Message,
		RetryAfter: httpcall.RetryAfter(c.header.Get("Retry-After")),
	}
	switch {
	case c.status == http.StatusInternalServerError:
		result.Outcome, result.Replay = channels.Unknown, channels.ReplayMayBeCached
	case c.status == http.StatusConflict && r.Name == "invalid_idempotent_request":
		result.Outcome, result.Replay = channels.Unknown, channels.ReplayUseless
	case c.status > http.StatusInternalServerError, c.status == http.StatusConflict, c.status == http.StatusRequestTimeout:
		result.Outcome = channels.Unknown
	case r.mentions("quota"):
		result.Outcome = channels.Unavailable
	case c.status == http.StatusTooManyRequests, rejection.AboutRate(r.words()):
		result.Outcome = channels.Throttled
		result.RetryAfter = cmp.Or(result.RetryAfter, httpcall.RetryAfter(c.header.Get("Ratelimit-Reset")))
	case c.status == http.StatusUnprocessableEntity:
		verdict := r.ofOneMail()
		result.Outcome, result.NamesSender, result.NamesContent = verdict.Outcome, verdict.NamesSender, verdict.NamesContent
	case isAboutAccess(c.status), !r.namesSender() && (r.mentions("api key") || r.mentions("api_key")):
		result.Outcome = channels.Unavailable
	default:
		result.Outcome, result.NamesSender = channels.Refused, r.namesSender()
	}
	return result
}

// isAboutAccess is true of a bad key, and of what a wrong base URL or proxy answers.
func isAboutAccess(status int) bool {
	return status < http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusNotFound ||
		status == http.StatusMethodNotAllowed || status == http.StatusProxyAuthRequired
}

// ofOneMail is the verdict on a mail that failed Resend's validation.
func (r refusal) ofOneMail() channels.Result {
	switch {
	case r.namesField("from"):
		return channels.Result{Outcome: channels.Refused, NamesSender: true}
	case r.namesField("to"):
		return channels.Result{Outcome: channels.Rejected}
	case r.namesContent():
		return channels.Result{Outcome: channels.Rejected, NamesContent: true}
	}
	return channels.Result{Outcome: channels.Refused, NamesSender: r.namesSender()}
}

func (r refusal) namesContent() bool {
	return r.Name == "invalid_attachment" || slices.ContainsFunc([]string{"subject", "html", "text", "attachments"}, r.namesField)
}

func (r refusal) namesSender() bool {
	return r.namesField("from") || r.mentions("from_address") || r.mentions("domain") || r.mentions("emails from")
}

// domainOf returns the first of these mails' From domains that the refusal names as a word of its own, or "".
func (r refusal) domainOf(messages []channels.Message) string {
	words := strings.Fields(strings.ToLower(r.Message))
	for i, word := range words {
		words[i] = strings.Trim(word, "`'\"().,:;")
	}
	for _, message := range messages {
		if _, domain, _ := strings.Cut(message.Sender(), "@"); domain != "" && slices.Contains(words, domain) {
			return domain
		}
	}
	return ""
}

// refusal falls back on the status, since a proxy's error page is not worth keeping.
func (c *call) refusal() refusal {
	var r refusal
	if err := json.Unmarshal(c.body, &r); err != nil || r.Message == "" {
		r.Message = http.StatusText(c.status)
	}
	return r
}

func (r refusal) words() string { return rejection.Plain(r.Name + " " + r.Message) }

func (r refusal) mentions(phrase string) bool { return strings.Contains(r.words(), phrase) }

// namesField finds `to`, "to", 'to' and paths such as `emails[3].to[0]`, but not `reply_to` or the English word.
func (r refusal) namesField(field string) bool {
	for _, quote := range []string{"`", `"`, "'"} {
		for _, form := range []string{quote + field + quote, quote + field + "[", "]." + field + quote, "]." + field + "["} {
			if strings.Contains(r.Message, form) {
				return true
			}
		}
	}
	return false
}

// advertisedRate reads the leading number, since the header's draft standard allows "10, 10;w=1".
func (c *call) advertisedRate() float64 {
	value := c.header.Get("Ratelimit-Limit")
	if end := strings.IndexAny(value, ",; "); end >= 0 {
		value = value[:end]
	}
	limit, err := strconv.ParseUint(value, 10, 32)
	if err != nil {
		return 0
	}
	return float64(limit)
}
