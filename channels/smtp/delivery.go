package smtp

import (
	"context"
	"errors"

	"notifyctl/channels"
)

// delivery is one Send, on its way through the pool's connections.
type delivery struct {
	sender   *Sender
	request  channels.Request
	envelope envelope
	trial    trial
	// cleared is set once Request.Proceed, which is asked only once, has said yes.
	cleared bool
}

// run tries connections until one gives a verdict on the mail itself. Only what was refused is ever repeated.
func (d *delivery) run(ctx context.Context) channels.Result {
	pool := d.sender.pool
	w := &waiter{envelope: d.envelope, turn: make(chan turn, 1)}
	var t turn
	for repeat := false; ctx.Err() == nil || t.conn != nil; repeat = true {
		if t.conn == nil {
			t = pool.acquire(ctx, w, repeat)
		}
		if t.failed != nil {
			return d.explain(t.failed)
		}
		if t.conn == nil {
			break
		}
		result, next := d.transact(ctx, t)
		if next == report {
			return result
		}
		t = turn{}
		if next == redial {
			t.conn = pool.refill(ctx)
		}
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && !pool.connected() {
		return d.explain(&failure{step: atConnect, err: ctx.Err()})
	}
	return channels.Result{Outcome: channels.Withdrawn}
}

// transact runs one transaction and gives the connection back. If the remedy is redial, the caller must call refill.
func (d *delivery) transact(ctx context.Context, t turn) (result channels.Result, then remedy) {
	c, pool := t.conn, d.sender.pool
	stop := context.AfterFunc(ctx, c.abort)
	var next *waiter
	healthy := false
	defer func() {
		switch open := stop(); {
		case then == redial:
			pool.vacate(c, next)
		case !open || !healthy || then == makeRoom:
			pool.discard(c, next)
		case c.isSpent(), c.vagueRefusals >= staleAfter:
			c.quit()
			pool.discard(c, next)
		default:
			pool.release(c, next)
		}
	}()

	if failed := c.begin(d.envelope, t.announced); failed != nil {
		healthy = c.needsReset
		return d.judge(ctx, c, failed)
	}
	d.cleared = d.cleared || d.request.MayProceed(ctx)
	if !d.cleared || ctx.Err() != nil {
		return channels.Result{Outcome: channels.Withdrawn}, report
	}
	c.bodies++
	if c.pipelining && !c.isSpent() {
		next = pool.reserveNext()
	}
	if failed := c.finish(d.request.Messages[0], next); failed != nil {
		healthy = failed.step == atDot && !failed.endsConnection()
		return d.judge(ctx, c, failed)
	}
	healthy, c.hasDelivered, c.vagueRefusals = true, true, 0
	pool.confirm(&d.trial)
	return channels.Result{Outcome: channels.Accepted, ProviderID: d.providerID(c.text)}, report
}

func (d *delivery) judge(ctx context.Context, c *conn, failed *failure) (channels.Result, remedy) {
	// The relay is not to blame for a connection that we closed ourselves.
	if failed.err != nil && ctx.Err() != nil {
		if failed.step != atDot && errors.Is(ctx.Err(), context.Canceled) {
			return channels.Result{Outcome: channels.Withdrawn}, report
		}
		failed.err = ctx.Err()
		return d.explain(failed), report
	}
	result := d.explain(failed)
	if result.Outcome == channels.Refused || result.Outcome == channels.Throttled {
		c.vagueRefusals++
	}
	return result, d.sender.pool.remedyFor(c, failed, d.envelope, &d.trial)
}

func (d *delivery) explain(failed *failure) channels.Result {
	result := classify(failed, d.envelope)
	result.Reason = d.scrub(failed.String())
	return result
}

func (d *delivery) providerID(words []byte) string {
	if id := queueID(words); id != nil {
		return string(id)
	}
	return d.scrub(string(words))
}

func (d *delivery) scrub(text string) string {
	return channels.Scrub(text, append(d.request.Content(), d.sender.secrets...)...)
}
