package drain

import (
	"slices"
	"sync"
	"time"
)

// watchlist is a lane's windows that still have a claim which it has not released.
type watchlist struct {
	mu      sync.Mutex
	windows []watchedWindow
}

type watchedWindow struct {
	claimedAt  time.Time
	deliveries []delivery
}

func (w *watchlist) add(window []delivery) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Finished windows go at once: at full speed, a second of them is most of the process's memory.
	w.windows = append(slices.DeleteFunc(w.windows, func(old watchedWindow) bool {
		for i := len(old.deliveries) - 1; i >= 0; i-- {
			if !old.deliveries[i].released.Load() {
				return false
			}
		}
		return true
	}), watchedWindow{time.Now(), window})
}

// waitingSince returns the unreleased claims that were made before a time, by id.
func (w *watchlist) waitingSince(before time.Time) map[int64]*delivery {
	w.mu.Lock()
	defer w.mu.Unlock()
	waiting := map[int64]*delivery{}
	for _, window := range w.windows {
		for i := range window.deliveries {
			if d := &window.deliveries[i]; window.claimedAt.Before(before) && !d.released.Load() {
				waiting[d.ID] = d
			}
		}
	}
	return waiting
}
