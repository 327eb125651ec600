package drain

import (
	"errors"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"notifyctl/channels"
	"notifyctl/store/queue"
)

// trial feeds results to a health, one at a time, and keeps the rulings.
type trial struct {
	*health
	now    time.Time
	blames map[int64]blame
	tries  int64
}

func newTrial() *trial {
	return &trial{health: newHealth(), now: time.Unix(1e9, 0), blames: map[int64]blame{}}
}

var results = map[byte]channels.Result{
	'+': {Outcome: channels.Accepted}, '?': {Outcome: channels.Refused}, 's': {Outcome: channels.Refused, NamesSender: true},
	'x': {Outcome: channels.Rejected}, 'u': {Outcome: channels.Unavailable}, 'd': {Outcome: channels.Unknown},
}

// play takes tries such as "a+ b?": a tenant's letter, and a key of results.
func (tr *trial) play(script string) {
	for _, step := range strings.Fields(script) {
		tenant := queue.TenantID(step[0])
		claim := &queue.Claim{Tenant: tenant, Lane: queue.LaneID(-tenant), Position: queue.Position{ID: tr.tries}, CreatedAt: tr.now}
		tr.tries++
		began := tr.now.Add(time.Millisecond)
		tr.now = began.Add(time.Millisecond)
		tr.keep(tr.observe(try{request: &request{deliveries: []*delivery{{Claim: claim}}}, result: results[step[1]], began: began}, tr.now))
	}
}

func (tr *trial) keep(rulings []ruling) {
	for _, r := range rulings {
		tr.blames[r.deliveries[0].ID] = r.blame
	}
}

// end returns, for each try, the first letter of who got the blame.
func (tr *trial) end() (blamed string, down bool) {
	tr.keep(tr.rest(tr.now))
	for id := range tr.tries {
		given, ruled := tr.blames[id]
		if !ruled {
			return "try without a ruling", false
		}
		blamed += map[blame]string{onProvider: "P", onDelivery: "D", onSender: "S"}[given]
	}
	return blamed, errors.Join(tr.troubles("email")...) != nil
}

func TestBlameFollowsEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		script, blamed string
		down           bool
	}{
		"a refusal with nothing accepted":      {"a?", "P", true},
		"a refusal, and then an acceptance":    {"a? a+", "DD", false},
		"the last of a run is refused":         {"a+ a+ a?", "DDD", false},
		"a streak in a lane that did well":     {strings.Repeat("a+ ", 20) + "a? a? a? a?", strings.Repeat("D", 20) + "PPPP", true},
		"a lane that was refused among others": {"a? b+ a? a? a? a? a? a?", "DDDDDDDD", false},
		"no connection":                        {"a+ a? au", "DPP", true},
		"a provider that comes back":           {"au a? a+", "PPD", false},
		"dead addresses prove nothing":         {"ax ax ax ax ax", "DDDDD", false},
		"a sender refused among others":        {"as b+ as", "SDS", false},
		"every sender refused":                 {"as bs", "PP", true},
	} {
		tr := newTrial()
		tr.play(c.script)
		if blamed, down := tr.end(); blamed != c.blamed || down != c.down {
			t.Errorf("%s: got %s and down %t, want %s and %t", name, blamed, down, c.blamed, c.down)
		}
	}
}

func TestAnOutageAtAnyMomentChargesNobody(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tenants := rapid.SampledFrom([]string{"a", "b", "c", "d"})
		tr := newTrial()
		for range rapid.IntRange(0, 60).Draw(t, "accepted before") {
			tr.play(tenants.Draw(t, "tenant") + "+")
		}
		before := int(tr.tries)
		for range rapid.IntRange(14, 60).Draw(t, "refused") {
			tr.play(tenants.Draw(t, "tenant") + rapid.SampledFrom([]string{"?", "s", "u"}).Draw(t, "refusal"))
		}
		if blamed, down := tr.end(); !down || strings.Trim(blamed[before:], "P") != "" {
			t.Fatalf("got %s and down %t", blamed, down)
		}
	})
}

func TestARequestThatWasUnderWayConvictsNobody(t *testing.T) {
	tr := newTrial()
	early := try{request: &request{deliveries: newDeliveries(1)}, result: results['+'], began: tr.now}
	tr.play("a?")
	tr.observe(early, tr.now)
	if tr.undecided() != 1 {
		t.Errorf("%d refusals wait for evidence, want 1", tr.undecided())
	}
}

func TestProbesTryOtherLanesFirstAndLoginsEverMoreSlowly(t *testing.T) {
	tr := newTrial()
	tr.play(strings.Repeat("a? ", 14))
	heads := []queue.Head{{Lane: -'a'}, {Lane: -'b'}}
	if lanes, _ := tr.leastRefused(heads); !tr.state(tr.now).down || !tr.certainlyDown() || len(lanes) != 1 || !lanes[keyOf(heads[1])] {
		t.Errorf("the next probe is of %v, in state %+v", lanes, tr.state(tr.now))
	}

	tr.play("au")
	var gaps []string
	for range 6 {
		tr.probed(tr.now)
		gaps = append(gaps, tr.state(tr.now).nextProbe.Sub(tr.now).String())
	}
	if got := strings.Join(gaps, " "); got != "400ms 800ms 1.6s 3.2s 4s 4s" {
		t.Errorf("the gaps are %s", got)
	}
	if tr.play("ad"); tr.certainlyDown() {
		t.Error("a provider that gives no answer counts as certainly down")
	}
}
