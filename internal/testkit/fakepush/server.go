// Package fakepush is a push service and its browsers on loopback, over TLS and HTTP/2.
// It verifies each VAPID signature and decrypts each message.
package fakepush

import (
	"io"
	"log"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"notifyctl/internal/testkit/fakekit"
	"notifyctl/internal/testkit/selfsigned"
)

// AllowCIDR is the NOTIFY_PUSH_ALLOW that lets a sender reach the service.
const AllowCIDR = "127.0.0.1/32"

// Config is how the service behaves when nothing goes wrong. The zero value is quick.
type Config struct {
	// Discard counts messages without verifying, decrypting or keeping them, for benchmarks.
	Discard bool
}

// Action is what the service does with a request.
type Action = fakekit.Action

// Message is one notification as a browser got it.
type Message struct {
	Browser *Browser
	// Payload is the decrypted JSON, and Notification its decoded part.
	Payload []byte
	Notification
	// TTL is in seconds.
	TTL     int
	Topic   string
	Urgency string
	// Size is the length of the encrypted body.
	Size           int
	HTTP2          bool
	Authorization  string
	VAPIDPublicKey string
	VAPIDSubject   string
}

// Notification is what a Declarative Web Push payload shows.
type Notification struct {
	Title    string `json:"title"`
	Body     string `json:"body"`
	Navigate string `json:"navigate"`
	Tag      string `json:"tag"`
}

// Server is a running service. Its methods, and its browsers', are safe for concurrent use.
type Server struct {
	*fakekit.Server
	// A zero Action from the hook leaves the choice to the browser's own.
	fakekit.Hook[*Browser, Action]
	// Allow is AllowCIDR, parsed.
	Allow []netip.Prefix
	selfsigned.Certificate

	config Config

	mu       sync.Mutex
	browsers map[string]*Browser
	messages []Message
	count    int
	requests int
}

// Start listens on a free port of loopback, and panics if there is none.
func Start(config Config) *Server {
	certificate, err := selfsigned.New()
	if err != nil {
		panic(err)
	}
	s := &Server{
		Allow:       []netip.Prefix{netip.MustParsePrefix(AllowCIDR)},
		Certificate: certificate,
		config:      config,
		browsers:    map[string]*Browser{},
	}
	s.Server = fakekit.NewServer(http.HandlerFunc(s.serve))
	s.EnableHTTP2, s.TLS = true, certificate.ServerConfig()
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	return s
}

// Messages returns what all browsers have received, in order.
func (s *Server) Messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}

// Count is how many messages were accepted.
func (s *Server) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count
}

// Requests is how many arrived, whatever came of them.
func (s *Server) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}
