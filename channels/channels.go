// Package channels is the contract between the drain and the providers.
// A provider classifies what happened; the drain decides what follows.
package channels

import (
	"context"
	"time"
)

// Outcome is what became of one request.
type Outcome int

// The six outcomes of a request that was tried, and Withdrawn for one that was not.
const (
	// Unknown is the zero value, so that nothing counts as sent or refused by accident.
	Unknown Outcome = iota
	Accepted
	Rejected
	TryLater
	Throttled
	Unavailable
	// Withdrawn means that Request.Proceed said no or the context ended first, and nothing left.
	Withdrawn
)

func (o Outcome) String() string {
	return [...]string{"unknown", "accepted", "rejected", "try_later", "throttled", "unavailable", "withdrawn"}[o]
}

// Sender is one provider. Its methods are safe for concurrent use.
type Sender interface {
	// Send makes one request and never repeats one that may have arrived.
	// It returns soon after ctx ends, at the latest.
	Send(ctx context.Context, request Request) Result
	Limits() Limits
	// Check proves the set-up as far as possible without sending anything.
	Check(ctx context.Context) error
	// Close releases connections, without waiting long for the other side.
	Close()
}

// Request is one call to a provider.
type Request struct {
	// Key is the idempotency key, for providers whose Limits have a KeyLifetime.
	Key      string
	Messages []Message
	// Proceed is asked just before the step that cannot be taken back: the HTTP
	// request, the SMTP body, the file's creation. It is asked at most once and
	// may block, so a sender first hands back every result that it already has.
	Proceed func() bool
}

// MayProceed asks Proceed, if there is one. A context that ends before or meanwhile also says no.
func (r Request) MayProceed(ctx context.Context) bool {
	return ctx.Err() == nil && (r.Proceed == nil || r.Proceed()) && ctx.Err() == nil
}

// Result describes the whole request.
type Result struct {
	Outcome Outcome
	// ProviderIDs has one entry for each message of an accepted request, in order.
	ProviderIDs []string
	// Reason is the provider's words, passed through Scrub: safe to log and to store.
	Reason string
	// RetryAfter is how long the provider asked us to wait, or zero.
	RetryAfter time.Duration
	// AdvertisedRate is the provider's own limit in requests a second, or zero.
	AdvertisedRate float64
	// Gone marks a rejection that proves the destination dead: the address is
	// suppressed, or the subscription retired.
	Gone bool
	// BlamesSetup marks a TryLater whose words point at the operator, such as "relay access denied".
	BlamesSetup bool
	// Replay says what a replay of an Unknown request is worth.
	Replay ReplayAdvice
}

// ReplayAdvice qualifies an Unknown outcome of a provider with idempotency keys.
type ReplayAdvice int

const (
	// ReplaySafe is for a timeout, a reset, a gateway error or a call still running.
	ReplaySafe ReplayAdvice = iota
	// ReplayMayBeCached is for a 500, which the provider may keep under the key.
	ReplayMayBeCached
	// ReplayUseless is for a key that the provider ties to another payload.
	ReplayUseless
)

// Limits tells the drain how to drive a provider.
type Limits struct {
	// PerRequest is the most messages in one request.
	PerRequest int
	// RequestBytes caps the summed Size of a request's messages; zero for no cap.
	RequestBytes int
	// InFlight is how many requests the provider works on at once.
	InFlight int
	// Backlog is how many more may usefully wait inside the sender, to keep a pipeline full.
	Backlog int
	// DefaultRate is in requests a second, until the provider advertises one; zero for no limit.
	DefaultRate float64
	// KeyLifetime is how long a key deduplicates; zero for never.
	KeyLifetime time.Duration
	// Independent is set when each destination has its own server, so that one's
	// failure says nothing about the channel.
	Independent bool
}
