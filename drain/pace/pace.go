// Package pace spaces the requests to one provider, within a rate that all processes share.
package pace

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// Margin is how much further apart slots are than the operator's ceiling allows. A slot that is
	// missed by half of that margin is dropped, so the provider never sees too many requests in one second.
	Margin        = 1.05
	slotTolerance = 25 * time.Millisecond
	// Requests that were delayed inside the sender may use the other half of the margin to catch up.
	catchUp = 1.025
	// A rate that the provider advertises is shared with the account's other senders, so we take only this much of it.
	advertisedShare = 0.9
	// Slots are granted this far ahead, which leaves time to commit an attempt before its slot.
	lookahead = 60 * time.Millisecond
	// One grant covers this much sending. That bounds how late a run hears of another run's Retry-After.
	grantSpan = 50 * time.Millisecond
	// A database counts as far away if a round trip takes longer than this.
	farAway = 5 * time.Millisecond
)

// ErrNoTimeLeft means that the next slot comes after the context's deadline.
var ErrNoTimeLeft = errors.New("no slot before the deadline")

// Shared is one provider's pace as all processes share it.
type Shared interface {
	// Reserve grants evenly spaced slots if the first is at most lookahead away. Granted or not, wait is
	// the time until that slot. connecting is the part of the call that passed before the question was sent.
	Reserve(ctx context.Context, spacing time.Duration, slots int, lookahead time.Duration) (granted bool, wait, connecting time.Duration, err error)
	// Block grants nobody a slot for this long.
	Block(ctx context.Context, wait time.Duration) error
	RememberRate(ctx context.Context, advertised float64) error
}

// Config says how fast to go. The first rate that is set counts, and each is in requests a second.
type Config struct {
	// Ceiling is the operator's rate, with 0 for no limit. Nil leaves it to the provider.
	Ceiling *float64
	// Advertised is the limit that the provider last named, and Default is for a provider that has named none.
	Advertised, Default float64
	// RoundTrip is how long a call to Shared takes.
	RoundTrip time.Duration
}

// grant is a series of evenly spaced slots. Without a rate it has no spacing, and allows any number of requests until its end.
type grant struct {
	start, end time.Time
	spacing    time.Duration
	slots      int
	// lag is how much earlier than start the database may have meant, because its reply was slow.
	lag time.Duration
	err error
}

// Pacer hands out one provider's slots. Only one goroutine may call Wait, Next, GiveBack and Await.
// The other methods are safe for concurrent use.
type Pacer struct {
	shared Shared
	config Config
	// advertised holds a float64's bits.
	advertised atomic.Uint64
	// blockedUntil is in nanoseconds after epoch.
	epoch        time.Time
	blockedUntil atomic.Int64
	departures   *rate.Limiter

	current  grant
	used     int
	upcoming chan grant
	// quickestTrip belongs to reserve, of which only one call runs at a time.
	quickestTrip time.Duration
}

// New returns a pacer that has reserved nothing yet.
func New(shared Shared, config Config) *Pacer {
	p := &Pacer{shared: shared, config: config, epoch: time.Now(), departures: rate.NewLimiter(rate.Inf, 1)}
	p.advertised.Store(math.Float64bits(config.Advertised))
	return p
}

// Rate is in requests a second, or 0 for no limit.
func (p *Pacer) Rate() float64 {
	if p.config.Ceiling != nil {
		return *p.config.Ceiling / Margin
	}
	if advertised := math.Float64frombits(p.advertised.Load()); advertised > 0 {
		return advertised * advertisedShare
	}
	return p.config.Default / Margin
}

// Learn adopts the limit that a reply advertises, and stores it for later runs if it is new. It ignores zero.
func (p *Pacer) Learn(ctx context.Context, advertised float64) error {
	bits := math.Float64bits(advertised)
	if advertised <= 0 || p.advertised.Swap(bits) == bits {
		return nil
	}
	return p.shared.RememberRate(ctx, advertised)
}

// Block makes every process wait, as the provider asked.
func (p *Pacer) Block(ctx context.Context, wait time.Duration) error {
	for {
		until := p.blockedUntil.Load()
		if p.blockedUntil.CompareAndSwap(until, max(until, int64(time.Since(p.epoch)+wait))) {
			return p.shared.Block(ctx, wait)
		}
	}
}

// IsBlocked reports whether a wait that was given to Block is still running.
func (p *Pacer) IsBlocked() bool { return p.blockedFor() > 0 }

func (p *Pacer) blockedFor() time.Duration {
	return time.Duration(p.blockedUntil.Load()) - time.Since(p.epoch)
}

// Wait returns at the next slot. A caller who has a request to prepare meanwhile uses Next and Await instead.
func (p *Pacer) Wait(ctx context.Context) error {
	slot, err := p.Next(ctx)
	if err != nil {
		return err
	}
	return p.Await(ctx, slot)
}

// Next returns the time of the next slot, once that is near.
func (p *Pacer) Next(ctx context.Context) (time.Time, error) {
	for {
		if slot, ok := p.take(); ok {
			if p.upcoming == nil && p.isRunningOut(slot) {
				upcoming := make(chan grant, 1)
				p.upcoming = upcoming
				go func() { upcoming <- p.reserve(ctx) }()
			}
			return slot, nil
		}
		p.current, p.used = p.nextGrant(ctx), 0
		if p.current.err != nil {
			return time.Time{}, p.current.err
		}
	}
}

// nextGrant prefers a grant that was fetched ahead. If that failed it asks again, since it was asked under an earlier call's context.
func (p *Pacer) nextGrant(ctx context.Context) grant {
	if upcoming := p.upcoming; upcoming != nil {
		p.upcoming = nil
		if g := <-upcoming; g.err == nil {
			return g
		}
	}
	return p.reserve(ctx)
}

// isRunningOut reports whether to fetch the next grant while this one is in use. With a rate, that is
// done only for a database that is far away, because other runs cannot use the slots that this one leaves.
func (p *Pacer) isRunningOut(slot time.Time) bool {
	left, trip := p.current.end.Sub(slot), p.config.RoundTrip
	if p.current.spacing == 0 {
		return left < max(2*trip, grantSpan/4)
	}
	return trip > farAway && left < 2*trip+p.current.spacing
}

func (p *Pacer) take() (slot time.Time, ok bool) {
	g := &p.current
	switch {
	case p.IsBlocked():
		return slot, false
	case g.spacing == 0:
		now := time.Now()
		if now.Before(g.start) {
			return g.start, true
		}
		return now, now.Before(g.end)
	case p.used == g.slots:
		return slot, false
	}
	p.used++
	return g.start.Add(g.spacing * time.Duration(p.used-1)), true
}

// GiveBack returns the last slot unused, so that work which needs no request is not paced.
func (p *Pacer) GiveBack() { p.used = max(p.used-1, 0) }

// Await returns at this slot, or at a later one if this one was missed or is blocked.
func (p *Pacer) Await(ctx context.Context, slot time.Time) (err error) {
	for err == nil {
		if !sleep(ctx, time.Until(slot)) {
			return ctx.Err()
		}
		isMissed := p.current.spacing > 0 && time.Since(slot)+p.current.lag > slotTolerance
		if !isMissed && !p.IsBlocked() {
			return nil
		}
		slot, err = p.Next(ctx)
	}
	return err
}

// Depart spaces requests once more as they leave. Those that waited inside the sender, say for an
// SMTP handshake, are past their slots and would otherwise all go at once.
func (p *Pacer) Depart(ctx context.Context) {
	perSecond := p.Rate()
	if perSecond == 0 {
		return
	}
	if limit := rate.Limit(perSecond * catchUp); p.departures.Limit() != limit {
		p.departures.SetLimit(limit)
		p.departures.SetBurst(max(int(perSecond*slotTolerance.Seconds()), 1))
	}
	sleep(ctx, p.departures.Reserve().Delay())
}

// reserve waits until the shared pace grants the next slots.
func (p *Pacer) reserve(ctx context.Context) grant {
	span, ahead := max(grantSpan, 4*p.config.RoundTrip), lookahead+3*p.config.RoundTrip
	for wait := p.blockedFor(); ; {
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait {
			return grant{err: ErrNoTimeLeft}
		}
		// It sleeps in short steps, because the provider may advertise a higher rate meanwhile.
		if !sleep(ctx, min(wait-ahead*3/4, 100*time.Millisecond)) || !sleep(ctx, p.blockedFor()) {
			return grant{err: ctx.Err()}
		}
		g := grant{slots: 1}
		if perSecond := p.Rate(); perSecond > 0 {
			g.spacing = time.Duration(float64(time.Second) / perSecond)
			g.slots = max(int(perSecond*span.Seconds()), 1)
		}
		asked := time.Now()
		granted, untilSlot, connecting, err := p.shared.Reserve(ctx, g.spacing, g.slots, ahead)
		if err != nil {
			return grant{err: err}
		}
		if !granted {
			wait = untilSlot
			continue
		}
		g.start = time.Now().Add(untilSlot)
		g.end = g.start.Add(max(span, g.spacing*time.Duration(g.slots)))
		trip := time.Since(asked) - connecting
		p.quickestTrip = min(cmp.Or(p.quickestTrip, trip), trip)
		g.lag = trip - p.quickestTrip
		return g
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
