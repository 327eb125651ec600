package drain

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"notifyctl/channels"
	"notifyctl/store/queue"
)

// memoryPace is notify._reserve_slots, a round trip away. These tests run in simulated time.
type memoryPace struct {
	trip time.Duration

	mu                     sync.Mutex
	lastSlot, blockedUntil time.Time
}

func (m *memoryPace) ReserveSlots(
	_ context.Context, _ queue.Provider, spacing time.Duration, slots int, lookahead time.Duration,
) (queue.Grant, error) {
	time.Sleep(m.trip / 2)
	defer time.Sleep(m.trip / 2)
	m.mu.Lock()
	defer m.mu.Unlock()
	first := later(later(m.lastSlot.Add(spacing), m.blockedUntil), time.Now())
	granted := time.Until(first) <= lookahead
	if granted {
		m.lastSlot = first.Add(spacing * time.Duration(slots-1))
	}
	return queue.Grant{Granted: granted, Wait: time.Until(first)}, nil
}

func (m *memoryPace) Hold(_ context.Context, _ queue.Provider, wait time.Duration) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.blockedUntil = later(m.blockedUntil, time.Now().Add(wait))
	return nil
}

func (m *memoryPace) RememberRate(context.Context, queue.Provider, float64) error { return nil }

// departures returns when each request of these runs left, in order. Every so often a run stalls, as on a busy machine.
func departures(ctx context.Context, pacers []*pacer, stall time.Duration) (times []time.Time) {
	var mu sync.Mutex
	var running sync.WaitGroup
	for _, p := range pacers {
		running.Go(func() {
			for n := 1; ; n++ {
				slot, err := p.next(ctx)
				if n%7 == 0 {
					time.Sleep(stall)
				}
				if err != nil || p.await(ctx, slot) != nil {
					return
				}
				mu.Lock()
				times = append(times, time.Now())
				mu.Unlock()
			}
		})
	}
	running.Wait()
	time.Sleep(time.Second) // For a grant that was fetched ahead.
	return slices.SortedFunc(slices.Values(times), time.Time.Compare)
}

func TestNoSecondHoldsTooManyAndFewSlotsAreLost(t *testing.T) {
	const seconds = 20
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.SampledFrom([]int{2, 5, 10, 50, 400}).Draw(t, "requests a second")
		runs := rapid.IntRange(1, 3).Draw(t, "runs")
		trip := rapid.SampledFrom([]time.Duration{0, 20 * time.Millisecond, 80 * time.Millisecond}).Draw(t, "round trip")
		stall := rapid.SampledFrom([]time.Duration{0, 0, 300 * time.Millisecond}).Draw(t, "stall")
		advertised := rapid.Bool().Draw(t, "advertised")
		rapid.SyncTest(t, func(t *rapid.T) {
			ctx, cancel := context.WithTimeout(context.Background(), seconds*time.Second)
			defer cancel()
			shared, pacers := &memoryPace{trip: trip}, make([]*pacer, runs)
			for i := range pacers {
				pacers[i] = newPacer(shared, queue.Provider{}, new(float64(limit)), 0, trip)
				if advertised {
					pacers[i].ceiling = nil
					pacers[i].learn(float64(limit))
				}
			}
			times := departures(ctx, pacers, stall)
			for i := limit; i < len(times); i++ {
				if apart := times[i].Sub(times[i-limit]); apart < time.Second {
					t.Fatalf("%d requests left within %v", limit+1, apart)
				}
			}
			if stall == 0 && len(times) < limit*seconds*85/100 {
				t.Fatalf("only %d of %d requests left", len(times), limit*seconds)
			}
		})
	})
}

func TestAThrottleHoldsEveryRunAndOneThatCannotOutlastItStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		shared := &memoryPace{}
		throttled, other := newPacer(shared, queue.Provider{}, nil, 0, 0), newPacer(shared, queue.Provider{}, nil, 0, 0)
		began := time.Now()
		_ = throttled.adjustTo(ctx, channels.Result{Outcome: channels.Throttled, RetryAfter: 5 * time.Second})
		for _, p := range []*pacer{other, throttled} {
			if slot, err := p.next(ctx); err != nil || slot.Sub(began) != 5*time.Second {
				t.Errorf("the next slot is after %v, with error %v", slot.Sub(began), err)
			}
		}
		_ = throttled.adjustTo(ctx, channels.Result{Outcome: channels.Throttled, RetryAfter: time.Hour})
		time.Sleep(grantSpan)
		if _, err := other.next(ctx); !errors.Is(err, errNoTimeLeft) {
			t.Errorf("got %v", err)
		}
	})
}
