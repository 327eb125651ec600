// Package push sends Web Push notifications (RFC 8030, 8291 and 8292) to browsers.
package push

import (
	"cmp"
	"context"
	"crypto/ecdh"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	webpush "github.com/SherClockHolmes/webpush-go"

	"notifyctl/channels"
)

const (
	defaultConcurrency = 32
	requestTimeout     = 10 * time.Second
	authSecretBytes    = 16
)

// Config is what New needs.
type Config struct {
	Keys KeyPair
	// Subject is a mailto: or https: contact for the push services.
	Subject string
	// Allow lists where push may go, on any port, although it is not public.
	Allow []netip.Prefix
	// Concurrency is the number of requests in flight; zero for the default.
	Concurrency int
	// RootCAs is nil for the system's.
	RootCAs *x509.CertPool
}

// Sender is the Web Push provider.
type Sender struct {
	keys        KeyPair
	subscriber  string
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
	config.Concurrency = cmp.Or(max(config.Concurrency, 0), defaultConcurrency)
	return &Sender{
		keys: keys,
		// webpush-go adds mailto: even to a subject that has it.
		subscriber:  strings.TrimPrefix(config.Subject, "mailto:"),
		concurrency: config.Concurrency,
		client:      newClient(config),
	}, nil
}

// Limits sets no rate: push services limit each subscription, not the sender.
func (s *Sender) Limits() channels.Limits {
	return channels.Limits{PerRequest: 1, InFlight: s.concurrency, Independent: true}
}

// Check has nothing to add to New: a push service answers only to a real message.
func (s *Sender) Check(context.Context) error {
	return nil
}

// Close drops the idle connections.
func (s *Sender) Close() {
	s.client.CloseIdleConnections()
}

// Send sends the request's one message.
func (s *Sender) Send(ctx context.Context, request channels.Request) channels.Result {
	message := request.Messages[0]
	endpoint, err := checkSubscription(message.Push.Subscription)
	if err != nil {
		return channels.Result{Outcome: channels.Rejected, Reason: err.Error(), Gone: errors.Is(err, errRevoked)}
	}
	payload, err := buildPayload(message)
	if err != nil {
		return channels.Result{Outcome: channels.Rejected, Reason: err.Error()}
	}
	call := &call{client: s.client, request: request, endpoint: endpoint, origin: s.origins.get(endpoint.Host)}
	if call.visit = call.origin.enter(ctx); call.visit == nil {
		if ctx.Err() != nil {
			return channels.Result{Outcome: channels.Withdrawn}
		}
		return call.result(channels.TryLater, "is not answering")
	}
	defer call.origin.leave(call.visit)

	subscription := message.Push.Subscription
	response, err := webpush.SendNotificationWithContext(ctx, payload,
		&webpush.Subscription{Endpoint: subscription.Endpoint, Keys: webpush.Keys{P256dh: subscription.P256dh, Auth: subscription.Auth}},
		s.options(message, payload, call))
	if err != nil {
		return call.classifyError(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()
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
		TTL: max(int(message.Push.TTL/time.Second), 1),
	}
	// Google throttles messages that have a topic, so only repeats get one.
	if message.Push.Repeat {
		// 24 bytes make the 32 characters allowed, and valid base64 whatever the id's length.
		sum := sha256.Sum256([]byte(message.ID))
		options.Topic = encodeKey(sum[:24])
	}
	return options
}

// errRevoked is for the endpoint at .invalid that a browser gives a subscription it has dropped.
var errRevoked = errors.New("the browser has revoked the subscription")

func checkSubscription(subscription channels.Subscription) (*url.URL, error) {
	endpoint, err := url.Parse(subscription.Endpoint)
	if err != nil || endpoint.Scheme != "https" || endpoint.Hostname() == "" || endpoint.User != nil {
		return nil, errors.New("the subscription's endpoint is not a plain https URL")
	}
	if strings.HasSuffix(strings.TrimSuffix(strings.ToLower(endpoint.Hostname()), "."), ".invalid") {
		return nil, errRevoked
	}
	if auth, err := decodeKey(subscription.Auth); err != nil || len(auth) != authSecretBytes {
		return nil, errors.New("the subscription's auth secret is not 16 bytes")
	}
	point, err := decodeKey(subscription.P256dh)
	if err == nil {
		_, err = ecdh.P256().NewPublicKey(point)
	}
	if err != nil {
		return nil, errors.New("the subscription's p256dh is not a P-256 public key")
	}
	return endpoint, nil
}
