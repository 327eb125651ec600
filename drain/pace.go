package drain

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"notifyctl/store"
)

const (
	// A rate that the operator sets is a ceiling. Slots are 5% further apart than it allows, and one
	// that is missed by half of that margin is dropped, so no second at the provider holds one too many.
	ceilingMargin = 1.05
	slotTolerance = 25 * time.Millisecond
	// Requests that the sender held up may use the other half to catch up with their slots.
	catchUp = 1.025
	// A rate that the provider advertises is shared with the team's other senders.
	advertisedShare = 0.9
	// lookahead leaves time to commit an attempt between the grant of a slot and the slot.
	lookahead = 60 * time.Millisecond
	// One grant covers this much sending, and bounds how late a run hears of another's Retry-After.
	grantSpan = 50 * time.Millisecond
)

// errNoTimeLeft means that the next slot comes after the run's end.
var errNoTimeLeft = errors.New("no slot before the end of the run")

// pacer spaces one lane's requests, within the budget that all runs share in PostgreSQL.
// Only the dispatcher calls next and await.
type pacer struct {
	db          *store.Run
	channel     store.Channel
	ceiling     *float64
	defaultRate float64
	// advertised holds a float64's bits, and heldUntil nanoseconds after epoch.
	advertised atomic.Uint64
	epoch      time.Time
	heldUntil  atomic.Int64
	departures *rate.Limiter

	spacer     *rate.Limiter
	grantStart time.Time
	slotsLeft  int
	// lag is how much earlier than grantStart the database may have meant, given a slow reply.
	lag, quickestTrip time.Duration
}

func newPacer(r *run, channel Channel) *pacer {
	return &pacer{db: r.db, channel: channel.Name, ceiling: channel.Rate, epoch: r.Started, departures: rate.NewLimiter(rate.Inf, 1)}
}

// rate is in requests a second, or 0 for no limit.
func (p *pacer) rate() float64 {
	if p.ceiling != nil {
		return *p.ceiling / ceilingMargin
	}
	if advertised := math.Float64frombits(p.advertised.Load()); advertised > 0 {
		return advertised * advertisedShare
	}
	return p.defaultRate / ceilingMargin
}

// learn notes the provider's limit, and reports whether that is news.
func (p *pacer) learn(advertised float64) bool {
	return advertised > 0 && p.advertised.Swap(math.Float64bits(advertised)) != math.Float64bits(advertised)
}

// hold stops this run's sending for a while, and reports whether it was not held already.
func (p *pacer) hold(wait time.Duration) bool {
	for {
		now, until := time.Since(p.epoch), p.heldUntil.Load()
		if p.heldUntil.CompareAndSwap(until, max(until, int64(now+wait))) {
			return int64(now) >= until
		}
	}
}

func (p *pacer) heldFor() time.Duration {
	return time.Duration(p.heldUntil.Load()) - time.Since(p.epoch)
}

// next returns the time of the next slot, once that is near.
func (p *pacer) next(ctx context.Context) (time.Time, error) {
	for {
		if p.slotsLeft > 0 && p.heldFor() <= 0 {
			if p.spacer == nil {
				if now := time.Now(); now.Sub(p.grantStart) < grantSpan {
					return later(now, p.grantStart), nil
				}
			} else {
				p.slotsLeft--
				return p.grantStart.Add(p.spacer.ReserveN(p.grantStart, 1).DelayFrom(p.grantStart)), nil
			}
		}
		if err := p.reserve(ctx); err != nil {
			return time.Time{}, err
		}
	}
}

// await returns at a slot: this one, or a later one if this one is missed or held.
func (p *pacer) await(ctx context.Context, slot time.Time) (err error) {
	for err == nil {
		if !sleep(ctx, time.Until(slot)) {
			return ctx.Err()
		}
		if p.heldFor() <= 0 && (p.spacer == nil || time.Since(slot)+p.lag <= slotTolerance) {
			return nil
		}
		slot, err = p.next(ctx)
	}
	return err
}

// depart spaces requests once more as they leave. Those that waited inside the sender, say for an
// SMTP handshake, are past their slots and would all go at once.
func (p *pacer) depart(ctx context.Context) {
	perSecond := p.rate()
	if perSecond == 0 {
		return
	}
	if limit := rate.Limit(perSecond * catchUp); p.departures.Limit() != limit {
		p.departures.SetLimit(limit)
		p.departures.SetBurst(max(int(perSecond*slotTolerance.Seconds()), 1))
	}
	sleep(ctx, p.departures.Reserve().Delay())
}

func (p *pacer) reserve(ctx context.Context) error {
	p.slotsLeft = 0
	for wait := p.heldFor(); ; {
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < wait {
			return errNoTimeLeft
		}
		// Short naps, because the provider may advertise a higher rate meanwhile.
		if !sleep(ctx, min(wait-lookahead*3/4, 100*time.Millisecond)) || !sleep(ctx, p.heldFor()) {
			return ctx.Err()
		}
		perSecond, spacing, slots := p.rate(), time.Duration(0), 1
		if p.spacer = nil; perSecond > 0 {
			spacing, slots = time.Duration(float64(time.Second)/perSecond), max(int(perSecond*grantSpan.Seconds()), 1)
			p.spacer = rate.NewLimiter(rate.Limit(perSecond), 1)
		}
		asked := time.Now()
		grant, err := p.db.ReserveSlots(ctx, p.channel, spacing, slots, lookahead)
		if err != nil {
			return err
		}
		trip := time.Since(asked)
		if p.quickestTrip == 0 || trip < p.quickestTrip {
			p.quickestTrip = trip
		}
		if wait = grant.Wait; grant.Granted {
			p.grantStart, p.slotsLeft, p.lag = asked.Add(trip+wait), slots, trip-p.quickestTrip
			return nil
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
