// Package httpcall holds what the HTTP providers share: telling whether a failed
// request may have arrived, and reading replies without giving secrets away.
package httpcall

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"notifyctl/channels"
)

const (
	// maxRetryAfter keeps an absurd header from overflowing a Duration.
	maxRetryAfter  = 24 * time.Hour
	connectTimeout = 10 * time.Second
	// A shorter piece of a URL is a word such as "send", and no secret by itself.
	minSecretBytes = 6
)

// NewTransport is for a host that the operator has chosen, and this many requests at once.
func NewTransport(concurrency int) *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		ForceAttemptHTTP2:   true,
		// Without pings, every request would keep choosing a shared connection that has silently died.
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
		MaxIdleConnsPerHost: concurrency,
		IdleConnTimeout:     30 * time.Second,
	}
}

// ParseURL reports false unless the text is an absolute http or https URL.
func ParseURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && u.Hostname() != "" && (u.Scheme == "https" || u.Scheme == "http")
}

// Secrets lists the pieces of a secret URL, since servers quote the path alone, or with its slashes escaped.
func Secrets(u *url.URL) []string {
	password, _ := u.User.Password()
	pieces := strings.FieldsFunc(u.RequestURI()+"/"+u.Path, func(r rune) bool { return strings.ContainsRune("/?&=", r) })
	return slices.DeleteFunc(append(pieces, u.RequestURI(), password), func(piece string) bool { return len(piece) < minSecretBytes })
}

// Progress records how far a request got.
type Progress struct {
	connected atomic.Bool
}

// Watch returns a context that reports the progress of the request made with it.
func Watch(ctx context.Context) (context.Context, *Progress) {
	progress := new(Progress)
	// The write hooks can fire after Do has returned; only GotConn is sure to come before the first byte.
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { progress.connected.Store(true) }}
	return httptrace.WithClientTrace(ctx, trace), progress
}

// Unanswered is the result of a request that got err in place of an answer. ctx is the caller's.
// The Reason is unscrubbed, and lacks its subject.
func (p *Progress) Unanswered(ctx context.Context, err error) channels.Result {
	switch {
	case p.connected.Load():
		return channels.Result{Outcome: channels.Unknown, Reason: "gave no answer: " + Cause(err)}
	case errors.Is(ctx.Err(), context.Canceled):
		return channels.Result{Outcome: channels.Withdrawn}
	}
	return channels.Result{Outcome: channels.Unavailable, Reason: "cannot be reached: " + Cause(err)}
}

// NoRedirects is an http.Client's CheckRedirect that hands back the 3xx itself.
func NoRedirects(*http.Request, []*http.Request) error {
	return http.ErrUseLastResponse
}

// TimedOut reports whether err means that the other side stayed silent.
func TimedOut(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

// Cause words a client's error without the URL that net/http puts in it.
func Cause(err error) string {
	if TimedOut(err) {
		return "timed out"
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err.Error()
	}
	return err.Error()
}

// RetryAfter reads a header that holds seconds or a date. It is zero if absent, past or unreadable.
func RetryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseFloat(strings.TrimSpace(value), 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(date), 0), maxRetryAfter)
	}
	return 0
}
