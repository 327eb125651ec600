// Package webhook serves a declared channel: it posts each alert to the operator's own endpoint,
// signed as Standard Webhooks.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"notifyctl/channels"
	"notifyctl/channels/internal/httpcall"
)

const (
	defaultConcurrency = 8
	requestTimeout     = 15 * time.Second
	maxReplyBytes      = 4 << 10
)

// Config is what New needs.
type Config struct {
	// Name is the channel's, as the kinds file declares it.
	Name string
	// URL is as secret as Secret: for a chat's hook it is the only credential.
	URL string
	// Secret is base64, with or without whsec_ before it.
	Secret string
	// Concurrency is the number of requests in flight; zero for the default.
	Concurrency int
}

// Sender is one declared channel's provider.
type Sender struct {
	name        string
	endpoint    *url.URL
	signer      *standardwebhooks.Webhook
	client      *http.Client
	concurrency int
	secrets     []string
}

// Setting is the name of one of a channel's settings, such as NOTIFY_CHANNEL_SMS_URL for "sms" and "URL".
func Setting(channel, suffix string) string {
	return "NOTIFY_CHANNEL_" + strings.ToUpper(channel) + "_" + suffix
}

// New checks the configuration and connects to nothing.
func New(config Config) (*Sender, error) {
	rawURL, secret := strings.TrimSpace(config.URL), strings.TrimSpace(config.Secret)
	if rawURL == "" {
		return nil, fmt.Errorf("%s is not set; set it to the endpoint that serves the channel %s", Setting(config.Name, "URL"), config.Name)
	}
	endpoint, ok := httpcall.ParseURL(rawURL)
	if !ok {
		return nil, fmt.Errorf("%s is not an http or https URL", Setting(config.Name, "URL"))
	}
	const hint = "`echo whsec_$(openssl rand -base64 32)` makes one"
	if secret == "" {
		return nil, fmt.Errorf("%s is not set; %s", Setting(config.Name, "SECRET"), hint)
	}
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, fmt.Errorf("%s is not whsec_ followed by base64; %s", Setting(config.Name, "SECRET"), hint)
	}
	concurrency := cmp.Or(config.Concurrency, defaultConcurrency)
	return &Sender{
		name:        config.Name,
		endpoint:    endpoint,
		signer:      signer,
		client:      &http.Client{Transport: httpcall.NewTransport(concurrency), CheckRedirect: httpcall.NoRedirects},
		concurrency: concurrency,
		secrets:     append(httpcall.Secrets(endpoint), rawURL, endpoint.Host, endpoint.Hostname(), strings.TrimPrefix(secret, "whsec_")),
	}, nil
}

// Limits has no KeyLifetime: an endpoint may drop repeats by their webhook-id, but we cannot know that it does.
func (s *Sender) Limits() channels.Limits {
	return channels.Limits{PerRequest: 1, InFlight: s.concurrency}
}

// Send posts the request's one message.
func (s *Sender) Send(ctx context.Context, request channels.Request) channels.Result {
	if !request.MayProceed(ctx) {
		return channels.Result{Outcome: channels.Withdrawn}
	}
	result := s.post(ctx, request.Messages[0])
	if result.Reason != "" {
		words := channels.Scrub(result.Reason, append(request.Content(), s.secrets...)...)
		result.Reason = channels.Scrub(Setting(s.name, "URL") + " " + words)
	}
	return result
}

// post leaves the Reason unscrubbed, and without its subject.
func (s *Sender) post(ctx context.Context, message channels.Message) channels.Result {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ctx, progress := httpcall.Watch(ctx)
	request, err := s.sign(ctx, message)
	if err != nil {
		return channels.Result{Outcome: channels.Refused, Reason: "was not asked: " + httpcall.Cause(err)}
	}
	response, err := s.client.Do(request)
	if err != nil {
		return progress.Unanswered(ctx, err)
	}
	defer response.Body.Close()
	return s.classify(response)
}

func (s *Sender) sign(ctx context.Context, message channels.Message) (*http.Request, error) {
	body, err := encodePayload(message.Alert)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := s.signer.Sign(message.ID, now, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "notifyctl")
	request.Header.Set(standardwebhooks.HeaderWebhookID, message.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

func (s *Sender) classify(response *http.Response) channels.Result {
	// The status is the verdict, whatever becomes of the words after it.
	words, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	status := response.StatusCode
	if status/100 == 2 {
		return channels.Result{Outcome: channels.Accepted, ProviderID: s.name + " " + strconv.Itoa(status)}
	}
	result := channels.Result{
		Reason:     fmt.Sprintf("answered %d: %s", status, cmp.Or(string(bytes.TrimSpace(words)), http.StatusText(status))),
		RetryAfter: httpcall.RetryAfter(response.Header.Get("Retry-After")),
	}
	switch {
	case status < http.StatusBadRequest:
		// A redirect's page would show where the endpoint has moved.
		result.Outcome, result.Reason = channels.Unavailable, fmt.Sprintf("answered %d, and redirects are not followed", status)
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusNotFound:
		result.Outcome = channels.Unavailable
	case status == http.StatusTooManyRequests:
		result.Outcome = channels.Throttled
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		result.Outcome = channels.Refused
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge,
		status == http.StatusUnsupportedMediaType, status == http.StatusUnprocessableEntity:
		result.Outcome, result.NamesContent = channels.Rejected, true
	default:
		result.Outcome = channels.Rejected
	}
	return result
}

// Check only connects: any request might reach a person.
func (s *Sender) Check(ctx context.Context) (unchecked string, err error) {
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: s.endpoint}); proxy != nil {
		return "whether the endpoint, behind a proxy, can be reached and takes the secret", nil
	}
	address := net.JoinHostPort(s.endpoint.Hostname(), cmp.Or(s.endpoint.Port(), s.endpoint.Scheme))
	socket, err := (&net.Dialer{Timeout: requestTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", fmt.Errorf("%s cannot be reached: %s", Setting(s.name, "URL"), channels.Scrub(httpcall.Cause(err), s.secrets...))
	}
	return "whether the endpoint knows the path and takes the secret", socket.Close()
}

// Close drops the idle connections.
func (s *Sender) Close() {
	s.client.CloseIdleConnections()
}
