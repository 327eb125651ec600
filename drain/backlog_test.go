package drain

import (
	"slices"
	"testing"

	"notifyctl/drain/blame"
)

func TestFreshHalvesBuryNoDeeperSplit(t *testing.T) {
	b := newBacklog(newSignal(), nil)
	for _, size := range []int{3, 50, 12, 50} {
		b.addParts(&request{deliveries: newDeliveries(size)})
	}
	var sizes []int
	for req := b.next(100); req != nil; req = b.next(100) {
		sizes = append(sizes, len(req.deliveries))
	}
	if want := []int{3, 12, 50, 50}; !slices.Equal(sizes, want) {
		t.Errorf("the parts went as %v, want %v", sizes, want)
	}
}

func TestASuspectedSendersMailWaitsForItsSampleAndOtherMailDoesNot(t *testing.T) {
	b := newBacklog(newSignal(), func(source blame.Source) bool { return source.Sender == "proven" })
	refused := withSenders("a", "proven", "a", "b", "b", "proven")
	b.sample(&request{deliveries: refused}, (*delivery).bySender)

	want := func(what string, deliveries ...*delivery) *request {
		t.Helper()
		req := b.next(100)
		if req == nil || !slices.Equal(req.deliveries, deliveries) {
			t.Fatalf("%s: got %+v", what, req)
		}
		return req
	}
	first := want("the first sample", refused[0])
	want("the proven sender's mail", refused[1], refused[5])
	want("the second sample", refused[3])
	if b.hasNext() {
		t.Fatal("a suspected sender's mail can go before its sample has an answer")
	}
	b.done(first)
	want("the rest of the first sender", refused[2])
}

func TestProbesGetASmallShareOfTheRequestsWhileOtherMailWaits(t *testing.T) {
	b := newBacklog(newSignal(), nil)
	b.addWindow(false, newDeliveries(2*requestsPerProbe))
	for _, d := range newDeliveries(4) {
		b.addProbe(d)
	}
	var probedAt []int
	for n := 0; b.hasNext(); n++ {
		if b.next(1).outOfTurn {
			probedAt = append(probedAt, n)
		}
	}
	if want := []int{0, 16, 32, 33}; !slices.Equal(probedAt, want) {
		t.Errorf("the probes were requests %v, want %v", probedAt, want)
	}
}
