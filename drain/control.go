package drain

import (
	"context"
	"sync"
	"time"
)

const (
	// Requests in flight at MaxTime get a tenth of it more, within these bounds.
	minSendGrace, maxSendGrace = time.Second, 3 * time.Second
	recordGrace                = 2 * time.Second
)

// Longest is how long a run with these options can take.
func (o Options) Longest() time.Duration { return o.MaxTime + o.sendGrace() + recordGrace }

func (o Options) sendGrace() time.Duration {
	return min(max(o.MaxTime/10, minSendGrace), maxSendGrace)
}

// control says how long each kind of work may go on, and keeps the fault that stopped the run.
type control struct {
	// These end one after the other. A signal or a fault ends only starting, so that requests in flight
	// are still awaited and recorded.
	starting, sending, recording context.Context
	stop                         context.CancelFunc

	mu    sync.Mutex
	fault error
}

func newControl(signals context.Context, started time.Time, options Options) (c *control, cancel func()) {
	c = &control{}
	end := started.Add(options.MaxTime)
	var stopRecording, stopSending context.CancelFunc
	c.recording, stopRecording = context.WithDeadline(context.WithoutCancel(signals), started.Add(options.Longest()))
	c.sending, stopSending = context.WithDeadline(c.recording, end.Add(options.sendGrace()))
	c.starting, c.stop = context.WithDeadline(signals, end)
	return c, func() {
		c.stop()
		stopSending()
		stopRecording()
	}
}

// fail stops the run's sending, and keeps the first cause. It ignores nil.
func (c *control) fail(err error) {
	if err == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fault == nil {
		c.fault = err
		c.stop()
	}
}

// failUnlessOver is fail, but ignores an error that came after ctx had ended, since that may be its cause.
func (c *control) failUnlessOver(ctx context.Context, err error) {
	if deadline, ok := ctx.Deadline(); ctx.Err() == nil && (!ok || time.Now().Before(deadline)) {
		c.fail(err)
	}
}

func (c *control) firstFault() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fault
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

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
