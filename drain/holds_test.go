package drain

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"notifyctl/channels"
	"notifyctl/drain/blame"
	"notifyctl/store/queue"
)

const refusedAddress = "news@unverified.example"

func withSenders(senders ...string) []*delivery {
	deliveries := newDeliveries(len(senders))
	for i, d := range deliveries {
		d.sender, d.Lane = senders[i], -1
	}
	return deliveries
}

func refusedHolds() *holds {
	judge := blame.NewJudge()
	judge.Observe(&blame.Try{
		Deliveries: []blame.Delivery{{Sender: refusedAddress}}, Result: channels.Result{Outcome: channels.Refused, NamesSender: true},
		Settle: func(blame.Verdict) {},
	})
	h := newHolds(judge, nil)
	h.refused, h.apart = judge.Holds()
	return h
}

func TestALaneThatMixesSendersGoesOnPastItsHeldMail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := refusedHolds()
		window := withSenders(refusedAddress, "hello@club.example", refusedAddress, refusedAddress)
		sorted := h.sort(window)
		if h.holdsLane(queue.Head{Lane: -1}) || !slices.Equal(sorted.free, window[1:2]) || len(sorted.postponed) != 3 {
			t.Fatalf("got %+v", sorted)
		}
		var waits []time.Duration
		for _, d := range sorted.postponed {
			waits = append(waits, h.postponement(d))
		}
		if want := []time.Duration{2 * time.Second, shortestPostponement, shortestPostponement}; !slices.Equal(waits, want) {
			t.Fatalf("they wait %v, want %v", waits, want)
		}

		time.Sleep(waits[0])
		if sorted = h.sort(withSenders(refusedAddress, refusedAddress)); len(sorted.probes) != 1 || len(sorted.postponed) != 1 {
			t.Errorf("when the first comes back: got %+v", sorted)
		}
	})
}

func TestALaneOfOneRefusedSenderIsPassedOverAndNotPostponed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, head := refusedHolds(), queue.Head{Lane: -1}
		h.soleSenders = map[queue.LaneID]string{head.Lane: refusedAddress}
		if sorted := h.sort(withSenders(refusedAddress)); !h.holdsLane(head) || h.mayProbeLane(head) || len(sorted.handedBack) != 1 {
			t.Errorf("got %+v", sorted)
		}
	})
}
