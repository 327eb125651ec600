package drain

import (
	"context"
	"time"
)

const (
	// So many claims and recordings within one step mean that sending needs the database.
	busyChanges = 4
	// A run that is busy sending leaves texts in clear for this long at most, or for a third of its time.
	sealPatience = 20 * time.Second
)

// tidyMeanwhile sweeps and seals beside the pipelines. While mail is leaving fast it rests nine times as long as it works.
//
// Sealing a text that is about to be sent and erased is wasted. So a pass leaves out the texts that came since the
// pass before it, and all texts while a burst that has only begun may yet take them.
func (r *run) tidyMeanwhile(ctx context.Context) {
	var changes, lastIDBefore int64
	isBusy := func() bool { return r.progress.changes.Load() >= changes+busyChanges }
	for sleep(ctx, time.Second) {
		inBurst := isBusy() && time.Since(r.Started) < min(sealPatience, r.MaxTime/3)
		stepBegan := time.Now()
		changes = r.progress.changes.Load()
		rest := func() bool {
			if isBusy() {
				sleep(ctx, 9*time.Since(stepBegan))
			}
			stepBegan, changes = time.Now(), r.progress.changes.Load()
			return ctx.Err() == nil
		}
		r.failUnlessOver(ctx, r.db.Sweep(ctx, rest))

		pending, err := r.db.InClear(ctx)
		lastID := pending.LastID
		pending.LastID = lastIDBefore
		lastIDBefore = lastID
		if inBurst {
			pending.FirstText = nil
		}
		if err == nil {
			err = r.db.Seal(ctx, pending, rest)
		}
		r.failUnlessOver(ctx, err)
	}
}

// tidy is the run's last sweep, and seals all that is left in clear. After a signal it takes one step of each.
// The sweep comes first, since it brings in the subscriptions that applications have changed.
func (r *run) tidy(signals context.Context) {
	if r.firstFault() != nil {
		return
	}
	hasTime := func() bool { return signals.Err() == nil && r.sending.Err() == nil }
	r.fail(r.db.Sweep(r.recording, hasTime))
	pending, err := r.db.InClear(r.recording)
	if err == nil {
		err = r.db.Seal(r.recording, pending, hasTime)
	}
	r.fail(err)
}
