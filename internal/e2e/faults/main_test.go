// Package faults proves the drain's promises on real processes, while things go wrong around them.
package faults

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"notifyctl/drain"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

func TestMain(m *testing.M) { apptest.Main(m) }

type statuses = map[queue.Status]int

// unpaced returns an installation whose drains have no rate limit, for a test that runs in parallel.
func unpaced(t *testing.T) *apptest.App {
	t.Parallel()
	return apptest.New(t).With("NOTIFY_RATE", "0")
}

func withResend(t *testing.T) (*apptest.App, *fakeresend.Server) {
	app := unpaced(t)
	return app, app.UseResend(fakeresend.Config{})
}

func withRelay(t *testing.T) (*apptest.App, *fakesmtp.Server) {
	app := unpaced(t)
	return app, app.UseSMTP(fakesmtp.Config{})
}

func runDrain(app *apptest.App, flags ...string) drain.Summary {
	app.T.Helper()
	return apptest.JSON[drain.Summary](app, append([]string{"drain"}, flags...)...)
}

// tryOnce gives a queue of this length one try. At its limit a run stays for no retry.
func tryOnce(app *apptest.App, exitCode, queued int) apptest.Result {
	app.T.Helper()
	return app.Exit(exitCode, "drain", "--limit", strconv.Itoa(queued))
}

// drainTogether runs several drains at once, and expects each to exit 0.
func drainTogether(app *apptest.App, drains int, flags ...string) {
	app.T.Helper()
	var started []*apptest.Process
	for range drains {
		started = append(started, app.Start(append([]string{"drain"}, flags...)...))
	}
	for _, process := range started {
		wantExit(app, process, 0)
	}
}

// drainToEnd stands for cron over the next hours. It takes several runs if a killed one's last
// statement was still under way.
func drainToEnd(app *apptest.App) {
	app.T.Helper()
	app.Until("the queue is empty", func() bool {
		app.Advance("5 minutes")
		app.MakeAllDue()
		runDrain(app)
		return app.QueueIsEmpty()
	})
}

func kill(process *apptest.Process) {
	_ = process.Kill() // It may have ended by itself.
	process.Wait()
}

// crashAndLapse kills the only drain and lets its lease run out. Its last statement may still renew the lease, so that ends first.
func crashAndLapse(app *apptest.App, process *apptest.Process, interval string) {
	app.T.Helper()
	kill(process)
	app.Until("the dead run's connections have closed", func() bool {
		return apptest.Value[bool](app, `select count(*) = 0 from pg_stat_activity where datname = current_database() and application_name = 'notifyctl'`)
	})
	app.Advance(interval)
}

// gate holds a provider's hook at an exact moment, until the test opens it.
type gate struct {
	reached, opened chan struct{}
	reach, open     func()
}

func newGate(t testing.TB) *gate {
	g := &gate{reached: make(chan struct{}), opened: make(chan struct{})}
	g.reach, g.open = sync.OnceFunc(func() { close(g.reached) }), sync.OnceFunc(func() { close(g.opened) })
	t.Cleanup(g.open)
	return g
}

func (g *gate) pass() {
	g.reach()
	<-g.opened
}

func (g *gate) isReached() bool {
	select {
	case <-g.reached:
		return true
	default:
		return false
	}
}

// await returns once the process has run into the gate.
func (g *gate) await(app *apptest.App, process *apptest.Process) {
	app.T.Helper()
	select {
	case <-g.reached:
	case <-process.Done():
		app.T.Fatalf("the drain ended too early: %+v", process.Wait())
	}
}

// holdAfter makes the relay hold each mail at its dot, once it has accepted this many.
func holdAfter(app *apptest.App, relay *fakesmtp.Server, accepted int) *gate {
	g := newGate(app.T)
	relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step == fakesmtp.Dot && relay.Count() >= accepted {
			g.pass()
		}
		return fakesmtp.Action{}
	})
	return g
}

// receipt is a mail that a provider accepted.
type receipt struct{ to, providerID string }

func atResend(server *fakeresend.Server) (receipts []receipt) {
	for _, mail := range server.Mails() {
		receipts = append(receipts, receipt{mail.To[0], mail.ID})
	}
	return receipts
}

func atRelay(server *fakesmtp.Server) (receipts []receipt) {
	for _, mail := range server.Mails() {
		receipts = append(receipts, receipt{mail.To, mail.QueueID})
	}
	return receipts
}

func countByTenant(receipts []receipt) map[string]int {
	counts := map[string]int{}
	for _, r := range receipts {
		_, domain, _ := strings.Cut(r.to, "@")
		counts[strings.TrimSuffix(domain, ".example")]++
	}
	return counts
}

// audit compares what a provider accepted with what the database says, and returns the repeats.
// Each delivery must have an address of its own.
func audit(app *apptest.App, receipts []receipt) (repeats int) {
	app.T.Helper()
	accepted := map[string][]string{}
	for _, r := range receipts {
		accepted[r.to] = append(accepted[r.to], r.providerID)
	}
	type delivery struct {
		Address        string       `json:"address"`
		Status         queue.Status `json:"status"`
		ProviderID     string       `json:"provider_id"`
		MaybeDuplicate bool         `json:"maybe_duplicate"`
	}
	for _, d := range apptest.Column[delivery](app, `select to_jsonb(d) from notify.deliveries d`) {
		ids := accepted[d.Address]
		delete(accepted, d.Address)
		repeats += max(len(ids)-1, 0)
		switch {
		case d.Status == queue.Sent && !slices.Contains(ids, d.ProviderID):
			app.T.Fatalf("lost: the database has %+v, the provider %q", d, ids)
		case d.Status != queue.Sent && len(ids) > 0 && !d.MaybeDuplicate:
			app.T.Fatalf("sent unawares: the database has %+v, the provider %q", d, ids)
		case len(ids) > 1 && !d.MaybeDuplicate:
			app.T.Fatalf("an unmarked repeat: the database has %+v, the provider %q", d, ids)
		}
	}
	if len(accepted) > 0 {
		app.T.Fatalf("the provider has mail that the database does not know: %v", accepted)
	}
	return repeats
}

// wantOnce expects these statuses, and each sent mail at the provider exactly once.
func wantOnce(app *apptest.App, receipts []receipt, want statuses) {
	app.T.Helper()
	wantStatuses(app, want)
	if repeats := audit(app, receipts); repeats > 0 {
		app.T.Fatalf("%d mails were repeated", repeats)
	}
}

func wantStatuses(app *apptest.App, want statuses) {
	app.T.Helper()
	if got := app.Statuses(); !maps.Equal(got, want) {
		app.T.Fatalf("the deliveries are %v, want %v", got, want)
	}
}

// wantDeliveries expects this many deliveries to meet a condition.
func wantDeliveries(app *apptest.App, want int, condition string) {
	app.T.Helper()
	if got := apptest.Value[int](app, `select count(*) from notify.deliveries where `+condition); got != want {
		app.T.Fatalf("%d deliveries have %s, want %d; the first are %s", got, condition, want,
			apptest.Column[string](app, `select to_jsonb(d)::text from notify.deliveries d order by id limit 3`))
	}
}

func wantExit(app *apptest.App, process *apptest.Process, code int) apptest.Result {
	app.T.Helper()
	app.Until("the drain exits", process.Ended)
	result := process.Wait()
	if result.Code != code {
		app.T.Fatalf("exit %d, want %d\n%s%s", result.Code, code, result.Stdout, result.Stderr)
	}
	return result
}
