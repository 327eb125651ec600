package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"notifyctl/channels"
	"notifyctl/drain/pace"
	"notifyctl/internal/compose"
)

const (
	// requestBytes bounds the composed messages under way. A larger request goes alone.
	requestBytes = 6 << 20
	// If all workers have waited this long for Independent servers, more are started, since other servers may answer.
	stuckAfter = 200 * time.Millisecond
)

// strategy is what makes a request safe to interrupt at any moment.
type strategy interface {
	// prepare comes before the request's slot. If it reports false, it has settled the request.
	prepare(req *request) bool
	// proceed comes just before the step that cannot be taken back, and may block.
	proceed(req *request) bool
	// conclude settles the request, or queues its parts.
	conclude(t try)
}

// dispatcher hands requests to workers, each at its slot.
type dispatcher struct {
	control *control
	// stop stops this pipeline alone.
	stop     func()
	lease    *lease
	sender   channels.Sender
	limits   channels.Limits
	composer *compose.Composer
	backlog  *backlog
	pacer    *pace.Pacer
	meter    *meter
	settler  *settler
	strategy strategy

	workers []chan job
	idle    chan chan job
	working sync.WaitGroup
	memory  *semaphore.Weighted
}

// job is a request, and the memory that it holds.
type job struct {
	*request
	bytes int64
}

// keepDispatching returns when ctx has ended and the workers have finished.
func (d *dispatcher) keepDispatching(ctx context.Context) {
	d.idle = make(chan chan job, d.limits.InFlight+d.limits.Backlog)
	d.memory = semaphore.NewWeighted(requestBytes)
	for d.backlog.awaitWork(ctx) {
		// A slot is taken only once a worker is free, so that no request waits between the two.
		worker := d.awaitWorker(ctx)
		if worker == nil {
			break
		}
		next, err := d.nextAtSlot(ctx)
		if errors.Is(err, pace.ErrNoTimeLeft) {
			d.stop()
		}
		d.control.failUnlessOver(ctx, err)
		if next.request != nil {
			worker <- next
		} else {
			d.idle <- worker
		}
	}
	for _, worker := range d.workers {
		close(worker)
	}
	d.working.Wait()
}

// awaitWorker returns nil if ctx ends first.
func (d *dispatcher) awaitWorker(ctx context.Context) chan job {
	select {
	case worker := <-d.idle:
		return worker
	default:
	}
	if int64(len(d.workers)) < d.meter.workers.Load() {
		return d.startWorker(ctx)
	}
	var stuck <-chan time.Time
	if d.limits.Independent && len(d.workers) < cap(d.idle) {
		stuck = time.After(stuckAfter)
	}
	select {
	case worker := <-d.idle:
		return worker
	case <-stuck:
		for len(d.workers) < cap(d.idle) {
			d.idle <- d.startWorker(ctx)
		}
		return <-d.idle
	case <-ctx.Done():
		return nil
	}
}

func (d *dispatcher) startWorker(ctx context.Context) chan job {
	worker := make(chan job, 1)
	d.workers = append(d.workers, worker)
	d.working.Go(func() {
		for next := range worker {
			d.send(ctx, next.request)
			d.memory.Release(next.bytes)
			d.idle <- worker
		}
	})
	return worker
}

// nextAtSlot returns the next request when it is time for it to go, or none.
func (d *dispatcher) nextAtSlot(ctx context.Context) (job, error) {
	slot, err := d.pacer.Next(ctx)
	if err != nil {
		return job{}, err
	}
	req := d.backlog.next(d.limits.PerRequest)
	if req != nil && !d.makeReady(req) {
		d.backlog.done(req)
		req = nil
	}
	if req == nil {
		d.pacer.GiveBack()
		return job{}, nil
	}
	next := job{request: req}
	for _, message := range req.messages {
		next.bytes = min(next.bytes+int64(message.Size()), requestBytes)
	}
	if err := d.memory.Acquire(ctx, next.bytes); err != nil {
		d.settler.withdraw(req)
		return job{}, err
	}
	if err := d.pacer.Await(ctx, slot); err != nil {
		d.memory.Release(next.bytes)
		d.settler.withdraw(req)
		return job{}, err
	}
	return next, nil
}

// makeReady gives a request its messages. If it reports false, the request is settled.
func (d *dispatcher) makeReady(req *request) bool {
	if !req.isReplay() {
		return d.compose(req) && d.strategy.prepare(req)
	}
	// A mail with attachments has a request to itself.
	err := catchPanic(func() error { return d.composer.Reattach(d.control.sending, req.deliveries[0].Claim, req.messages[0]) })
	if isFaultOfMessage(err) {
		d.settler.abandon(req, "the outcome is unknown, and the request's attachments cannot be read")
	} else if err != nil {
		d.control.fail(err)
		d.settler.withdraw(req)
	}
	return err == nil
}

// compose renders a request's messages. Deliveries that cannot go drop out, and those that do not
// fit wait for the next request. It reports whether any are left.
func (d *dispatcher) compose(req *request) bool {
	candidates := req.deliveries
	req.deliveries, req.messages = candidates[:0], make([]channels.Message, 0, len(candidates))
	size := 0
	for i, candidate := range candidates {
		if candidate.revoked.Load() {
			d.settler.withdraw(&request{deliveries: []*delivery{candidate}})
			continue
		}
		message, err := d.message(candidate)
		if err != nil {
			d.control.fail(d.settler.cannotCompose(candidate, err))
			continue
		}
		// Its sender or its lane may have been held since it was claimed.
		candidate.sender = message.Sender()
		if !candidate.isProbe && d.settler.judge.IsHeld(candidate.source()) {
			d.settler.withdraw(&request{deliveries: []*delivery{candidate}})
			continue
		}
		size += message.Size()
		isFull := d.limits.RequestBytes > 0 && size > d.limits.RequestBytes
		if len(req.messages) > 0 && (isFull || message.NeedsOwnRequest() || req.messages[0].NeedsOwnRequest()) {
			d.backlog.addParts(&request{deliveries: slices.Clone(candidates[i:]), outOfTurn: req.outOfTurn})
			break
		}
		req.deliveries, req.messages = append(req.deliveries, candidate), append(req.messages, message)
	}
	return len(req.messages) > 0
}

func (d *dispatcher) message(of *delivery) (message channels.Message, err error) {
	err = catchPanic(func() error {
		message, err = d.composer.Message(d.control.sending, of.Claim)
		return err
	})
	return message, err
}

// errPanic marks a panic while one message was composed.
var errPanic = errors.New("notifyctl has a bug that this message brings out")

// catchPanic turns a panic into an error. Otherwise the same message would end every run, for all tenants.
func catchPanic(composing func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errPanic, cause)
		}
	}()
	return composing()
}

// isFaultOfMessage reports whether composing failed for a reason that another try will not mend.
func isFaultOfMessage(err error) bool {
	_, isFault := errors.AsType[compose.Fault](err)
	return isFault || errors.Is(err, errPanic)
}

func (d *dispatcher) send(ctx context.Context, req *request) {
	call := channels.Request{Messages: req.messages, Partial: req.partial, Proceed: func() bool { return d.mayLeave(ctx, req) }}
	if req.attempt != nil {
		call.Key = req.attempt.Key
	}
	began := time.Now()
	result := doubtThrottle(d.sender.Send(d.control.sending, call), req)
	req.messages = nil
	d.control.fail(d.adjustPace(result))
	d.strategy.conclude(try{request: req, result: result, began: began})
	d.backlog.done(req)
}

// adjustPace applies what a result says about the pace, for this run and for the others.
func (d *dispatcher) adjustPace(result channels.Result) error {
	err := d.pacer.Learn(d.control.recording, result.AdvertisedRate)
	if err != nil || result.Outcome != channels.Throttled {
		return err
	}
	return d.pacer.Block(d.control.recording, freeRetryDelay(result))
}

// mayLeave makes the last checks, just before the step that cannot be taken back.
func (d *dispatcher) mayLeave(ctx context.Context, req *request) bool {
	if ctx.Err() != nil || !d.strategy.proceed(req) {
		return false
	}
	d.pacer.Depart(ctx)
	if d.lease.left() <= 0 {
		d.control.fail(lostLease(nil))
	}
	return ctx.Err() == nil && !d.pacer.IsBlocked() && !req.revoked()
}
