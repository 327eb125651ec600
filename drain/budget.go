package drain

import (
	"math"
	"sync"

	"notifyctl/store"
)

const unlimited = math.MaxInt32

// budget is what is left of --limit and --per-tenant. The lanes share it, and hold it while they claim.
type budget struct {
	mu               sync.Mutex
	limit, perTenant int
	spent            int
	spentBy          map[store.TenantID]int
}

func newBudget(options Options) *budget {
	return &budget{limit: options.Limit, perTenant: options.PerTenant, spentBy: map[store.TenantID]int{}}
}

// hold locks the budget. Without limits there is nothing to share, and the lanes claim side by side.
func (b *budget) hold() (release func()) {
	if b.limit == 0 && b.perTenant == 0 {
		return func() {}
	}
	b.mu.Lock()
	return b.mu.Unlock
}

func (b *budget) left() int {
	if b.limit == 0 {
		return unlimited
	}
	return max(b.limit-b.spent, 0)
}

// leftForReplay lets a run's first replay exceed the limit. An attempt cannot be split, so one
// larger than the limit would otherwise never go.
func (b *budget) leftForReplay() int {
	if b.spent == 0 {
		return unlimited
	}
	return b.left()
}

func (b *budget) leftFor(tenant store.TenantID) int {
	if b.perTenant == 0 {
		return unlimited
	}
	return b.perTenant - b.spentBy[tenant]
}

func (b *budget) spend(deliveries int) {
	if b.limit > 0 {
		b.spent += deliveries
	}
}

func (b *budget) spendFor(tenant store.TenantID, deliveries int) {
	b.spend(deliveries)
	if b.perTenant > 0 {
		b.spentBy[tenant] += deliveries
	}
}
