package chaos

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeendpoint"
	"notifyctl/internal/testkit/fakekit"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
)

// The providers refuse a destination that starts with one of these.
const deadMailbox, deadPhone = "gone.", "+0"

var (
	// A replay resolves each of these doubts, so they must repeat nothing.
	resendFaults = []fakeresend.Fault{
		fakeresend.Drop, fakeresend.Hang, fakeresend.Error503, fakeresend.ConflictConcurrent, fakeresend.RateLimited,
		fakeresend.QuotaSpent, fakeresend.BadKey, fakeresend.UnverifiedDomain, fakeresend.AcceptThenDrop,
		fakeresend.AcceptThenHang, fakeresend.AcceptThen504, fakeresend.Truncated200, fakeresend.Empty200,
	}
	relayFaults = []fakesmtp.Action{
		fakesmtp.Defer(), fakesmtp.HangUp(), fakesmtp.DieAfterDot(), fakesmtp.Hang(), fakesmtp.Reply(421, "4.7.0 Slow down"),
	}
	httpFaults = []fakekit.Action{
		{Status: http.StatusServiceUnavailable}, {Status: http.StatusTooManyRequests, RetryAfter: "1"},
		{Reset: true}, {Reset: true, Keep: true},
	}
)

// weather decides when the providers fail.
type weather struct {
	mu   sync.Mutex
	dice *rand.Rand
	// rarity makes faults that many times rarer than they are at worst. Zero means none.
	rarity int
}

func (w *weather) set(rarity int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rarity = rarity
}

// sometimes returns one of the faults, at worst once in so many calls, and otherwise none.
func sometimes[Fault fakeresend.Fault | fakesmtp.Action | fakekit.Action](w *weather, oneIn int, faults []Fault) (none Fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.rarity == 0 || w.dice.IntN(oneIn*w.rarity) > 0 {
		return none
	}
	return pick(w.dice, faults)
}

// arrival is a message as a provider accepted it.
type arrival struct {
	channel     channel
	destination string
	// messageID is the Message-ID, the tag or the webhook-id, and providerID a mailer's own.
	messageID, providerID string
	// origin is the sender's address or the link, which each drain has its own of.
	origin string
	text   string
}

// mailer is the provider of e-mail.
type mailer interface {
	// requests counts those that have begun.
	requests() int64
	// refuse makes an address a dead mailbox.
	refuse(address string)
	arrivals() []arrival
	// mostRepeats is what its guarantee allows, after this many runs that may have crashed.
	mostRepeats(runs int) int
}

type resend struct {
	server *fakeresend.Server
	begun  atomic.Int64
	dead   []string
}

func useResend(app *apptest.App, w *weather, seed uint64) mailer {
	r := &resend{server: app.UseResend(fakeresend.Config{Latency: 20 * time.Millisecond, CacheRefusals: seed%2 == 0})}
	r.server.SetHook(func(fakeresend.Request) fakeresend.Fault {
		r.begun.Add(1)
		return sometimes(w, 4, resendFaults)
	})
	return r
}

func (r *resend) requests() int64 { return r.begun.Load() }

func (r *resend) refuse(address string) {
	r.dead = append(r.dead, address)
	r.server.Refuse(r.dead...)
}

func (r *resend) arrivals() (all []arrival) {
	for _, mail := range r.server.Mails() {
		tag := slices.IndexFunc(mail.Tags, func(t fakeresend.Tag) bool { return t.Name == "notifyctl_id" })
		all = append(all, arrival{email, mail.To[0], mail.Tags[tag].Value, mail.ID, mail.From, mail.Subject + "\n" + mail.Text})
	}
	return all
}

func (r *resend) mostRepeats(int) int { return 0 }

type relay struct {
	app    *apptest.App
	server *fakesmtp.Server
	// unanswered counts the mails that it kept without saying so.
	begun, unanswered atomic.Int64
}

func useRelay(app *apptest.App, w *weather, seed uint64) mailer {
	config := fakesmtp.Config{Latency: 2 * time.Millisecond, MailsPerConnection: 25, NoPipelining: seed%2 == 0}
	r := &relay{app: app, server: app.UseSMTP(config)}
	r.server.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step == fakesmtp.RcptTo && strings.HasPrefix(e.To, deadMailbox) {
			return fakesmtp.UnknownUser()
		}
		action := sometimes(w, 40, relayFaults)
		if e.Step == fakesmtp.Dot {
			r.begun.Add(1)
			if action.Keep {
				r.unanswered.Add(1)
			}
		}
		return action
	})
	return r
}

func (r *relay) requests() int64 { return r.begun.Load() }

// The relay knows a dead mailbox by its name.
func (r *relay) refuse(string) {}

func (r *relay) arrivals() (all []arrival) {
	for _, mail := range r.server.Mails() {
		parsed, err := mail.Parse()
		apptest.Must(r.app.T, err)
		id := strings.Trim(parsed.Header.Get("Message-ID"), "<>")
		all = append(all, arrival{email, mail.To, id, mail.QueueID, parsed.From.Address, parsed.Subject + "\n" + parsed.Text})
	}
	return all
}

func (r *relay) mostRepeats(runs int) int { return int(r.unanswered.Load()) + runs*repeatsPerCrash }

// providers are the fakes of all channels.
type providers struct {
	mailer
	pushes   *fakepush.Server
	endpoint *fakeendpoint.Server
	// deadBrowsers holds the browsers that the push service no longer knows.
	deadBrowsers sync.Map
}

func useProviders(app *apptest.App, w *weather, m mailer) *providers {
	p := &providers{mailer: m, pushes: app.UsePush(fakepush.Config{}), endpoint: app.UseEndpoint(string(sms))}
	p.pushes.SetHook(func(b *fakepush.Browser) fakepush.Action {
		if _, dead := p.deadBrowsers.Load(b); dead {
			return fakepush.Action{Status: http.StatusGone}
		}
		return sometimes(w, 10, httpFaults)
	})
	p.endpoint.SetHook(func(r fakeendpoint.Request) fakeendpoint.Action {
		if strings.HasPrefix(r.Data.Address, deadPhone) {
			return fakeendpoint.Action{Status: http.StatusUnprocessableEntity}
		}
		return sometimes(w, 10, httpFaults)
	})
	return p
}

func (p *providers) arrivals() []arrival {
	all := p.mailer.arrivals()
	for _, m := range p.pushes.Messages() {
		all = append(all, arrival{push, m.Browser.Subscription.Endpoint, m.Tag, "", m.Navigate, m.Title})
	}
	for _, r := range p.endpoint.Accepted() {
		all = append(all, arrival{sms, r.Data.Address, r.ID, "", r.Data.URL, r.Text})
	}
	return all
}

func pick[T any](dice *rand.Rand, choices []T) T { return choices[dice.IntN(len(choices))] }
