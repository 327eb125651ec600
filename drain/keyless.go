package drain

import (
	"sync/atomic"
	"time"

	"notifyctl/channels"
)

// keyless is the strategy for a provider that would send a repeated message twice. A delivery leaves
// only once the database has it down as cleared, so a crash knows exactly which may have left.
type keyless struct {
	control     *control
	stop        func()
	independent bool
	meter       *meter
	recorder    *recorder
	settler     *settler

	// slowest is the longest that the provider has lately taken to accept, in nanoseconds.
	slowest atomic.Int64
}

func (k *keyless) prepare(req *request) bool {
	k.recorder.lineUp(req.deliveries[0])
	return true
}

func (k *keyless) proceed(req *request) bool {
	// Start no request that the end of the run would cut off. Its message would be in doubt, and be sent again.
	if deadline, _ := k.control.sending.Deadline(); time.Until(deadline) < time.Duration(k.slowest.Load())*3/2 {
		k.stop()
		return false
	}
	cleared := k.recorder.awaitClearance(req.deliveries[0], int(k.meter.clearAhead.Load()))
	req.left = time.Now()
	return cleared
}

func (k *keyless) conclude(t try) {
	if t.result.Outcome == channels.Accepted && !k.independent {
		k.slowest.Store(max(int64(time.Since(t.left)), k.slowest.Load()*9/10))
	}
	k.settler.submit(t)
}
