package faults

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

// refusals makes up replies that no list of words has seen. None names the recipient or speaks of a rate.
type refusals struct {
	mu   sync.Mutex
	dice *rand.Rand
}

func newRefusals(seed uint64) *refusals { return &refusals{dice: rand.New(rand.NewPCG(seed, 3))} }

func pick[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

func (r *refusals) next() (fakesmtp.Step, fakesmtp.Action) {
	r.mu.Lock()
	defer r.mu.Unlock()
	code := pick(r.dice, 421, 450, 451, 452, 454, 503, 521, 530, 541, 550, 551, 553, 554, 556)
	text := pick(r.dice, "", fmt.Sprintf("%d.%s ", code/100, pick(r.dice, "0.0", "3.0", "3.2", "4.3", "5.0", "7.0", "7.1", "7.606")))
	for range 1 + r.dice.IntN(5) {
		text += pick(r.dice, "Konto", "gesperrt", "refusé", "cuenta", "bloqueado", "policy", "denied", "停止", "sorry", "E1042", "please") + " "
	}
	return pick(r.dice, fakesmtp.RcptTo, fakesmtp.Dot), fakesmtp.Reply(code, text)
}

// refuse is a hook that gives each chosen recipient a made-up refusal of their own.
func (r *refusals) refuse(chosen func(address string) bool) func(fakesmtp.Event) fakesmtp.Action {
	type refusal struct {
		step   fakesmtp.Step
		action fakesmtp.Action
	}
	var byAddress sync.Map
	return func(e fakesmtp.Event) fakesmtp.Action {
		if e.To == "" || !chosen(e.To) {
			return fakesmtp.Action{}
		}
		step, action := r.next()
		if kept, _ := byAddress.LoadOrStore(e.To, refusal{step, action}); kept.(refusal).step == e.Step {
			return kept.(refusal).action
		}
		return fakesmtp.Action{}
	}
}

func TestRefusalsOfEverythingInAnyWordsFailNobody(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			app, relay := withRelay(t)
			app.Env["NOTIFY_MAX_ATTEMPTS"] = "1"
			app.QueueBatch("club", 60)
			app.QueueNotifications("shop", 60)
			// The outage begins in the middle of a run.
			var accepted atomic.Int64
			refuse := newRefusals(seed).refuse(func(string) bool { return true })
			relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
				if accepted.Load() >= int64(10*seed) {
					return refuse(e)
				} else if e.Step == fakesmtp.Dot {
					accepted.Add(1)
				}
				return fakesmtp.Action{}
			})
			for range 3 {
				app.Exit(1, "drain")
				app.Advance("12 hours")
			}
			wantDeliveries(app, 0, `status <> 'sent' and (status <> 'pending' or attempts > 0 or maybe_duplicate)`)
			apptest.Contains(t, app.Exit(1, "status").Stdout, "email is unavailable")

			relay.SetHook(nil)
			runDrain(app)
			wantOnce(app, atRelay(relay), statuses{queue.Sent: 120})
			app.OK("status")
		})
	}
}

// The pace is measured in requests: with turns, the other tenant's mail needs half of them.
func TestRefusalsOfSomeRecipientsCostOnlyThem(t *testing.T) {
	t.Parallel()
	for name, isRefused := range map[string]func(address string) bool{
		"all of a tenant": func(address string) bool { return strings.HasSuffix(address, "@bad.example") },
		"one in three":    func(address string) bool { return strings.HasSuffix(address, "@bad.example") && address[7]%3 == 0 },
	} {
		t.Run(name, func(t *testing.T) {
			const each = 150
			app, relay := withRelay(t)
			app.QueueNotifications("bad", each)
			app.QueueNotifications("good", each)
			var requests, whenGoodWasDone, good atomic.Int64
			refuse := newRefusals(7).refuse(isRefused)
			relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
				if e.Step == fakesmtp.RcptTo && strings.HasSuffix(e.To, "@good.example") && good.Add(1) == each {
					whenGoodWasDone.Store(requests.Load())
				}
				if e.Step == fakesmtp.RcptTo {
					requests.Add(1)
				}
				return refuse(e)
			})
			runDrain(app, "--max-attempts", "2", "--rate", "500")

			if share := float64(2*each) / float64(whenGoodWasDone.Load()); share < 0.8 {
				t.Errorf("the other tenant kept %.0f%% of its share", 100*share)
			}
			wantDeliveries(app, each, `tenant = 'good' and status = 'sent' and attempts = 1`)
			wantDeliveries(app, 0, `tenant = 'bad' and attempts = 0`)
			apptest.Equal(t, "holds on the pace", app.PaceHolds(), 0)
			apptest.Equal(t, "repeats", audit(app, atRelay(relay)), 0)
		})
	}
}

func TestWhatRelaysSayOfAnAccountFailsNobody(t *testing.T) {
	t.Parallel()
	for name, hook := range map[string]func(fakesmtp.Event) fakesmtp.Action{
		"paused":           fakesmtp.Always(fakesmtp.Dot, fakesmtp.Reply(554, "Message rejected: Sending paused")),
		"no login":         fakesmtp.Always(fakesmtp.RcptTo, fakesmtp.Reply(550, "SMTP AUTH is required")),
		"words over lines": fakesmtp.Always(fakesmtp.RcptTo, fakesmtp.Reply(550, "Outgoing mail from this account has\nbeen suspended")),
	} {
		t.Run(name, func(t *testing.T) {
			app, relay := withRelay(t)
			app.QueueNotifications("club", 30)
			relay.SetHook(hook)
			app.Exit(1, "drain", "--max-attempts", "1")
			wantDeliveries(app, 30, `status = 'pending' and attempts = 0`)
			relay.SetHook(nil)
			runDrain(app)
			wantOnce(app, atRelay(relay), statuses{queue.Sent: 30})
		})
	}
}

func TestAProviderThatComesBackIsFoundWithinTheRun(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 40)
	relay.SetHook(fakesmtp.Always(fakesmtp.Dot, fakesmtp.Reply(554, "Access denied")))
	process := app.Start("drain", "--wait", "--limit", "1000")
	app.Until("the outage is reported", func() bool { return strings.Contains(app.Run("status").Stdout, "email is unavailable") })
	relay.SetHook(nil)
	app.Until("all has gone", func() bool { return relay.Count() == 40 })
	stopGently(app, process, 0)
	wantDeliveries(app, 40, `status = 'sent' and attempts = 1`)
}

func TestWordsAboutARateThrottleWhateverTheirCode(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 6)
	tooMany := fakesmtp.Reply(550, "Too many requests")
	relay.SetHook(fakesmtp.Sequence(fakesmtp.Dot, fakesmtp.Action{}, fakesmtp.Action{}, tooMany, fakesmtp.Action{}, fakesmtp.Action{}, tooMany))
	runDrain(app, "--concurrency", "1", "--max-attempts", "1")
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 6})
	apptest.Equal(t, "holds on the pace", app.PaceHolds(), 1)
}

func TestRefusedRecipientsAloneDoNotStopALaterTenant(t *testing.T) {
	t.Parallel()
	for name, refusal := range map[string]fakesmtp.Action{"full mailboxes": mailboxFull(), "unknown words": fakesmtp.Reply(450, "Nein")} {
		t.Run(name, func(t *testing.T) {
			app, relay := withRelay(t)
			relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
				if e.Step == fakesmtp.RcptTo && strings.HasSuffix(e.To, "@full.example") {
					return refusal
				}
				return fakesmtp.Action{}
			})
			app.QueueNotifications("full", 25)
			process := app.Start("drain", "--wait")
			app.Until("they are refused", func() bool { return strings.Count(process.Stderr(), "not accepted") >= 15 })
			app.QueueNotifications("bakery", 1)
			app.Until("the newcomer has left, and the others are charged", func() bool {
				return relay.Count() == 1 && apptest.Value[bool](app, `select bool_and(attempts > 0) from notify.deliveries`)
			})
			stopGently(app, process, 0)
		})
	}
}

func TestOneRecipientWhoAlwaysDrawsA421SlowsNobodyAndEnds(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 50)
	relay.SetHook(faultFor(apptest.Address("club", 3), fakesmtp.RcptTo, fakesmtp.Reply(421, "4.3.0 Closing")))
	for range 3 {
		runDrain(app, "--max-attempts", "3", "--limit", "50")
		app.Advance("1 minute")
	}
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 49, queue.Failed: 1})
	apptest.Equal(t, "holds on the pace", app.PaceHolds(), 0)
}

func TestAPushServicesDayOfRefusalsCountsFromWhenThePushWasDue(t *testing.T) {
	t.Parallel()
	for name, send := range map[string]string{
		"a notification": `select notify.send('club', 'ada', 'club.ping', 'Ping', send_at => now() + '2 days')`,
		"a batch":        `select notify.broadcast('club', '{all}', kind => 'club.ping', subject => 'Ping', send_at => now() + '2 days')`,
	} {
		t.Run(name, func(t *testing.T) {
			app := unpaced(t)
			browser := app.UsePush(fakepush.Config{}).NewBrowser()
			browser.SetStatus(http.StatusServiceUnavailable)
			app.DeclareKinds("club", `[{"key": "ping", "required": ["push"]}]`)
			app.SQL(`select notify.upsert_contact('club', 'ada'), notify.add_to_group('club', 'all', 'ada'),
				notify.push_subscribe('club', 'ada', $1)`, browser.JSON())
			app.SQL(send)
			for _, try := range []struct {
				after   time.Duration
				charged int
			}{{48 * time.Hour, 0}, {23 * time.Hour, 0}, {2 * time.Hour, 1}} {
				app.Age(try.after)
				app.Run("drain", "--limit", "1")
				wantDeliveries(app, 1, fmt.Sprintf(`status = 'pending' and reason like '%%503%%' and attempts = %d`, try.charged))
			}
		})
	}
}
