package drain

import (
	"math"
	"sync"

	"notifyctl/store/queue"
)

const unlimited = math.MaxInt32

// allowance is what is left of --limit and --per-tenant. The pipelines share it, and lock it while they claim.
type allowance struct {
	mu               sync.Mutex
	limit, perTenant int
	spent            int
	spentBy          map[queue.TenantID]int
}

func newAllowance(options Options) *allowance {
	return &allowance{limit: options.Limit, perTenant: options.PerTenant, spentBy: map[queue.TenantID]int{}}
}

// lock locks the allowance. Without limits there is nothing to share, and the pipelines claim side by side.
func (a *allowance) lock() (unlock func()) {
	if a.limit == 0 && a.perTenant == 0 {
		return func() {}
	}
	a.mu.Lock()
	return a.mu.Unlock
}

func (a *allowance) left() int {
	if a.limit == 0 {
		return unlimited
	}
	return max(a.limit-a.spent, 0)
}

// isSpent reports whether --limit has been reached. Unlike the other methods, it is called without the lock.
func (a *allowance) isSpent() bool {
	defer a.lock()()
	return a.left() == 0
}

// leftForReplay lets a run's first replay exceed the limit. An attempt cannot be split, so one
// larger than the limit would otherwise never go.
func (a *allowance) leftForReplay() int {
	if a.spent == 0 {
		return unlimited
	}
	return a.left()
}

func (a *allowance) leftFor(tenant queue.TenantID) int {
	if a.perTenant == 0 {
		return unlimited
	}
	return a.perTenant - a.spentBy[tenant]
}

func (a *allowance) spend(deliveries int) {
	if a.limit > 0 {
		a.spent += deliveries
	}
}

func (a *allowance) spendFor(tenant queue.TenantID, deliveries int) {
	a.spend(deliveries)
	if a.perTenant > 0 {
		a.spentBy[tenant] += deliveries
	}
}
