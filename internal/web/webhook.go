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
)

// recordingLag is how long after an event our own record of the mail may still
// be missing: a crashed run's attempt is replayed by the next minute's.
const recordingLag = 2 * time.Minute

// Event is what the provider learnt about a mail after accepting it.
type Event struct {
	// Type is "delivered", "bounced", "complained", "failed" or "suppressed".
	ProviderID, Type string
	// Permanent marks a bounce that proves the address dead.
	Permanent bool
	// Detail is the provider's words, which may quote the address.
	Detail string
	At     time.Time
}

type resendPayload struct {
	Type      string `json:"type"`
	CreatedAt string `json:"created_at"`
	Data      struct {
		EmailID    string        `json:"email_id"`
		Bounce     resendVerdict `json:"bounce"`
		Suppressed resendVerdict `json:"suppressed"`
		Failed     resendVerdict `json:"failed"`
	} `json:"data"`
}

type resendVerdict struct {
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
	event, wanted, err := parseEvent(body)
	if err != nil {
		r.Log.Warn("webhook unreadable", "error", err)
		http.Error(w, "the body is not a Resend event", http.StatusBadRequest)
		return
	}
	if wanted {
		r.record(w, request, event)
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

func parseEvent(body []byte) (event Event, wanted bool, err error) {
	var payload resendPayload
	err = json.Unmarshal(body, &payload)
	switch payload.Type {
	case "email.delivered", "email.bounced", "email.complained", "email.failed", "email.suppressed":
	case "":
		return Event{}, false, cmp.Or(err, errors.New("no type"))
	default:
		// Other types may shape their data as they like.
		return Event{}, false, nil
	}
	data := payload.Data
	if err != nil || data.EmailID == "" {
		return Event{}, false, cmp.Or(err, errors.New("no email_id"))
	}
	at, err := time.Parse(time.RFC3339, payload.CreatedAt)
	if err != nil {
		// A complaint is worth recording without its time.
		at = time.Now()
	}
	return Event{
		ProviderID: data.EmailID,
		Type:       strings.TrimPrefix(payload.Type, "email."),
		Permanent:  payload.Type == "email.bounced" && strings.EqualFold(data.Bounce.Type, "Permanent"),
		Detail:     cmp.Or(data.Bounce.Message, data.Suppressed.Message, data.Failed.Reason),
		At:         at,
	}, true, nil
}

// record answers 503 where Resend should send the event again. An old event for
// an unknown id is another application's mail on the same account, or was pruned.
func (r routes) record(w http.ResponseWriter, request *http.Request, event Event) {
	ctx, cancel := storeContext(request)
	defer cancel()
	switch known, err := r.RecordEvent(ctx, event); {
	case err != nil:
		r.Log.Error("webhook not recorded", "type", event.Type, "provider_id", event.ProviderID, "error", err)
		http.Error(w, "the event was not recorded; send it again", http.StatusServiceUnavailable)
	case !known && time.Since(event.At) < recordingLag:
		http.Error(w, "this mail is not known yet; send the event again", http.StatusServiceUnavailable)
	}
}
