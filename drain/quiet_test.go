package drain

import (
	"testing"

	"pgregory.net/rapid"
)

// Lanes look, send and rest in any order, and each send may release work for any lane. A resting
// lane moves only when it is woken.
func TestQuietIsReachedExactlyWhenNoWorkIsLeft(t *testing.T) {
	type state int
	const awake, looked, resting state = 0, 1, 2
	rapid.Check(t, func(t *rapid.T) {
		work := rapid.SliceOfN(rapid.IntRange(0, 3), 1, 3).Draw(t, "work")
		q, fallbacks := newQuiet(len(work)), rapid.IntRange(0, 5).Draw(t, "fallbacks")
		states, epochs, found := make([]state, len(work)), make([]int, len(work)), make([]bool, len(work))
		for !isClosed(q.reached) {
			var runnable []int
			for lane, s := range states {
				if s != resting || len(q.wakeUps[lane]) > 0 {
					runnable = append(runnable, lane)
				}
			}
			if len(runnable) == 0 {
				t.Fatal("every lane rests, but quiet is not reached")
			}
			switch lane := rapid.SampledFrom(runnable).Draw(t, "lane"); {
			case states[lane] == resting:
				<-q.wakeUps[lane]
				states[lane] = awake
			case states[lane] == awake:
				epochs[lane], found[lane], states[lane] = q.looking(lane), work[lane] > 0, looked
			case found[lane]:
				if work[lane]--; fallbacks > 0 {
					fallbacks--
					work[rapid.IntRange(0, len(work)-1).Draw(t, "fallback's lane")]++
				}
				q.recorded()
				states[lane] = awake
			default:
				q.rest(lane, epochs[lane])
				states[lane] = resting
			}
		}
		for lane, left := range work {
			if left > 0 {
				t.Fatalf("quiet was reached while lane %d had work", lane)
			}
		}
	})
}

func TestAFinishedLaneIsNotWaitedFor(t *testing.T) {
	q := newQuiet(2)
	q.rest(0, finished)
	q.recorded()
	if isClosed(q.reached) {
		t.Fatal("quiet was reached while a lane was busy")
	}
	if q.rest(1, q.looking(1)); !isClosed(q.reached) {
		t.Fatal("quiet was not reached")
	}
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
