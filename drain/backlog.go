package drain

import (
	"context"
	"slices"
	"sync"

	"notifyctl/drain/blame"
	"notifyctl/store/queue"
)

// A lane gets no more turns while this many whole requests wait with its mail in them.
const crowdingRequests = 4

// line is fresh deliveries in sending order. It wants more when no more than lowWater are left.
type line struct {
	deliveries []*delivery
	lowWater   int
}

func (l *line) isLow() bool { return len(l.deliveries) <= l.lowWater }

// backlog is the work that a pipeline has claimed and not yet started.
type backlog struct {
	mu sync.Mutex
	// Urgent and ordinary deliveries take turns, which gives the urgent half of the pace at most.
	urgent, ordinary line
	ordinaryNext     bool
	// whole requests are replays and parts of earlier requests. They take turns with fresh ones.
	whole     []*request
	freshNext bool
	additions int

	filled, roomMade signal
}

func newBacklog(roomMade signal) *backlog { return &backlog{filled: newSignal(), roomMade: roomMade} }

func (b *backlog) line(urgent bool) *line {
	if urgent {
		return &b.urgent
	}
	return &b.ordinary
}

func (b *backlog) addWindow(urgent bool, window []*delivery) {
	if len(window) == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.line(urgent)
	if urgent && len(l.deliveries) == 0 && len(b.ordinary.deliveries) == 0 {
		b.ordinaryNext = false
	}
	l.deliveries, l.lowWater = append(l.deliveries, window...), len(window)/2
	b.additions++
	b.filled.raise()
}

// addWhole puts requests in front, so that splitting gets to the bottom of one half before it turns
// to the other. What a run leaves half split, the next one merges again.
func (b *backlog) addWhole(requests ...*request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.whole = slices.Insert(b.whole, 0, requests...)
	b.additions++
	b.filled.raise()
}

// next removes the next request, of at most this many deliveries. It returns nil if there is none.
func (b *backlog) next(most int) *request {
	b.mu.Lock()
	defer b.mu.Unlock()
	fresh := min(most, len(b.urgent.deliveries)+len(b.ordinary.deliveries))
	if len(b.whole) > 0 && (fresh == 0 || !b.freshNext) {
		next := b.whole[0]
		b.whole[0], b.whole, b.freshNext = nil, b.whole[1:], true
		b.roomMade.raise()
		return next
	}
	if fresh == 0 {
		return nil
	}
	next := &request{deliveries: make([]*delivery, fresh)}
	for i := range next.deliveries {
		next.deliveries[i] = b.nextFresh()
	}
	b.freshNext = false
	return next
}

func (b *backlog) nextFresh() *delivery {
	urgent := len(b.ordinary.deliveries) == 0 || len(b.urgent.deliveries) > 0 && !b.ordinaryNext
	b.ordinaryNext = urgent
	l := b.line(urgent)
	next := l.deliveries[0]
	l.deliveries[0], l.deliveries = nil, l.deliveries[1:]
	if left := len(l.deliveries); left == l.lowWater || left == 0 {
		b.roomMade.raise()
	}
	return next
}

// peek appends about this many of the fresh deliveries that go next.
func (b *backlog) peek(upcoming []*delivery, most int) []*delivery {
	b.mu.Lock()
	defer b.mu.Unlock()
	urgent := min(len(b.urgent.deliveries), max(most/2, most-len(b.ordinary.deliveries)))
	ordinary := min(len(b.ordinary.deliveries), most-urgent)
	return append(append(upcoming, b.urgent.deliveries[:urgent]...), b.ordinary.deliveries[:ordinary]...)
}

// remove takes out the fresh deliveries that match.
func (b *backlog) remove(matches func(*delivery) bool) (removed []*delivery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range []*line{&b.urgent, &b.ordinary} {
		l.deliveries = slices.DeleteFunc(l.deliveries, func(d *delivery) bool {
			if !matches(d) {
				return false
			}
			removed = append(removed, d)
			return true
		})
	}
	b.roomMade.raise()
	return removed
}

// clear takes out everything.
func (b *backlog) clear() []*request {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests := b.whole
	if fresh := slices.Concat(b.urgent.deliveries, b.ordinary.deliveries); len(fresh) > 0 {
		requests = append(requests, &request{deliveries: fresh})
	}
	b.whole, b.urgent, b.ordinary = nil, line{}, line{}
	return requests
}

// cut removes a line's deliveries beyond the first keep, and names the last tenant that still gets its turn.
func (b *backlog) cut(urgent bool, keep int) (surplus []*delivery, last queue.TenantID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.line(urgent)
	if len(l.deliveries) <= keep {
		return nil, 0
	}
	l.deliveries, surplus, l.lowWater = l.deliveries[:keep:keep], l.deliveries[keep:], keep/2
	return surplus, l.deliveries[keep-1].Tenant
}

// crowdingLanes get no more until their whole requests have gone, so that one batch's bad addresses
// fill neither the backlog nor the others' requests.
func (b *backlog) crowdingLanes() map[blame.Lane]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests := map[blame.Lane]int{}
	crowding := map[blame.Lane]bool{}
	for _, req := range b.whole {
		lane := req.deliveries[0].lane()
		requests[lane]++
		if requests[lane] >= crowdingRequests {
			crowding[lane] = true
		}
	}
	return crowding
}

func (b *backlog) isLow(urgent bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.line(urgent).isLow()
}

// hasReplay is for taking replays one at a time, as they are large.
func (b *backlog) hasReplay() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.whole, (*request).isReplay)
}

func (b *backlog) isEmpty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.whole)+len(b.urgent.deliveries)+len(b.ordinary.deliveries) == 0
}

// added counts the calls that added anything.
func (b *backlog) added() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.additions
}

// awaitWork reports false if ctx ended first.
func (b *backlog) awaitWork(ctx context.Context) bool {
	for ctx.Err() == nil && b.isEmpty() {
		select {
		case <-b.filled:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
