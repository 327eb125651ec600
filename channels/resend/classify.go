package resend

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"notifyctl/channels"
	"notifyctl/channels/internal/httpcall"
)

// refusal is the body of an error. Neither the status nor the name alone says whose fault it is.
type refusal struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

// classify leaves the Reason unscrubbed.
func (c *call) classify() channels.Result {
	switch {
	case c.err == nil:
		return channels.Result{Outcome: channels.Accepted}
	case c.status >= http.StatusMultipleChoices:
		return c.classifyRefusal()
	case c.status != 0:
		return channels.Result{Outcome: channels.Unknown, Reason: fmt.Sprintf("Resend answered %d, but the rest was cut off or unreadable", c.status)}
	case c.progress.MayHaveArrived():
		return channels.Result{Outcome: channels.Unknown, Reason: "no answer from Resend: " + httpcall.Cause(c.err)}
	case c.cancelled:
		return channels.Result{Outcome: channels.Withdrawn}
	}
	return channels.Result{Outcome: channels.Unavailable, Reason: "cannot reach Resend: " + httpcall.Cause(c.err)}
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
	case c.status == http.StatusTooManyRequests && !r.mentions("quota"):
		result.Outcome = channels.Throttled
		result.RetryAfter = cmp.Or(result.RetryAfter, httpcall.RetryAfter(c.header.Get("Ratelimit-Reset")))
	case c.status == http.StatusUnprocessableEntity && r.namesField("to"):
		result.Outcome = channels.Rejected
	case isAboutContent(c.status) && !r.mentions("api key") && !r.mentions("api_key"):
		result.Outcome, result.BlamesSetup = channels.TryLater, r.namesField("from") || r.Name == "invalid_from_address"
	default:
		// The key, the domain or the quota; or, for a redirect or a 404, the base URL.
		result.Outcome = channels.Unavailable
	}
	return result
}

func isAboutContent(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge ||
		status == http.StatusUnprocessableEntity || status == http.StatusUnavailableForLegalReasons
}

// refusal falls back on the status, since a proxy's error page is not worth keeping.
func (c *call) refusal() refusal {
	var r refusal
	if err := json.Unmarshal(c.body, &r); err != nil || r.Message == "" {
		r.Message = http.StatusText(c.status)
	}
	return r
}

func (r refusal) mentions(words string) bool {
	return strings.Contains(r.Name, words) || strings.Contains(strings.ToLower(r.Message), words)
}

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
