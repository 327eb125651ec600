// Package resend sends mail through Resend's API.
package resend

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/mail"
	"slices"
	"strings"
	"time"

	sdk "github.com/resend/resend-go/v2"

	"notifyctl/channels"
	"notifyctl/channels/internal/httpcall"
)

const (
	defaultBaseURL     = "https://api.resend.com/"
	defaultConcurrency = 8
	requestTimeout     = 30 * time.Second
)

// Config is what New needs.
type Config struct {
	APIKey string
	// BaseURL is empty for Resend's own.
	BaseURL string
	// Concurrency is the number of requests in flight; zero for the default.
	Concurrency int
	// From is the sender whose domain Check looks for.
	From mail.Address
}

// Sender is the Resend provider.
type Sender struct {
	api         *sdk.Client
	transport   *http.Transport
	from        mail.Address
	concurrency int
}

// New checks the configuration and connects to nothing.
func New(config Config) (*Sender, error) {
	key := strings.TrimSpace(config.APIKey)
	if key == "" {
		return nil, errors.New("RESEND_API_KEY is not set; set it, or choose another NOTIFY_MAILER")
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("RESEND_API_KEY holds a space or a stray character; copy it again from Resend")
	}
	// Without the slash the SDK would drop the last segment of the path.
	base, ok := httpcall.ParseURL(strings.TrimRight(cmp.Or(strings.TrimSpace(config.BaseURL), defaultBaseURL), "/") + "/")
	if !ok {
		return nil, errors.New("RESEND_BASE_URL is not an http or https URL; unset it to use Resend's own")
	}
	concurrency := cmp.Or(config.Concurrency, defaultConcurrency)
	transport := httpcall.NewTransport(concurrency)
	api := sdk.NewCustomClient(&http.Client{Transport: recorder{transport}, CheckRedirect: httpcall.NoRedirects}, key)
	api.BaseURL = base
	return &Sender{api: api, transport: transport, from: config.From, concurrency: concurrency}, nil
}

// Limits describes the batch endpoint. RequestBytes bounds our memory; Resend's own limit is undocumented.
func (s *Sender) Limits() channels.Limits {
	// Idempotency keys belong to a team. We cannot tell the team, so the API key stands for it.
	scope := sha256.Sum256([]byte("notifyctl key scope " + s.api.ApiKey))
	return channels.Limits{
		PerRequest:   100,
		RequestBytes: 1 << 20,
		InFlight:     s.concurrency,
		DefaultRate:  2,
		KeyLifetime:  24 * time.Hour,
		KeyScope:     hex.EncodeToString(scope[:8]),
	}
}

// Send makes one request. An accepted one has a result for each message.
func (s *Sender) Send(ctx context.Context, request channels.Request) channels.Result {
	hasFiles := slices.ContainsFunc(request.Messages, channels.Message.NeedsOwnRequest)
	if hasFiles && len(request.Messages) > 1 {
		return channels.Result{Outcome: channels.Refused, Reason: "Resend drops the attachments of a mail that shares its request"}
	}
	if !request.MayProceed(ctx) {
		return channels.Result{Outcome: channels.Withdrawn}
	}
	var a answer
	call := perform(ctx, func(ctx context.Context) error { return s.post(ctx, request, &a) })
	result := call.classify(ctx)
	switch {
	case result.Outcome == channels.Accepted:
		result = a.result(len(request.Messages))
	case result.Outcome == channels.Rejected && len(request.Messages) > 1:
		// Resend does not say which mail it means. Its permissive mode is trusted only to leave out bad recipients.
		result.TryPartial = !request.Partial && !result.NamesContent
		result.Outcome, result.NamesContent = channels.Refused, false
	}
	if result.NamesSender {
		result.SenderDomain = call.refusal().domainOf(request.Messages)
	}
	result.AdvertisedRate = call.advertisedRate()
	s.scrub(&result, request)
	for i := range result.Each {
		s.scrub(&result.Each[i], request)
	}
	return result
}

func (s *Sender) post(ctx context.Context, request channels.Request, into *answer) error {
	options := &sdk.BatchSendEmailOptions{IdempotencyKey: request.Key}
	var path string
	var content *body
	if first := request.Messages[0]; first.NeedsOwnRequest() {
		path, content = "emails", singleBody(first)
	} else {
		path, content = "emails/batch", batchBody(request.Messages)
		if request.Partial {
			options.BatchValidation = sdk.BatchValidationPermissive
		}
	}
	post, err := s.api.NewRequestWithOptions(ctx, http.MethodPost, path, nil, options)
	if err != nil {
		return err
	}
	post.Header.Set("Content-Type", "application/json")
	// There is no GetBody. With one, net/http silently repeats a POST that has an Idempotency-Key,
	// and the answer to the repeat, a 429 say, would hide that the first may have arrived.
	post.Body, post.ContentLength = io.NopCloser(io.MultiReader(content.pieces...)), content.length
	_, err = s.api.Perform(post, into) //nolint:bodyclose // Perform closes it.
	return err
}

func (s *Sender) scrub(result *channels.Result, request channels.Request) {
	if result.Reason != "" {
		result.Reason = channels.Scrub(result.Reason, append(request.Content(), s.api.ApiKey)...)
	}
}

// Close drops the idle connections.
func (s *Sender) Close() {
	s.transport.CloseIdleConnections()
}
