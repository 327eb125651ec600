// Package fakeresend is Resend's API on loopback, with its limits and its ways of failing.
package fakeresend

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"notifyctl/internal/testkit/fakekit"
)

// DefaultAPIKey is the key that a server takes unless its Config names another.
const DefaultAPIKey = "re_fake_0123456789"

// Config is how the server behaves when nothing goes wrong. The zero value is quick and unlimited.
type Config struct {
	APIKey string
	// RateLimit is the requests allowed in each second of the clock; zero for no limit and no rate headers.
	RateLimit int
	// Latency passes while a request runs, before its mails are accepted.
	Latency time.Duration
	// RetryAfter is the seconds that a rate limit's 429 asks for; zero for one.
	RetryAfter int
	// CacheRefusals keeps a 403 or 422 under its key too. Resend does not document whether it does.
	CacheRefusals bool
	// NoPermissive ignores x-batch-validation, which is missing from Resend's specification.
	NoPermissive bool
	// Domains maps names to statuses such as "verified", for GET /domains. Nil makes the key send-only.
	Domains map[string]string
	// Discard counts mails without keeping them, for benchmarks.
	Discard bool
}

// Mail is one mail of a request. The fields after Attachments are set once it is accepted.
type Mail struct {
	From    string            `json:"from"`
	To      []string          `json:"to"`
	ReplyTo string            `json:"reply_to"`
	Subject string            `json:"subject"`
	Text    string            `json:"text"`
	HTML    string            `json:"html"`
	Headers map[string]string `json:"headers"`
	Tags    []Tag             `json:"tags"`
	// Attachments are dropped by the batch endpoint, without a word.
	Attachments []Attachment `json:"attachments"`

	ID  string    `json:"-"`
	Key string    `json:"-"`
	At  time.Time `json:"-"`
}

// Tag is a label on a mail, which Resend repeats in its events.
type Tag struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Attachment is a file in a mail.
type Attachment struct {
	ContentID string `json:"content_id"`
	Name      string `json:"filename"`
	Type      string `json:"content_type"`
	Content   []byte `json:"content"`
}

// Request is what a hook sees of a call that has passed the key and the rate limit.
type Request struct {
	Key   string
	Mails []Mail
	// Single is set for POST /emails, and Permissive for a batch that may be taken in part.
	Single, Permissive bool
	// Replay is set when an answer is cached under the key.
	Replay bool
}

// Call is the record of one POST, whatever came of it.
type Call struct {
	At  time.Time
	Key string
	// Digest is the body's SHA-256, and Status the answer's. Both are zero while the call runs.
	Digest [sha256.Size]byte
	// Status stays zero if the call got no answer.
	Status int
	// Bytes is the length of the body.
	Bytes int
}

// Server is a running fake. Its methods are safe for concurrent use.
type Server struct {
	*fakekit.Server
	fakekit.Hook[Request, Fault]
	APIKey string

	config Config

	mu          sync.Mutex
	refused     map[string]bool
	unverified  map[string]bool
	keys        map[string]*keyUse
	calls       []Call
	mails       []Mail
	suppressed  []Suppression
	count       int
	window      int64
	windowCalls int
}

// Start listens on a free port of loopback, and panics if there is none.
func Start(config Config) *Server {
	s := &Server{
		APIKey:     cmp.Or(config.APIKey, DefaultAPIKey),
		config:     config,
		refused:    map[string]bool{},
		unverified: map[string]bool{},
		keys:       map[string]*keyUse{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /emails/batch", s.serveSend)
	mux.HandleFunc("POST /emails", s.serveSend)
	mux.HandleFunc("GET /domains", s.serveDomains)
	mux.HandleFunc("GET /suppressions", s.serveSuppressions)
	s.Server = fakekit.NewServer(mux)
	s.Start()
	return s
}

// Refuse answers 422 to a request that holds one of the addresses, without saying which, unless the
// request is permissive. It replaces the earlier list.
func (s *Server) Refuse(addresses ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.refused)
	for _, address := range addresses {
		s.refused[strings.ToLower(address)] = true
	}
}

// Unverify answers 403 to any request with a sender at one of the domains, permissive or not.
// It replaces the earlier list.
func (s *Server) Unverify(domains ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.unverified)
	for _, domain := range domains {
		s.unverified[strings.ToLower(domain)] = true
	}
}

// Mails returns what was accepted, in order. A mail sent twice under two keys is there twice.
func (s *Server) Mails() []Mail {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.mails)
}

// Count is how many mails were accepted.
func (s *Server) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count
}

// Calls returns every POST so far, in order of arrival.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// PeakRate is the most calls that arrived within any one second.
func (s *Server) PeakRate() int {
	calls := s.Calls()
	peak, first := 0, 0
	for last, call := range calls {
		for call.At.Sub(calls[first].At) >= time.Second {
			first++
		}
		peak = max(peak, last-first+1)
	}
	return peak
}
