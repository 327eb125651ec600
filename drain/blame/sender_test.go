package blame

import (
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"notifyctl/channels"
)

func (tr *trial) isRefused(sender string) bool { return tr.IsHeld(Source{Sender: sender}) }

func TestAnOutageThatOnlyTheInstallationsSenderHadBecomesAHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := newTrial()
		tr.play(strings.Repeat("as ", 14))
		sharing, own := tr.Suspicion(deliveryOf('b').Lane, installation), tr.Suspicion(deliveryOf('C').Lane, senderOf('C'))
		if !tr.State().Down || own >= sharing {
			t.Fatalf("the state is %+v, and a lane with its own sender is suspected %d against %d", tr.State(), own, sharing)
		}
		tr.play("C+")
		if tr.State().Down || !tr.isRefused(installation) || tr.Trouble().Sender != installation {
			t.Errorf("the state is %+v, with trouble %+v", tr.State(), tr.Trouble())
		}
	})
}

func TestProbesOfASenderComeEverMoreRarelyUntilOneIsAccepted(t *testing.T) {
	for tenant, want := range map[string]string{"A": "2s 2s 4s 8s 16s 30s 30s", "a": "0s 2s 2s 4s 8s 16s 30s"} {
		synctest.Test(t, func(t *testing.T) {
			tr, address := newTrial(), senderOf(tenant[0])
			tr.play(tenant + "s B+")
			var waits []string
			for range 7 {
				refused := time.Now()
				for !tr.IsProbeDue(address) {
					time.Sleep(100 * time.Millisecond)
				}
				waits = append(waits, time.Since(refused).Truncate(2*time.Second).String())
				tr.play(tenant + "s")
			}
			if got := strings.Join(waits, " "); got != want {
				t.Errorf("%s waits %s, want %s", address, got, want)
			}
			tr.play(tenant + "+")
			if news, _ := tr.TakeNews(); tr.isRefused(address) || !reflect.DeepEqual(news.AcceptedSenders, []string{address}) {
				t.Errorf("after an acceptance, the news is %+v", news)
			}
		})
	}
}

func TestASharedRequestIsSearchedByWhatItsRefusalNames(t *testing.T) {
	vague := results['s']
	named := channels.Result{Outcome: channels.Refused, NamesSender: true, SenderDomain: "b.example"}
	for name, c := range map[string]struct {
		before string
		result channels.Result
		want   Search
	}{
		"a domain":                       {"", named, Found},
		"some sender":                    {"", vague, BySenders},
		"a sender that is held by now":   {"Bs", vague, Found},
		"senders that were all accepted": {"A+ B+", vague, ByHalves},
		"nothing":                        {"", results['?'], ByLanes},
		"nothing, of lanes that were all accepted": {"A+ B+", results['?'], ByHalves},
		"some sender, during an outage":            {"au", vague, NoSearch},
	} {
		synctest.Test(t, func(t *testing.T) {
			tr := newTrial()
			tr.play(c.before)
			got := tr.ObserveShared(&Try{Deliveries: []Delivery{deliveryOf('A'), deliveryOf('B')}, Result: c.result})
			if got != c.want || tr.isRefused(senderOf('A')) || tr.isRefused(senderOf('B')) != (c.want == Found) {
				t.Errorf("%s: got search %d", name, got)
			}
		})
	}
}

func TestAHoldNamesTheTenantsThatStillUseItsAddress(t *testing.T) {
	judge := NewJudge()
	judge.Recall(Setup{}, Memory{RefusedSenders: map[string]RefusedSender{"old@a.example": {Tenants: []int32{1, 2, 3}}}})
	judge.NoteLanes(map[int32][]string{1: {"new@a.example"}, 2: {""}, 4: {"old@a.example"}})
	if news, _ := judge.TakeNews(); !reflect.DeepEqual(news.RefusedSenders["old@a.example"].Tenants, []int32{2, 3, 4}) {
		t.Errorf("got %+v", news)
	}
}
