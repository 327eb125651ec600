package drain

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"notifyctl/channels"
	"notifyctl/drain/blame"
	"notifyctl/internal/compose"
	"notifyctl/store/queue"
)

// A delivery that lacks a setting is looked at again after this long, which no run stays for.
const lackingSettingDelay = stayFor + time.Second

// settler gives each delivery its outcome, and hands that to the recorder. It keeps no state.
type settler struct {
	name     string
	rules    rules
	judge    *blame.Judge
	reporter *reporter
	recorder *recorder
	meter    *meter
	// wake tells the claimer that the provider's health may have changed.
	wake signal
	log  *slog.Logger
}

// submit settles a try, as soon as the judge knows whose fault it was.
func (s *settler) submit(t try) {
	s.note(t)
	s.judge.Observe(s.forJudge(t))
	if t.result.Outcome != channels.Accepted {
		s.wake.raise()
	}
}

// submitShared is submit for a refused request that could be split, and says how. With NoSearch, the request is settled.
func (s *settler) submitShared(t try) blame.Search {
	s.log.Info("splitting a request", "provider", s.name, "deliveries", len(t.deliveries), "reason", t.result.Reason)
	search := s.judge.ObserveShared(s.forJudge(t))
	if search == blame.NoSearch {
		t.result.Outcome = asRefusal(t.result.Outcome)
		s.settle(t, blame.OnProvider)
	}
	s.wake.raise()
	return search
}

func (s *settler) forJudge(t try) *blame.Try {
	deliveries := make([]blame.Delivery, len(t.deliveries))
	for i, d := range t.deliveries {
		deliveries[i] = d.forJudge()
	}
	return &blame.Try{
		Deliveries: deliveries, Result: t.result, Began: t.began, IsRepeat: t.outOfTurn, StaysOpen: t.staysOpen(),
		Settle: func(verdict blame.Verdict) { s.settle(t, verdict) },
	}
}

// asRefusal turns the rejection of a shared request into a refusal, which fails none of its messages.
func asRefusal(outcome channels.Outcome) channels.Outcome {
	if outcome == channels.Unknown {
		return outcome
	}
	return channels.Refused
}

func (s *settler) note(t try) {
	if t.result.Outcome == channels.Withdrawn {
		return
	}
	s.meter.completed.Add(int64(len(t.deliveries)))
	if last := t.deliveries[len(t.deliveries)-1]; !t.outOfTurn && !last.urgent {
		s.reporter.lastTurn.Store(int32(last.Tenant))
	}
	if t.result.Outcome != channels.Accepted {
		s.log.Info("not accepted", "provider", s.name, "outcome", t.result.Outcome.String(),
			"delivery", t.deliveries[0].ID, "deliveries", len(t.deliveries), "reason", t.result.Reason)
	}
}

// settle writes a try's outcomes.
func (s *settler) settle(t try, verdict blame.Verdict) {
	cost := costOf(verdict)
	// Whoever's fault it was, a lone message that may have left backs off. That bounds the repeats.
	if t.mayHaveLeft() && len(t.deliveries) == 1 {
		cost = chargedBackOff
		if t.attempt != nil && s.judge.State().Down {
			cost = freeBackOff
		}
	}
	s.recorder.add(t.deliveries, func(g *group) { s.fill(g, t, cost) })
}

func (s *settler) fill(g *group, t try, cost cost) {
	key := ""
	if t.fate != nil {
		key = t.fate.Key
		g.Attempts = append(g.Attempts, *t.fate)
		g.stayForRetry(t.fate.DelaySeconds)
	}
	for i, d := range t.deliveries {
		result := t.result.For(i)
		switch {
		case result.Outcome == channels.Accepted:
			g.sent(queue.Acceptance{ID: d.ID, ProviderID: result.ProviderID, AttemptKey: key})
		case t.staysOpen():
			setback := tried(d.ID, result)
			setback.Next = queue.Sending
			g.setback(setback)
		default:
			setback := s.rules.decide(d.Claim, result, cost)
			setback.InDoubt = t.mayHaveLeft() || result.Outcome == channels.Unknown
			g.setback(setback)
			g.stayForRetry(setback.DelaySeconds)
		}
	}
}

// withdraw hands back a request that did not go. If a member may no longer be sent, its next claim says why.
func (s *settler) withdraw(req *request) {
	t := try{request: req, result: channels.Result{Outcome: channels.Withdrawn}}
	if req.attempt != nil {
		t.fate = new(decideAttempt(*req.attempt, t.result, false))
	}
	s.settle(t, blame.OnProvider)
}

// postpone hands back a delivery whose sender is refused, and keeps it out of its lane for a while.
func (s *settler) postpone(d *delivery, wait time.Duration) {
	setback := queue.Setback{ID: d.ID, Next: queue.Pending, Reason: heldReason(d.sender), DelaySeconds: wait.Seconds()}
	s.recorder.add([]*delivery{d}, func(g *group) { g.setback(setback) })
}

// abandon ends an open attempt without an answer. Its members may have left.
func (s *settler) abandon(req *request, reason string) {
	s.log.Warn("gave up an open attempt", "provider", s.name, "deliveries", len(req.deliveries), "reason", reason)
	s.recorder.add(req.deliveries, func(g *group) {
		g.Attempts = append(g.Attempts, queue.AttemptResult{Key: req.attempt.Key, Next: queue.AttemptEnded})
		for _, d := range req.deliveries {
			setback := tried(d.ID, channels.Result{Outcome: channels.Unknown, Reason: reason})
			setback.CostsAttempt, setback.InDoubt = true, true
			g.setback(setback)
		}
	})
}

// dropObstructed settles the deliveries that the check before sending stopped, and returns the others.
func (s *settler) dropObstructed(window []*delivery) (sendable []*delivery) {
	var obstructed []*delivery
	sendable = slices.DeleteFunc(window, func(d *delivery) bool {
		d.Obstacle = s.rules.obstacle(d.Claim)
		if d.Obstacle.Next == "" {
			return false
		}
		obstructed = append(obstructed, d)
		return true
	})
	s.recorder.add(obstructed, func(g *group) {
		for _, d := range obstructed {
			setback := queue.Setback{ID: d.ID, Next: d.Obstacle.Next, Postponed: d.Obstacle.Postponed}
			if setback.Next != queue.Pending {
				setback.Reason = d.Obstacle.Reason
				s.judge.Moved()
			}
			g.setback(setback)
		}
	})
	return sendable
}

// cannotCompose fails a delivery that is itself at fault, and keeps any other queued. It returns an error that concerns the run.
func (s *settler) cannotCompose(d *delivery, err error) (runsFault error) {
	setback := queue.Setback{ID: d.ID, Next: queue.Pending}
	switch {
	case isFaultOfMessage(err):
		result := channels.Result{Outcome: channels.Rejected, NamesContent: true, Reason: channels.Scrub("not sent: " + err.Error())}
		setback = s.rules.decide(d.Claim, result, chargedBackOff)
		s.log.Warn("cannot compose", "provider", s.name, "delivery", d.ID, "reason", result.Reason)
		s.judge.Moved()
	case errors.Is(err, compose.ErrLacksSetting):
		setback = tried(d.ID, channels.Result{Outcome: channels.Unavailable, Reason: err.Error()})
		setback.DelaySeconds = lackingSettingDelay.Seconds()
		s.reporter.lacksSetting(err)
	default:
		runsFault = err
	}
	s.meter.completed.Add(1)
	s.recorder.add([]*delivery{d}, func(g *group) { g.setback(setback) })
	return runsFault
}
