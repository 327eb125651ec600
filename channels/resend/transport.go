package resend

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"notifyctl/channels/internal/httpcall"
)

const (
	connectTimeout = 10 * time.Second
	maxReplyBytes  = 1 << 20
)

// call is one request as it really went. The SDK drops the status, the error's name and the headers.
type call struct {
	// status is zero when no answer came.
	status int
	header http.Header
	body   []byte
	// err is the SDK's verdict.
	err       error
	cancelled bool
	progress  *httpcall.Progress
}

type callKey struct{}

// perform runs one SDK request under a deadline, and records it.
func perform(ctx context.Context, request func(context.Context) error) *call {
	c := new(call)
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, callKey{}, c), requestTimeout)
	defer cancel()
	ctx, c.progress = httpcall.Watch(ctx)
	c.err = request(ctx)
	c.cancelled = errors.Is(ctx.Err(), context.Canceled)
	return c
}

func newTransport(concurrency int) *http.Transport {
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

// recorder fills in the call that a request's context carries.
type recorder struct {
	next http.RoundTripper
}

func (r recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	request, err := sizedOnce(request)
	if err != nil {
		return nil, err
	}
	response, err := r.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	_ = response.Body.Close()
	if c, ok := request.Context().Value(callKey{}).(*call); ok {
		c.status, c.header, c.body = response.StatusCode, response.Header, body
	}
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// sizedOnce gives the body the length that the SDK omits, and no way to be read again.
// net/http silently repeats a POST with an Idempotency-Key if it can, and the answer
// to the repeat, a 429 say, would hide that the first may have arrived.
func sizedOnce(request *http.Request) (*http.Request, error) {
	if request.Body == nil {
		return request, nil
	}
	var body bytes.Buffer
	_, err := io.Copy(&body, request.Body)
	if err = errors.Join(err, request.Body.Close()); err != nil {
		return nil, err
	}
	sized := request.Clone(request.Context())
	sized.Body, sized.ContentLength, sized.GetBody = io.NopCloser(&body), int64(body.Len()), nil
	return sized, nil
}
