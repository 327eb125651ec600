package drain

import (
	"errors"
	"slices"
	"sync"
	"time"

	"notifyctl/channels"
	"notifyctl/store"
)

// request is deliveries that go to the provider together.
type request struct {
	deliveries []*delivery
	// messages runs parallel to deliveries, once they are composed.
	messages []channels.Message
	// attempt is set once the request is committed under a key.
	attempt *attempt
	// repeated marks a replay, or a part of an earlier request. Its tenants have had their turn.
	repeated bool
}

// revoked reports whether a member may no longer be sent. A replay goes all the same: it may have left already.
func (r *request) revoked() bool {
	return (r.attempt == nil || r.attempt.replays == 0) && slices.ContainsFunc(r.deliveries, func(d *delivery) bool { return d.revoked.Load() })
}

// dispatch hands requests to workers, each at its slot, until the lane stops. It then waits for them.
func (l *lane) dispatch() {
	var working sync.WaitGroup
	defer working.Wait()
	var workers []chan *request
	defer func() {
		for _, worker := range workers {
			close(worker)
		}
	}()
	var idle chan chan *request

	for l.backlog.waitForWork(l.starting) {
		if idle == nil {
			idle = make(chan chan *request, l.limits.InFlight+l.limits.Backlog)
		}
		if len(idle) == 0 && int64(len(workers)) < l.workers.Load() {
			worker := make(chan *request, 1)
			workers = append(workers, worker)
			idle <- worker
			working.Go(func() {
				for req := range worker {
					l.send(req)
					idle <- worker
				}
			})
		}
		// A slot is taken only once a worker is free, so that no request waits between the two.
		var worker chan *request
		select {
		case worker = <-idle:
		case <-l.starting.Done():
			return
		}
		req, err := l.nextAtSlot()
		if errors.Is(err, errNoTimeLeft) {
			l.stop()
		}
		if l.run.failUnlessOver(l.starting, err); req != nil {
			worker <- req
		} else {
			idle <- worker
		}
	}
}

// nextAtSlot returns the next request when it is time for it to go, or nil.
func (l *lane) nextAtSlot() (*request, error) {
	slot, err := l.pacer.next(l.starting)
	if err != nil {
		return nil, err
	}
	req := l.backlog.next(l.limits.PerRequest)
	if req == nil {
		return nil, nil
	}
	if l.Keyed && req.attempt == nil && !l.openAttempt(req) {
		return nil, nil
	}
	if err := l.pacer.await(l.starting, slot); err != nil {
		l.settle(req, channels.Result{Outcome: channels.Withdrawn}, false)
		return nil, err
	}
	if last := req.deliveries[len(req.deliveries)-1]; !req.repeated {
		l.health.served(last.Tenant)
	}
	return req, nil
}

func (l *lane) send(req *request) {
	if req.messages == nil && !l.compose(req) {
		return
	}
	var began time.Time
	exposed := false
	call := channels.Request{Messages: req.messages, Proceed: func() bool {
		if exposed = req.attempt == nil; exposed {
			l.recorder.expose()
		}
		l.pacer.depart(l.starting)
		began = time.Now()
		return l.maySend() && !req.revoked()
	}}
	if req.attempt != nil {
		call.Key = req.attempt.key
	}
	result := l.sender.Send(l.run.sending, call)
	if result.BlamesSetup && len(req.deliveries) == 1 {
		result = excuse(result, time.Since(req.deliveries[0].CreatedAt))
	}

	if result.Outcome == channels.Accepted && exposed && !l.limits.Independent {
		l.slowest.Store(max(int64(time.Since(began)), l.slowest.Load()*9/10))
	}
	l.heed(req, result)
	if needsSplit(result, len(req.deliveries)) && req.attempt.replays == 0 {
		l.split(req)
		return
	}
	l.settle(req, result, exposed)
}

// heed applies what a result says about the channel as a whole.
func (l *lane) heed(req *request, result channels.Result) {
	if l.pacer.learn(result.AdvertisedRate) {
		l.run.fail(l.run.db.RememberRate(l.run.recording, l.Name, result.AdvertisedRate))
	}
	if result.Outcome == channels.Throttled && !l.limits.Independent {
		wait := freeRetryDelay(result)
		newHold := l.pacer.hold(wait)
		l.run.fail(l.run.db.HoldChannel(l.run.recording, l.Name, wait))
		if !newHold {
			// Requests that were in flight together were throttled once.
			return
		}
	}
	if result.Outcome == channels.Withdrawn || needsSplit(result, len(req.deliveries)) {
		return
	}
	if l.health.observe(req.deliveries[0].ID, result, l.limits.Independent) {
		l.stop()
	}
}

// settle decides what becomes of a request's deliveries, and hands that to the recorder.
func (l *lane) settle(req *request, result channels.Result, exposed bool) {
	if result.Outcome != channels.Withdrawn {
		l.completed.Add(int64(len(req.deliveries)))
	}
	if result.Outcome != channels.Accepted && result.Outcome != channels.Withdrawn {
		l.run.Log.Info("not accepted", "channel", l.Name, "outcome", result.Outcome.String(),
			"delivery", req.deliveries[0].ID, "deliveries", len(req.deliveries), "reason", result.Reason)
	}
	staysForRetry := result.Outcome != channels.Unavailable && !result.BlamesSetup
	l.recorder.add(func(g *group) {
		if exposed {
			g.exposed++
		}
		staysOpen := false
		if req.attempt != nil {
			fate := decideAttempt(*req.attempt, result)
			g.Attempts, staysOpen = append(g.Attempts, fate), fate.Next == store.AttemptStaysOpen
			if staysForRetry {
				g.stayForRetry(fate.DelaySeconds)
			}
		}
		for i, d := range req.deliveries {
			d.released.Store(true)
			switch {
			case result.Outcome == channels.Accepted:
				g.sent(d.ID, result.ProviderIDs[i])
			case staysOpen:
				setback := tried(d.ID, result)
				setback.Next = store.Sending
				g.setback(setback)
			case needsSplit(result, len(req.deliveries)):
				// A refused replay. Its members come back as fresh claims, which can be split.
				g.setback(handBack(d))
			default:
				setback := l.rules.decide(d.ID, d.Attempts, result)
				if g.setback(setback); staysForRetry {
					g.stayForRetry(setback.DelaySeconds)
				}
			}
		}
	})
}
