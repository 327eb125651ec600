package drain

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"notifyctl/store/queue"
)

// Claims that have waited this long are checked again, so that a pause, a cancel or an opt-out
// takes effect within a second however slow the provider is.
const recheckEvery = 400 * time.Millisecond

// watcher checks a pipeline's waiting claims again, and has its provider's health reported as often.
type watcher struct {
	db       *queue.Run
	control  *control
	backlog  *backlog
	settler  *settler
	reporter *reporter

	mu sync.Mutex
	// windows are those that still have a claim without an outcome.
	windows []watchedWindow
}

type watchedWindow struct {
	claimedAt  time.Time
	deliveries []delivery
}

func (w watchedWindow) isFinished() bool {
	for i := len(w.deliveries) - 1; i >= 0; i-- {
		if !w.deliveries[i].settled.Load() {
			return false
		}
	}
	return true
}

func (w *watcher) add(window []delivery) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Finished windows go at once: at full speed, a second of them is most of the process's memory.
	w.windows = append(slices.DeleteFunc(w.windows, watchedWindow.isFinished), watchedWindow{time.Now(), window})
}

// keepWatching returns when ctx ends.
func (w *watcher) keepWatching(ctx context.Context) {
	for sleep(ctx, recheckEvery) {
		w.control.failUnlessOver(ctx, w.recheck(ctx))
		w.control.fail(w.reporter.report(w.control.recording))
	}
}

func (w *watcher) recheck(ctx context.Context) error {
	waiting := w.waitingSince(time.Now().Add(-recheckEvery))
	if len(waiting) == 0 {
		return nil
	}
	obstructed, err := w.db.Recheck(ctx, slices.Collect(maps.Keys(waiting)))
	for _, id := range obstructed {
		waiting[id].revoked.Store(true)
	}
	if len(obstructed) > 0 {
		w.settler.withdraw(&request{deliveries: w.backlog.remove(func(d *delivery) bool { return d.revoked.Load() })})
	}
	return err
}

// waitingSince returns the claims without an outcome that were made before a time, by id.
func (w *watcher) waitingSince(before time.Time) map[int64]*delivery {
	w.mu.Lock()
	defer w.mu.Unlock()
	waiting := map[int64]*delivery{}
	for _, window := range w.windows {
		if !window.claimedAt.Before(before) {
			continue
		}
		for i := range window.deliveries {
			if d := &window.deliveries[i]; !d.settled.Load() {
				waiting[d.ID] = d
			}
		}
	}
	return waiting
}
