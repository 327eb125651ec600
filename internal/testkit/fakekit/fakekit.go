// Package fakekit holds what the fake providers share: a hook that chooses faults, and an HTTP server that acts them out.
package fakekit

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
)

// Hook lets a test choose what a fake does about each event.
type Hook[Event, Action any] struct {
	choose atomic.Pointer[func(Event) Action]
}

// SetHook replaces the hook; nil mends the fake. Hooks run concurrently, and may block or call the fake's methods.
func (h *Hook[Event, Action]) SetHook(choose func(Event) Action) { h.choose.Store(&choose) }

// Hooked returns the hook, or nil.
func (h *Hook[Event, Action]) Hooked() func(Event) Action {
	if choose := h.choose.Load(); choose != nil {
		return *choose
	}
	return nil
}

// Ask returns the hook's choice, or without a hook the zero Action.
func (h *Hook[Event, Action]) Ask(event Event) (action Action) {
	if choose := h.Hooked(); choose != nil {
		return choose(event)
	}
	return action
}

// Action is what an HTTP fake does with a request. The zero value accepts it.
type Action struct {
	// Status, Body and RetryAfter are an answer in place of the usual one. A 3xx points back at the same path.
	Status     int
	Body       string
	RetryAfter string
	// Hang says nothing until the client gives up or the fake closes.
	Hang bool
	// Reset aborts the request without an answer.
	Reset bool
	// Keep takes the message, whatever the client is then told.
	Keep bool
}

// Perform answers the request, with the usual status unless the action has another.
func (a Action) Perform(w http.ResponseWriter, r *http.Request, usual int) {
	if a.Hang {
		<-r.Context().Done()
	}
	if a.Hang || a.Reset {
		panic(http.ErrAbortHandler)
	}
	if a.RetryAfter != "" {
		w.Header().Set("Retry-After", a.RetryAfter)
	}
	w.Header().Set("Location", r.URL.Path)
	w.WriteHeader(cmp.Or(a.Status, usual))
	_, _ = io.WriteString(w, a.Body)
}

// Server is an HTTP server on loopback whose closing ends the context of every request.
type Server struct {
	*httptest.Server
	// Closed ends when Close is called.
	Closed context.Context
	stop   context.CancelFunc
}

// NewServer listens on a free port, and panics if there is none. The caller starts it.
func NewServer(handler http.Handler) *Server {
	s := &Server{Server: httptest.NewUnstartedServer(handler)}
	s.Closed, s.stop = context.WithCancel(context.Background())
	s.Config.BaseContext = func(net.Listener) context.Context { return s.Closed }
	return s
}

// Close ends hanging requests and stops the server. It may be called again.
func (s *Server) Close() {
	s.stop()
	s.CloseClientConnections()
	s.Server.Close()
}
