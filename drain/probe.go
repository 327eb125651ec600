package drain

import (
	"context"
	"slices"
	"time"

	"notifyctl/drain/blame"
	"notifyctl/store/queue"
)

// probe is how the claimer works while its provider seems down: it holds nothing, and tries one
// delivery at a time, from the lanes that have been refused least.
func (c *claimer) probe(ctx context.Context, state blame.State) (claimed bool, err error) {
	if !state.Probing {
		c.handBack(c.backlog.clear())
	}
	if !c.work.hasWork() || c.allowance.left() == 0 || c.backlog.hasNext() || time.Now().Before(c.nextProbe(state)) {
		return false, nil
	}
	added := c.backlog.added()
	for !claimed && err == nil && c.work.hasWork() {
		fewest, refusals := c.leastRefused()
		// A replay puts no more mail in doubt, so only a lane that is yet untried goes before it.
		if c.work.replays && (len(fewest) == 0 || refusals > 0) {
			claimed, err = c.claimReplay(ctx)
			continue
		}
		isCandidate := func(head queue.Head) bool { return fewest[laneOf(head)] }
		c.urgent.load(c.work.heads, isCandidate)
		c.ordinary.load(c.work.heads, isCandidate)
		if claimed, err = c.claimWindow(ctx, &c.urgent, 1); !claimed && err == nil {
			claimed, err = c.claimWindow(ctx, &c.ordinary, 1)
		}
		if !claimed {
			c.work.heads = slices.DeleteFunc(c.work.heads, isCandidate)
		}
	}
	// What needed no request was no probe.
	if c.backlog.added() > added {
		c.judge.Probed()
	}
	return claimed, err
}

// probeHeld claims one delivery of a held lane, if it is time to try one.
func (c *claimer) probeHeld(ctx context.Context) (claimed bool, err error) {
	for !claimed && err == nil {
		i := c.holds.laneToProbe(c.work.heads)
		if i < 0 {
			break
		}
		lane := roundRobin{urgent: c.work.heads[i].Urgent}
		lane.load(c.work.heads[i:i+1], func(queue.Head) bool { return true })
		if claimed, err = c.claimWindow(ctx, &lane, 1); !claimed {
			c.work.heads = slices.Delete(c.work.heads, i, i+1)
		}
	}
	return claimed, err
}

// leastRefused returns the lanes that have been refused least, counting the refusals of their senders, and how many that is.
func (c *claimer) leastRefused() (lanes map[blame.Lane]bool, fewest int) {
	for _, head := range c.work.heads {
		refusals := c.judge.Suspicion(laneOf(head), c.holds.soleSenders[head.Lane])
		if lanes == nil || refusals < fewest {
			lanes, fewest = map[blame.Lane]bool{}, refusals
		}
		if refusals == fewest {
			lanes[laneOf(head)] = true
		}
	}
	return lanes, fewest
}

func (c *claimer) hasUntriedLane() bool {
	fewest, refusals := c.leastRefused()
	return len(fewest) > 0 && refusals == 0
}

func (c *claimer) nextProbe(state blame.State) time.Time {
	if c.hasUntriedLane() {
		return state.NextProbeOfUntried
	}
	return state.NextProbe
}

// probeTimer fires when the next probe is due. awaited says whether that is a reason for the run to stay.
func (c *claimer) probeTimer(state blame.State) (due <-chan time.Time, awaited bool) {
	if !c.backlog.hasNext() && !c.allowance.isSpent() {
		due = time.After(time.Until(c.nextProbe(state)))
	}
	return due, !state.LongDown || state.MayBeRecipients && c.hasUntriedLane()
}
