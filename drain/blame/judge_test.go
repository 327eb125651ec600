package blame

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"notifyctl/channels"
)

// trial feeds results to a judge, one at a time and in simulated time, and keeps the verdicts.
type trial struct {
	*Judge
	// verdicts has a letter for each try: P, D or S for who got the blame, and ? while it is undecided.
	verdicts []byte
}

const installation = "hello@club.example"

func newTrial() *trial {
	tr := &trial{Judge: NewJudge()}
	tr.Recall(Setup{Sender: installation}, Memory{})
	return tr
}

var results = map[byte]channels.Result{
	'+': {Outcome: channels.Accepted}, '?': {Outcome: channels.Refused, Reason: "no"},
	's': {Outcome: channels.Refused, NamesSender: true, Reason: "not from you"},
	'x': {Outcome: channels.Rejected}, 'u': {Outcome: channels.Unavailable}, 'd': {Outcome: channels.Unknown},
}

// senderOf gives the tenants in upper case an address of their own, and the others the installation's.
func senderOf(tenant byte) string {
	if tenant < 'a' {
		return "news@" + strings.ToLower(string(tenant)) + ".example"
	}
	return installation
}

func deliveryOf(tenant byte) Delivery {
	return Delivery{Lane: Lane{ID: -int64(tenant)}, Tenant: int32(tenant), Sender: senderOf(tenant), WaitingSince: time.Now()}
}

// begin starts a request. step is a tenant's letter and a key of results.
func (tr *trial) begin(step string) *Try {
	time.Sleep(time.Millisecond)
	place := len(tr.verdicts)
	tr.verdicts = append(tr.verdicts, '?')
	return &Try{
		Deliveries: []Delivery{deliveryOf(step[0])}, Result: results[step[1]], Began: time.Now(),
		Settle: func(verdict Verdict) { tr.verdicts[place] = "PDS"[verdict] },
	}
}

// play takes steps such as "a+ b?".
func (tr *trial) play(script string) {
	for _, step := range strings.Fields(script) {
		try := tr.begin(step)
		time.Sleep(time.Millisecond)
		tr.Observe(try)
	}
}

func (tr *trial) end() (verdicts string, down bool) {
	tr.Conclude()
	return string(tr.verdicts), tr.State().Down
}

func TestBlameFollowsEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		script, verdicts string
		down             bool
	}{
		"a refusal with nothing accepted":               {"a?", "P", true},
		"a refusal, and then an acceptance":             {"a? a+", "DD", false},
		"the last of a run is refused":                  {"a+ a+ a?", "DDD", false},
		"a streak in a lane that did well":              {strings.Repeat("a+ ", 20) + "a? a? a? a?", strings.Repeat("D", 20) + "PPPP", true},
		"a lane that was refused among others":          {"a? b+ a? a? a? a? a? a?", "DDDDDDDD", false},
		"no connection":                                 {"a+ a? au", "DPP", true},
		"a provider that comes back":                    {"au a? a+", "PPD", false},
		"dead addresses prove nothing":                  {"ax ax ax ax ax", "DDDDD", false},
		"the installation's sender among others":        {"as B+ as", "SDS", false},
		"a tenant's sender":                             {"As", "S", false},
		"a recipient that draws words about the sender": {"as b+ a+ as B+ a+", "DDDDDD", false},
		"a sender that loses its verification":          {"A+ As b+ As As b+ As As b+", "DSDSSDSSD", false},
		"all of a sender in unclear words":              {"A? b+ A? A? A? A? A?", "DDDDDSS", false},
		"every sender refused":                          {"as bs", "PP", true},
	} {
		synctest.Test(t, func(t *testing.T) {
			tr := newTrial()
			tr.play(c.script)
			if verdicts, down := tr.end(); verdicts != c.verdicts || down != c.down {
				t.Errorf("%s: got %s and down %t, want %s and %t", name, verdicts, down, c.verdicts, c.down)
			}
		})
	}
}

func TestAnOutageAtAnyMomentChargesNobody(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			tenants := rapid.SampledFrom([]string{"a", "b", "c", "d"})
			tr := newTrial()
			for range rapid.IntRange(0, 60).Draw(t, "accepted before") {
				tr.play(tenants.Draw(t, "tenant") + "+")
			}
			before := len(tr.verdicts)
			for range rapid.IntRange(14, 60).Draw(t, "refused") {
				tr.play(tenants.Draw(t, "tenant") + rapid.SampledFrom([]string{"?", "s", "u"}).Draw(t, "refusal"))
			}
			if verdicts, down := tr.end(); !down || strings.Trim(verdicts[before:], "P") != "" {
				t.Fatalf("got %s and down %t", verdicts, down)
			}
		})
	})
}

func TestARequestThatWasUnderWayConvictsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := newTrial()
		early := tr.begin("b+")
		tr.play("a?")
		tr.Observe(early)
		if tr.Undecided() != 1 {
			t.Errorf("%d refusals wait for evidence, want 1", tr.Undecided())
		}
	})
}

func TestAPushServiceIsChargedOnlyAfterADay(t *testing.T) {
	for waited, want := range map[time.Duration]string{23 * time.Hour: "P", 25 * time.Hour: "D"} {
		synctest.Test(t, func(t *testing.T) {
			tr := newTrial()
			tr.Recall(Setup{Independent: true}, Memory{})
			try := tr.begin("a?")
			time.Sleep(waited)
			tr.Observe(try)
			if verdicts, _ := tr.end(); verdicts != want {
				t.Errorf("after %v: got %s, want %s", waited, verdicts, want)
			}
		})
	}
}

func TestProbesTryOtherLanesFirstAndLoginsEverMoreSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := newTrial()
		tr.play(strings.Repeat("a? ", 14))
		refused, untried := tr.Suspicion(deliveryOf('a').Lane, installation), tr.Suspicion(deliveryOf('b').Lane, installation)
		if !tr.IsCertainlyDown() || refused != 14 || untried != 0 {
			t.Errorf("the lanes have %d and %d refusals, in state %+v", refused, untried, tr.State())
		}

		tr.play("au")
		var gaps []string
		for range 6 {
			tr.Probed()
			gaps = append(gaps, time.Until(tr.State().NextProbe).String())
		}
		if got := strings.Join(gaps, " "); got != "400ms 800ms 1.6s 3.2s 4s 4s" {
			t.Errorf("the gaps are %s", got)
		}
		if tr.play("ad"); tr.IsCertainlyDown() {
			t.Error("a provider that gives no answer counts as certainly down")
		}
	})
}
