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

	view *outlook
	work assignment
	// Tenants take turns among urgent work, and apart from that among the rest.
	urgent, ordinary roundRobin
	// ownSenders are the tenants of this survey that have a From address of their own.
	ownSenders map[queue.TenantID]bool
	// lastWindow is when the last window was claimed.
	lastWindow time.Time
	// skipping is the least number of rows to claim. It grows while rows turn out to need no request, so that skipping is not paced.
	skipping int
	wasDown  bool
	scanned  int
}

// keepClaiming returns when ctx ends.
func (c *claimer) keepClaiming(ctx context.Context) error {
	for ctx.Err() == nil {
		c.inbox.busy()
		state := c.judge.State()
		// After an outage the lanes are read from their heads again, because what was handed back lies there.
		if view := c.inbox.latest.Load(); view != c.view || state.Down != c.wasDown {
			c.load(view)
		}
		c.wasDown = state.Down
		claimed, err := c.claim(ctx, state)
		if err != nil {
			return err
		}
		if !claimed {
			c.pause(ctx, state)
		}
	}
	return nil
}

func (c *claimer) load(view *outlook) {
	c.view, c.work = view, c.scope.narrow(view)
	held := c.judge.RefusedSenders()
	c.work.heads = slices.DeleteFunc(c.work.heads, func(head queue.Head) bool { return held[int32(head.Tenant)] })
	c.ownSenders = map[queue.TenantID]bool{}
	for _, head := range c.work.heads {
		if head.OwnSender {
			c.ownSenders[head.Tenant] = true
		}
	}
	c.urgent.load(c.work.heads, func(head queue.Head) bool { return head.Urgent })
	c.ordinary.load(c.work.heads, func(head queue.Head) bool { return !head.Urgent })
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
	if !c.backlog.isLow(false) {
		return claimed, nil
	}
	c.ordinary.drop(c.backlog.crowdingLanes())
	more, err := c.claimWindow(ctx, &c.ordinary, c.meter.resize(time.Now()))
	return claimed || more, err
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

// pause waits for something to change. If nothing is under way, it tells the scheduler so.
func (c *claimer) pause(ctx context.Context, state blame.State) {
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
	if outstanding == 0 && (c.allowance.isSpent() || !awaitsProbe && !awaitsRetry) {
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
		if surplus, last := c.backlog.cut(r == &c.urgent, size); len(surplus) > 0 {
			r.last = last
			c.handBack([]*request{{deliveries: surplus}})
		}
	}
}

// handBack returns claims as if they had not been made.
func (c *claimer) handBack(requests []*request) {
	for _, req := range requests {
		for _, d := range req.deliveries {
			c.allowance.spendFor(d.Tenant, -1)
		}
		c.scanned -= len(req.deliveries)
		c.settler.withdraw(req)
	}
}

// claimWindow claims the round robin's next turns, of which size may need a request.
func (c *claimer) claimWindow(ctx context.Context, r *roundRobin, size int) (claimed bool, err error) {
	var claims []*queue.Claim
	urgent := r == &c.urgent
	// Tenants that turn out to have nothing leave the round robin, so this ends.
	for len(claims) == 0 && !r.isEmpty() && c.allowance.left() > 0 {
		rows := c.meter.fit(max(size, c.skipping))
		selection := queue.Selection{
			Channel: c.provider.Channel, Urgent: urgent, Doubts: c.work.doubts,
			InlineBytes: inlineBytes(rows), MayBundle: c.limits.KeyLifetime == 0,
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
	window, err := c.admit(ctx, claims, urgent)
	if err != nil {
		return false, err
	}
	c.lastWindow = time.Now()
	c.meter.weigh(claims)

	sendable := c.settler.dropObstructed(window)
	c.skipping = 0
	if len(sendable) < size {
		c.skipping = 2 * (len(claims) - len(sendable))
	} else if len(sendable) > size {
		r.last = sendable[size-1].Tenant
		c.handBack([]*request{{deliveries: sendable[size:]}})
		sendable = sendable[:size]
	}
	c.backlog.addWindow(urgent, c.setApart(sendable))
	return true, nil
}

// admit turns claims into deliveries, which from here on must each get an outcome.
func (c *claimer) admit(ctx context.Context, claims []*queue.Claim, urgent bool) ([]*delivery, error) {
	c.inbox.progress.changes.Add(1)
	if err := c.composer.Prepare(ctx, claims); err != nil {
		return nil, err
	}
	deliveries := make([]delivery, len(claims))
	window := make([]*delivery, len(claims))
	for i, claim := range claims {
		window[i] = &deliveries[i]
		window[i].Claim, window[i].urgent, window[i].ownSender = claim, urgent, c.ownSenders[claim.Tenant]
	}
	c.scanned += len(window)
	c.recorder.expect(len(window))
	c.watcher.add(deliveries)
	return window, nil
}

// setApart gives each tenant whose sender was refused requests of its own, and returns the other deliveries.
func (c *claimer) setApart(window []*delivery) []*delivery {
	refused := c.judge.RefusedSenders()
	if len(refused) == 0 || c.limits.PerRequest == 1 {
		return window
	}
	apart := map[queue.TenantID][]*delivery{}
	window = slices.DeleteFunc(window, func(d *delivery) bool {
		_, isRefused := refused[int32(d.Tenant)]
		if isRefused {
			apart[d.Tenant] = append(apart[d.Tenant], d)
		}
		return isRefused
	})
	for _, deliveries := range apart {
		for part := range slices.Chunk(deliveries, c.limits.PerRequest) {
			c.backlog.addWhole(&request{deliveries: part, outOfTurn: true})
		}
	}
	return window
}
