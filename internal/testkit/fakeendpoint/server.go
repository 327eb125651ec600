// Package fakeendpoint is an operator's endpoint for a declared channel, on loopback.
// It verifies each signature, and answers 401 to a bad one.
package fakeendpoint

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"notifyctl/internal/testkit/fakekit"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Action is what the endpoint does with a request.
type Action = fakekit.Action

// Request is a verified request.
type Request struct {
	// ID is the webhook-id.
	ID   string `json:"-"`
	Body []byte `json:"-"`

	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Text      string    `json:"text"`
	Data      Data      `json:"data"`
}

// Data is the part of a body under that name.
type Data struct {
	Tenant, Contact, Address, Locale, Subject, Body, URL string
}

// Server is a running endpoint. Its hook sees each verified request. Its methods are safe for concurrent use.
type Server struct {
	// URL and Secret are the channel's two settings.
	URL    string
	Secret string
	fakekit.Hook[Request, Action]
	*fakekit.Server

	verifier *standardwebhooks.Webhook

	mu       sync.Mutex
	requests []Request
	accepted []Request
}

// Start listens on a free port of loopback, and panics if there is none.
func Start() *Server {
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		panic(err)
	}
	s := &Server{Secret: secret, verifier: verifier}
	path := "/hooks/" + rand.Text()
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+path, s.serve)
	s.Server = fakekit.NewServer(mux)
	s.Start()
	s.URL = s.Server.URL + path
	return s
}

// Always is a hook that takes the same action on every request.
func Always(action Action) func(Request) Action {
	return func(Request) Action { return action }
}

// Requests returns every verified request, in order, whatever came of it.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Accepted returns the requests that were answered 2xx or kept, in order, repeats included.
func (s *Server) Accepted() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.accepted)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if err := s.verifier.Verify(body, r.Header); err != nil {
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	request := Request{ID: r.Header.Get(standardwebhooks.HeaderWebhookID), Body: body}
	if err := json.Unmarshal(body, &request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.record(&s.requests, request)
	action := s.Ask(request)
	if action.Keep || action.Status < http.StatusMultipleChoices && !action.Hang && !action.Reset {
		s.record(&s.accepted, request)
	}
	action.Perform(w, r, http.StatusNoContent)
}

func (s *Server) record(list *[]Request, request Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = append(*list, request)
}
