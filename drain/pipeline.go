package drain

import (
	"context"
	"math"
	"strings"
	"sync"
	"time"

	"notifyctl/channels"
	"notifyctl/drain/blame"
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
	judge    *blame.Judge
	// result is final once work has returned.
	result result
}

// newPipelines returns a pipeline for each of a channel's providers. They differ only in their scopes.
func newPipelines(r *run, channel queue.Channel) []*pipeline {
	provider := r.Provider(channel)
	mainID, backupID := queue.Provider{Channel: channel}, queue.Provider{Channel: channel, IsBackup: true}
	if provider.Backup == nil {
		// It also settles what a backup left behind that is no longer set up.
		return []*pipeline{newPipeline(r, mainID, provider, scope{
			serves: allLanes, doubts: []queue.Doubt{queue.MainDoubt, queue.BackupDoubt}, replays: []string{mainID.Name(), backupID.Name()},
		})}
	}
	main := newPipeline(r, mainID, provider, scope{
		serves: allLanes, doubts: []queue.Doubt{queue.MainDoubt}, replays: []string{mainID.Name()},
	})
	backup := newPipeline(r, backupID, *provider.Backup, scope{
		serves: notificationLanes, standsInFor: main.judge, doubts: []queue.Doubt{queue.BackupDoubt}, replays: []string{backupID.Name()},
	})
	return []*pipeline{main, backup}
}

func newPipeline(r *run, id queue.Provider, provider Provider, scope scope) *pipeline {
	return &pipeline{
		run: r, id: id, provider: provider, scope: scope, inbox: &inbox{wake: newSignal(), progress: r.progress}, judge: blame.NewJudge(),
	}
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
	reporter := &reporter{db: p.run.db, provider: p.id, judge: p.judge}
	sender, err := p.provider.Open(ctx)
	if err == nil {
		defer sender.Close()
		p.run.failUnlessOver(ctx, p.send(ctx, stop, sender, memory, reporter))
	} else if ctx.Err() == nil {
		p.judge.CannotOpen(err.Error())
		// A backup may have rested since the last survey, and has work now.
		p.run.progress.changes.Add(1)
	}
	p.run.fail(reporter.report(p.run.recording))
	p.result.troubles = reporter.troubles()
}

// awaitWork keeps a provider closed until it has something to send. It reports false if ctx ended first.
func (p *pipeline) awaitWork(ctx context.Context) bool {
	for {
		if view := p.inbox.latest.Load(); view != nil {
			if p.scope.narrow(view).hasWork() {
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
func (p *pipeline) send(ctx context.Context, stop func(), sender channels.Sender, memory queue.Memory, reporter *reporter) error {
	r, limits := p.run, sender.Limits()
	trip, err := r.db.RoundTrip(ctx)
	if err != nil {
		return err
	}
	composer, err := compose.New(ctx, r.Queue, r.Compose, p.provider.Form)
	if err != nil {
		return err
	}
	reporter.recall(blame.Setup{Independent: limits.Independent, Sender: strings.ToLower(r.Compose.From.Address)}, memory)
	rates := pace.Config{Ceiling: p.provider.Rate, Default: limits.DefaultRate, RoundTrip: trip}
	// Only a provider with keys advertises a rate. After a change of mailer, the stored rate is the former mailer's.
	if limits.KeyLifetime > 0 {
		rates.Advertised = memory.AdvertisedRate
	}
	pacer := pace.New(r.Queue.Pace(p.id), rates)
	meter := newMeter(limits, pacer.Rate, trip, r.Window, time.Now())
	backlog := newBacklog(p.inbox.wake, p.judge.IsProven)
	recorder := newRecorder(p.record(), backlog.peek, func() {
		r.progress.changes.Add(1)
		p.inbox.wake.raise()
	})
	settler := &settler{
		name: p.id.Name(), rules: rules{r.MaxAttempts}, judge: p.judge, reporter: reporter, recorder: recorder, meter: meter,
		wake: p.inbox.wake, log: r.Log,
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
	watcher := &watcher{db: r.db, control: r.control, backlog: backlog, settler: settler, reporter: reporter}
	claimer := &claimer{
		db: r.db, allowance: r.allowance, provider: p.id, scope: p.scope, limits: limits, inbox: p.inbox, judge: p.judge, meter: meter,
		composer: composer, backlog: backlog, recorder: recorder, settler: settler, watcher: watcher, holds: newHolds(p.judge, composer),
		urgent: roundRobin{urgent: true}, ordinary: roundRobin{last: memory.LastTenant},
	}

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
	p.judge.Conclude()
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
