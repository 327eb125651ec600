package drain

import (
	"slices"
	"sync"
	"time"

	"notifyctl/store/queue"
)

const (
	// An outcome waits this long for others to be written with it, because a commit costs as much as thirty rows.
	linger = 4 * time.Millisecond
	// A run stays for its own retries that fall due this soon.
	stayFor = 5 * time.Second
)

// group is outcomes on their way to the database, and what they add up to.
type group struct {
	queue.Outcomes
	summary    Summary
	deliveries int
	// stay is the longest wait for a retry that the run stays for.
	stay time.Duration
}

func (g *group) sent(accepted queue.Acceptance) {
	g.Acceptances = append(g.Acceptances, accepted)
	g.summary.Sent++
}

func (g *group) setback(s queue.Setback) {
	g.Setbacks = append(g.Setbacks, s)
	switch {
	case s.Next == queue.Failed:
		g.summary.Failed++
	case s.Next == queue.Skipped, s.Next == queue.Cancelled:
		g.summary.Skipped++
	case s.Outcome != "":
		g.summary.Retried++
	}
}

func (g *group) stayForRetry(seconds float64) {
	if delay := time.Duration(seconds * float64(time.Second)); delay <= stayFor {
		g.stay = max(g.stay, delay)
	}
}

// clearance is how far a delivery without a key is on its way out.
type clearance struct {
	// listed is set once it is in a write, and cleared once that is committed.
	listed, cleared bool
	// leaving is set once it has asked to go.
	leaving bool
}

// writeFunc stores outcomes. It says whether it could, and whether the run still holds its claims.
type writeFunc func(queue.Outcomes) (written, leased bool)

// recorder writes a pipeline's outcomes in groups. Each write also clears the next few deliveries to
// leave, so the same commit bounds what a crash can repeat and what it puts in doubt.
type recorder struct {
	write writeFunc
	// peek appends the deliveries that come after those that are lined up.
	peek       func(upcoming []*delivery, most int) []*delivery
	onRecorded func()

	mu      sync.Mutex
	pending group
	// unrecorded counts the claims whose outcome is not committed yet.
	unrecorded int
	stay       time.Time
	// linedUp are the deliveries inside the sender, in order. listed are those that are stored as cleared to leave.
	linedUp, listed []*delivery
	// ahead is how many to clear before they ask, and spare how many of those have not asked yet.
	ahead, spare int
	committed    *sync.Cond
	// broken is set when nothing more can be cleared.
	broken, closed bool
	// arrived says that there is something to write, and wanted that it should be written at once.
	arrived, wanted signal

	// These are final once keepRecording has returned.
	summary      Summary
	lostOutcomes bool
}

func newRecorder(write writeFunc, peek func([]*delivery, int) []*delivery, onRecorded func()) *recorder {
	r := &recorder{write: write, peek: peek, onRecorded: onRecorded, arrived: newSignal(), wanted: newSignal()}
	r.committed = sync.NewCond(&r.mu)
	return r
}

// expect counts new claims, each of which must come to add once.
func (r *recorder) expect(claims int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unrecorded += claims
}

func (r *recorder) outstanding() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unrecorded
}

// stayUntil is when the last retry that the run stays for falls due.
func (r *recorder) stayUntil() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stay
}

// add lets fill write these deliveries' outcomes into the next group.
func (r *recorder) add(deliveries []*delivery, fill func(*group)) {
	if len(deliveries) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending.deliveries == 0 {
		r.arrived.raise()
	}
	for _, d := range deliveries {
		d.settled.Store(true)
	}
	r.pending.deliveries += len(deliveries)
	fill(&r.pending)
	// No more outcomes can come, so there is no reason to linger.
	if r.pending.deliveries == r.unrecorded {
		r.wanted.raise()
	}
}

// lineUp notes that a delivery without a key has gone to the sender.
func (r *recorder) lineUp(d *delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.linedUp = append(r.linedUp, d)
}

// awaitClearance returns once the database knows that a lined-up delivery may leave, or reports false
// if it cannot be told. Nothing is cleared before the first asks, so a run that never reaches its
// provider puts nothing in doubt.
func (r *recorder) awaitClearance(d *delivery, ahead int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ahead, d.clearance.leaving = ahead, true
	if d.clearance.listed {
		r.spare--
	}
	if !d.clearance.listed || r.spare < ahead/2 {
		r.arrived.raise()
		r.wanted.raise()
	}
	for !d.clearance.cleared && !r.broken {
		r.committed.Wait()
	}
	return !r.broken
}

// close makes keepRecording return once all is written.
func (r *recorder) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.arrived.raise()
	r.wanted.raise()
}

func (r *recorder) keepRecording() {
	for closed := false; !closed; {
		<-r.arrived
		select {
		case <-r.wanted:
		case <-time.After(linger):
		}
		var g group
		var newlyListed []*delivery
		g, newlyListed, closed = r.nextWrite()
		if g.deliveries == 0 && len(newlyListed) == 0 {
			continue
		}
		written, leased := r.write(g.Outcomes)
		r.afterWrite(&g, newlyListed, written, leased)
		r.onRecorded()
	}
}

// nextWrite takes the pending outcomes, and with them the deliveries that may leave once they are written.
func (r *recorder) nextWrite() (g group, newlyListed []*delivery, closed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, r.pending = r.pending, group{}
	// After a failed write the stored clearance must stay, because recovery marks the unrecorded deliveries by it.
	if r.lostOutcomes || len(r.linedUp) == 0 && len(r.listed) == 0 {
		return g, nil, r.closed
	}
	isSettled := func(d *delivery) bool { return d.settled.Load() }
	r.linedUp, r.listed = slices.DeleteFunc(r.linedUp, isSettled), slices.DeleteFunc(r.listed, isSettled)
	r.spare = 0
	for _, d := range r.listed {
		if !d.clearance.leaving {
			r.spare++
		}
	}
	for _, d := range r.peek(slices.Clone(r.linedUp), r.ahead) {
		if d.clearance.listed || !d.clearance.leaving && (r.spare >= r.ahead || isSettled(d)) {
			continue
		}
		if !d.clearance.leaving {
			r.spare++
		}
		d.clearance.listed = true
		newlyListed = append(newlyListed, d)
	}
	r.listed = append(r.listed, newlyListed...)
	g.Cleared = make([]int64, len(r.listed))
	for i, d := range r.listed {
		g.Cleared[i] = d.ID
	}
	return g, newlyListed, r.closed
}

func (r *recorder) afterWrite(g *group, newlyListed []*delivery, written, leased bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range newlyListed {
		d.clearance.cleared = true
	}
	r.broken = r.broken || !leased || !written
	r.lostOutcomes = r.lostOutcomes || !written
	if written {
		r.summary.add(g.summary)
	}
	r.unrecorded -= g.deliveries
	if g.stay > 0 {
		r.stay = later(r.stay, time.Now().Add(g.stay))
	}
	r.committed.Broadcast()
}
