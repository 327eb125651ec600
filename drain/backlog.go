package drain

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"notifyctl/drain/blame"
	"notifyctl/store/queue"
)

const (
	// A lane gets no more turns while this many parts wait with its mail in them.
	crowdingRequests = 4
	// While other mail waits, this many requests go between two probes, however many senders and lanes are held.
	requestsPerProbe = 15
)

// line is deliveries in sending order that are in no request yet. It wants more when no more than lowWater are left.
type line struct {
	deliveries []*delivery
	lowWater   int
}

func (l *line) isLow() bool { return len(l.deliveries) <= l.lowWater }

// take removes the first delivery that may go, or returns nil.
func (l *line) take(mayGo func(*delivery) bool) *delivery {
	i := slices.IndexFunc(l.deliveries, mayGo)
	if i < 0 {
		return nil
	}
	taken := l.deliveries[i]
	copy(l.deliveries[1:], l.deliveries[:i])
	l.deliveries[0], l.deliveries = nil, l.deliveries[1:]
	return taken
}

// backlog is the work that a pipeline has claimed and not yet started.
type backlog struct {
	// isProven reports whether the provider has accepted mail from a source in this run.
	isProven func(blame.Source) bool

	mu sync.Mutex
	// Urgent and ordinary deliveries take turns, which gives the urgent half of the pace at most.
	urgent, ordinary line
	ordinaryNext     bool
	// parts are replays and pieces of earlier requests. They take turns with fresh requests from the lines.
	parts     []*request
	freshNext bool
	// testers has the part with a sample of each sender or lane that may have spoiled a request. Its other mail waits for the answer.
	testers map[blame.Source]*request
	// probes are single deliveries of held senders and lanes. The next goes after untilProbe more requests, or when nothing else can.
	probes     []*request
	untilProbe int
	additions  int

	filled, roomMade signal
}

func newBacklog(roomMade signal, isProven func(blame.Source) bool) *backlog {
	return &backlog{isProven: isProven, testers: map[blame.Source]*request{}, filled: newSignal(), roomMade: roomMade}
}

func (b *backlog) line(urgent bool) *line {
	if urgent {
		return &b.urgent
	}
	return &b.ordinary
}

func (b *backlog) noteAddition() {
	b.additions++
	b.filled.raise()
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
	b.noteAddition()
}

func (b *backlog) addProbe(d *delivery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.probes = append(b.probes, &request{deliveries: []*delivery{d}, outOfTurn: true})
	b.noteAddition()
}

// addParts queues requests that go as they are.
func (b *backlog) addParts(requests ...*request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.insertParts(requests)
}

// insertParts keeps the smallest parts in front, so that splitting reaches a culprit before it turns to
// larger halves, however many more of those come. What a run leaves half split, the next one merges again.
func (b *backlog) insertParts(requests []*request) {
	b.parts = slices.Insert(b.parts, 0, requests...)
	slices.SortStableFunc(b.parts, func(x, y *request) int { return len(x.deliveries) - len(y.deliveries) })
	b.noteAddition()
}

// putBack returns a refused request's deliveries to the front of their lines.
func (b *backlog) putBack(deliveries []*delivery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.prepend(deliveries)
}

func (b *backlog) prepend(deliveries []*delivery) {
	var urgent, ordinary []*delivery
	for _, d := range deliveries {
		if d.urgent {
			urgent = append(urgent, d)
		} else {
			ordinary = append(ordinary, d)
		}
	}
	b.urgent.deliveries = append(urgent, b.urgent.deliveries...)
	b.ordinary.deliveries = append(ordinary, b.ordinary.deliveries...)
	b.noteAddition()
}

// sample is putBack, but keeps out one delivery of each source that is not proven. These samples go in
// two parts, so that the search takes one step for each halving of the sources.
func (b *backlog) sample(refused *request, sourceOf func(*delivery) blame.Source) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// A source that another part is testing already may be the cause. Then that search is enough.
	isExplained := slices.ContainsFunc(refused.deliveries, func(d *delivery) bool { return b.tester(d) != nil && b.tester(d) != refused })
	var samples, others []*delivery
	sampled := map[blame.Source]bool{}
	for _, d := range refused.deliveries {
		if source := sourceOf(d); isExplained || sampled[source] || b.isProven(source) {
			others = append(others, d)
		} else {
			sampled[source], samples = true, append(samples, d)
		}
	}
	b.prepend(others)

	var parts []*request
	for half := range slices.Chunk(samples, max((len(samples)+1)/2, 1)) {
		part := &request{deliveries: half, outOfTurn: true}
		for _, d := range half {
			b.testers[sourceOf(d)] = part
		}
		parts = append(parts, part)
	}
	b.insertParts(parts)
}

// tester returns the part that has a sample of a delivery's sender or lane, or nil.
func (b *backlog) tester(d *delivery) *request {
	if len(b.testers) == 0 {
		return nil
	}
	return cmp.Or(b.testers[d.bySender()], b.testers[d.byLane()])
}

// done ends the wait of the sources that a request tested, whatever became of it.
func (b *backlog) done(req *request) {
	if !req.outOfTurn {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.testers, func(_ blame.Source, part *request) bool { return part == req })
	b.filled.raise()
}

// next removes the next request, of at most this many deliveries. It returns nil if none can go.
func (b *backlog) next(most int) *request {
	b.mu.Lock()
	defer b.mu.Unlock()
	hasFresh := b.hasFresh()
	b.untilProbe--
	switch {
	case len(b.probes) > 0 && (b.untilProbe < 0 || !hasFresh && len(b.parts) == 0):
		b.untilProbe = requestsPerProbe
		return b.pop(&b.probes)
	case len(b.parts) > 0 && (!hasFresh || !b.freshNext):
		b.freshNext = true
		part := b.pop(&b.parts)
		b.topUp(part, most)
		return part
	case hasFresh:
		b.freshNext = false
		fresh := &request{deliveries: make([]*delivery, 0, most)}
		b.fill(fresh, most, b.awaitsNoSample)
		return fresh
	}
	return nil
}

func (b *backlog) pop(requests *[]*request) *request {
	first := (*requests)[0]
	*requests = slices.Delete(*requests, 0, 1)
	b.roomMade.raise()
	return first
}

func (b *backlog) awaitsNoSample(d *delivery) bool { return b.tester(d) == nil }

func (b *backlog) hasFresh() bool {
	return slices.ContainsFunc(b.urgent.deliveries, b.awaitsNoSample) || slices.ContainsFunc(b.ordinary.deliveries, b.awaitsNoSample)
}

// topUp fills a part of several samples with mail that cannot blur its answer, so that it wastes no request if it is accepted.
func (b *backlog) topUp(part *request, most int) {
	if len(part.deliveries) > 1 && b.tester(part.deliveries[0]) == part {
		b.fill(part, most, func(d *delivery) bool { return b.tester(d) == part || b.isProven(d.source()) })
	}
}

// fill adds deliveries from the two lines in turn.
func (b *backlog) fill(req *request, most int, mayGo func(*delivery) bool) {
	for len(req.deliveries) < most {
		urgent := !b.ordinaryNext
		d := b.line(urgent).take(mayGo)
		if d == nil {
			urgent = !urgent
			d = b.line(urgent).take(mayGo)
		}
		if d == nil {
			return
		}
		req.deliveries, b.ordinaryNext = append(req.deliveries, d), urgent
		if l := b.line(urgent); len(l.deliveries) == l.lowWater || len(l.deliveries) == 0 {
			b.roomMade.raise()
		}
	}
}

// peek appends about this many of the deliveries that go next from the lines.
func (b *backlog) peek(upcoming []*delivery, most int) []*delivery {
	b.mu.Lock()
	defer b.mu.Unlock()
	urgent := min(len(b.urgent.deliveries), max(most/2, most-len(b.ordinary.deliveries)))
	ordinary := min(len(b.ordinary.deliveries), most-urgent)
	return append(append(upcoming, b.urgent.deliveries[:urgent]...), b.ordinary.deliveries[:ordinary]...)
}

// remove takes the deliveries that match out of the lines.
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
	requests := slices.Concat(b.parts, b.probes)
	if fresh := slices.Concat(b.urgent.deliveries, b.ordinary.deliveries); len(fresh) > 0 {
		requests = append(requests, &request{deliveries: fresh})
	}
	b.parts, b.probes, b.urgent, b.ordinary = nil, nil, line{}, line{}
	clear(b.testers)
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

// crowdingLanes get no more turns until their parts have gone, so that one batch's bad addresses
// fill neither the backlog nor the others' requests.
func (b *backlog) crowdingLanes() map[blame.Lane]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests := map[blame.Lane]int{}
	crowding := map[blame.Lane]bool{}
	for _, req := range b.parts {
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
	return slices.ContainsFunc(b.parts, (*request).isReplay)
}

func (b *backlog) hasProbe() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.probes) > 0
}

// hasNext reports whether next would return a request.
func (b *backlog) hasNext() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.parts)+len(b.probes) > 0 || b.hasFresh()
}

// added counts the calls that added anything.
func (b *backlog) added() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.additions
}

// awaitWork reports false if ctx ended first.
func (b *backlog) awaitWork(ctx context.Context) bool {
	for ctx.Err() == nil && !b.hasNext() {
		select {
		case <-b.filled:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
