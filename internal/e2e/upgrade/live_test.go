//go:build upgrade

package upgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

// longestStall is how long an upgrade may hold up a call.
const longestStall = 2 * time.Second

// application calls every kind of function, on several connections, until it is stopped.
type application struct {
	t          *testing.T
	url        string
	statements []statement
	rounds     atomic.Int64
	mails      atomic.Int64
	stopped    atomic.Bool
	running    sync.WaitGroup
}

// connect makes PostgreSQL refuse a call that waits for longer than an upgrade may stall it.
func (a *application) connect() *pgx.Conn {
	conn, err := pgx.Connect(a.t.Context(), a.url)
	apptest.Must(a.t, err)
	a.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	a.call(conn, fmt.Sprint(`set lock_timeout = `, longestStall.Milliseconds()))
	return conn
}

func (a *application) call(conn *pgx.Conn, sql string, args ...any) {
	if _, err := conn.Exec(context.Background(), sql, args...); err != nil {
		a.t.Errorf("%s: %v", sql, err)
		a.stopped.Store(true)
	}
}

// statement takes a fresh name as its one argument, and causes so many mails.
type statement struct {
	since release
	mails int64
	sql   string
}

var statements = []statement{
	{version1, 1, `select notify.send('club', email => $1 || '@app.example', subject => 'Hello', key => $1)`},
	{version1, 2, `select notify.send('club', email => $1 || '-' || n || '@app.example', subject => 'Hello') from generate_series(1, 2) n`},
	{version1, 1, `select notify.upsert_contact('club', $1, $1 || '@app.example'), notify.send('club', $1, 'club.news', 'Hello')`},
	{version1, 0, `select notify.send('club', 'u1', 'club.news', $1, send_at => now() + interval '1 year')`},
	{version1, 0, `select notify.set_preference('club', 'u2', 'club.news', '{email}'), notify.set_unsubscribed('club', $1 || '@out.example')`},
	{version1, 0, `select notify.upsert_contact('club', $1), notify.add_to_group('club', 'new', $1), notify.remove_contact('club', $1)`},
	{version1, 0, `select notify.remove_contact('club', $1)`},
	{version1, 0, `select count(*) from public.my_mail where key = $1`},
	{version2, 0, `select notify.send('club', email => $1 || '@never.example', subject => 'Hello', key => $1), notify.cancel('club', $1)`},
	{version2, 1, `select notify.send('club', email => $1 || '@app.example', subject => subject, key => $1, replace => true)
		from unnest('{First,Second}'::text[]) subject`},
	{version2, 1, `select notify.upsert_contact('club', $1, $1 || '@app.example'), notify.add_to_group('club', $1, $1),
		notify.broadcast('club', array[$1], subject => 'Hello')`},
	{version2, 0, `select notify.cancel_batch(notify.broadcast('club', '{board}', subject => $1))`},
	{version2, 0, `select notify.push_subscribe('club', 'subscriber',
		jsonb_build_object('endpoint', 'https://127.0.0.1:1/' || $1, 'keys', keys)) from public.browser`},
	{version2, 0, `select notify.upsert_contact('club', $1, $1 || '@removed.example'),
		notify.send('club', email => $1 || '@removed.example', subject => 'Hello'), notify.remove_contact('club', $1)`},
}

func (a *application) run(conn *pgx.Conn, s statement) {
	a.call(conn, s.sql, fmt.Sprint("n", a.rounds.Add(1)))
	a.mails.Add(s.mails)
}

// runAll makes each call once.
func (a *application) runAll(conn *pgx.Conn) {
	for _, s := range a.statements {
		a.run(conn, s)
	}
}

// startApplication gives the installation what the release's statements need, and repeats each on a connection of its own.
func startApplication(t *testing.T, r release, old *apptest.App, role string) *application {
	old.SQL(`select notify.upsert_contact('club', 'subscriber'), notify.upsert_contact('club', 'chair', 'chair@never.example'),
		notify.add_to_group('club', 'board', 'chair')`)
	browser := old.With().UsePush(fakepush.Config{}).NewBrowser()
	old.SQL(fmt.Sprintf(`create view public.my_mail as select * from notify.deliveries;
		create table public.browser as select '%s'::jsonb -> 'keys' as keys;
		grant select on public.my_mail, public.browser to %s`, browser.JSON(), role))

	a := &application{t: t, url: old.As(role).Env["DATABASE_URL"]}
	a.statements = slices.DeleteFunc(slices.Clone(statements), func(s statement) bool { return s.since > r })
	for _, s := range a.statements {
		conn := a.connect()
		a.running.Go(func() {
			for !a.stopped.Load() {
				a.run(conn, s)
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
	return a
}

func (a *application) stop() {
	a.stopped.Store(true)
	a.running.Wait()
}

func (a *application) awaitCalls(app *apptest.App) {
	seen := a.rounds.Load()
	app.Until("the application has made more calls", func() bool { return a.rounds.Load() > seen+100 || a.stopped.Load() })
}

// mailer sends an installation's mail to a fake, and returns whom that has accepted mail for.
type mailer func(*apptest.App) (recipients func() []string)

func TestAnUpgradeBesideADrainAndAnApplicationReachesEveryoneOnce(t *testing.T) {
	for _, r := range releases {
		for name, useMailer := range map[string]mailer{"Resend": useResend, "SMTP": useRelay} {
			t.Run(fmt.Sprint(r, " by ", name), func(t *testing.T) { upgradeLive(t, r, useMailer) })
		}
	}
}

func upgradeLive(t *testing.T, r release, useMailer mailer) {
	const recipients = 3000
	old := r.install(t)
	role := old.NewRole()
	old.OK("migrate", "--app-role", role)
	received := useMailer(old)
	old.OK("kind", "sync", old.Write("kinds.yaml", kinds))
	old.QueueBatch("club", recipients)
	shop := startApplication(t, r, old, role)
	defer shop.stop()
	oldDrain := old.Start("drain", "--wait", "--lease", "10s", "--max-time", "10m")
	old.Until("the batch is under way", func() bool { return len(received()) > 200 })

	// One transaction holds locks in the schema. The other has the old functions in its cache, and no lock to tell it otherwise.
	holding, unaware := shop.connect(), shop.connect()
	shop.runAll(unaware)
	shop.call(unaware, `begin`)
	shop.call(holding, `begin`)
	shop.run(holding, statements[0])
	app := old.With()
	app.Program = ""
	migrate := app.Start("migrate")
	app.Until("migrate waits", func() bool { return strings.Contains(migrate.Stderr(), "Waiting for") || migrate.Ended() })
	time.Sleep(longestStall) // A call that queued behind migrate would fail meanwhile.
	shop.call(holding, `commit`)
	app.Until("the schema is upgraded", func() bool { return migrate.Ended() || app.SchemaVersion() > int(r) })
	shop.runAll(unaware)
	shop.call(unaware, `commit`)
	apptest.Equal(t, "migrate's exit code, after "+migrate.Wait().Stderr, migrate.Wait().Code, 0)
	shop.awaitCalls(app)
	shop.stop()

	app.Until("the old drain exits", oldDrain.Ended)
	apptest.Equal(t, "the old drain's exit code", oldDrain.Wait().Code, 1)
	app.Advance("1 minute")
	app.OK("drain", "--rate", "0")
	want := recipients + int(shop.mails.Load())
	apptest.Equal(t, "sent", app.Statuses()[queue.Sent], want)
	apptest.Equal(t, "people reached", len(slices.Compact(slices.Sorted(slices.Values(received())))), want)
	apptest.Equal(t, "mails", len(received()), want)
	apptest.Lacks(t, strings.Join(received(), " "), "@never.example", "@removed.example")
	apptest.Lacks(t, app.Everything(), "@removed.example")
}

// useResend leaves one accepted request in three without an answer, so that attempts are always open.
func useResend(app *apptest.App) func() []string {
	resend := app.UseResend(fakeresend.Config{Latency: 30 * time.Millisecond})
	app.Env["NOTIFY_RATE"] = "3"
	var requests atomic.Int64
	resend.SetHook(func(r fakeresend.Request) fakeresend.Fault {
		if !r.Replay && requests.Add(1)%3 == 0 {
			return fakeresend.AcceptThen504
		}
		return fakeresend.None
	})
	return func() (addresses []string) {
		for _, mail := range resend.Mails() {
			addresses = append(addresses, mail.To[0])
		}
		return addresses
	}
}

func useRelay(app *apptest.App) func() []string {
	relay := app.UseSMTP(fakesmtp.Config{Latency: 2 * time.Millisecond})
	app.Env["NOTIFY_RATE"] = "300"
	return func() (addresses []string) {
		for _, mail := range relay.Mails() {
			addresses = append(addresses, mail.To)
		}
		return addresses
	}
}
