package drain

import (
	"context"
	"math"
	"sync"
	"time"

	"notifyctl/channels"
	"notifyctl/drain/pace"
	"notifyctl/internal/compose"
	"notifyctl/store/queue"
)

// pipeline connects one provider's stages.
type pipeline struct {
	run      *run
	id       queue.Provider
	provider Provider
	scope    scope
	inbox    *inbox
	health   *health
	// result is final once work has returned.
	result result
}

// newPipelines returns a channel's pipeline, and its backup's if it has one.
func newPipelines(r *run, channel queue.Channel) []*pipeline {
	build := func(provider Provider, isBackup bool) *pipeline {
		p := &pipeline{run: r, id: queue.Provider{Channel: channel, IsBackup: isBackup}, provider: provider}
		p.inbox = &inbox{wake: newSignal(), progress: r.progress}
		p.health = newHealth()
		return p
	}
	provider := r.Provider(channel)
	main := build(provider, false)
	main.scope = scope{provider: main.id, hasBackup: provider.Backup != nil}
	if provider.Backup == nil {
		return []*pipeline{main}
	}
	backup := build(*provider.Backup, true)
	backup.scope = scope{provider: backup.id, main: main.health}
	return []*pipeline{main, backup}
}

// work returns when the pipeline has stopped and all of its outcomes are recorded.
func (p *pipeline) work() {
	defer p.inbox.rest(math.MaxInt64)
	ctx, stop := context.WithCancel(p.run.starting)
	defer stop()
	if !p.awaitWork(ctx) {
		return
	}
	memory, err := p.run.db.Recall(ctx, p.id)
	if err != nil {
		p.run.failUnlessOver(ctx, err)
		return
	}
	watcher := &watcher{db: p.run.db, control: p.run.control, provider: p.id, health: p.health}
	sender, err := p.provider.Open(ctx)
	if err == nil {
		defer sender.Close()
		p.run.failUnlessOver(ctx, p.send(ctx, stop, sender, memory, watcher))
	} else if ctx.Err() == nil {
		p.health.cannotOpen(err, time.Now())
		// A backup may have rested since the last survey, and has work now.
		p.run.progress.changes.Add(1)
	}
	p.run.fail(watcher.report(p.run.recording))
	p.result.troubles = p.health.troubles(p.id.Name())
}

// awaitWork keeps a provider closed until it has something to send. It reports false if ctx ended first.
func (p *pipeline) awaitWork(ctx context.Context) bool {
	for {
		if view := p.inbox.latest.Load(); view != nil {
			if work := p.scope.narrow(view); len(work.heads) > 0 || work.replays {
				p.inbox.busy()
				return true
			}
			p.inbox.rest(view.number)
		}
		select {
		case <-p.inbox.wake:
		case <-ctx.Done():
			return false
		}
	}
}

// send builds the stages, and runs them until ctx ends.
func (p *pipeline) send(ctx context.Context, stop func(), sender channels.Sender, memory queue.Memory, watcher *watcher) error {
	r, limits := p.run, sender.Limits()
	trip, err := r.db.RoundTrip(ctx)
	if err != nil {
		return err
	}
	composer, err := compose.New(ctx, r.Queue, r.Compose, p.provider.Form)
	if err != nil {
		return err
	}
	p.health.recall(memory, limits.Independent, time.Now())
	rates := pace.Config{Ceiling: p.provider.Rate, Default: limits.DefaultRate, RoundTrip: trip}
	// Only a provider with keys advertises a rate. After a change of mailer, the stored rate is the former mailer's.
	if limits.KeyLifetime > 0 {
		rates.Advertised = memory.AdvertisedRate
	}
	pacer := pace.New(r.Queue.Pace(p.id), rates)
	meter := newMeter(limits, pacer.Rate, trip, r.Window, time.Now())
	backlog := newBacklog(p.inbox.wake)
	recorder := newRecorder(p.record(), backlog.peek, func() {
		r.progress.changes.Add(1)
		p.inbox.wake.raise()
	})
	settler := &settler{
		name: p.id.Name(), rules: rules{r.MaxAttempts}, health: p.health, recorder: recorder, meter: meter, wake: p.inbox.wake, log: r.Log,
	}
	dispatcher := &dispatcher{
		control: r.control, stop: stop, lease: r.lease, sender: sender, limits: limits, composer: composer,
		backlog: backlog, pacer: pacer, meter: meter, settler: settler,
	}
	if limits.KeyLifetime > 0 {
		dispatcher.strategy = &keyed{
			db: r.db, control: r.control, provider: p.id, keyScope: limits.KeyScope, backlog: backlog, settler: settler,
		}
	} else {
		dispatcher.strategy = &keyless{
			control: r.control, stop: stop, independent: limits.Independent, meter: meter, recorder: recorder, settler: settler,
		}
	}
	watcher.backlog, watcher.settler = backlog, settler
	claimer := &claimer{
		db: r.db, allowance: r.allowance, scope: p.scope, limits: limits, inbox: p.inbox, health: p.health, meter: meter,
		composer: composer, backlog: backlog, recorder: recorder, settler: settler, watcher: watcher,
	}
	claimer.ordinary.last = memory.LastTenant

	var recording, dispatching sync.WaitGroup
	recording.Go(recorder.keepRecording)
	dispatching.Go(func() { dispatcher.keepDispatching(ctx) })
	stopWatching := background(r.sending, watcher.keepWatching)

	r.failUnlessOver(ctx, claimer.keepClaiming(ctx))
	stop()
	dispatching.Wait()
	stopWatching()
	// Claims that were never started go back when the run finishes. Until then, other runs could use them.
	if r.starting.Err() == nil {
		claimer.handBack(backlog.clear())
	}
	settler.apply(p.health.rest(time.Now()))
	recorder.close()
	recording.Wait()
	p.result = result{summary: recorder.summary, lostOutcomes: recorder.lostOutcomes}
	p.result.summary.Scanned = claimer.scanned
	return nil
}

// Recording outlasts a database restart, since each lost acceptance is a repeat.
const recordRetryPause, minRecordPatience = 100 * time.Millisecond, 10 * time.Second

// record returns the recorder's way to write. It stops the run at the first error, and then keeps trying.
func (p *pipeline) record() writeFunc {
	r := p.run
	patience := max(r.Lease, minRecordPatience)
	return func(outcomes queue.Outcomes) (written, leased bool) {
		for giveUp := time.Now().Add(patience); ; {
			leased, err := r.db.Record(r.recording, p.id, outcomes)
			if err == nil {
				if !leased {
					r.fail(lostLease(nil))
				}
				return true, leased
			}
			r.fail(err)
			if time.Now().After(giveUp) || !sleep(r.recording, recordRetryPause) {
				patience = 0
				return false, false
			}
		}
	}
}
