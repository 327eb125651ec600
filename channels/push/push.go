// Package push sends Web Push notifications (RFC 8030, 8291 and 8292) to browsers.
package push

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"time"

	webpush "github.com/SherClockHolmes/webpush-go"

	"notifyctl/channels"
)

const (
	defaultConcurrency = 32
	requestTimeout     = 10 * time.Second
	// backlogRounds times the requests of one service may be inside the sender, so that several can hang at once.
	backlogRounds = 7
)

// Config is what New needs.
type Config struct {
	Keys KeyPair
	// Subject is a mailto: or https: contact for the push services.
	Subject string
	// AppURL is the origin whose root a push without a link opens.
	AppURL string
	// Allow lists where push may go, on any port, although it is not public.
	Allow []netip.Prefix
	// Concurrency is the number of requests in flight to each service; zero for the default.
	Concurrency int
	// RootCAs is nil for the system's.
	RootCAs *x509.CertPool
}

// Sender is the Web Push provider.
type Sender struct {
	keys        KeyPair
	subscriber  string
	home        string
	concurrency int
	client      *http.Client
	origins     origins
}

// New checks the keys and the subject, and connects to nothing.
func New(config Config) (*Sender, error) {
	if err := CheckSubject(config.Subject); err != nil {
		return nil, err
	}
	keys, err := config.Keys.normalized()
	if err != nil {
		return nil, err
	}
	config.Concurrency = cmp.Or(config.Concurrency, defaultConcurrency)
	return &Sender{
		keys: keys,
		// webpush-go adds mailto: even to a subject that has it.
		subscriber:  strings.TrimPrefix(config.Subject, "mailto:"),
		concurrency: config.Concurrency,
		home:        strings.TrimRight(config.AppURL, "/") + "/",
		client:      newClient(config),
		origins:     origins{width: config.Concurrency},
	}, nil
}

// Limits sets no rate: push services limit each subscription, not the sender.
func (s *Sender) Limits() channels.Limits {
	return channels.Limits{PerRequest: 1, InFlight: s.concurrency, Backlog: backlogRounds * s.concurrency, Independent: true}
}

// Check has nothing to add to New: a push service answers only to a real message.
func (s *Sender) Check(context.Context) (unchecked string, err error) {
	return "whether the push services take the key and the subject, which they say only to a real push", nil
}

// Close drops the idle connections.
func (s *Sender) Close() {
	s.client.CloseIdleConnections()
}

// Send sends the request's one message.
func (s *Sender) Send(ctx context.Context, request channels.Request) channels.Result {
	message := request.Messages[0]
	subscription, endpoint, err := readSubscription(message.Alert.Secret)
	if err != nil {
		return channels.Result{Outcome: channels.Rejected, Reason: err.Error(), Gone: errors.Is(err, errRevoked)}
	}
	payload, err := buildPayload(message, s.home)
	if err != nil {
		return channels.Result{Outcome: channels.Rejected, Reason: err.Error(), NamesContent: true}
	}
	call := &call{client: s.client, request: request, subscription: subscription, endpoint: endpoint, origin: s.origins.get(endpoint.Host)}
	if !call.origin.enter(ctx) {
		if ctx.Err() != nil {
			return channels.Result{Outcome: channels.Withdrawn}
		}
		result := call.result(channels.Withdrawn, "is not answering")
		result.RetryAfter = comeBackAfter
		return result
	}
	defer call.origin.leave()

	response, err := webpush.SendNotificationWithContext(ctx, payload, subscription, s.options(message, payload, call))
	if err != nil {
		return call.classifyError(ctx, err)
	}
	defer response.Body.Close()
	return call.classifyReply(response)
}

func (s *Sender) options(message channels.Message, payload []byte, client webpush.HTTPClient) *webpush.Options {
	options := &webpush.Options{
		HTTPClient:      client,
		RecordSize:      recordSize(payload),
		Subscriber:      s.subscriber,
		VAPIDPublicKey:  s.keys.Public,
		VAPIDPrivateKey: s.keys.Private,
		// Edge refuses a TTL of 0.
		TTL: max(int(message.Alert.TTL/time.Second), 1),
	}
	// Without it, a dozing phone may get the push minutes late.
	if message.Alert.Prompt {
		options.Urgency = webpush.UrgencyHigh
	}
	// Google throttles messages that have a topic, so only repeats get one.
	if message.Alert.Repeat {
		// 24 bytes make the 32 characters allowed, and valid base64 whatever the id's length.
		sum := sha256.Sum256([]byte(message.ID))
		options.Topic = encodeKey(sum[:24])
	}
	return options
}
