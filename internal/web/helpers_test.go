package web

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"notifyctl/store"
)

const (
	goodToken     = "Zm9v-YmFy_1234"
	hostileSender = `R&D <b>Club</b> {{.id}}`
)

// subscriber is a store that knows one person. If it is down, it cannot unsubscribe them.
type subscriber struct {
	Store
	unsubscribed       atomic.Bool
	isDown, cannotRead bool
}

func (s *subscriber) config() Config { return Config{Store: s, Sender: hostileSender} }

func (s *subscriber) MailChoices(_ context.Context, token, sender string, _ []string) (store.MailChoices, error) {
	if token != goodToken {
		return store.MailChoices{}, errNeverIssued
	} else if s.cannotRead {
		return store.MailChoices{}, context.DeadlineExceeded
	}
	return store.MailChoices{Sender: sender, StoppedAll: s.unsubscribed.Load()}, nil
}

func (s *subscriber) Unsubscribe(_ context.Context, token string) error {
	switch {
	case s.isDown:
		return fmt.Errorf("redeem %s: database is down", token)
	case token != goodToken:
		return errNeverIssued
	}
	s.unsubscribed.Store(true)
	return nil
}

var noLog = slog.New(slog.DiscardHandler)

func answer(config Config, request *http.Request) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	config.Log = cmp.Or(config.Log, noLog)
	newHandler(context.Background(), config).ServeHTTP(recorder, request)
	return recorder
}

func wantAnswer(t *testing.T, got *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if got.Code != status || !strings.Contains(got.Body.String(), text) {
		t.Errorf("got %d %q, want %d with %q", got.Code, got.Body, status, text)
	}
}

func captureLog(config *Config) *strings.Builder {
	var log strings.Builder
	config.Log = slog.New(slog.NewTextHandler(&log, nil))
	return &log
}
