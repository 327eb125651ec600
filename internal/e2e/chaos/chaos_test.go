package chaos

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/testkit/apptest"
)

func TestChaosOverResend(t *testing.T) {
	runChaos(t, useResend, plan{seed: 1, strikes: 16, strikesADay: 8})
}
func TestChaosOverSMTP(t *testing.T) {
	runChaos(t, useRelay, plan{seed: 1, strikes: 16, strikesADay: 8})
}

const (
	membersOfATenant           = 48
	rationedTenant, dailyLimit = "rationed", 60
)

// plan sizes a test. The seed fixes the calls, the strikes and the order of faults, but not which mail each one meets.
type plan struct {
	seed                 uint64
	strikes, strikesADay int
}

// chaos is an installation whose drains are struck while its applications work. Each of its days
// ends with a calm, in which all that is due must leave, and then the database is moved on a day.
type chaos struct {
	t         *testing.T
	app       *apptest.App
	model     *model
	dice      *rand.Rand
	weather   *weather
	providers *providers
	drains    *drains
	// The prompt application commits at once. The others keep transactions open across strikes.
	prompt    *application
	lingering []*application

	numbered, signedUp int
	// takenBack has the notes that a call has cancelled or replaced, even one that was rolled back.
	takenBack []*note
}

func runChaos(t *testing.T, useMailer func(*apptest.App, *weather, uint64) mailer, p plan) {
	t.Parallel()
	t.Logf("seed %d", p.seed)
	c := newChaos(t, useMailer, p.seed)
	for left := p.strikes; left > 0; left -= p.strikesADay {
		c.storm(min(left, p.strikesADay))
		c.calm()
		c.nextDay()
	}
	// The last mail is scheduled for tomorrow, and then held by quiet hours.
	c.app.SQL(`select notify.set_tenant($1, daily_limit => 0)`, rationedTenant)
	limitLifted := c.model.now.day
	c.calm()
	c.nextDay()
	c.calm()
	t.Logf("%d runs met %v", len(c.drains.started), c.drains.struck)
	newAudit(c).run(limitLifted)
}

func newChaos(t *testing.T, useMailer func(*apptest.App, *weather, uint64) mailer, seed uint64) *chaos {
	// Doubts cost attempts, and none of them must run out here.
	app := apptest.New(t).With("NOTIFY_MAX_ATTEMPTS", "10000")
	c := &chaos{t: t, app: app, model: &model{members: map[string][]*person{}}, dice: rand.New(rand.NewPCG(seed, 1))}
	c.weather = &weather{dice: rand.New(rand.NewPCG(seed, 2))}
	c.providers = useProviders(app, c.weather, useMailer(app, c.weather, seed))
	c.drains = &drains{app: app, model: c.model, dice: rand.New(rand.NewPCG(seed, 3)), struck: map[string]int{}}
	syncKinds(app, 0)
	app.SQL(`select notify.set_tenant($1, time_zone => $2, daily_limit => $3)`, rationedTenant, zoneAtNoon(), dailyLimit)

	c.prompt = newApplication(c, "prompt", pgx.ReadCommitted)
	c.lingering = []*application{
		newApplication(c, "committed", pgx.ReadCommitted),
		newApplication(c, "repeatable", pgx.RepeatableRead),
		// A second one could conflict with it, even in another tenant.
		newApplication(c, "serializable", pgx.Serializable),
		newApplication(c, rationedTenant, pgx.RepeatableRead),
	}
	return c
}

func (c *chaos) storm(strikes int) {
	for _, a := range append(c.lingering, c.prompt) {
		a.fillTenant()
	}
	c.prompt.finalizeBatch()
	for range strikes {
		// Drains gather pace only while faults are rare.
		c.weather.set(pick(c.dice, []int{1, 10, 10}))
		c.drains.replaceEnded()
		for _, a := range c.lingering {
			c.linger(a)
		}
		c.awaitRequest()
		time.Sleep(pick(c.dice, []time.Duration{0, 0, 50 * time.Millisecond, 200 * time.Millisecond}))
		c.drains.strike()
	}
	for _, a := range c.lingering {
		a.end()
	}
	c.drains.killAll()
}

// linger makes calls under a snapshot from before the last strike, and leaves a transaction open for the next.
func (c *chaos) linger(a *application) {
	a.begin()
	a.makeCall()
	a.makeCall()
	if c.dice.IntN(2) == 0 {
		a.end()
		a.begin()
	}
}

// awaitRequest commits mail that nothing stops, and returns when a request is in flight.
func (c *chaos) awaitRequest() {
	a := c.prompt
	a.begin()
	a.makeCall()
	a.makeCall()
	for range 5 {
		a.send(a.newNote(plain, atOnce, a.someone(func(p *person) bool { return p.accepts[email] })), false)
	}
	seen := c.providers.requests()
	a.commit()
	c.app.Until("a request is in flight", func() bool {
		c.drains.replaceEnded()
		return c.providers.requests() > seen
	})
}

// calm mends the providers, and runs drains until all is sent that is due today. It takes small steps, because
// a fallback goes after five minutes, and an open attempt may be given up after ten.
func (c *chaos) calm() {
	const mostSteps = 20
	c.weather.set(0)
	var due []string
	for range mostSteps {
		c.app.Advance("1 minute")
		c.drains.nextRun().OK("drain", "--rate", "0")
		if due = c.dueToday(); len(due) == 0 {
			return
		}
	}
	c.t.Fatalf("on day %d, these and maybe more never leave: %s", c.model.now.day, due)
}

func (c *chaos) dueToday() []string {
	return apptest.Column[string](c.app, `select to_jsonb(d)::text from notify.deliveries d
		where status = 'sending' or status in ('pending', 'deferred') and due_at < now() + interval '2 hours'
			and not (tenant = any ($1) and channel = 'email')
		limit 5`, heldTenants(c.app))
}

func (c *chaos) nextDay() {
	c.model.now.day++
	c.app.Advance("24 hours")
	syncKinds(c.app, c.model.now.day)
}
