package drain

import (
	"slices"
	"sync/atomic"
	"time"

	"notifyctl/channels"
	"notifyctl/drain/blame"
	"notifyctl/store/queue"
)

func laneOf(head queue.Head) blame.Lane { return blame.Lane{ID: int64(head.Lane), Urgent: head.Urgent} }

// delivery is a claim on its way through a pipeline.
type delivery struct {
	*queue.Claim
	urgent bool
	// sender is its From address in lower case. isProbe is set if it goes although its sender or its lane is held.
	sender  string
	isProbe bool
	// revoked is set when a recheck finds that it may no longer be sent, and settled once the recorder has its outcome.
	revoked, settled atomic.Bool
	// clearance belongs to the recorder.
	clearance clearance
}

func (d *delivery) lane() blame.Lane { return blame.Lane{ID: int64(d.Lane), Urgent: d.urgent} }

func (d *delivery) source() blame.Source   { return blame.Source{Sender: d.sender, Lane: d.lane()} }
func (d *delivery) bySender() blame.Source { return blame.Source{Sender: d.sender} }
func (d *delivery) byLane() blame.Source   { return blame.Source{Lane: d.lane()} }

func (d *delivery) forJudge() blame.Delivery {
	return blame.Delivery{
		Lane: d.lane(), Tenant: int32(d.Tenant), Sender: d.sender, Charges: d.Attempts, Tries: d.Tries, SinceTry: d.SinceTry,
		WaitingSince: d.FirstDueAt,
	}
}

// request is deliveries that go to the provider together.
type request struct {
	deliveries []*delivery
	// messages runs parallel to deliveries, once they are composed.
	messages []channels.Message
	// attempt is set once the request is committed under a key.
	attempt *queue.Attempt
	// outOfTurn marks a replay, a probe, or a part of an earlier request. Its tenants have had their turn.
	outOfTurn bool
	// partial lets the provider accept some messages and refuse others. triedPartial is set once that has been tried.
	partial, triedPartial bool
	// left is when a request without a key was allowed to leave.
	left time.Time
}

func (r *request) ids() []int64 {
	ids := make([]int64, len(r.deliveries))
	for i, d := range r.deliveries {
		ids[i] = d.ID
	}
	return ids
}

func (r *request) isReplay() bool { return r.attempt != nil && r.attempt.Replays > 0 }

// revoked reports whether the request must not go. A replay goes while any member may: it may have left already.
func (r *request) revoked() bool {
	if r.isReplay() {
		return !slices.ContainsFunc(r.deliveries, func(d *delivery) bool { return !d.revoked.Load() })
	}
	return slices.ContainsFunc(r.deliveries, func(d *delivery) bool { return d.revoked.Load() })
}

func (r *request) hasOneSender() bool {
	return !slices.ContainsFunc(r.deliveries, func(d *delivery) bool { return d.sender != r.deliveries[0].sender })
}

// try is a request with its result.
type try struct {
	*request
	result channels.Result
	began  time.Time
	// fate is what becomes of its attempt, if it has one.
	fate *queue.AttemptResult
}

func (t try) staysOpen() bool { return t.fate != nil && t.fate.Next == queue.AttemptStaysOpen }

// mayHaveLeft reports whether the provider may have accepted the messages without saying so. That is
// also true of a refused replay, whose first call may have succeeded, unless the messages themselves are invalid.
func (t try) mayHaveLeft() bool {
	return t.result.Outcome == channels.Unknown || t.isReplay() && t.result.Outcome == channels.Refused && !t.result.TryPartial
}
