package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/resend/resend-go/v2"

	"notifyctl/channels"
	"notifyctl/internal/printable"
	"notifyctl/store"
)

// recordingLag is how long after an event our own record of the mail may still
// be missing: a crashed run's attempt is replayed by the next minute's.
const recordingLag = 2 * time.Minute

// event is what the provider learnt about a mail after accepting it.
type event struct {
	providerID string
	store.Feedback
}

type resendPayload struct {
	Type      string `json:"type"`
	CreatedAt string `json:"created_at"`
	Data      struct {
		EmailID    string      `json:"email_id"`
		To         []string    `json:"to"`
		Bounce     resendCause `json:"bounce"`
		Suppressed resendCause `json:"suppressed"`
		Failed     resendCause `json:"failed"`
	} `json:"data"`
}

type resendCause struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Reason  string `json:"reason"`
}

func (r routes) resendWebhook(w http.ResponseWriter, request *http.Request) {
	if r.WebhookSecret == "" {
		http.Error(w, "this route is off; set RESEND_WEBHOOK_SECRET", http.StatusServiceUnavailable)
		return
	}
	body, err := io.ReadAll(request.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "the body is too large for a webhook", http.StatusRequestEntityTooLarge)
		return
	}
	if err != nil {
		http.Error(w, "the body was cut off; send it again", http.StatusBadRequest)
		return
	}
	if err := verifySignature(request.Header, body, r.WebhookSecret); err != nil {
		// After the colon, the SDK quotes what the caller sent.
		cause, _, _ := strings.Cut(err.Error(), ":")
		r.Log.Warn("webhook refused", "cause", cause)
		http.Error(w, "bad or stale signature; check RESEND_WEBHOOK_SECRET and the clock", http.StatusUnauthorized)
		return
	}
	received, wanted, err := parseEvent(body)
	if err != nil {
		r.Log.Warn("webhook unreadable", "error", err)
		http.Error(w, "the body is not a Resend event", http.StatusBadRequest)
		return
	}
	if wanted {
		r.record(w, request, received)
	}
}

func verifySignature(header http.Header, body []byte, secret string) error {
	// Verify only computes, so it needs no client.
	return new(resend.WebhooksSvcImpl).Verify(&resend.VerifyWebhookOptions{
		Payload:       string(body),
		WebhookSecret: secret,
		Headers: resend.WebhookHeaders{
			Id:        header.Get("Svix-Id"),
			Timestamp: header.Get("Svix-Timestamp"),
			Signature: header.Get("Svix-Signature"),
		},
	})
}

func parseEvent(body []byte) (received event, wanted bool, err error) {
	var payload resendPayload
	err = json.Unmarshal(body, &payload)
	switch payload.Type {
	case "email.delivered", "email.bounced", "email.complained", "email.failed", "email.suppressed":
	case "":
		return event{}, false, cmp.Or(err, errors.New("no type"))
	default:
		// Other types may shape their data as they like.
		return event{}, false, nil
	}
	data := payload.Data
	if err != nil || data.EmailID == "" {
		return event{}, false, cmp.Or(err, errors.New("no email_id"))
	}
	at, err := time.Parse(time.RFC3339, payload.CreatedAt)
	if err != nil {
		// A complaint is worth recording without its time.
		at = time.Now()
	}
	return event{data.EmailID, store.Feedback{
		Type:   strings.TrimPrefix(payload.Type, "email."),
		Dead:   payload.Type == "email.bounced" && strings.EqualFold(data.Bounce.Type, "Permanent"),
		Detail: channels.Scrub(cmp.Or(data.Bounce.Message, data.Suppressed.Message, data.Failed.Reason)),
		At:     at,
		// Our mail has one recipient, and several would make no address.
		Recipient: printable.Words(strings.Join(data.To, ",")),
	}}, true, nil
}

// record answers 503 where Resend should send the event again. An old event for
// an unknown id is another application's mail on the same account, or was pruned.
func (r routes) record(w http.ResponseWriter, request *http.Request, received event) {
	ctx, cancel := storeContext(request)
	defer cancel()
	switch known, err := r.Store.RecordEvent(ctx, received.providerID, received.Feedback); {
	case err != nil:
		r.Log.Error("webhook not recorded", "type", received.Type, "provider_id", received.providerID, "error", err)
		http.Error(w, "the event was not recorded; send it again", http.StatusServiceUnavailable)
	case !known && time.Since(received.At) < recordingLag:
		http.Error(w, "this mail is not known yet; send the event again", http.StatusServiceUnavailable)
	}
}
