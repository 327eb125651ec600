package drain

import (
	"context"
	"sync/atomic"
	"time"

	"notifyctl/channels"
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

func (r *reporter) recall(setup blame.Setup, stored queue.Memory) {
	memory := blame.Memory{Unavailable: stored.Unavailable, RefusedSenders: map[string]blame.RefusedSender{}}
	if stored.SinceSuccess != nil {
		memory.LastAccepted = time.Now().Add(-*stored.SinceSuccess)
	}
	for _, sender := range stored.RefusedSenders {
		since := time.Now().Add(-time.Duration(sender.AgeSeconds) * time.Second)
		memory.RefusedSenders[sender.Address] = blame.RefusedSender{Reason: sender.Reason, Since: since, Tenants: sender.Tenants}
	}
	r.independent = setup.Independent
	r.judge.Recall(setup, memory)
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
		Refusals: news.Refusals, Error: news.Error, Unavailable: news.Unavailable, AcceptedSenders: news.AcceptedSenders,
	}
	for address, sender := range news.RefusedSenders {
		report.RefusedSenders = append(report.RefusedSenders, queue.RefusedSender{Address: address, Reason: sender.Reason, Tenants: sender.Tenants})
	}
	for _, address := range news.AcceptedSenders {
		if err := r.db.EndPostponement(ctx, heldReason(address), longestPostponement); err != nil {
			return err
		}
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
	switch trouble := r.judge.Trouble(); {
	case trouble.Sender != "":
		troubles = append(troubles,
			problem.Failure.Errorf("%s refuses the sender %s: %s", r.provider.Name(), channels.MaskAddress(trouble.Sender), trouble.Reason).
				Then("its mail stays queued; `notifyctl status` names the address and the tenants"))
	case trouble.Reason != "":
		troubles = append(troubles, problem.Failure.Errorf("%s is unavailable: %s", r.provider.Name(), trouble.Reason).
			Then("its deliveries stay queued; `notifyctl doctor` checks the set-up"))
	}
	if lacking := r.lacking.Load(); lacking != nil {
		troubles = append(troubles, *lacking)
	}
	return troubles
}
