package web

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"notifyctl/store"
)

const signingKey = "a key for tests"

func signed(key string, at time.Time, body string) *http.Request {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte("msg_1." + timestamp + "." + body))
	request := httptest.NewRequest(http.MethodPost, "/webhooks/resend", strings.NewReader(body))
	request.Header.Set("svix-id", "msg_1")
	request.Header.Set("svix-timestamp", timestamp)
	request.Header.Set("svix-signature", "v1,b2xk v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return request
}

func eventJSON(eventType string, at time.Time, extra string) string {
	return fmt.Sprintf(`{"type":%q,"created_at":%q,"data":{"email_id":"e1","to":["a@example.org"]%s}}`, eventType,
		at.Format(time.RFC3339Nano), extra)
}

// recorder is a store that adds events to a list and answers as told.
type recorder struct {
	Store
	events *[]event
	known  bool
	err    error
}

func (r recorder) RecordEvent(_ context.Context, providerID string, feedback store.Feedback) (bool, error) {
	*r.events = append(*r.events, event{providerID, feedback})
	return r.known, r.err
}

func recording(events *[]event, known bool, err error) Config {
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte(signingKey))
	return Config{WebhookSecret: secret, Store: recorder{events: events, known: known, err: err}}
}

func TestWebhookRecordsEvents(t *testing.T) {
	t.Parallel()
	at := time.Date(2026, 3, 12, 9, 0, 0, 126e6, time.UTC)
	for _, test := range []struct {
		extra string
		want  store.Feedback
	}{
		{``, store.Feedback{Type: "delivered"}},
		{``, store.Feedback{Type: "complained"}},
		{`,"bounce":{"type":"Permanent","subType":"General","message":"no such user"}`,
			store.Feedback{Type: "bounced", Dead: true, Detail: "no such user"}},
		{`,"bounce":{"type":"Transient","message":"full"}`, store.Feedback{Type: "bounced", Detail: "full"}},
		{`,"failed":{"reason":"reached_daily_quota"}`, store.Feedback{Type: "failed", Detail: "reached_daily_quota"}},
		{`,"suppressed":{"type":"OnAccountSuppressionList","message":"listed"}`, store.Feedback{Type: "suppressed", Detail: "listed"}},
	} {
		var events []event
		request := signed(signingKey, time.Now(), eventJSON("email."+test.want.Type, at, test.extra))
		wantAnswer(t, answer(recording(&events, true, nil), request), 200, "")
		test.want.At, test.want.Recipient = at, "a@example.org"
		if !slices.Equal(events, []event{{"e1", test.want}}) {
			t.Errorf("recorded %+v, want %+v", events, test.want)
		}
	}
}

func TestWebhookChangesNothing(t *testing.T) {
	t.Parallel()
	now := time.Now()
	complaint := eventJSON("email.complained", now, "")
	altered := signed(signingKey, now, complaint)
	altered.Body = signed(signingKey, now, strings.Replace(complaint, "e1", "e2", 1)).Body
	for name, test := range map[string]struct {
		request *http.Request
		status  int
	}{
		"forged":      {signed("another key", now, complaint), 401},
		"altered":     {altered, 401},
		"stale":       {signed(signingKey, now.Add(-time.Hour), complaint), 401},
		"unsigned":    {httptest.NewRequest("POST", "/webhooks/resend", strings.NewReader(complaint)), 401},
		"too large":   {signed(signingKey, now, complaint+strings.Repeat(" ", maxBodyBytes)), 413},
		"not JSON":    {signed(signingKey, now, "hello"), 400},
		"no id":       {signed(signingKey, now, `{"type":"email.bounced"}`), 400},
		"other type":  {signed(signingKey, now, eventJSON("email.opened", now, "")), 200},
		"other shape": {signed(signingKey, now, `{"data":[],"type":"domain.updated"}`), 200},
	} {
		var events []event
		config := recording(&events, true, nil)
		log := captureLog(&config)
		if got := answer(config, test.request); got.Code != test.status || len(events) > 0 {
			t.Errorf("%s: status %d and events %+v, want %d and none", name, got.Code, events, test.status)
		}
		if strings.Contains(log.String(), "whsec_") || strings.Contains(log.String(), "a@example.org") {
			t.Errorf("%s: log: %s", name, log)
		}
	}
	wantAnswer(t, answer(Config{}, signed("", now, complaint)), 503, "RESEND_WEBHOOK_SECRET")
}

func TestWebhookAsksForARepeat(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		age    time.Duration
		err    error
		status int
	}{{0, nil, 503}, {time.Hour, nil, 200}, {time.Hour, errors.New("database is down"), 503}} {
		request := signed(signingKey, time.Now(), eventJSON("email.delivered", time.Now().Add(-test.age), ""))
		wantAnswer(t, answer(recording(new([]event), false, test.err), request), test.status, "")
	}
}
