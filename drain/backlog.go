package drain

import (
	"context"
	"slices"
	"sync"

	"notifyctl/store"
)

// backlog is the work that a lane has claimed and not yet started.
type backlog struct {
	mu sync.Mutex
	// whole requests are replays and parts of earlier requests. They take turns with fresh ones.
	whole     []*request
	fresh     []*delivery
	freshNext bool
	// The feeder is woken when no more than lowWater fresh deliveries are left.
	lowWater               int
	filled, low, wholeGone signal
}

func (b *backlog) init() { b.filled, b.low, b.wholeGone = newSignal(), newSignal(), newSignal() }

func (b *backlog) addWindow(window []*delivery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fresh, b.lowWater = append(b.fresh, window...), len(window)/2
	b.filled.raise()
}

// addWhole puts requests in front, so that splitting gets to the bottom of one half before it turns
// to the other. What a run leaves half split, the next one merges again.
func (b *backlog) addWhole(requests ...*request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.whole = slices.Insert(b.whole, 0, requests...)
	b.filled.raise()
}

// next removes the next request, of at most this many deliveries. It returns nil if there is none.
func (b *backlog) next(most int) *request {
	b.mu.Lock()
	defer b.mu.Unlock()
	var next *request
	if n := min(most, len(b.fresh)); n > 0 && (b.freshNext || len(b.whole) == 0) {
		next, b.fresh, b.freshNext = &request{deliveries: b.fresh[:n:n]}, b.fresh[n:], false
	} else if len(b.whole) > 0 {
		if next, b.whole, b.freshNext = b.whole[0], b.whole[1:], true; len(b.whole) == 0 {
			b.wholeGone.raise()
		}
	}
	if b.isLow() {
		b.low.raise()
	}
	return next
}

func (b *backlog) removeRevoked() (revoked []*delivery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fresh = slices.DeleteFunc(b.fresh, func(d *delivery) bool {
		if d.revoked.Load() {
			revoked = append(revoked, d)
			return true
		}
		return false
	})
	b.low.raise()
	return revoked
}

// cut removes the fresh deliveries beyond the first keep, and names the last tenant that still gets its turn.
func (b *backlog) cut(keep int) (surplus []*delivery, last store.TenantID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.fresh) <= keep {
		return nil, 0
	}
	b.fresh, surplus, b.lowWater = b.fresh[:keep:keep], b.fresh[keep:], keep/2
	return surplus, b.fresh[keep-1].Tenant
}

// waitingTenants are those with mail in a whole request. They get no more until that has gone, so one
// tenant's bad addresses fill neither the backlog nor the others' requests.
func (b *backlog) waitingTenants() map[store.TenantID]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	waiting := map[store.TenantID]bool{}
	for _, req := range b.whole {
		for _, d := range req.deliveries {
			waiting[d.Tenant] = true
		}
	}
	return waiting
}

// Replays are large, so they are taken one at a time.
func (b *backlog) isLow() bool {
	return len(b.fresh) <= b.lowWater && !slices.ContainsFunc(b.whole, func(r *request) bool { return r.attempt != nil })
}

func (b *backlog) hasWork() bool { return len(b.whole) > 0 || len(b.fresh) > 0 }

// waitLow and waitForWork report false if ctx ended.
func (b *backlog) waitLow(ctx context.Context) bool     { return b.wait(ctx, b.isLow, b.low) }
func (b *backlog) waitForWork(ctx context.Context) bool { return b.wait(ctx, b.hasWork, b.filled) }

func (b *backlog) wait(ctx context.Context, reached func() bool, changed signal) bool {
	for ctx.Err() == nil {
		b.mu.Lock()
		done := reached()
		b.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}
