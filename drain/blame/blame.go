// Package blame decides whose fault a provider's refusal is: the delivery's, its sender's or the provider's.
//
// No list of words can tell, but what happens to the next request can. If that is accepted, the refusal
// was the delivery's own trouble. If refusals go on for longer than chance explains, the provider is down.
// The package only keeps the record and gives verdicts. It stores nothing and starts no goroutine.
package blame

import (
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

// Delivery is what a verdict needs to know of a delivery.
type Delivery struct {
	Lane   Lane
	Tenant int32
	// OwnSender is set when its tenant has a From address of its own.
	OwnSender bool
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

// Memory is what earlier runs saw of a provider.
type Memory struct {
	// LastAccepted is zero if it has never accepted anything.
	LastAccepted   time.Time
	Unavailable    bool
	RefusedSenders []int32
}

// News is what a run has seen of a provider since it last asked.
type News struct {
	// Moved is set when a delivery ended, and Succeeded when one was accepted.
	Moved, Succeeded bool
	// Refusals counts the rejections after the last success.
	Refusals    int
	Error       string
	Unavailable bool
	// Senders has the provider's words for each tenant whose sender it refused, and "" for one that it accepted again.
	Senders map[int32]string
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
