package drain

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"notifyctl/channels"
	"notifyctl/store/queue"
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
	// A database is far away if a round trip takes longer than this.
	farAway = 5 * time.Millisecond
)

// errNoTimeLeft means that the next slot comes after the run's end.
var errNoTimeLeft = errors.New("no slot before the end of the run")

// paceKeeper is the pace that all runs share.
type paceKeeper interface {
	ReserveSlots(ctx context.Context, p queue.Provider, spacing time.Duration, slots int, lookahead time.Duration) (queue.Grant, error)
	Hold(ctx context.Context, p queue.Provider, wait time.Duration) error
	RememberRate(ctx context.Context, p queue.Provider, advertised float64) error
}

// grant is evenly spaced slots. Without a limit it has no spacing, and holds until its end.
type grant struct {
	start, end time.Time
	spacing    time.Duration
	slots      int
	// lag is how much earlier than start the database may have meant, given a slow reply.
	lag time.Duration
	err error
}

// pacer spaces one provider's requests, within the pace that all runs share.
// Only the dispatcher calls next, giveBack and await.
type pacer struct {
	shared      paceKeeper
	provider    queue.Provider
	ceiling     *float64
	defaultRate float64
	trip        time.Duration
	// advertised holds a float64's bits, and heldUntil nanoseconds after epoch.
	advertised atomic.Uint64
	epoch      time.Time
	heldUntil  atomic.Int64
	departures *rate.Limiter

	current  grant
	used     int
	upcoming chan grant
	// quickestTrip belongs to reserve, of which one runs at a time.
	quickestTrip time.Duration
}

func newPacer(shared paceKeeper, provider queue.Provider, ceiling *float64, defaultRate float64, trip time.Duration) *pacer {
	return &pacer{
		shared: shared, provider: provider, ceiling: ceiling, defaultRate: defaultRate, trip: trip,
		epoch: time.Now(), departures: rate.NewLimiter(rate.Inf, 1),
	}
}

// rate is in requests a second, or 0 for no limit.
func (p *pacer) rate() float64 {
	return RequestRate(p.ceiling, math.Float64frombits(p.advertised.Load()), p.defaultRate)
}

// RequestRate is the pace under the operator's ceiling, or else the provider's advertised limit, or else its default.
func RequestRate(ceiling *float64, advertised, defaultRate float64) float64 {
	if ceiling != nil {
		return *ceiling / ceilingMargin
	}
	if advertised > 0 {
		return advertised * advertisedShare
	}
	return defaultRate / ceilingMargin
}

// learn notes the provider's limit, and reports whether that is news.
func (p *pacer) learn(advertised float64) bool {
	return advertised > 0 && p.advertised.Swap(math.Float64bits(advertised)) != math.Float64bits(advertised)
}

// adjustTo applies what a result says about the pace, for this run and for the others.
func (p *pacer) adjustTo(ctx context.Context, result channels.Result) error {
	if p.learn(result.AdvertisedRate) {
		if err := p.shared.RememberRate(ctx, p.provider, result.AdvertisedRate); err != nil {
			return err
		}
	}
	if result.Outcome != channels.Throttled {
		return nil
	}
	wait := freeRetryDelay(result)
	for {
		until := p.heldUntil.Load()
		if p.heldUntil.CompareAndSwap(until, max(until, int64(time.Since(p.epoch)+wait))) {
			return p.shared.Hold(ctx, p.provider, wait)
		}
	}
}

func (p *pacer) heldFor() time.Duration {
	return time.Duration(p.heldUntil.Load()) - time.Since(p.epoch)
}

// next returns the time of the next slot, once that is near.
func (p *pacer) next(ctx context.Context) (time.Time, error) {
	for {
		if slot, ok := p.take(); ok {
			if p.upcoming == nil && p.isRunningOut(slot) {
				upcoming := make(chan grant, 1)
				p.upcoming = upcoming
				go func() { upcoming <- p.reserve(ctx) }()
			}
			return slot, nil
		}
		if p.upcoming != nil {
			p.current, p.upcoming = <-p.upcoming, nil
		} else {
			p.current = p.reserve(ctx)
		}
		p.used = 0
		if p.current.err != nil {
			return time.Time{}, p.current.err
		}
	}
}

// isRunningOut reports whether to fetch the next grant while this one is in use. A grant of slots is
// fetched early only from afar, since other runs cannot use those that this one leaves.
func (p *pacer) isRunningOut(slot time.Time) bool {
	left := p.current.end.Sub(slot)
	if p.current.spacing == 0 {
		return left < max(2*p.trip, grantSpan/4)
	}
	return p.trip > farAway && left < 2*p.trip+p.current.spacing
}

func (p *pacer) take() (slot time.Time, ok bool) {
	g := &p.current
	switch {
	case p.heldFor() > 0:
		return slot, false
	case g.spacing == 0:
		now := time.Now()
		return later(now, g.start), now.Before(g.end)
	case p.used == g.slots:
		return slot, false
	}
	p.used++
	return g.start.Add(g.spacing * time.Duration(p.used-1)), true
}

// giveBack returns the last slot unused, so that what needs no request is not paced.
func (p *pacer) giveBack() { p.used = max(p.used-1, 0) }

// await returns at a slot: this one, or a later one if this one is missed or held.
func (p *pacer) await(ctx context.Context, slot time.Time) (err error) {
	for err == nil {
		if !sleep(ctx, time.Until(slot)) {
			return ctx.Err()
		}
		if p.heldFor() <= 0 && (p.current.spacing == 0 || time.Since(slot)+p.current.lag <= slotTolerance) {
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

// reserve waits until the shared pace grants the next slots.
func (p *pacer) reserve(ctx context.Context) grant {
	span, ahead := max(grantSpan, 4*p.trip), lookahead+3*p.trip
	for wait := p.heldFor(); ; {
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait {
			return grant{err: errNoTimeLeft}
		}
		// Short naps, because the provider may advertise a higher rate meanwhile.
		if !sleep(ctx, min(wait-ahead*3/4, 100*time.Millisecond)) || !sleep(ctx, p.heldFor()) {
			return grant{err: ctx.Err()}
		}
		g := grant{slots: 1}
		if perSecond := p.rate(); perSecond > 0 {
			g.spacing, g.slots = time.Duration(float64(time.Second)/perSecond), max(int(perSecond*span.Seconds()), 1)
		}
		asked := time.Now()
		answer, err := p.shared.ReserveSlots(ctx, p.provider, g.spacing, g.slots, ahead)
		if err != nil {
			return grant{err: err}
		}
		if !answer.Granted {
			wait = answer.Wait
			continue
		}
		g.start = time.Now().Add(answer.Wait)
		g.end = g.start.Add(max(span, g.spacing*time.Duration(g.slots)))
		trip := time.Since(asked) - answer.Connecting
		p.quickestTrip = min(cmp.Or(p.quickestTrip, trip), trip)
		g.lag = trip - p.quickestTrip
		return g
	}
}
