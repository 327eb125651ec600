// Package drain sends what is due. It knows no provider and no SQL.
//
// A run has one lane for each channel, and data flows through a lane one way:
// claim (feed.go), open an attempt and pace (dispatch.go), send, decide, record.
package drain

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"notifyctl/channels"
	"notifyctl/store"
)

const (
	// Requests in flight at MaxTime get a tenth of it more, within these bounds.
	minSendGrace, maxSendGrace = time.Second, 3 * time.Second
	// recordGrace comes after that: 55 s + 3 s + 2 s is when cron starts the next run.
	recordGrace = 2 * time.Second
)

// errStopped is why sending stops when nothing is wrong.
var errStopped = errors.New("stopped")

// Options bound a run. Zero Limit and PerTenant mean no limit.
type Options struct {
	Limit, PerTenant, Window, MaxAttempts int
	MaxTime, Lease                        time.Duration
	Wait                                  bool
}

// Longest is how long a run with these options can take.
func (o Options) Longest() time.Duration { return o.MaxTime + o.sendGrace() + recordGrace }

func (o Options) sendGrace() time.Duration {
	return min(max(o.MaxTime/10, minSendGrace), maxSendGrace)
}

// Channel is one provider, as a run uses it.
type Channel struct {
	Name store.Channel
	// Open is called once there is work for the channel, so that an unused one needs no settings.
	Open func(context.Context) (channels.Sender, error)
	// Keyed says that the sender has idempotency keys.
	Keyed bool
	// Rate is in requests a second, with 0 for no limit. Nil leaves it to the provider.
	Rate *float64
}

// Config is all that a run needs.
type Config struct {
	Options
	Store    *store.Store
	Channels []Channel
	Composer Composer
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

// run is what a drain's lanes share.
type run struct {
	Config
	db     *store.Run
	lease  *lease
	budget *budget
	quiet  *quiet

	// Three horizons, nearest first. A signal or a fault ends only the first: what is in flight
	// is still awaited and recorded.
	starting, sending, recording context.Context
	stop                         context.CancelCauseFunc

	faultMu sync.Mutex
	fault   error
}

// Run drains until nothing is due, a limit is reached or ctx ends. The summary holds even with an error.
func Run(ctx context.Context, config Config) (Summary, error) {
	r := &run{Config: config, budget: newBudget(config.Options), quiet: newQuiet(len(config.Channels))}
	end := config.Started.Add(config.MaxTime)
	var cancelStarting, cancelSending, cancelRecording context.CancelFunc
	r.recording, cancelRecording = context.WithDeadline(context.WithoutCancel(ctx), config.Started.Add(config.Longest()))
	defer cancelRecording()
	r.sending, cancelSending = context.WithDeadline(r.recording, end.Add(config.sendGrace()))
	defer cancelSending()
	r.starting, cancelStarting = context.WithDeadline(ctx, end)
	defer cancelStarting()
	r.starting, r.stop = context.WithCancelCause(r.starting)
	defer r.stop(errStopped)

	keyed := false
	for _, channel := range config.Channels {
		keyed = keyed || channel.Keyed
	}
	r.lease = newLease(config.Lease)
	var err error
	if r.db, err = config.Store.StartRun(r.sending, config.Lease, keyed); err != nil {
		return Summary{}, err
	}
	stopRenewing := background(r.recording, func(ctx context.Context) { r.fail(r.lease.keep(ctx, r.db)) })
	defer stopRenewing()

	lanes := r.drainLanes()
	r.tidy(ctx)
	stopRenewing()
	return r.finish(lanes)
}

func (r *run) drainLanes() []*lane {
	stopTidying := background(r.starting, r.tidyMeanwhile)
	defer stopTidying()
	lanes := make([]*lane, len(r.Channels))
	var running sync.WaitGroup
	for i, channel := range r.Channels {
		lanes[i] = newLane(r, i, channel)
		running.Go(lanes[i].drain)
	}
	running.Wait()
	return lanes
}

func (r *run) finish(lanes []*lane) (total Summary, err error) {
	recorded := true
	var troubles []error
	for _, l := range lanes {
		total.add(l.recorder.summary)
		total.Scanned += l.scanned
		recorded = recorded && !l.recorder.lostOutcomes
		troubles = append(troubles, l.health.trouble(l.Name))
	}
	if recorded {
		r.fail(r.db.Finish(r.recording))
	} else {
		r.fail(r.db.Abandon(r.recording))
	}
	return total, errors.Join(append(troubles, r.firstFault())...)
}

// fail stops the run's sending, and keeps the first cause. It ignores nil.
func (r *run) fail(err error) {
	if err == nil {
		return
	}
	r.faultMu.Lock()
	defer r.faultMu.Unlock()
	if r.fault == nil {
		r.fault = err
		r.stop(err)
	}
}

// failUnlessOver is fail for work that ctx's end may have interrupted.
func (r *run) failUnlessOver(ctx context.Context, err error) {
	if deadline, ok := ctx.Deadline(); ctx.Err() == nil && (!ok || time.Now().Before(deadline)) {
		r.fail(err)
	}
}

func (r *run) firstFault() error {
	r.faultMu.Lock()
	defer r.faultMu.Unlock()
	return r.fault
}

// background runs work until the returned function is called, which waits for it.
func background(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() { work(ctx) })
	return func() {
		cancel()
		working.Wait()
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// signal wakes one waiter, now or later, and never blocks.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
