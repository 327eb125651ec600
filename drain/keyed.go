package drain

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"

	"notifyctl/channels"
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
	if fate.Next != queue.AttemptEnded || !hasOneCulprit(t) {
		k.settler.submit(t)
		return
	}
	if k.settler.submitShared(t) {
		k.control.fail(k.split(t))
	}
}

// hasOneCulprit reports whether a refusal of several messages may be the fault of just one.
func hasOneCulprit(t try) bool {
	switch t.result.Outcome {
	case channels.Rejected, channels.TryLater, channels.Refused:
		return len(t.deliveries) > 1 && !(t.result.NamesSender && t.isOneTenants())
	case channels.Unknown:
		return len(t.deliveries) > 1 && t.result.Replay == channels.ReplayMayBeCached
	default:
		return false
	}
}

// split ends an attempt and queues its parts, until the culprit stands alone.
func (k *keyed) split(t try) error {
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
	case t.result.TryPartial && !t.triedPartial:
		k.backlog.addWhole(&request{deliveries: t.deliveries, outOfTurn: true, partial: true, triedPartial: true})
	default:
		first, second := halve(t.deliveries)
		k.backlog.addWhole(
			&request{deliveries: first, outOfTurn: true, triedPartial: t.triedPartial},
			&request{deliveries: second, outOfTurn: true, triedPartial: t.triedPartial})
	}
	return nil
}

// halve cuts between tenants while there are several, so that a tenant's sender soon stands alone too.
func halve(deliveries []*delivery) (first, second []*delivery) {
	slices.SortStableFunc(deliveries, func(a, b *delivery) int { return cmp.Compare(a.Tenant, b.Tenant) })
	var cuts []int
	for i := 1; i < len(deliveries); i++ {
		if deliveries[i].Tenant != deliveries[i-1].Tenant {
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
