package push

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	webpush "github.com/SherClockHolmes/webpush-go"

	"notifyctl/channels"
	"notifyctl/channels/internal/httpcall"
)

const maxReplyBytes = 4 << 10

var (
	errWithdrawn = errors.New("withdrawn")
	// tokenLike catches a secret that a service echoes re-encoded, or that our limit cut in two.
	tokenLike = regexp.MustCompile(`[\w%+-]{28,}`)
)

// call is one message's request. It is the HTTP client that webpush-go is given.
type call struct {
	client       *http.Client
	request      channels.Request
	endpoint     *url.URL
	origin       *origin
	subscription *webpush.Subscription
	// progress is nil until the request is made.
	progress *httpcall.Progress
}

// Do makes the request that webpush-go has encrypted, and reads a bounded reply.
func (c *call) Do(request *http.Request) (*http.Response, error) {
	if !c.request.MayProceed(request.Context()) {
		return nil, errWithdrawn
	}
	request.Header.Set("Authorization", c.origin.authorization(request.Header.Get("Authorization")))
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	defer cancel()
	ctx, c.progress = httpcall.Watch(ctx)
	began := time.Now()
	response, err := c.client.Do(request.WithContext(ctx))
	if err != nil {
		c.origin.record(began, httpcall.TimedOut(err))
		return nil, err
	}
	// The status is the verdict, whatever becomes of the words after it.
	words, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	c.origin.record(began, httpcall.TimedOut(err))
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(words))
	return response, nil
}

func (c *call) classifyError(ctx context.Context, err error) channels.Result {
	switch {
	case errors.Is(err, errWithdrawn):
		return channels.Result{Outcome: channels.Withdrawn}
	case c.progress == nil:
		return c.result(channels.Rejected, "has a subscription that we cannot encrypt for")
	}
	failed := c.progress.Unanswered(ctx, err)
	switch {
	case failed.Outcome == channels.Withdrawn:
		return failed
	case failed.Outcome == channels.Unknown:
		return c.result(channels.Unknown, failed.Reason)
	case errors.Is(err, errGuarded):
		return c.result(channels.Rejected, "is "+errGuarded.Error())
	}
	// One service out of reach says nothing about the others.
	return c.result(channels.Refused, failed.Reason)
}

func (c *call) classifyReply(response *http.Response) channels.Result {
	status := response.StatusCode
	if status/100 == 2 {
		// The Location that a service gives the message is as secret as the endpoint.
		return channels.Result{Outcome: channels.Accepted, ProviderID: c.endpoint.Hostname() + " " + strconv.Itoa(status)}
	}
	words, _ := io.ReadAll(response.Body)
	if len(bytes.TrimSpace(words)) == 0 {
		words = []byte(http.StatusText(status))
	}
	result := c.result(channels.Rejected, "answered "+strconv.Itoa(status)+": "+string(words))
	retryAfter := httpcall.RetryAfter(response.Header.Get("Retry-After"))
	switch {
	case status == http.StatusNotFound, status == http.StatusGone:
		result.Gone = true
	case status == http.StatusRequestEntityTooLarge:
		result.NamesContent = true
	// Windows throttles with 406.
	case status == http.StatusTooManyRequests, status == http.StatusNotAcceptable:
		result.Outcome, result.RetryAfter = channels.TryLater, retryAfter
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		result.Outcome, result.RetryAfter = channels.Refused, retryAfter
	}
	return result
}

// result names the service, and nothing else of the subscription.
func (c *call) result(outcome channels.Outcome, what string) channels.Result {
	secrets := append(c.request.Content(), c.subscription.Endpoint, c.subscription.Keys.Auth, c.subscription.Keys.P256dh)
	secrets = append(secrets, httpcall.Secrets(c.endpoint)...)
	what = tokenLike.ReplaceAllString(channels.Scrub(what, secrets...), "[redacted]")
	return channels.Result{Outcome: outcome, Reason: channels.Scrub("push service " + c.endpoint.Hostname() + " " + what)}
}
