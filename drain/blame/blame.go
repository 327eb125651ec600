// Package blame decides whose fault a provider's refusal is: the delivery's, its sender's or the provider's.
//
// No list of words can tell, but what happens to the next request can. If that is accepted, the refusal
// was the delivery's own trouble. If refusals go on for longer than chance explains, the provider is down.
// The package only keeps the record and gives verdicts. It stores nothing and starts no goroutine.
package blame

import (
	"slices"
	"time"

	"notifyctl/channels"
)

// Verdict is whose fault a try's result is.
type Verdict int

const (
	// OnProvider costs the delivery nothing.
	OnProvider Verdict = iota
	// OnDelivery costs it an attempt, and it backs off alone.
	OnDelivery
	// OnSender costs it nothing, and holds the mail of its sender.
	OnSender
)

// Lane is one batch, or one tenant's urgent or other notifications. Its deliveries tend to fare alike.
type Lane struct {
	ID     int64
	Urgent bool
}

// Source is where mail comes from: a From address, a lane, or both. A field that is zero stands for any.
type Source struct {
	Sender string
	Lane   Lane
}

// Delivery is what a verdict needs to know of a delivery.
type Delivery struct {
	Lane   Lane
	Tenant int32
	// Sender is its From address in lower case, and empty on a channel that has none.
	Sender string
	// Charges counts its charged tries. Tries counts all that failed, the last of them SinceTry ago.
	Charges, Tries int
	SinceTry       time.Duration
	// WaitingSince is when its provider's patience began to run.
	WaitingSince time.Time
}

// Try is a request with its result.
type Try struct {
	Deliveries []Delivery
	Result     channels.Result
	Began      time.Time
	// IsRepeat marks a replay, or a part of a refused request. Another refusal of it is no surprise.
	IsRepeat bool
	// StaysOpen is set if it will be replayed under its key, whatever the verdict.
	StaysOpen bool
	// Settle is called once with the verdict, perhaps during a later call to the Judge, and never under its lock.
	Settle func(Verdict)
}

// Sender returns the From address that all of its deliveries have, or "".
func (t *Try) Sender() string {
	first := t.Deliveries[0].Sender
	if slices.ContainsFunc(t.Deliveries, func(d Delivery) bool { return d.Sender != first }) {
		return ""
	}
	return first
}

// Search is how to find out which of a refused request's messages is to blame.
type Search int

const (
	// NoSearch means that the provider seems down, so that no part would fare better.
	NoSearch Search = iota
	// ByHalves sends each half of the request on its own.
	ByHalves
	// BySenders tests the senders that the provider has not accepted yet.
	BySenders
	// ByLanes does so for the lanes.
	ByLanes
	// Found means that the request has mail which is held by now, and the rest can go again without it.
	Found
)

// ruling is a try whose verdict is known.
type ruling struct {
	*Try
	verdict Verdict
}

func settle(rulings []ruling) {
	for _, r := range rulings {
		r.Settle(r.verdict)
	}
}

// Setup is what a judge must know of its provider and the installation.
type Setup struct {
	// Independent is set when each destination has its own server.
	Independent bool
	// Sender is the installation's own From address, in lower case.
	Sender string
}

// Memory is what earlier runs saw of a provider.
type Memory struct {
	// LastAccepted is zero if it has never accepted anything.
	LastAccepted   time.Time
	Unavailable    bool
	RefusedSenders map[string]RefusedSender
}

// News is what a run has seen of a provider since it last asked.
type News struct {
	// Moved is set when a delivery ended, and Succeeded when one was accepted.
	Moved, Succeeded bool
	// Refusals counts the rejections after the last success.
	Refusals    int
	Error       string
	Unavailable bool
	// RefusedSenders has those that are new or have changed, and AcceptedSenders those that are refused no longer.
	RefusedSenders  map[string]RefusedSender
	AcceptedSenders []string
}

// Trouble is why a run must not count as a success. The zero value is none.
type Trouble struct {
	// Sender is the address that is refused, or empty if the provider is down.
	Sender string
	Reason string
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
