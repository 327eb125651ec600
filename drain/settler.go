package drain

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"notifyctl/channels"
	"notifyctl/internal/compose"
	"notifyctl/store/queue"
)

// A delivery that lacks a setting is looked at again after this long, which no run stays for.
const lackingSettingDelay = stayFor + time.Second

// settler gives each delivery its outcome, and hands that to the recorder. It keeps no state.
type settler struct {
	name     string
	rules    rules
	health   *health
	recorder *recorder
	meter    *meter
	// wake tells the claimer that the provider's health may have changed.
	wake signal
	log  *slog.Logger
}

// judge settles a try, as soon as health knows whose fault it was.
func (s *settler) judge(t try) {
	s.note(t)
	s.apply(s.health.observe(t, time.Now()))
	if t.result.Outcome != channels.Accepted {
		s.wake.raise()
	}
}

// judgeWhole is judge for a refused request that could be split. It reports whether that is worth
// it; if the provider seems down it is not, and the request is settled.
func (s *settler) judgeWhole(t try) (split bool) {
	s.log.Info("splitting a request", "provider", s.name, "deliveries", len(t.deliveries), "reason", t.result.Reason)
	rulings, down := s.health.observeWhole(t, time.Now())
	if down {
		t.result.Outcome = asRefusal(t.result.Outcome)
		rulings = append(rulings, ruling{t, onProvider})
		defer s.wake.raise()
	}
	s.apply(rulings)
	return !down
}

// asRefusal keeps a rejection of several messages from failing them all.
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
	if t.result.Outcome != channels.Accepted {
		s.log.Info("not accepted", "provider", s.name, "outcome", t.result.Outcome.String(),
			"delivery", t.deliveries[0].ID, "deliveries", len(t.deliveries), "reason", t.result.Reason)
	}
}

func (s *settler) apply(rulings []ruling) {
	for _, r := range rulings {
		s.recorder.add(r.deliveries, func(g *group) { s.fill(g, r) })
	}
}

func (s *settler) fill(g *group, r ruling) {
	staysOpen := r.fate != nil && r.fate.Next == queue.AttemptStaysOpen
	// Whoever's fault it was, a lone message that may have left backs off. That bounds the repeats.
	if r.mayHaveLeft() && len(r.deliveries) == 1 {
		r.blame = onDelivery
		if r.attempt != nil && s.health.state(time.Now()).down {
			r.blame = onOutage
		}
	}
	if r.fate != nil {
		g.Attempts = append(g.Attempts, *r.fate)
		g.stayForRetry(r.fate.DelaySeconds)
	}
	for i, d := range r.deliveries {
		result := r.result.For(i)
		switch {
		case result.Outcome == channels.Accepted:
			g.sent(d.ID, result.ProviderID)
		case staysOpen:
			setback := tried(d.ID, result)
			setback.Next = queue.Sending
			g.setback(setback)
		default:
			setback := s.rules.decide(d.Claim, result, r.blame)
			setback.InDoubt = r.mayHaveLeft() || result.Outcome == channels.Unknown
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
	s.apply([]ruling{{t, onProvider}})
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
			setback := queue.Setback{ID: d.ID, Next: d.Obstacle.Next, NotBefore: d.Obstacle.NotBefore}
			if setback.Next != queue.Pending {
				setback.Reason = d.Obstacle.Reason
				s.health.moved()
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
		setback = s.rules.decide(d.Claim, result, onDelivery)
		s.log.Warn("cannot compose", "provider", s.name, "delivery", d.ID, "reason", result.Reason)
		s.health.moved()
	case errors.Is(err, compose.ErrLacksSetting):
		setback = tried(d.ID, channels.Result{Outcome: channels.Unavailable, Reason: err.Error()})
		setback.DelaySeconds = lackingSettingDelay.Seconds()
		s.health.lacksSetting(err)
	default:
		runsFault = err
	}
	s.meter.completed.Add(1)
	s.recorder.add([]*delivery{d}, func(g *group) { g.setback(setback) })
	return runsFault
}
