package drain

import (
	"sync"
	"time"

	"notifyctl/store"
)

const (
	// Outcomes wait this long for company, because a commit costs as much as thirty rows.
	linger = 4 * time.Millisecond
	// Recording outlasts a database restart, since each lost acceptance is a repeat.
	recordRetryPause, minRecordPatience = 100 * time.Millisecond, 10 * time.Second
	// A run stays for its own retries that fall due this soon.
	stayFor = 5 * time.Second
)

// group is outcomes on their way to the database, and what they add up to.
type group struct {
	store.Outcomes
	summary Summary
	// deliveries is how many claims they release, and exposed how many of those were sent without a key.
	deliveries, exposed int
	// stay is the longest wait for a retry that the run stays for.
	stay time.Duration
}

func (g *group) sent(id int64, providerID string) {
	g.SentIDs, g.ProviderIDs = append(g.SentIDs, id), append(g.ProviderIDs, providerID)
	g.summary.Sent++
	g.deliveries++
}

func (g *group) setback(s store.Setback) {
	g.Setbacks = append(g.Setbacks, s)
	g.deliveries++
	switch {
	case s.Next == store.Failed:
		g.summary.Failed++
	case s.Next == store.Skipped, s.Next == store.Cancelled:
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

// recorder writes a lane's outcomes in groups, and bounds what a crash can repeat: the sends that
// have begun and are not yet recorded.
type recorder struct {
	run *run
	// onRecorded is told of each group after its commit.
	onRecorded func(*group)

	mu      sync.Mutex
	pending group
	// exposed counts the sends that a crash would repeat, up to maxExposed.
	exposed, maxExposed int
	roomMade            *sync.Cond
	closed              bool
	arrived, urgent     signal

	// These are final once keepRecording has returned.
	summary      Summary
	lostOutcomes bool
}

func newRecorder(r *run, onRecorded func(*group)) *recorder {
	rec := &recorder{run: r, onRecorded: onRecorded, maxExposed: 1, arrived: newSignal(), urgent: newSignal()}
	rec.roomMade = sync.NewCond(&rec.mu)
	return rec
}

func (rec *recorder) setMaxExposed(sends int) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.maxExposed = sends
	rec.roomMade.Broadcast()
}

// expose waits until one more send without a key may begin. Its outcome must count it in group.exposed.
func (rec *recorder) expose() {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	for rec.exposed >= rec.maxExposed {
		rec.urgent.raise()
		rec.roomMade.Wait()
	}
	rec.exposed++
}

// add lets fill write outcomes into the next group.
func (rec *recorder) add(fill func(*group)) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	first := rec.pending.deliveries == 0
	if fill(&rec.pending); first {
		rec.arrived.raise()
	}
}

// close makes keepRecording return once all is written.
func (rec *recorder) close() {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.closed = true
	rec.arrived.raise()
	rec.urgent.raise()
}

func (rec *recorder) keepRecording() {
	for closed := false; !closed; {
		<-rec.arrived
		select {
		case <-rec.urgent:
		case <-time.After(linger):
		}
		rec.mu.Lock()
		g := rec.pending
		rec.pending, closed = group{}, rec.closed
		rec.mu.Unlock()
		if g.deliveries == 0 {
			continue
		}

		if rec.lostOutcomes = !rec.write(g.Outcomes) || rec.lostOutcomes; !rec.lostOutcomes {
			rec.summary.add(g.summary)
		}
		rec.mu.Lock()
		rec.exposed -= g.exposed
		rec.roomMade.Broadcast()
		rec.mu.Unlock()
		rec.onRecorded(&g)
	}
}

// write stops the run at the first error, and then keeps trying.
func (rec *recorder) write(outcomes store.Outcomes) bool {
	giveUp := time.Now().Add(max(rec.run.Lease, minRecordPatience))
	for {
		err := rec.run.db.Record(rec.run.recording, outcomes)
		if err == nil {
			return true
		}
		rec.run.fail(err)
		if rec.lostOutcomes || time.Now().After(giveUp) || !sleep(rec.run.recording, recordRetryPause) {
			return false
		}
	}
}
