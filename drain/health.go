package drain

import (
	"math"
	"slices"
	"sync"
	"time"

	"notifyctl/channels"
	"notifyctl/store/queue"
)

const (
	// A streak of refusals that chance would give once in 10,000 times means that the provider is down.
	// No single refusal counts for more than one in 20, so it takes four at least.
	downOdds, mostOddsOfOne = 10_000, 20
	// An acceptance says that the provider takes others' mail for this long.
	lately = 2 * time.Second
)

// laneRecord is how the provider has treated one lane in this run.
type laneRecord struct {
	accepted, refused int
	firstRefusal      time.Time
	// newlyRefused leaves out retries, which were singled out before and say nothing about their sender.
	newlyRefused int
	// inStreak counts its refusals in the streak with the number streak.
	streak, inStreak int
}

// health weighs what a provider refuses against what it accepts. No list of words can say whose
// fault a refusal is, but what happens to the next request can: if that is accepted the refusal was
// the delivery's own trouble, and if refusals go on for longer than chance explains it was the provider's.
type health struct {
	mu    sync.Mutex
	lanes map[laneKey]*laneRecord
	// lastAccepted is when the last accepted request began, in this run or an earlier one.
	lastAccepted time.Time
	acceptedAny  bool

	// The streak is the failures since the last acceptance. surprise is the logarithm of the odds against it.
	streak      int
	surprise    float64
	lastFailure channels.Result
	suspects    []suspect

	outage  outage
	senders senderHolds
	// lacking is a missing setting that holds up only some deliveries.
	lacking error
	news    queue.Report
	hasNews bool
}

func newHealth() *health {
	return &health{lanes: map[laneKey]*laneRecord{}, senders: senderHolds{}, streak: 1}
}

// recall starts from what earlier runs saw.
func (h *health) recall(memory queue.Memory, independent bool, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.news.Independent = independent
	if memory.SinceSuccess != nil {
		h.lastAccepted = now.Add(-*memory.SinceSuccess)
	}
	if memory.Unavailable {
		h.outage.begin(now)
	}
	for _, tenant := range memory.RefusedSenders {
		h.senders[tenant] = &senderHold{}
	}
}

// observe takes in a try, and returns those that can now be settled: perhaps not this one, perhaps earlier ones.
func (h *health) observe(t try, now time.Time) []ruling {
	h.mu.Lock()
	defer h.mu.Unlock()
	outcome := t.result.Outcome
	if outcome == channels.Withdrawn {
		return []ruling{{t, onProvider}}
	}
	h.hasNews = true
	if last := t.deliveries[len(t.deliveries)-1]; !t.outOfTurn && !last.urgent {
		h.news.LastTenant = last.Tenant
	}
	switch outcome {
	case channels.Accepted:
		return append(h.accept(t), ruling{t, onDelivery})
	case channels.Rejected, channels.TryLater:
		h.noteNamedRefusal(t)
		return []ruling{{t, onDelivery}}
	case channels.Throttled:
		h.news.Error = t.result.Reason
		return []ruling{{t, onProvider}}
	case channels.Unavailable:
		h.extendStreak(t, math.Inf(1))
		return append(h.declareDown(now), ruling{t, onProvider})
	default:
		return h.weigh(t, now)
	}
}

// observeWhole takes in a refusal of several messages, of which one may be to blame.
func (h *health) observeWhole(t try, now time.Time) (rulings []ruling, down bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t.result.TryPartial {
		return nil, false
	}
	h.hasNews = true
	h.extendStreak(t, h.oddsAgainst(t))
	if !h.seemsDown() {
		return nil, false
	}
	return h.declareDown(now), true
}

func (h *health) accept(t try) (convicted []ruling) {
	accepted := false
	for i, d := range t.deliveries {
		if t.result.For(i).Outcome == channels.Accepted {
			accepted = true
			h.laneOf(d).accepted++
			h.senders.lift(d.Tenant, &h.news)
		}
	}
	h.news.Moved = true
	if !accepted {
		return nil
	}
	h.lastAccepted, h.acceptedAny = later(h.lastAccepted, t.began), true
	h.streak, h.surprise, h.lastFailure, h.outage = h.streak+1, 0, channels.Result{}, outage{}
	h.news.Succeeded, h.news.Refusals = true, 0
	// A request that was already under way says nothing about an outage that began meanwhile.
	h.suspects = slices.DeleteFunc(h.suspects, func(s suspect) bool {
		if !t.began.After(s.at) {
			return false
		}
		convicted = append(convicted, h.convict(s.try, t.began))
		return true
	})
	return convicted
}

// noteNamedRefusal is for one that names the recipient or the message, which is no evidence about others.
func (h *health) noteNamedRefusal(t try) {
	h.outage.answered()
	h.news.Moved = true
	if t.result.Gone && h.news.Independent {
		return
	}
	h.news.Error = t.result.Reason
	if t.result.Outcome == channels.Rejected {
		h.news.Refusals++
	}
}

// weigh is for a refusal in unclear words, and for no answer at all.
func (h *health) weigh(t try, now time.Time) []ruling {
	h.news.Error = t.result.Reason
	if h.isKnownTrouble(t, now) {
		return []ruling{h.convict(t, now)}
	}
	h.extendStreak(t, h.oddsAgainst(t))
	switch {
	case h.seemsDown():
		return append(h.declareDown(now), ruling{t, onProvider})
	case t.result.Outcome == channels.Unknown, t.fate != nil && t.fate.Next == queue.AttemptStaysOpen:
		// What follows from these does not depend on whose fault they are.
		return []ruling{{t, onProvider}}
	}
	h.suspects = append(h.suspects, suspect{t, now})
	return nil
}

func (h *health) extendStreak(t try, odds float64) {
	h.surprise += math.Log(odds)
	h.lastFailure = t.result
	h.news.Error = t.result.Reason
	for _, d := range t.deliveries {
		lane := h.laneOf(d)
		if lane.firstRefusal.IsZero() {
			lane.firstRefusal = t.began
		}
		if lane.streak != h.streak {
			lane.streak, lane.inStreak = h.streak, 0
		}
		lane.inStreak++
	}
}

func (h *health) seemsDown() bool { return h.outage.isOn() || h.surprise >= math.Log(downOdds) }

// declareDown acquits the suspects.
func (h *health) declareDown(now time.Time) (acquitted []ruling) {
	h.outage.confirm(h.lastFailure, now)
	h.hasNews = true
	for _, s := range h.suspects {
		acquitted = append(acquitted, ruling{s.try, onProvider})
	}
	h.suspects = nil
	return acquitted
}

// rest decides when no more evidence will come. A short streak right after acceptances is the
// deliveries' own trouble. Any other means that nothing is being accepted.
func (h *health) rest(now time.Time) (rulings []ruling) {
	h.mu.Lock()
	defer h.mu.Unlock()
	amidAcceptances := h.acceptedAny && (len(h.suspects) == 0 || h.suspects[0].began.Sub(h.lastAccepted) < lately)
	if h.surprise > 0 && !amidAcceptances {
		return h.declareDown(now)
	}
	for _, s := range h.suspects {
		rulings = append(rulings, h.convict(s.try, now))
	}
	h.suspects = nil
	return rulings
}

// undecided counts the deliveries that wait for evidence.
func (h *health) undecided() (deliveries int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.suspects {
		deliveries += len(s.deliveries)
	}
	return deliveries
}

// acceptsOthers reports whether the provider was taking requests when one began.
func (h *health) acceptsOthers(began time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.acceptedAny && !h.outage.isOn() && began.Sub(h.lastAccepted) < lately
}

func (h *health) lane(t try) *laneRecord { return h.laneOf(t.deliveries[0]) }

func (h *health) laneOf(d *delivery) *laneRecord {
	record := h.lanes[d.lane()]
	if record == nil {
		record = &laneRecord{}
		h.lanes[d.lane()] = record
	}
	return record
}

// oddsAgainst a refusal follow from its lane's record, by Laplace's rule of succession. They are even
// for a lane that has shown nothing yet, and for what has been refused before as part of another request.
func (h *health) oddsAgainst(t try) float64 {
	if t.outOfTurn {
		return 2
	}
	lane := h.lane(t)
	return min(float64(lane.accepted+lane.refused+2)/float64(lane.refused+1), mostOddsOfOne)
}
