package drain

import (
	"context"
	"math/rand/v2"
	"time"

	"notifyctl/drain/blame"
	"notifyctl/internal/compose"
	"notifyctl/store/queue"
)

// Postponed mail waits for as long as its sender has been refused, within these bounds, or until the sender is accepted.
const shortestPostponement, longestPostponement = 5 * time.Minute, time.Hour

// holds keeps held mail out of a claimer's windows, and chooses the probes that go in its place. Mail is held
// if its sender is refused, or if its lane is set apart because it spoils shared requests.
//
// A lane whose mail is all held is passed over, so that nothing of it is written. A lane that mixes
// senders must go on, so each held delivery in it is claimed once and postponed.
type holds struct {
	judge    *blame.Judge
	composer *compose.Composer

	// refused, apart and soleSenders are as of the last refresh.
	refused     map[string]blame.Hold
	apart       map[blame.Lane]bool
	soleSenders map[queue.LaneID]string
	// lastProbe is each refused sender's latest probe.
	lastProbe map[string]*delivery
	// probeReturns is when the postponed delivery falls due that will be a sender's next probe.
	probeReturns map[string]time.Time
}

func newHolds(judge *blame.Judge, composer *compose.Composer) *holds {
	return &holds{judge: judge, composer: composer, lastProbe: map[string]*delivery{}, probeReturns: map[string]time.Time{}}
}

// refresh learns the senders of these lanes, if any is refused or the provider is down.
func (h *holds) refresh(ctx context.Context, heads []queue.Head, isDown bool) (err error) {
	h.refused, h.apart = h.judge.Holds()
	h.soleSenders = nil
	if len(h.refused) == 0 && !isDown {
		return nil
	}
	if h.soleSenders, err = h.composer.SoleSenders(ctx, heads); err != nil {
		return err
	}
	byTenant := map[int32][]string{}
	for _, head := range heads {
		byTenant[int32(head.Tenant)] = append(byTenant[int32(head.Tenant)], h.soleSenders[head.Lane])
	}
	h.judge.NoteLanes(byTenant)
	return nil
}

func (h *holds) isRefused(sender string) bool {
	_, isRefused := h.refused[sender]
	return isRefused
}

func (h *holds) isEmpty() bool { return len(h.refused) == 0 && len(h.apart) == 0 }

// holdsLane reports whether all of a lane's mail is held.
func (h *holds) holdsLane(head queue.Head) bool {
	return h.isRefused(h.soleSenders[head.Lane]) || h.apart[laneOf(head)]
}

// mayProbeLane reports whether a lane is held, and one of its deliveries may go as a probe.
func (h *holds) mayProbeLane(head queue.Head) bool {
	return h.mayProbe(blame.Source{Sender: h.soleSenders[head.Lane], Lane: laneOf(head)})
}

// mayProbe is always true for a lane that is set apart, since each of its deliveries needs a verdict of its own.
func (h *holds) mayProbe(source blame.Source) bool {
	if !h.isRefused(source.Sender) {
		return h.apart[source.Lane]
	}
	if last := h.lastProbe[source.Sender]; last != nil && !last.settled.Load() {
		return false
	}
	// The last probe may have been refused since the refresh, so only the judge knows.
	return h.judge.IsProbeDue(source.Sender)
}

// laneToProbe returns the place of a lane that may be probed, or -1. It picks at random, so that no
// sender is left out by short runs, and no bad recipient is the probe every time.
func (h *holds) laneToProbe(heads []queue.Head) int {
	if h.isEmpty() {
		return -1
	}
	var due []int
	for i, head := range heads {
		if h.mayProbeLane(head) {
			due = append(due, i)
		}
	}
	if len(due) == 0 {
		return -1
	}
	return due[rand.N(len(due))]
}

// sorted is a window's deliveries, by what becomes of them.
type sorted struct {
	free, probes, handedBack, postponed []*delivery
}

func (h *holds) sort(window []*delivery) (s sorted) {
	if h.isEmpty() {
		return sorted{free: window}
	}
	for _, d := range window {
		switch {
		case !h.isRefused(d.sender) && !h.apart[d.lane()]:
			s.free = append(s.free, d)
		case h.mayProbe(d.source()):
			d.isProbe, h.lastProbe[d.sender] = true, d
			s.probes = append(s.probes, d)
		case !h.isRefused(d.sender), h.soleSenders[d.Lane] != "":
			s.handedBack = append(s.handedBack, d)
		default:
			h.judge.NoteWaiting(d.sender, int32(d.Tenant))
			s.postponed = append(s.postponed, d)
		}
	}
	return s
}

// postponement is how long a held delivery waits. One of each sender's comes back in time to be the next probe.
func (h *holds) postponement(d *delivery) time.Duration {
	hold := h.refused[d.sender]
	if time.Now().Before(h.probeReturns[d.sender]) {
		return min(max(time.Since(hold.Since), shortestPostponement), longestPostponement)
	}
	wait := max(time.Until(hold.NextProbe), time.Second)
	h.probeReturns[d.sender] = time.Now().Add(wait)
	return wait
}

// heldReason is what `delivery show` says of a postponed delivery. It is also how such deliveries are found again.
func heldReason(sender string) string { return "held, because its sender " + sender + " is refused" }
