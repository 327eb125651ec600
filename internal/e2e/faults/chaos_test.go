package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

const (
	chaosDrains, chaosLease = 3, time.Second
	mailsPerStrike          = 30
	// Each strike brings a tenant, whose recipient of this number the provider refuses.
	refusedRecipient = 7
)

func TestChaosOverResend(t *testing.T) { resendChaos(t, 1, 15) }
func TestChaosOverSMTP(t *testing.T)   { smtpChaos(t, 1, 15) }

// resendChaos injects only doubts that a replay resolves, so nothing may be repeated or even marked.
func resendChaos(t *testing.T, seed uint64, strikes int) {
	app := unpaced(t)
	resend := app.UseResend(fakeresend.Config{Latency: 20 * time.Millisecond, CacheRefusals: seed%2 == 0})
	c := newChaos(app, seed, strikes)
	resend.Refuse(c.refused...)
	faults := []fakeresend.Fault{
		fakeresend.Drop, fakeresend.Hang, fakeresend.Error503, fakeresend.ConflictConcurrent, fakeresend.RateLimited,
		fakeresend.QuotaSpent, fakeresend.BadKey, fakeresend.UnverifiedDomain, fakeresend.AcceptThenDrop,
		fakeresend.AcceptThenHang, fakeresend.AcceptThen504, fakeresend.Truncated200, fakeresend.Empty200,
	}
	resend.SetHook(func(fakeresend.Request) fakeresend.Fault {
		c.requests.Add(1)
		return sometimes(c, 4, faults)
	})
	c.run()
	resend.SetHook(nil)
	apptest.Equal(t, "repeats", c.settle(func() []receipt { return atResend(resend) }), 0)
	wantDeliveries(app, 0, `maybe_duplicate`)
}

func smtpChaos(t *testing.T, seed uint64, strikes int) {
	app := unpaced(t)
	relay := app.UseSMTP(fakesmtp.Config{Latency: 5 * time.Millisecond, MailsPerConnection: 25, NoPipelining: seed%2 == 0})
	c := newChaos(app, seed, strikes)
	faults := []fakesmtp.Action{fakesmtp.Defer(), fakesmtp.HangUp(), fakesmtp.DieAfterDot(), fakesmtp.Hang(), fakesmtp.Reply(421, "4.7.0 Slow down")}
	refused := map[string]bool{}
	for _, address := range c.refused {
		refused[address] = true
	}
	var mended atomic.Bool
	var deaths atomic.Int64
	relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step == fakesmtp.RcptTo && refused[e.To] {
			return fakesmtp.UnknownUser()
		} else if mended.Load() {
			return fakesmtp.Action{}
		}
		action := sometimes(c, 40, faults)
		if e.Step == fakesmtp.Dot {
			if c.requests.Add(1); action.Keep {
				deaths.Add(1)
			}
		}
		return action
	})
	c.run()
	mended.Store(true)
	repeats := c.settle(func() []receipt { return atRelay(relay) })
	if most := int(deaths.Load()) + c.runs*repeatsPerCrash; repeats > most {
		t.Errorf("%d repeats, want at most %d", repeats, most)
	}
	wantOneMessageIDEach(t, relay)
}

// chaos keeps several drains running, and strikes at them while they send. The seed fixes the
// order of strikes and of faults, but not which mail each one meets.
type chaos struct {
	*apptest.App
	strikes, runs int
	refused       []string
	drains        [chaosDrains]*apptest.Process
	requests      atomic.Int64
	strikeDice    *rand.Rand

	mu        sync.Mutex
	faultDice *rand.Rand
}

func newChaos(app *apptest.App, seed uint64, strikes int) *chaos {
	app.T.Logf("seed %d", seed)
	c := &chaos{App: app, strikes: strikes, strikeDice: rand.New(rand.NewPCG(seed, 1)), faultDice: rand.New(rand.NewPCG(seed, 2))}
	for n := range strikes {
		c.refused = append(c.refused, apptest.Address(fmt.Sprint("t", n), refusedRecipient))
	}
	// Doubts cost attempts, and none of them must run out here.
	app.Env["NOTIFY_MAX_ATTEMPTS"] = "10000"
	return c
}

// sometimes returns one of the faults once in so many calls, and otherwise none.
func sometimes[Fault fakeresend.Fault | fakesmtp.Action](c *chaos, oneIn int, faults []Fault) (none Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.faultDice.IntN(oneIn) > 0 {
		return none
	}
	return faults[c.faultDice.IntN(len(faults))]
}

func (c *chaos) run() {
	tally := map[string]int{}
	for n := range c.strikes {
		if tenant := fmt.Sprint("t", n); n%5 == 0 {
			c.QueueBatch(tenant, mailsPerStrike)
		} else {
			c.QueueNotifications(tenant, mailsPerStrike)
		}
		seen := c.requests.Load()
		c.Until("a request is in flight", func() bool {
			c.replaceEndedDrains()
			return c.requests.Load() > seen
		})
		tally[c.strike()]++
	}
	for _, process := range c.drains {
		kill(process)
	}
	c.T.Logf("%d runs met %v", c.runs, tally)
}

func (c *chaos) replaceEndedDrains() {
	for i, process := range c.drains {
		if process != nil && !ended(process) {
			continue
		} else if process != nil && process.Wait().Code > 1 {
			c.T.Fatalf("a drain ended with %+v", process.Wait())
		}
		c.runs++
		c.drains[i] = c.With("NOTIFY_FROM", "run"+strconv.Itoa(c.runs)+"@club.example").
			Start("drain", "--wait", "--max-time", "5s", "--lease", chaosLease.String(), "--window", "10", "--rate", crashRate)
	}
}

func (c *chaos) strike() string {
	victim := c.drains[c.strikeDice.IntN(chaosDrains)]
	// The victim may have ended by itself.
	send := func(sig os.Signal) { _ = victim.Signal(sig) }
	switch c.strikeDice.IntN(6) {
	case 0:
		send(syscall.SIGTERM)
		return "SIGTERM"
	case 1:
		send(syscall.SIGSTOP)
		time.AfterFunc(time.Duration(c.strikeDice.Int64N(int64(2*chaosLease))), func() { send(syscall.SIGCONT) })
		return "SIGSTOP"
	case 2:
		c.SQL(`select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and application_name = 'notifyctl'`)
		return "cut connections"
	default:
		kill(victim)
		return "SIGKILL"
	}
}

// settle lets a healthy drain finish, checks that nothing was lost, and returns the repeats.
func (c *chaos) settle(receipts func() []receipt) int {
	c.T.Helper()
	// A run cannot be repeated exactly, so its remains are all there is to go by.
	defer func() {
		if c.T.Failed() {
			c.T.Log("left in the queue:", c.QueueSample())
		}
	}()
	drainToEnd(c.App)
	wantStatuses(c.App, statuses{queue.Sent: c.strikes * (mailsPerStrike - 1), queue.Failed: c.strikes})
	wantDeliveries(c.App, c.strikes, fmt.Sprintf(`status = 'failed' and address like 'u%07d@%%'`, refusedRecipient))
	repeats := audit(c.App, receipts())
	c.T.Logf("%d mails, %d repeats", c.strikes*mailsPerStrike, repeats)
	return repeats
}
