package drain

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"notifyctl/store/queue"

	"pgregory.net/rapid"
)

// ledger is what the database would hold after a crash at this moment.
type ledger struct {
	mu      sync.Mutex
	sent    map[int64]int
	cleared []int64
}

func (l *ledger) write(o queue.Outcomes) (written, leased bool) {
	time.Sleep(time.Millisecond)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, accepted := range o.Acceptances {
		l.sent[accepted.ID]++
	}
	if o.Cleared != nil {
		l.cleared = o.Cleared
	}
	return true, true
}

func newDeliveries(count int) []*delivery {
	deliveries := make([]*delivery, count)
	for i := range deliveries {
		deliveries[i] = &delivery{Claim: &queue.Claim{Position: queue.Position{ID: int64(i)}}}
	}
	return deliveries
}

func TestWhatHasLeftIsAlwaysRecordedOrClearedAndLittleElseIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, connections := rapid.IntRange(1, 150).Draw(t, "deliveries"), rapid.IntRange(1, 8).Draw(t, "connections")
		ahead := rapid.IntRange(0, 20).Draw(t, "ahead")
		takes := rapid.SliceOfN(rapid.IntRange(0, 9), count, count).Draw(t, "milliseconds")
		rapid.SyncTest(t, func(t *rapid.T) {
			db, left := &ledger{sent: map[int64]int{}}, map[int64]bool{}
			waiting := newBacklog(newSignal(), nil)
			waiting.addWindow(false, newDeliveries(count))
			r := newRecorder(db.write, waiting.peek, func() {})
			r.expect(count)
			crashNow := func(leaving int64) {
				db.mu.Lock()
				defer db.mu.Unlock()
				left[leaving] = true
				for id := range left {
					if db.sent[id] == 0 && !slices.Contains(db.cleared, id) {
						t.Errorf("%d has left, and a crash would repeat it without a mark", id)
					}
				}
				if len(db.cleared) > connections+ahead {
					t.Errorf("a crash would put %d in doubt", len(db.cleared))
				}
			}

			var recording, sending sync.WaitGroup
			recording.Go(r.keepRecording)
			for range connections {
				sending.Go(func() {
					for req := waiting.next(1); req != nil; req = waiting.next(1) {
						d := req.deliveries[0]
						r.lineUp(d)
						r.awaitClearance(d, ahead)
						crashNow(d.ID)
						time.Sleep(time.Duration(takes[d.ID]) * time.Millisecond)
						r.add(req.deliveries, func(g *group) { g.sent(queue.Acceptance{ID: d.ID}) })
					}
				})
			}
			sending.Wait()
			r.close()
			recording.Wait()
			if len(db.sent) != count || r.summary.Sent != count || len(db.cleared) > 0 || r.outstanding() != 0 {
				t.Errorf("%d of %d recorded, summary %+v, %d still cleared", len(db.sent), count, r.summary, len(db.cleared))
			}
		})
	})
}

func TestNothingLeavesOnceTheDatabaseCannotBeTold(t *testing.T) {
	for name, written := range map[string]bool{"a write that fails": false, "a lost lease": true} {
		synctest.Test(t, func(t *testing.T) {
			r := newRecorder(func(queue.Outcomes) (bool, bool) { return written, false }, newBacklog(newSignal(), nil).peek, func() {})
			var recording sync.WaitGroup
			recording.Go(r.keepRecording)
			d := newDeliveries(1)[0]
			r.lineUp(d)
			if r.awaitClearance(d, 0) {
				t.Errorf("%s cleared a delivery", name)
			}
			r.close()
			recording.Wait()
			if r.lostOutcomes == written {
				t.Errorf("after %s, lostOutcomes is %t", name, r.lostOutcomes)
			}
		})
	}
}
