// Package web answers the few requests that a cron job cannot: unsubscribe
// links, Resend's webhooks, and schedulers that can only call a URL.
package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path"
	"time"

	"notifyctl/store"
)

const (
	// maxBodyBytes is hundreds of times a webhook's size.
	maxBodyBytes = 256 << 10
	// storeTimeout keeps a hung database from collecting requests.
	storeTimeout = 10 * time.Second
	readTimeout  = 15 * time.Second
	writeTimeout = 30 * time.Second
	// drainGrace is how long a drain may take to record its outcomes once it must stop.
	drainGrace = 30 * time.Second
)

// Store is what the routes need of the database. Its error for a token that was never issued is a problem.Input.
type Store interface {
	MailChoices(ctx context.Context, token, sender string, locales []string) (store.MailChoices, error)
	// These must be harmless to repeat.
	Unsubscribe(ctx context.Context, token string) error
	ChangeChoices(ctx context.Context, token string, changes store.ChoiceChanges) error
	RecordEvent(ctx context.Context, providerID string, feedback store.Feedback) (known bool, err error)
}

// Config is all that the routes need. They use it concurrently.
type Config struct {
	Store Store
	// Sender is the name on the page of a tenant that has none of its own.
	Sender string
	// Drain makes one run, which ends by itself within DrainTime. The end of ctx asks it to stop, as a signal would.
	Drain     func(ctx context.Context) (summaryJSON []byte, err error)
	DrainTime time.Duration
	// An empty secret turns its route off.
	WebhookSecret, CronSecret string
	Log                       *slog.Logger
}

type routes struct {
	Config
	// serving ends when the server shuts down.
	serving context.Context
}

func newHandler(serving context.Context, config Config) http.Handler {
	r := routes{config, serving}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /unsubscribe/{token}", r.showChoices)
	mux.HandleFunc("POST /unsubscribe/{token}", r.choose)
	mux.HandleFunc("/unsubscribe", r.showChoices) // It explains that the link was cut off.
	mux.HandleFunc("POST /webhooks/resend", r.resendWebhook)
	mux.HandleFunc("POST /drain", r.drain)

	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, withCleanPath(request))
	}), maxBodyBytes)
}

// withCleanPath cleans a path such as //unsubscribe/x, which a proxy's stray slash makes.
// The mux would redirect it, and a one-click POST must not be redirected.
func withCleanPath(request *http.Request) *http.Request {
	cleaned := path.Clean("/" + request.URL.Path)
	if cleaned == request.URL.Path {
		return request
	}
	request = request.Clone(request.Context())
	request.URL.Path, request.URL.RawPath = cleaned, ""
	return request
}

// Serve answers on listener until ctx ends, and then waits for the requests
// under way. It returns nil after a clean shutdown.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server := &http.Server{
		Handler:           newHandler(ctx, config),
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(config.Log.Handler(), slog.LevelWarn),
	}
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		stop()
	}()
	<-ctx.Done()

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainGrace)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		return errors.Join(fmt.Errorf("shut down: %w", err), server.Close())
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve: %w", err)
	}
	return nil
}

// storeContext does not end with the request, so that an opt-out is recorded even if the client hangs up.
func storeContext(request *http.Request) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(request.Context()), storeTimeout)
}
