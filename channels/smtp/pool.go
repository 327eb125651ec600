package smtp

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// maxIdle is below the time after which firewalls forget a connection without telling either side.
	maxIdle = 30 * time.Second
	// ceilingLifetime is how long a refused connection keeps the pool from trying for more.
	ceilingLifetime = 5 * time.Second
	// A relay at its limit may go on counting a connection for a moment after we closed it.
	closeLag    = 250 * time.Millisecond
	redialPause = 25 * time.Millisecond
)

var errClosed = errors.New("the sender is closed")

// waiter is a Send that wants a connection.
type waiter struct {
	envelope envelope
	// turn has room for its one value, so that nobody blocks under the pool's lock.
	turn chan turn
	// gone is set, under the pool's lock, once the Send has given up.
	gone bool
}

// turn is a connection, or the reason why there is none.
type turn struct {
	conn *conn
	// announced is set when the waiter's envelope has already been written.
	announced bool
	failed    *failure
}

// pool hands connections from one Send to the next, in order of arrival.
// It dials in the background, so that a slow or refused dial holds up no mail
// that a live connection could take.
type pool struct {
	dialer *dialer
	// dials is the context of the dials that run in the background.
	dials     context.Context
	stopDials context.CancelFunc
	size      int

	mu      sync.Mutex
	queue   []*waiter
	idle    []*conn
	live    int
	dialing int
	// ceiling is a lower limit than size, which the relay seems to set. It applies until ceilingEnds.
	ceiling     int
	ceilingEnds time.Time
	loweredAt   time.Time
	evidence    evidence
	lastDrop    time.Time
	closed      bool
}

func newPool(d *dialer, size int) *pool {
	ctx, cancel := context.WithCancel(context.Background())
	return &pool{dialer: d, dials: ctx, stopDials: cancel, size: size}
}

// acquire waits for a turn; it returns the zero turn if ctx ends first. A repeat goes to the head of the queue.
func (p *pool) acquire(ctx context.Context, w *waiter, repeat bool) turn {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return turn{failed: &failure{step: atConnect, err: errClosed}}
	}
	if c := p.takeIdle(); c != nil {
		p.mu.Unlock()
		return turn{conn: c}
	}
	if repeat {
		p.queue = slices.Insert(p.queue, 0, w)
	} else {
		p.queue = append(p.queue, w)
	}
	p.grow()
	p.mu.Unlock()

	select {
	case t := <-w.turn:
		return t
	case <-ctx.Done():
		p.leave(w)
		return turn{}
	}
}

// leave takes a waiter out, and passes on a connection that reached it too late.
func (p *pool) leave(w *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.gone = true
	p.queue = slices.DeleteFunc(p.queue, func(queued *waiter) bool { return queued == w })
	select {
	case t := <-w.turn:
		if t.announced {
			p.drop(t.conn)
		} else if t.conn != nil {
			p.offer(t.conn)
		}
	default:
	}
}

// reserveNext picks the waiter whose envelope is to follow the caller's body, or nil.
// The caller must pass that waiter to release or discard.
func (p *pool) reserveNext() *waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Skip the waiters for whom a connection is being dialled. They will be served sooner by that one.
	if len(p.queue) <= p.dialing || p.live > p.limit() {
		return nil
	}
	return p.popWaiter()
}

// release hands a healthy connection to next, whose envelope it carries, or else to the pool.
func (p *pool) release(c *conn, next *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.used = true
	switch {
	case next == nil:
		p.offer(c)
	case next.gone:
		// After DATA, only hanging up ends a transaction without sending.
		p.drop(c)
	default:
		next.turn <- turn{conn: c, announced: true}
	}
}

// discard closes a connection.
func (p *pool) discard(c *conn, next *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.putBack(next)
	p.drop(c)
}

// vacate closes a connection and keeps its place, for the caller to refill.
func (p *pool) vacate(c *conn, next *waiter) {
	c.abort()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.putBack(next)
	p.lastDrop = time.Now()
	p.grow()
}

// refill dials a connection for the caller alone, so that it has certainly carried nothing.
// If it returns nil, the place has gone back to the pool.
func (p *pool) refill(ctx context.Context) *conn {
	if c, failed := p.dialer.dial(ctx); failed == nil {
		return c
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.live--
	p.grow()
	return nil
}

// connected reports whether any connection has got through its handshake.
func (p *pool) connected() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.live > 0
}

func (p *pool) close() {
	p.stopDials()
	p.mu.Lock()
	p.closed = true
	idle := p.idle
	p.idle, p.live = nil, p.live-len(idle)
	p.failQueue(&failure{step: atConnect, err: errClosed})
	p.mu.Unlock()
	for _, c := range idle {
		c.quit()
	}
}

// connect runs in a goroutine of its own, for one dial.
func (p *pool) connect(pause time.Duration) {
	time.Sleep(pause)
	c, failed := p.dialer.dial(p.dials)
	crowded := failed != nil && readRefusal(failed, envelope{}).namesConnection()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dialing--
	switch {
	case failed == nil:
		p.live++
		p.offer(c)
	case p.live+p.dialing > 0:
		// The relay may allow fewer connections than we want. The others carry the queue.
		p.ceiling, p.ceilingEnds = min(p.live+p.dialing, p.limit()), time.Now().Add(ceilingLifetime)
		if crowded {
			// The relay may have refused all dials because they came together, so the last waiter dials again alone.
			p.lastDrop = time.Now()
		}
	case (crowded || failed.step == atGreeting) && time.Since(p.lastDrop) < closeLag:
		p.dialing++
		go p.connect(redialPause)
	default:
		p.ceilingEnds = time.Time{}
		p.failQueue(failed)
	}
}

// The methods below need p.mu held.

func (p *pool) grow() {
	if p.live+p.dialing >= p.size {
		return
	}
	limit, pause := p.limit(), time.Duration(0)
	if limit < p.size {
		pause = redialPause
	}
	for p.dialing < len(p.queue) && p.live+p.dialing < limit {
		p.dialing++
		go p.connect(pause)
	}
}

// putBack lets a reserved waiter keep its place: nothing of its mail has been sent but the envelope.
func (p *pool) putBack(next *waiter) {
	if next == nil || next.gone {
		return
	}
	if spare := p.takeIdle(); spare != nil {
		next.turn <- turn{conn: spare}
	} else {
		p.queue = slices.Insert(p.queue, 0, next)
	}
}

func (p *pool) offer(c *conn) {
	switch {
	case p.closed, p.live > p.limit():
		p.drop(c)
	case len(p.queue) > 0:
		p.popWaiter().turn <- turn{conn: c}
	default:
		// A relay may hang up on an idle connection, so that must not be blamed on the next mail.
		c.used, c.idleSince = true, time.Now()
		p.idle = append(p.idle, c)
	}
}

func (p *pool) drop(c *conn) {
	c.abort()
	p.live--
	p.lastDrop = time.Now()
	p.grow()
}

func (p *pool) takeIdle() *conn {
	for len(p.idle) > 0 {
		c := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		if time.Since(c.idleSince) < maxIdle {
			return c
		}
		p.drop(c)
	}
	return nil
}

func (p *pool) popWaiter() *waiter {
	w := p.queue[0]
	p.queue = p.queue[1:]
	return w
}

func (p *pool) failQueue(failed *failure) {
	for len(p.queue) > 0 {
		p.popWaiter().turn <- turn{failed: failed}
	}
}
