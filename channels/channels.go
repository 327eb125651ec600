// Package channels is the contract between the drain and the providers.
// A provider reports what a reply plainly says. The drain weighs that against what else the
// provider accepts, and decides what follows.
package channels

import (
	"context"
	"time"
)

// Outcome is what became of a request, or of one message in it.
type Outcome int

const (
	// Unknown means that the message may have left. It is the zero value, so that nothing counts as
	// sent or refused by accident. With every other outcome but Accepted, nothing left.
	Unknown Outcome = iota
	// Accepted means that the provider has taken the message.
	Accepted
	// Rejected is a refusal for good that plainly names the recipient or the message.
	Rejected
	// TryLater is a passing refusal that plainly names the recipient, such as a full mailbox.
	TryLater
	// Refused is any refusal that does not prove whose fault it is.
	Refused
	// Throttled is a refusal about the rate of all our requests.
	Throttled
	// Unavailable cannot be about this message: no connection, a bad login or key, a spent quota.
	Unavailable
	// Withdrawn means that nothing was asked of the provider. Request.Proceed said no, or the context
	// ended first, or the destination's server hangs. In the last case RetryAfter says when to come back.
	Withdrawn
)

func (o Outcome) String() string {
	return [...]string{"unknown", "accepted", "rejected", "try_later", "refused", "throttled", "unavailable", "withdrawn"}[o]
}

// Sender is one provider. Its methods are safe for concurrent use.
type Sender interface {
	// Send makes one request and never repeats one that may have arrived.
	// It returns soon after ctx ends, at the latest.
	Send(ctx context.Context, request Request) Result
	Limits() Limits
	// Check proves the set-up as far as possible without sending anything. unchecked says, in a
	// clause for `doctor`, what it could not prove.
	Check(ctx context.Context) (unchecked string, err error)
	// Close releases connections, without waiting long for the other side.
	Close()
}

// Request is one call to a provider.
type Request struct {
	// Key is the idempotency key, for providers whose Limits have a KeyLifetime.
	Key      string
	Messages []Message
	// Partial lets the provider take some of the messages and refuse the others.
	Partial bool
	// Proceed is asked just before the step that cannot be taken back: the HTTP
	// request, the SMTP body, the file's creation. It is asked at most once and
	// may block, so a sender first hands back every result that it already has.
	Proceed func() bool
}

// MayProceed asks Proceed, if there is one. A context that ends before or meanwhile also says no.
func (r Request) MayProceed(ctx context.Context) bool {
	return ctx.Err() == nil && (r.Proceed == nil || r.Proceed()) && ctx.Err() == nil
}

// Result is a provider's answer.
type Result struct {
	Outcome Outcome
	// ProviderID is the provider's name for an accepted message.
	ProviderID string
	// Each has a result for every message, in order, if the provider answered for each on its own.
	// Outcome is then Accepted, and is about the request.
	Each []Result
	// Reason is the provider's words, passed through Scrub: safe to log and to store.
	Reason string
	// RetryAfter is how long the provider asked us to wait, or zero.
	RetryAfter time.Duration
	// AdvertisedRate is the provider's own limit in requests a second, or zero.
	AdvertisedRate float64
	// Gone marks a rejection that proves the destination dead: the address is
	// suppressed, or the subscription retired.
	Gone bool
	// NamesContent marks a rejection that is about the message, so that any other recipient would get it too.
	NamesContent bool
	// NamesSender marks a Refused that points at the From address or its domain.
	NamesSender bool
	// SenderDomain is the domain of one of the request's From addresses, in lower case, if such a refusal names it.
	SenderDomain string
	// TryPartial marks a refusal of several messages, of which a Partial request would get the valid ones accepted.
	TryPartial bool
	// Replay says whether a request with an Unknown outcome should be replayed under its key.
	Replay ReplayAdvice
}

// For returns the result of the request's ith message.
func (r Result) For(i int) Result {
	if r.Each != nil {
		return r.Each[i]
	}
	return r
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
	// PerRequest is the most messages in one request. Above 1, the provider needs a KeyLifetime.
	PerRequest int
	// RequestBytes caps the summed Size of a request's messages; zero for no cap.
	RequestBytes int
	// InFlight is how many requests the provider, or each of its Independent servers, works on at once.
	InFlight int
	// Backlog is how many more requests may wait inside the sender. They keep an SMTP pipeline full,
	// or go to other Independent servers while one hangs.
	Backlog int
	// DefaultRate is in requests a second, until the provider advertises one; zero for no limit.
	DefaultRate float64
	// KeyLifetime is how long a key deduplicates; zero for never.
	KeyLifetime time.Duration
	// KeyScope is a hash of the account that idempotency keys belong to. It is no secret.
	KeyScope string
	// Independent is set when each destination has its own server.
	Independent bool
}
