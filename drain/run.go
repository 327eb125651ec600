// Package drain sends what is due. It knows no provider, no mail and no SQL.
//
// A run has one scheduler, and one pipeline for each provider that has work. Each stage owns its
// state, and passes values to the next:
//
//	scheduler   surveys the queue, promotes what has fallen due, and ends the run when all rest
//	claimer     owns whose turn it is; claims windows into the backlog, or probes a provider that is down
//	dispatcher  owns the workers; composes each request and sends it at a slot of the pacer
//	strategy    keyed or keyless: what must be stored before a request, so that a crash is harmless
//	settler     turns results into outcomes, once the judge has said whose fault a refusal is
//	recorder    owns what is not written yet, and which deliveries are cleared to leave
//	watcher     checks waiting claims again, and reports health
package drain

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"notifyctl/channels"
	"notifyctl/internal/compose"
	"notifyctl/store/queue"
)

// Options bound a run. Zero Limit and PerTenant mean no limit.
type Options struct {
	Limit, PerTenant, Window, MaxAttempts int
	MaxTime, Lease                        time.Duration
	Wait                                  bool
}

// Provider is one way to send a channel's messages.
type Provider struct {
	Form channels.Form
	// Open is called once there is work for the channel, so that an unused one needs no settings.
	Open func(context.Context) (channels.Sender, error)
	// Rate is in requests a second, with 0 for no limit. Nil leaves it to the provider.
	Rate *float64
	// Backup, if there is one, carries notifications while this provider certainly takes nothing.
	Backup *Provider
}

// Config is all that a run needs.
type Config struct {
	Options
	Queue    *queue.Queue
	Provider func(queue.Channel) Provider
	Compose  compose.Settings
	Log      *slog.Logger
	// Started is when MaxTime began to count.
	Started time.Time
}

// Summary counts deliveries. One that is tried twice in a run counts twice.
type Summary struct {
	Scanned int `json:"scanned"`
	Sent    int `json:"sent"`
	Failed  int `json:"failed"`
	Retried int `json:"retried"`
	Skipped int `json:"skipped"`
}

func (s *Summary) add(more Summary) {
	s.Scanned += more.Scanned
	s.Sent += more.Sent
	s.Failed += more.Failed
	s.Retried += more.Retried
	s.Skipped += more.Skipped
}

// run is what a drain's pipelines share.
type run struct {
	Config
	*control
	db        *queue.Run
	lease     *lease
	allowance *allowance
	progress  *progress
}

// Run drains until nothing is due, a limit is reached or ctx ends. The summary holds even with an error.
func Run(ctx context.Context, config Config) (Summary, error) {
	control, release := newControl(ctx, config.Started, config.Options)
	defer release()
	r := &run{Config: config, control: control, lease: newLease(config.Lease), allowance: newAllowance(config.Options), progress: newProgress()}
	var err error
	if r.db, err = config.Queue.StartRun(r.sending, config.Lease, config.Log); err != nil {
		return Summary{}, err
	}
	stopRenewing := background(r.recording, func(ctx context.Context) { r.fail(r.lease.keep(ctx, r.db)) })
	stopTidying := background(r.starting, r.tidyMeanwhile)

	scheduler := newScheduler(r)
	r.failUnlessOver(r.starting, scheduler.keepSurveying())
	r.stop()
	result := scheduler.awaitPipelines()

	stopTidying()
	r.tidy(ctx)
	stopRenewing()
	if result.lostOutcomes {
		r.fail(r.db.Abandon(r.recording))
	} else {
		r.fail(r.db.Finish(r.recording))
	}
	return result.summary, errors.Join(append(result.troubles, r.firstFault())...)
}
