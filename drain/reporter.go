package drain

import (
	"context"
	"sync/atomic"
	"time"

	"notifyctl/drain/blame"
	"notifyctl/internal/problem"
	"notifyctl/store/queue"
)

// Starting fallbacks looks at all that are deferred, which is too much for every report of an outage.
const startFallbacksEvery = 10 * time.Second

// reporter carries what is known of a provider from the database to the judge and back, for `status` and for later runs.
type reporter struct {
	db       *queue.Run
	provider queue.Provider
	judge    *blame.Judge

	// lastTurn is the tenant that had the last turn since the last report, or 0.
	lastTurn atomic.Int32
	// lacking is a missing setting that keeps only some deliveries from being sent.
	lacking atomic.Pointer[error]

	independent      bool
	startedFallbacks time.Time
}

func (r *reporter) recall(stored queue.Memory, independent bool) {
	memory := blame.Memory{Unavailable: stored.Unavailable}
	if stored.SinceSuccess != nil {
		memory.LastAccepted = time.Now().Add(-*stored.SinceSuccess)
	}
	for _, tenant := range stored.RefusedSenders {
		memory.RefusedSenders = append(memory.RefusedSenders, int32(tenant))
	}
	r.independent = independent
	r.judge.Recall(memory, independent)
}

func (r *reporter) lacksSetting(err error) {
	r.lacking.Store(&err)
	r.judge.CannotCompose(err.Error())
}

// report stores what is new. Only one call may run at a time.
func (r *reporter) report(ctx context.Context) error {
	news, isNews := r.judge.TakeNews()
	if !isNews {
		return nil
	}
	report := queue.Report{
		LastTenant: queue.TenantID(r.lastTurn.Swap(0)), Independent: r.independent, Moved: news.Moved, Succeeded: news.Succeeded,
		Refusals: news.Refusals, Error: news.Error, Unavailable: news.Unavailable, Senders: map[queue.TenantID]string{},
	}
	for tenant, reason := range news.Senders {
		report.Senders[queue.TenantID(tenant)] = reason
	}
	if err := r.db.Report(ctx, r.provider, report); err != nil {
		return err
	}
	if !news.Unavailable || time.Since(r.startedFallbacks) < startFallbacksEvery {
		return nil
	}
	r.startedFallbacks = time.Now()
	return r.db.StartFallbacks(ctx, r.provider.Channel)
}

// troubles are why the run must exit 1.
func (r *reporter) troubles() (troubles []error) {
	outage, refusedSender := r.judge.Trouble()
	if outage != "" {
		return []error{problem.Failure.Errorf("%s is unavailable: %s", r.provider.Name(), outage).
			Then("its deliveries stay queued; `notifyctl doctor` checks the set-up")}
	}
	if refusedSender != "" {
		troubles = append(troubles, problem.Failure.Errorf("%s refuses a tenant's sender: %s", r.provider.Name(), refusedSender).
			Then("its deliveries stay queued; `notifyctl status` names the tenant"))
	}
	if lacking := r.lacking.Load(); lacking != nil {
		troubles = append(troubles, *lacking)
	}
	return troubles
}
