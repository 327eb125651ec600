package drain

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"notifyctl/store/queue"
)

const (
	// Claims that have waited this long are checked again, so that a pause, a cancel or an opt-out
	// takes hold within a second however slow the provider is.
	recheckEvery = 400 * time.Millisecond
	// Starting fallbacks looks at all that are deferred, which is too much for every report of an outage.
	startFallbacksEvery = 10 * time.Second
)

// watcher checks a pipeline's waiting claims again, and reports its provider's health.
type watcher struct {
	db       *queue.Run
	control  *control
	provider queue.Provider
	health   *health
	backlog  *backlog
	settler  *settler

	mu sync.Mutex
	// windows are those that still have a claim without an outcome.
	windows          []watchedWindow
	startedFallbacks time.Time
}

type watchedWindow struct {
	claimedAt  time.Time
	deliveries []delivery
}

func (w watchedWindow) isFinished() bool {
	for i := len(w.deliveries) - 1; i >= 0; i-- {
		if !w.deliveries[i].released.Load() {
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
		w.control.fail(w.report(w.control.recording))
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
			if d := &window.deliveries[i]; !d.released.Load() {
				waiting[d.ID] = d
			}
		}
	}
	return waiting
}

func (w *watcher) report(ctx context.Context) error {
	report, isNews := w.health.report()
	if !isNews {
		return nil
	}
	if err := w.db.Report(ctx, w.provider, report); err != nil {
		return err
	}
	if !report.Unavailable || time.Since(w.startedFallbacks) < startFallbacksEvery {
		return nil
	}
	w.startedFallbacks = time.Now()
	return w.db.StartFallbacks(ctx, w.provider.Channel)
}
