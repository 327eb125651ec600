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
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// maxRetryAfter keeps an absurd header from overflowing a Duration.
const maxRetryAfter = 24 * time.Hour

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

// MayHaveArrived is false only when nothing can have been written.
func (p *Progress) MayHaveArrived() bool {
	return p.connected.Load()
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
