package drain

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"notifyctl/channels"
	"notifyctl/store"
)

// Claims that have waited this long are checked again, so that a pause, a cancel or an opt-out
// takes hold within a second however slow the provider is.
const recheckEvery = 400 * time.Millisecond

// delivery is a claim on its way through a lane.
type delivery struct {
	*store.Claim
	identity *store.Identity
	// batch is nil for a notification.
	batch *batchLetter
	// revoked is set when a recheck finds that it may no longer be sent; released when the lane is done with it.
	revoked, released atomic.Bool
}

// lane drains one channel.
type lane struct {
	Channel
	run   *run
	index int
	// starting ends when the run stops starting sends, or this lane alone does.
	starting context.Context
	stop     context.CancelFunc

	// sender and limits are set before the first work reaches the backlog.
	sender channels.Sender
	limits channels.Limits

	backlog  backlog
	watched  watchlist
	pacer    *pacer
	recorder *recorder
	health   health
	rules    rules

	// held counts claims whose outcome is not recorded yet; completed counts requests' deliveries.
	held, completed atomic.Int64
	// workers is how many requests may be under way at once.
	workers atomic.Int64
	// slowest is the longest that the provider has lately taken to accept, in nanoseconds.
	slowest atomic.Int64
	// stayUntil is when the last retry that the run stays for falls due, in nanoseconds after its start.
	stayUntil atomic.Int64
	scanned   int
}

func newLane(r *run, index int, channel Channel) *lane {
	l := &lane{Channel: channel, run: r, index: index, rules: rules{r.MaxAttempts}}
	l.starting, l.stop = context.WithCancel(r.starting)
	l.backlog.init()
	l.pacer = newPacer(r, channel)
	l.recorder = newRecorder(r, l.recorded)
	return l
}

// drain returns when the lane has stopped and all of its outcomes are recorded. Claims that it
// never started go back when the run finishes.
func (l *lane) drain() {
	var recording, dispatching sync.WaitGroup
	recording.Go(l.recorder.keepRecording)
	dispatching.Go(l.dispatch)
	stopWatching := background(l.run.sending, l.watch)

	l.run.failUnlessOver(l.starting, newFeeder(l).feed())
	l.stop()
	dispatching.Wait()
	stopWatching()
	l.recorder.close()
	recording.Wait()
	l.run.fail(l.report(l.run.recording))
	if l.sender != nil {
		l.sender.Close()
	}
	l.run.quiet.rest(l.index, finished)
}

func (l *lane) recorded(g *group) {
	if g.stay > 0 {
		l.stayUntil.Store(max(l.stayUntil.Load(), int64(time.Since(l.run.Started)+g.stay)))
	}
	l.run.quiet.recorded()
	if l.held.Add(-int64(g.deliveries)) == 0 {
		l.run.quiet.wakeUps[l.index].raise()
	}
}

// maySend is the last word before a request that cannot be taken back.
func (l *lane) maySend() bool {
	if l.run.lease.left() <= 0 {
		l.run.fail(lostLease(nil))
	}
	// A request that the end of the run would cut off is a doubt, and without a key a repeat.
	if deadline, _ := l.run.sending.Deadline(); time.Until(deadline) < time.Duration(l.slowest.Load())*3/2 {
		l.stop()
	}
	return l.starting.Err() == nil && l.pacer.heldFor() <= 0
}

// watch rechecks waiting claims and reports the channel's health, until ctx ends.
func (l *lane) watch(ctx context.Context) {
	for sleep(ctx, recheckEvery) {
		if waiting := l.watched.waitingSince(time.Now().Add(-recheckEvery)); len(waiting) > 0 {
			l.run.failUnlessOver(ctx, l.recheck(ctx, waiting))
		}
		l.run.fail(l.report(l.run.recording))
	}
}

func (l *lane) recheck(ctx context.Context, waiting map[int64]*delivery) error {
	obstructed, err := l.run.db.Recheck(ctx, slices.Collect(maps.Keys(waiting)))
	for _, id := range obstructed {
		waiting[id].revoked.Store(true)
	}
	if len(obstructed) > 0 {
		l.setAside(l.backlog.removeRevoked(), handBack)
	}
	return err
}

func (l *lane) report(ctx context.Context) error {
	if report, news := l.health.report(); news {
		return l.run.db.ReportChannel(ctx, l.Name, report)
	}
	return nil
}

// setAside records an outcome for deliveries that make no request.
func (l *lane) setAside(deliveries []*delivery, outcome func(*delivery) store.Setback) {
	if len(deliveries) == 0 {
		return
	}
	l.recorder.add(func(g *group) {
		for _, d := range deliveries {
			d.released.Store(true)
			g.setback(outcome(d))
		}
	})
}

// handBack leaves a delivery as it was. If it may no longer be sent, its next claim says why.
func handBack(d *delivery) store.Setback {
	return store.Setback{ID: d.ID, Next: store.Pending}
}
