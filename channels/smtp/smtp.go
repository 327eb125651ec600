// Package smtp sends mail through a relay, over a pool of reused connections.
//
// With PIPELINING (RFC 2920) a mail costs one round trip: each Send writes the
// next one's envelope behind its own body, reads its own verdict, and hands the
// connection on. No well-kept Go client does that, so the protocol is written here.
package smtp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/mail"
	"sync"
	"time"

	"notifyctl/channels"
	"notifyctl/channels/eml"
)

const (
	defaultConcurrency = 4
	// A buffer that one huge mail has stretched is not worth keeping.
	maxKeptBuffer = 256 << 10
)

// Config is what New needs.
type Config struct {
	// URL is smtp://[user:pass@]host:port[?tls=off|required] or smtps://….
	URL string
	// Concurrency is the most connections; zero for the default.
	Concurrency int
	// From is the sender that Check tries. Its domain is the EHLO name if the host has no full name.
	From mail.Address
	// RootCAs is nil for the system's.
	RootCAs *x509.CertPool
}

// Sender is the SMTP provider.
type Sender struct {
	dialer  *dialer
	pool    *pool
	from    string
	secrets []string
	buffers sync.Pool
}

// New checks the configuration and connects to nothing.
func New(config Config) (*Sender, error) {
	relay, err := parseRelay(config.URL)
	if err != nil {
		return nil, err
	}
	from := config.From.Address
	if from != "" && !eml.IsAddress(from) {
		return nil, errors.New("the sender is not a plain ASCII address; check NOTIFY_FROM")
	}
	d := &dialer{
		relay:     relay,
		helloName: helloName(from),
		tls:       &tls.Config{ServerName: relay.host, RootCAs: config.RootCAs, MinVersion: tls.VersionTLS12},
	}
	return &Sender{
		dialer:  d,
		pool:    newPool(d, cmp.Or(max(config.Concurrency, 0), defaultConcurrency)),
		from:    from,
		secrets: relay.secrets(),
	}, nil
}

// Limits asks for a backlog, so that every body has a next envelope to carry.
func (s *Sender) Limits() channels.Limits {
	return channels.Limits{PerRequest: 1, InFlight: s.pool.size, Backlog: 2 * s.pool.size, DefaultRate: 10}
}

// Send sends the request's one message.
func (s *Sender) Send(ctx context.Context, request channels.Request) channels.Result {
	buffer, ok := s.buffers.Get().(*[]byte)
	if !ok {
		buffer = new([]byte)
	}
	content, err := eml.Append((*buffer)[:0], request.Messages[0], time.Now())
	if err != nil {
		return eml.Refusal(err)
	}
	*buffer = append(content, ".\r\n"...)
	result := s.deliver(ctx, request, buffer)
	if cap(*buffer) <= maxKeptBuffer {
		s.buffers.Put(buffer)
	}
	return result
}

// deliver tries connections until one takes the envelope. Only the envelope is ever repeated.
func (s *Sender) deliver(ctx context.Context, request channels.Request, body *[]byte) channels.Result {
	m := request.Messages[0].Mail
	w := &waiter{envelope: envelope{from: m.From.Address, to: m.To}, turn: make(chan turn, 1)}
	for repeat := false; ctx.Err() == nil; repeat = true {
		t := s.pool.acquire(ctx, w, repeat)
		if t.failed != nil {
			return s.explain(t.failed, request)
		}
		if t.conn == nil {
			if errors.Is(ctx.Err(), context.DeadlineExceeded) && !s.pool.connected() {
				return s.explain(&failure{step: atConnect, err: ctx.Err()}, request)
			}
			break
		}
		if result, stale := s.transact(ctx, t, w.envelope, request, body); !stale {
			return result
		}
	}
	return channels.Result{Outcome: channels.Withdrawn}
}

// transact runs one transaction and gives the connection back. It reports stale
// when the relay had merely tired of the connection, and another should be tried.
func (s *Sender) transact(ctx context.Context, t turn, e envelope, request channels.Request, body *[]byte) (result channels.Result, stale bool) {
	c := t.conn
	stop := context.AfterFunc(ctx, c.abort)
	var next *waiter
	healthy := false
	defer func() {
		if stop() && healthy {
			s.pool.release(c, next)
		} else {
			s.pool.discard(c, next)
		}
	}()

	if failed := c.begin(e, t.announced); failed != nil {
		healthy = c.needsReset && failed.step != atMail
		stale = c.used && failed.step == atMail && !failed.timedOut() && ctx.Err() == nil
		return s.explainUnlessCancelled(ctx, failed, request), stale
	}
	if !request.MayProceed(ctx) {
		return channels.Result{Outcome: channels.Withdrawn}, false
	}
	bodyLength := len(*body)
	if c.pipelining {
		if next = s.pool.reserveNext(); next != nil {
			*body = next.envelope.appendCommands(*body)
		}
	}
	if failed := c.finish(*body, bodyLength); failed != nil {
		healthy = failed.step == atDot && !failed.endsConnection()
		return s.explainUnlessCancelled(ctx, failed, request), false
	}
	healthy = true
	return channels.Result{Outcome: channels.Accepted, ProviderIDs: []string{s.providerID(c.text, request)}}, false
}

// explainUnlessCancelled does not blame the relay for a connection that we closed ourselves.
func (s *Sender) explainUnlessCancelled(ctx context.Context, failed *failure, request channels.Request) channels.Result {
	if failed.err != nil && ctx.Err() != nil {
		if failed.step != atDot && errors.Is(ctx.Err(), context.Canceled) {
			return channels.Result{Outcome: channels.Withdrawn}
		}
		failed.err = ctx.Err()
	}
	return s.explain(failed, request)
}

func (s *Sender) explain(failed *failure, request channels.Request) channels.Result {
	result := classify(failed)
	result.Reason = s.scrub(failed.String(), request)
	return result
}

func (s *Sender) providerID(words []byte, request channels.Request) string {
	if id := queueID(words); id != nil {
		return string(id)
	}
	return s.scrub(string(words), request)
}

func (s *Sender) scrub(text string, request channels.Request) string {
	return channels.Scrub(text, append(request.Content(), s.secrets...)...)
}

// Check connects, logs in and names the sender, but no recipient.
func (s *Sender) Check(ctx context.Context) error {
	c, failed := s.dialer.dial(ctx)
	if failed == nil {
		defer c.quit()
		defer context.AfterFunc(ctx, c.abort)()
		if s.from != "" {
			c.allow(stepTimeout)
			failed = c.command(atMail, 2, "MAIL FROM:<"+s.from+">")
		}
	}
	if failed != nil {
		return errors.New(channels.Scrub(failed.String(), s.secrets...))
	}
	return nil
}

// Close ends the idle connections now, and the busy ones when their mail is through.
func (s *Sender) Close() {
	s.pool.close()
}
