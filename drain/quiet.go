package drain

import (
	"math"
	"sync"
)

// quiet finds the moment when no lane has anything left to do. A lane cannot tell alone: an
// outcome that another records may release a fallback for it.
type quiet struct {
	mu sync.Mutex
	// epoch counts recordings. A lane's entry is the epoch at which it last found nothing, or busy.
	epoch          int
	foundNothingAt []int
	wakeUps        []signal
	reached        chan struct{}
}

const (
	busy     = -1
	finished = math.MaxInt
)

func newQuiet(lanes int) *quiet {
	q := &quiet{reached: make(chan struct{})}
	for range lanes {
		q.foundNothingAt, q.wakeUps = append(q.foundNothingAt, busy), append(q.wakeUps, newSignal())
	}
	return q
}

// recorded notes that the queue may have changed.
func (q *quiet) recorded() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.epoch++
}

// looking marks a lane as busy, and returns the epoch to pass to rest if it finds nothing.
func (q *quiet) looking(lane int) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.foundNothingAt[lane] = busy
	return q.epoch
}

// rest says that a lane holds nothing and found nothing. Lanes whose last look is out of date are
// woken for another, once none is busy.
func (q *quiet) rest(lane, epoch int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.foundNothingAt[lane] = epoch
	var outdated []int
	for other, at := range q.foundNothingAt {
		if at == busy {
			return
		} else if at < q.epoch {
			outdated = append(outdated, other)
		}
	}
	for _, other := range outdated {
		q.wakeUps[other].raise()
	}
	select {
	case <-q.reached:
	default:
		if len(outdated) == 0 {
			close(q.reached)
		}
	}
}
