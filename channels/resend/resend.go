// Package resend sends mail through Resend's batch endpoint.
package resend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/mail"
	"net/url"
	"slices"
	"strings"
	"time"

	sdk "github.com/resend/resend-go/v2"

	"notifyctl/channels"
	"notifyctl/channels/eml"
	"notifyctl/channels/internal/httpcall"
)

const (
	defaultBaseURL     = "https://api.resend.com/"
	defaultConcurrency = 8
	requestTimeout     = 30 * time.Second
	// idTag carries Message.ID into Resend's dashboard and webhooks.
	idTag = "notifyctl_id"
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
	base, err := url.Parse(strings.TrimRight(cmp.Or(strings.TrimSpace(config.BaseURL), defaultBaseURL), "/") + "/")
	if err != nil || base.Hostname() == "" || base.Scheme != "https" && base.Scheme != "http" {
		return nil, errors.New("RESEND_BASE_URL is not an http or https URL; unset it to use Resend's own")
	}
	concurrency := cmp.Or(max(config.Concurrency, 0), defaultConcurrency)
	transport := newTransport(concurrency)
	api := sdk.NewCustomClient(&http.Client{Transport: recorder{transport}, CheckRedirect: httpcall.NoRedirects}, key)
	api.BaseURL = base
	return &Sender{api: api, transport: transport, from: config.From, concurrency: concurrency}, nil
}

// Limits describes the batch endpoint. Its size limit is undocumented, so ours is cautious.
func (s *Sender) Limits() channels.Limits {
	return channels.Limits{
		PerRequest:   100,
		RequestBytes: 3 << 20,
		InFlight:     s.concurrency,
		DefaultRate:  2,
		KeyLifetime:  24 * time.Hour,
	}
}

// Send makes one request. The same messages always give the same bytes, which a replay depends on.
func (s *Sender) Send(ctx context.Context, request channels.Request) channels.Result {
	mails := make([]*sdk.SendEmailRequest, len(request.Messages))
	for i, message := range request.Messages {
		mails[i] = toRequest(message)
	}
	if !request.MayProceed(ctx) {
		return channels.Result{Outcome: channels.Withdrawn}
	}
	var batch *sdk.BatchEmailResponse
	call := perform(ctx, func(ctx context.Context) (err error) {
		batch, err = s.api.Batch.SendWithOptions(ctx, mails, &sdk.BatchSendEmailOptions{IdempotencyKey: request.Key})
		return err
	})
	result := call.classify()
	if result.Outcome == channels.Accepted {
		result = countIDs(batch, len(mails))
	}
	result.AdvertisedRate = call.advertisedRate()
	if result.Reason != "" {
		result.Reason = channels.Scrub(result.Reason, append(request.Content(), s.api.ApiKey)...)
	}
	return result
}

// Close drops the idle connections.
func (s *Sender) Close() {
	s.transport.CloseIdleConnections()
}

// countIDs trusts a 2xx only if it has an id for every mail: the SDK takes `200 {}` for success.
func countIDs(batch *sdk.BatchEmailResponse, want int) channels.Result {
	ids := make([]string, len(batch.Data))
	for i, sent := range batch.Data {
		ids[i] = channels.Scrub(sent.Id)
	}
	if len(ids) != want || slices.Contains(ids, "") {
		return channels.Result{Outcome: channels.Unknown, Reason: fmt.Sprintf("Resend's answer lacks an id for each of %d mails", want)}
	}
	return channels.Result{Outcome: channels.Accepted, ProviderIDs: ids}
}

func toRequest(message channels.Message) *sdk.SendEmailRequest {
	m := message.Mail
	request := &sdk.SendEmailRequest{
		From:    formatSender(m.From),
		To:      []string{m.To},
		ReplyTo: m.ReplyTo,
		Subject: eml.OneLine(m.Subject),
		Text:    m.Text,
		Html:    m.HTML,
		Tags:    []sdk.Tag{{Name: idTag, Value: message.ID}},
	}
	if m.UnsubscribeURL != "" {
		request.Headers = map[string]string{
			"List-Unsubscribe":      eml.ListUnsubscribe(m.UnsubscribeURL),
			"List-Unsubscribe-Post": eml.OneClick,
		}
	}
	return request
}

// formatSender leaves the name in UTF-8, unlike mail.Address.String: Resend does the encoding.
func formatSender(from mail.Address) string {
	name := eml.OneLine(from.Name)
	if name == "" {
		return from.Address
	}
	if strings.ContainsAny(name, `()<>[]:;@\,."`) {
		name = `"` + strings.ReplaceAll(strings.ReplaceAll(name, `\`, `\\`), `"`, `\"`) + `"`
	}
	return name + " <" + from.Address + ">"
}
