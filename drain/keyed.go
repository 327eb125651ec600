package drain

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"

	"notifyctl/channels"
	"notifyctl/drain/blame"
	"notifyctl/internal/compose"
	"notifyctl/store/queue"
)

// keyed is the strategy for a provider with idempotency keys. A request is committed before it
// goes, and replayed with the same key and bytes until it has a definite answer.
type keyed struct {
	db       *queue.Run
	control  *control
	provider queue.Provider
	keyScope string
	backlog  *backlog
	settler  *settler
}

func (k *keyed) prepare(req *request) bool {
	attempt := queue.Attempt{Key: newKey(), KeyScope: k.keyScope, Partial: req.partial}
	opened, err := k.db.OpenAttempt(k.control.sending, k.provider, attempt, req.ids(), packMessages(compose.Detached(req.messages)))
	if err != nil {
		// If the commit went through after all, the next run replays the attempt.
		k.control.fail(err)
		return false
	}
	if !opened {
		k.settler.withdraw(req)
		return false
	}
	req.attempt = &attempt
	return true
}

func (k *keyed) proceed(*request) bool { return true }

func (k *keyed) conclude(t try) {
	fate := decideAttempt(*t.attempt, t.result, k.settler.judge.WasAccepting(t.began))
	t.fate = &fate
	if fate.Next != queue.AttemptEnded || !k.mayHaveOneCulprit(t) {
		k.settler.submit(t)
		return
	}
	if search := k.settler.submitShared(t); search != blame.NoSearch {
		k.control.fail(k.split(t, search))
	}
}

// mayHaveOneCulprit reports whether a refusal of several messages may be the fault of only some.
func (k *keyed) mayHaveOneCulprit(t try) bool {
	switch {
	case len(t.deliveries) == 1:
		return false
	case t.result.NamesSender && t.hasOneSender():
		// Vague words about a sender that was just accepted may be about one of its messages.
		return t.result.SenderDomain == "" && k.settler.judge.IsProven(t.deliveries[0].bySender())
	case t.result.Outcome == channels.Unknown:
		return t.result.Replay == channels.ReplayMayBeCached
	}
	return slices.Contains([]channels.Outcome{channels.Rejected, channels.TryLater, channels.Refused}, t.result.Outcome)
}

// split ends an attempt and queues its deliveries again, in a way that brings the culprit closer to standing alone.
func (k *keyed) split(t try, search blame.Search) error {
	if t.mayHaveLeft() {
		if err := k.db.DoubtAttempt(k.control.recording, k.provider, t.attempt.Key, t.result.Reason); err != nil {
			return err
		}
	}
	dissolved, err := k.db.DissolveAttempt(k.control.recording, t.attempt.Key)
	if err != nil {
		return err
	}
	// A replay may carry mail that has been stopped since. Its parts are new requests, which must not.
	var stopped []int64
	if dissolved && t.isReplay() {
		stopped, err = k.db.Recheck(k.control.recording, t.ids())
	}
	switch {
	case err != nil:
		return err
	case !dissolved, len(stopped) > 0:
		k.settler.withdraw(&request{deliveries: t.deliveries})
	case search == blame.Found:
		k.backlog.putBack(t.deliveries)
	case search == blame.BySenders:
		k.backlog.sample(t.request, (*delivery).bySender)
	case search == blame.ByLanes:
		k.backlog.sample(t.request, (*delivery).byLane)
	case t.result.TryPartial && !t.triedPartial:
		k.backlog.addParts(&request{deliveries: t.deliveries, outOfTurn: true, partial: true, triedPartial: true})
	default:
		first, second := halve(t.deliveries)
		k.backlog.addParts(
			&request{deliveries: first, outOfTurn: true, triedPartial: t.triedPartial},
			&request{deliveries: second, outOfTurn: true, triedPartial: t.triedPartial})
	}
	return nil
}

// halve cuts between tenants and senders while there are several, since the culprits tend to have one in common.
func halve(deliveries []*delivery) (first, second []*delivery) {
	compare := func(a, b *delivery) int {
		return cmp.Or(cmp.Compare(a.sender, b.sender), cmp.Compare(a.Tenant, b.Tenant))
	}
	slices.SortStableFunc(deliveries, compare)
	var cuts []int
	for i := 1; i < len(deliveries); i++ {
		if compare(deliveries[i-1], deliveries[i]) != 0 {
			cuts = append(cuts, i)
		}
	}
	cut := len(deliveries) / 2
	if len(cuts) > 0 {
		cut = cuts[len(cuts)/2]
	}
	return deliveries[:cut:cut], deliveries[cut:]
}

// newKey returns a random UUID.
func newKey() string {
	var b [16]byte
	rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
