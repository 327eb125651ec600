package drain

import (
	"math"
	"sync/atomic"
	"time"

	"notifyctl/channels"
	"notifyctl/drain/pace"
	"notifyctl/store/queue"
)

const (
	// A window is this much work, and the next is claimed when half of it is left.
	windowSpan = 400 * time.Millisecond
	// windowBytes bounds the content that comes with a window's claims.
	windowBytes = 6 << 20
	// This much sending is cleared ahead. A crash puts it in doubt, together with what is in flight.
	clearedSpan = 20 * time.Millisecond
)

// inlineBytes is the largest content that comes with a claim, in a window of this many.
func inlineBytes(rows int) int { return windowBytes / max(rows, 1) }

// meter measures the pace that a pipeline has reached, and sizes its stages to that.
// Any stage may read the atomic fields. The rest is the claimer's.
type meter struct {
	// completed counts the deliveries of requests that have had an answer.
	completed atomic.Int64
	// workers is how many requests may be under way, and clearAhead how many more may be cleared to leave.
	workers, clearAhead atomic.Int64

	limits     channels.Limits
	allowed    func() float64
	trip, span time.Duration
	mostRows   int
	// perSecond is a moving average over about windowSpan.
	perSecond   float64
	sampledAt   time.Time
	sampledWhen int64
	// rowBytes is what a claim's content weighed in the last window.
	rowBytes int
}

// newMeter takes the rate that is allowed, in requests a second, and the time of a round trip to the database.
func newMeter(limits channels.Limits, allowed func() float64, trip time.Duration, mostRows int, now time.Time) *meter {
	m := &meter{limits: limits, allowed: allowed, trip: trip, span: max(windowSpan, 8*trip), mostRows: mostRows, sampledAt: now}
	m.resize(now)
	return m
}

// resize fits the pipeline to its pace, and returns the next window's size.
func (m *meter) resize(now time.Time) int {
	completed := m.completed.Load()
	decay := math.Exp(-now.Sub(m.sampledAt).Seconds() / windowSpan.Seconds())
	m.perSecond = m.perSecond*decay + float64(completed-m.sampledWhen)/windowSpan.Seconds()
	m.sampledAt, m.sampledWhen = now, completed
	within := func(span time.Duration) int { return int(m.perSecond * span.Seconds()) }

	requests := max(within(m.span)/m.limits.PerRequest, m.limits.InFlight)
	queued := min(m.limits.Backlog, within(windowSpan))
	if rate := m.allowed(); rate > 0 {
		requests = min(requests, max(int(rate*m.span.Seconds()), 1))
		// Requests that wait inside the sender can leave in a bunch, so they must fit in the pace's margin.
		queued = min(queued, int(rate*(pace.Margin-1)))
	}
	m.workers.Store(int64(m.limits.InFlight + queued))
	// Connections tend to finish together, so unless the pace is low, the next mail of each is cleared ahead.
	forConnections := min(m.limits.InFlight, within(50*time.Millisecond))
	m.clearAhead.Store(int64(max(forConnections, within(max(clearedSpan, 4*m.trip)))))
	return m.fit(requests * m.limits.PerRequest)
}

// fit cuts a window down to --window, and to what fits in memory if its claims are like the last.
func (m *meter) fit(rows int) int {
	return max(min(rows, m.mostRows, windowBytes/(m.rowBytes+m.rowBytes/4+1)), 1)
}

func (m *meter) weigh(claims []*queue.Claim) {
	bytes := 0
	for _, claim := range claims {
		bytes += claim.Bytes
	}
	m.rowBytes = bytes / len(claims)
}

// forget drops the measured pace, for when sending has slowed down suddenly.
func (m *meter) forget() { m.perSecond = 0 }
