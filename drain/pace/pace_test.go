package pace

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// memoryPace is notify._reserve_slots, a round trip away. These tests run in simulated time.
type memoryPace struct {
	trip time.Duration

	mu                     sync.Mutex
	lastSlot, blockedUntil time.Time
}

func (m *memoryPace) Reserve(
	_ context.Context, spacing time.Duration, slots int, lookahead time.Duration,
) (granted bool, wait, connecting time.Duration, err error) {
	time.Sleep(m.trip / 2)
	defer time.Sleep(m.trip / 2)
	m.mu.Lock()
	defer m.mu.Unlock()
	first := later(later(m.lastSlot.Add(spacing), m.blockedUntil), time.Now())
	granted = time.Until(first) <= lookahead
	if granted {
		m.lastSlot = first.Add(spacing * time.Duration(slots-1))
	}
	return granted, time.Until(first), 0, nil
}

func (m *memoryPace) Block(_ context.Context, wait time.Duration) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.blockedUntil = later(m.blockedUntil, time.Now().Add(wait))
	return nil
}

func (m *memoryPace) RememberRate(context.Context, float64) error { return nil }

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// departures returns when each request of these runs left, in order. Every so often a run stalls, as on a busy machine.
func departures(ctx context.Context, pacers []*Pacer, stall time.Duration) (times []time.Time) {
	var mu sync.Mutex
	var running sync.WaitGroup
	for _, p := range pacers {
		running.Go(func() {
			for n := 1; ; n++ {
				slot, err := p.Next(ctx)
				if n%7 == 0 {
					time.Sleep(stall)
				}
				if err != nil || p.Await(ctx, slot) != nil {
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
			shared, pacers := &memoryPace{trip: trip}, make([]*Pacer, runs)
			for i := range pacers {
				config := Config{Ceiling: new(float64(limit)), RoundTrip: trip}
				if advertised {
					config = Config{Advertised: float64(limit), RoundTrip: trip}
				}
				pacers[i] = New(shared, config)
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

func TestAThrottleBlocksEveryRunAndOneThatCannotOutlastItStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		shared := &memoryPace{}
		throttled, other := New(shared, Config{}), New(shared, Config{})
		began := time.Now()
		_ = throttled.Block(ctx, 5*time.Second)
		for _, p := range []*Pacer{other, throttled} {
			if slot, err := p.Next(ctx); err != nil || slot.Sub(began) != 5*time.Second {
				t.Errorf("the next slot is after %v, with error %v", slot.Sub(began), err)
			}
		}
		_ = throttled.Block(ctx, 10*time.Minute)
		time.Sleep(grantSpan)
		if _, err := other.Next(ctx); !errors.Is(err, ErrNoTimeLeft) {
			t.Errorf("got %v", err)
		}
	})
}
