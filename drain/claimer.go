package drain

import (
	"context"
	"slices"
	"time"

	"notifyctl/channels"
	"notifyctl/drain/blame"
	"notifyctl/internal/compose"
	"notifyctl/store/queue"
)

// claimer keeps a pipeline's backlog filled with fair windows.
type claimer struct {
	db        *queue.Run
	allowance *allowance
	provider  queue.Provider
	scope     scope
	limits    channels.Limits
	inbox     *inbox
	judge     *blame.Judge
	meter     *meter
	composer  *compose.Composer
	backlog   *backlog
	recorder  *recorder
	settler   *settler
	watcher   *watcher
	holds     *holds

	view *outlook
	work assignment
	// Tenants take turns among urgent work, and apart from that among the rest.
	urgent, ordinary roundRobin
	// lastWindow is when the last window was claimed.
	lastWindow time.Time
	// skipping is the least number of rows to claim. It grows while rows turn out to need no request, so that skipping is not paced.
	skipping int
	// state is the judge's, as of the last look.
	state   blame.State
	scanned int
}

// keepClaiming returns when ctx ends.
func (c *claimer) keepClaiming(ctx context.Context) error {
	for ctx.Err() == nil {
		c.inbox.busy()
		// An outcome that comes in during this round may free held mail, which only the next round sees.
		wasSettled := c.recorder.outstanding() == 0
		state := c.judge.State()
		// After an outage or a hold the lanes are read from their heads again, because what was handed back lies there.
		if view := c.inbox.latest.Load(); view != c.view || state.Down != c.state.Down || state.HoldsVersion != c.state.HoldsVersion {
			if err := c.load(ctx, view, state); err != nil {
				return err
			}
		}
		claimed, err := c.claim(ctx, state)
		if err != nil {
			return err
		}
		if !claimed {
			c.pause(ctx, state, wasSettled)
		}
	}
	return nil
}

func (c *claimer) load(ctx context.Context, view *outlook, state blame.State) error {
	c.view, c.state, c.work = view, state, c.scope.narrow(view)
	if err := c.holds.refresh(ctx, c.work.heads, state.Down); err != nil {
		return err
	}
	c.work.heads = slices.DeleteFunc(c.work.heads, func(head queue.Head) bool { return c.holds.holdsLane(head) && !c.holds.mayProbeLane(head) })
	isFree := func(head queue.Head) bool { return !c.holds.holdsLane(head) }
	c.urgent.load(c.work.heads, isFree)
	c.ordinary.load(c.work.heads, isFree)
	return nil
}

// claim takes whatever the backlog has room for, and reports whether it took anything.
func (c *claimer) claim(ctx context.Context, state blame.State) (claimed bool, err error) {
	defer c.allowance.lock()()
	if state.Down {
		return c.probe(ctx, state)
	}
	c.shrink()
	if c.allowance.left() == 0 {
		return false, nil
	}
	if c.backlog.isLow(true) {
		if claimed, err = c.claimWindow(ctx, &c.urgent, c.urgentWindow()); err != nil {
			return false, err
		}
	}
	if !c.backlog.hasReplay() {
		replayed, err := c.claimReplay(ctx)
		if replayed || err != nil {
			return replayed, err
		}
	}
	if c.backlog.isLow(false) {
		c.ordinary.drop(c.backlog.crowdingLanes())
		more, err := c.claimWindow(ctx, &c.ordinary, c.meter.resize(time.Now()))
		if err != nil {
			return false, err
		}
		claimed = claimed || more
	}
	if c.backlog.hasProbe() {
		return claimed, nil
	}
	probed, err := c.probeHeld(ctx)
	if claimed || probed || err != nil {
		return claimed || probed, err
	}
	return false, c.endPostponements(ctx)
}

// endPostponements brings back what this run postponed for senders that have since been accepted, so that the run
// does not end without it. It waits until every postponement is recorded.
func (c *claimer) endPostponements(ctx context.Context) error {
	for sender := range c.holds.probeReturns {
		if c.holds.isRefused(sender) || c.recorder.outstanding() > 0 {
			continue
		}
		if err := c.db.EndPostponement(ctx, heldReason(sender), longestPostponement); err != nil {
			return err
		}
		delete(c.holds.probeReturns, sender)
		c.inbox.progress.changes.Add(1)
	}
	return nil
}

// urgentWindow leaves half of what is left of --limit to other work, while there is any.
func (c *claimer) urgentWindow() int {
	if c.urgent.isEmpty() {
		return 0
	}
	size := c.meter.resize(time.Now())
	if !c.ordinary.isEmpty() {
		size = min(size, (c.allowance.left()+1)/2)
	}
	return size
}

// pause waits for something to change. If nothing was under way in this whole round, it tells the scheduler so.
func (c *claimer) pause(ctx context.Context, state blame.State, wasSettled bool) {
	outstanding := c.recorder.outstanding()
	if outstanding > 0 && outstanding == c.judge.Undecided() {
		c.judge.Conclude()
	}
	var probeDue <-chan time.Time
	awaitsProbe := false
	if state.Down && c.work.hasWork() {
		probeDue, awaitsProbe = c.probeTimer(state)
	}
	awaitsRetry := !c.view.began.After(c.recorder.stayUntil()) && !state.LongDown
	if wasSettled && outstanding == 0 && (c.allowance.isSpent() || !awaitsProbe && !awaitsRetry) {
		c.inbox.rest(c.view.number)
	}
	select {
	case <-c.inbox.wake:
	case <-probeDue:
	case <-ctx.Done():
	}
}

// shrink hands back what no longer fits in a window, now that the pace has dropped. A window that
// was claimed at full speed could otherwise keep a newcomer waiting for the rest of the run.
func (c *claimer) shrink() {
	if time.Since(c.lastWindow) < 2*c.meter.span || c.backlog.isLow(false) && c.backlog.isLow(true) {
		return
	}
	c.lastWindow = time.Now()
	c.meter.forget()
	size := c.meter.resize(time.Now())
	for _, r := range []*roundRobin{&c.urgent, &c.ordinary} {
		if surplus, last := c.backlog.cut(r.urgent, size); len(surplus) > 0 {
			r.last = last
			c.handBack([]*request{{deliveries: surplus}})
		}
	}
}

// handBack returns claims as if they had not been made.
func (c *claimer) handBack(requests []*request) {
	for _, req := range requests {
		c.refund(req.deliveries)
		c.settler.withdraw(req)
	}
}

func (c *claimer) refund(deliveries []*delivery) {
	for _, d := range deliveries {
		c.allowance.spendFor(d.Tenant, -1)
	}
	c.scanned -= len(deliveries)
}

// claimWindow claims the round robin's next turns, of which size may need a request.
func (c *claimer) claimWindow(ctx context.Context, r *roundRobin, size int) (claimed bool, err error) {
	var claims []*queue.Claim
	// Tenants that turn out to have nothing leave the round robin, so this ends.
	for len(claims) == 0 && !r.isEmpty() && c.allowance.left() > 0 {
		rows := c.meter.fit(max(size, c.skipping))
		selection := queue.Wanted{
			Channel: c.provider.Channel, Urgent: r.urgent, Doubts: c.work.doubts,
			InlineBytes: inlineBytes(rows),
		}
		claims, err = r.window(rows, c.allowance, func(quotas []queue.Quota) ([]queue.Claim, error) {
			taken, unrouted, err := c.db.Take(ctx, selection, quotas)
			c.inbox.progress.changes.Add(int64(unrouted))
			return taken, err
		})
		if err != nil {
			return false, err
		}
	}
	if len(claims) == 0 {
		return false, nil
	}
	window, err := c.admit(ctx, claims, r.urgent)
	if err != nil {
		return false, err
	}
	c.lastWindow = time.Now()
	c.meter.weigh(claims)

	c.distribute(r, window, size)
	return true, nil
}

// distribute puts up to size of a window's deliveries in the backlog, and settles the others.
func (c *claimer) distribute(r *roundRobin, window []*delivery, size int) {
	claims := len(window)
	sorted := c.holds.sort(c.settler.dropObstructed(window))
	for _, d := range sorted.probes {
		c.backlog.addProbe(d)
	}
	c.refund(sorted.postponed)
	for _, d := range sorted.postponed {
		c.settler.postpone(d, c.holds.postponement(d))
	}
	sendable, surplus := sorted.free, sorted.handedBack
	c.skipping = 0
	if needRequests := len(sendable) + len(sorted.probes) + len(surplus); needRequests < size {
		c.skipping = 2 * (claims - needRequests)
	} else if len(sendable) > size {
		r.last = sendable[size-1].Tenant
		sendable, surplus = sendable[:size], append(surplus, sendable[size:]...)
	}
	c.handBack([]*request{{deliveries: surplus}})
	c.backlog.addWindow(r.urgent, sendable)
}

// admit turns claims into deliveries, which from here on must each get an outcome.
func (c *claimer) admit(ctx context.Context, claims []*queue.Claim, urgent bool) (window []*delivery, err error) {
	c.inbox.progress.changes.Add(1)
	if err := c.composer.Prepare(ctx, claims); err != nil {
		return nil, err
	}
	deliveries := make([]delivery, len(claims))
	window = make([]*delivery, len(claims))
	for i, claim := range claims {
		window[i] = &deliveries[i]
		window[i].Claim, window[i].urgent = claim, urgent
		if window[i].sender, err = c.composer.Sender(ctx, claim); err != nil {
			return nil, err
		}
	}
	c.scanned += len(window)
	c.recorder.expect(len(window))
	c.watcher.add(deliveries)
	return window, nil
}
