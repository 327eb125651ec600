package resend

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"notifyctl/channels"
	"notifyctl/channels/internal/httpcall"
)

const maxReplyBytes = 1 << 20

// call is one request as it really went. The SDK drops the status, the error's name and the headers.
type call struct {
	// status is zero when no answer came.
	status int
	header http.Header
	body   []byte
	// err is the SDK's verdict.
	err      error
	progress *httpcall.Progress
}

type callKey struct{}

// perform runs one SDK request under a deadline, and records it.
func perform(ctx context.Context, request func(context.Context) error) *call {
	c := new(call)
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, callKey{}, c), requestTimeout)
	defer cancel()
	ctx, c.progress = httpcall.Watch(ctx)
	c.err = request(ctx)
	return c
}

// recorder fills in the call that a request's context carries.
type recorder struct {
	next http.RoundTripper
}

func (r recorder) RoundTrip(request *http.Request) (*http.Response, error) {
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

var errSendOnlyKey = errors.New("RESEND_API_KEY may only send; give this command a full-access key")

// look performs a request that only reads. Its result is Accepted or Throttled, unless there is an error.
func (s *Sender) look(ctx context.Context, request func(context.Context) error) (channels.Result, error) {
	call := perform(ctx, request)
	result := call.classify(ctx)
	result.AdvertisedRate, result.Reason = call.advertisedRate(), channels.Scrub(result.Reason, s.api.ApiKey)
	switch {
	case result.Outcome == channels.Accepted, result.Outcome == channels.Throttled:
		return result, nil
	case ctx.Err() != nil:
		return result, fmt.Errorf("no answer from Resend: %w", ctx.Err())
	case call.refusal().Name == "restricted_api_key":
		return result, errSendOnlyKey
	}
	return result, errors.New(result.Reason)
}
