// Package fakesmtp is a relay on loopback that defers, refuses, hangs and dies on demand.
package fakesmtp

import (
	"context"
	"io"
	"log"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/emersion/go-smtp"

	"notifyctl/internal/testkit/fakekit"
	"notifyctl/internal/testkit/readmail"
	"notifyctl/internal/testkit/selfsigned"
)

// TLSMode is how the relay offers encryption.
type TLSMode int

// The ways to offer it.
const (
	NoTLS TLSMode = iota
	StartTLS
	ImplicitTLS
)

// Config is how the relay behaves when nothing goes wrong. The zero value is quick, open and unlimited.
type Config struct {
	TLS TLSMode
	// Software is named in the greeting, such as "Exim 4.96".
	Software string
	// Username, when set, makes the relay insist on a login.
	Username string
	Password string
	// LoginOnly offers AUTH LOGIN in place of PLAIN.
	LoginOnly bool
	// NoPipelining hides that extension from clients that do not use TLS.
	NoPipelining bool
	// Latency is added to each round trip, however many commands share it.
	Latency time.Duration
	// MaxConnections, when set, has further clients greeted with 421.
	MaxConnections int
	// MailsPerConnection, when set, has the next MAIL answered with 421.
	MailsPerConnection int
	// Discard counts mails without keeping them, for benchmarks.
	Discard bool
}

// Mail is one accepted mail.
type Mail struct {
	From    string
	To      string
	Data    []byte
	QueueID string
	TLS     bool
	At      time.Time
}

// Parse decodes the mail's headers and parts.
func (m Mail) Parse() (readmail.Message, error) {
	return readmail.Parse(m.Data)
}

// Server is a running relay. Its methods are safe for concurrent use.
type Server struct {
	// URL is the mailer setting that reaches the relay, with its login.
	URL  string
	Addr string
	selfsigned.Certificate
	fakekit.Hook[Event, Action]

	config     Config
	listener   net.Listener
	roundTrips atomic.Int64

	mu          sync.Mutex
	open        map[*conn]bool
	connections int
	mails       []Mail
	count       int
	closed      bool
}

// Start listens on a free port of loopback, and panics if there is none.
func Start(config Config) *Server {
	certificate, err := selfsigned.New()
	if err != nil {
		panic(err)
	}
	socket, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	s := &Server{Addr: socket.Addr().String(), Certificate: certificate, config: config, listener: socket, open: map[*conn]bool{}}
	u := url.URL{Scheme: "smtp", Host: s.Addr}
	if config.TLS == ImplicitTLS {
		u.Scheme = "smtps"
	}
	if config.Username != "" {
		u.User = url.UserPassword(config.Username, config.Password)
	}
	s.URL = u.String()

	relay := smtp.NewServer(smtp.BackendFunc(s.newSession))
	relay.Domain = strings.TrimSpace("relay.test " + config.Software)
	relay.ErrorLog = log.New(io.Discard, "", 0)
	relay.AllowInsecureAuth = config.TLS == NoTLS
	if config.TLS == StartTLS {
		relay.TLSConfig = certificate.ServerConfig()
	}
	// Serve ends when Close closes the listener.
	go func() { _ = relay.Serve(listener{Listener: socket, server: s}) }()
	return s
}

// Close stops the relay and cuts its connections. It may be called again.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	_ = s.listener.Close()
	s.HangUpAll()
}

// HangUpAll cuts every open connection without a word.
func (s *Server) HangUpAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.open {
		c.cut()
	}
	clear(s.open)
}

// Mails returns what was accepted, in order, repeats included.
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

// Connections is how many clients have been let in, over the relay's life.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connections
}

// RoundTrips is how often a client has spoken after waiting for a reply.
func (s *Server) RoundTrips() int {
	return int(s.roundTrips.Load())
}
