//go:build upgrade

package upgrade

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/internal/testkit/pgtest"
	"notifyctl/store/queue"
)

// application calls every kind of function, on several connections, until it is stopped.
type application struct {
	t       *testing.T
	url     string
	rounds  atomic.Int64
	mails   atomic.Int64
	stopped atomic.Bool
	running sync.WaitGroup
}

// connect makes PostgreSQL refuse a call that waits for longer than an upgrade may stall it.
func (a *application) connect() *pgx.Conn {
	conn, err := pgx.Connect(a.t.Context(), a.url)
	apptest.Must(a.t, err)
	a.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	a.call(conn, `set lock_timeout = '2s'`)
	return conn
}

func (a *application) call(conn *pgx.Conn, sql string, args ...any) {
	if _, err := conn.Exec(context.Background(), sql, args...); err != nil {
		a.t.Errorf("%s: %v", sql, err)
		a.stopped.Store(true)
	}
}

// keepCalling repeats a statement, with a fresh name each time, on a connection of its own.
func (a *application) keepCalling(sql string, mails int64) {
	conn := a.connect()
	a.running.Go(func() {
		for !a.stopped.Load() {
			a.call(conn, sql, fmt.Sprint("n", a.rounds.Add(1)))
			a.mails.Add(mails)
			time.Sleep(20 * time.Millisecond)
		}
	})
}

func (a *application) start() {
	a.keepCalling(`select notify.send('club', email => $1 || '@app.example', subject => 'Hello', key => $1)`, 1)
	a.keepCalling(`select notify.send('club', email => $1 || '-' || n || '@app.example', subject => 'Hello')
		from generate_series(1, 2) n`, 2)
	a.keepCalling(`select notify.upsert_contact('club', $1, $1 || '@app.example'), notify.send('club', $1, 'club.news', 'Hello')`, 1)
	a.keepCalling(`select notify.send('club', 'u1', 'club.news', $1, send_at => now() + interval '1 year')`, 0)
	a.keepCalling(
		`select notify.set_preference('club', 'u2', 'club.news', '{email}'), notify.set_unsubscribed('club', $1 || '@out.example')`, 0)
	a.keepCalling(`select notify.upsert_contact('club', $1), notify.add_to_group('club', 'new', $1), notify.remove_contact('club', $1)`, 0)
	a.keepCalling(`select notify.remove_contact('club', $1)`, 0)
	a.keepCalling(`select count(*) from public.my_mail where key = $1`, 0)
}

func (a *application) stop() {
	a.stopped.Store(true)
	a.running.Wait()
}

func (a *application) awaitCalls(app *apptest.App) {
	seen := a.rounds.Load()
	app.Until("the application has made more calls", func() bool { return a.rounds.Load() > seen+100 || a.stopped.Load() })
}

func TestAnUpgradeBesideADrainAndAnApplicationReachesEveryoneOnce(t *testing.T) {
	for name, useMailer := range map[string]func(*apptest.App) (recipients func() []string){"Resend": useResend, "SMTP": useRelay} {
		t.Run(name, func(t *testing.T) {
			const recipients = 3000
			old := installLastRelease(t, pgtest.NewDatabase(t))
			role := old.NewRole()
			old.OK("migrate", "--app-role", role)
			received := useMailer(old)
			old.OK("kind", "sync", old.Write("kinds.yaml", kinds))
			old.QueueBatch("club", recipients)
			old.SQL(`create view public.my_mail as select * from notify.deliveries; grant select on public.my_mail to ` + role)
			shop := &application{t: t, url: old.As(role).Env["DATABASE_URL"]}
			shop.start()
			defer shop.stop()
			oldDrain := old.Start("drain", "--wait", "--lease", "3s")
			old.Until("the batch is under way", func() bool { return len(received()) > 200 })

			// One transaction holds locks in the schema. The other has the old functions in its cache, and no lock to tell it otherwise.
			const send = `select notify.send('club', email => $1, subject => 'Hello')`
			holding, unaware := shop.connect(), shop.connect()
			shop.call(unaware, send, "warm@app.example")
			shop.call(unaware, `begin`)
			shop.call(holding, `begin`)
			shop.call(holding, send, "holding@app.example")
			app := old.With()
			app.Program = ""
			migrate := app.Start("migrate")
			time.Sleep(5 * time.Second)
			shop.call(holding, `commit`)
			app.Until("the schema is upgraded", func() bool {
				select {
				case <-migrate.Done():
					return true
				default:
					return app.SchemaVersion() > 1
				}
			})
			shop.call(unaware, send, "unaware@app.example")
			shop.call(unaware, `commit`)
			apptest.Equal(t, "migrate's exit code, after "+migrate.Wait().Stderr, migrate.Wait().Code, 0)
			shop.awaitCalls(app)
			shop.stop()

			apptest.Equal(t, "the old drain's exit code", oldDrain.Wait().Code, 1)
			app.Advance("1 minute")
			app.OK("drain", "--rate", "0")
			want := recipients + int(shop.mails.Load()) + 3
			apptest.Equal(t, "sent", app.Statuses()[queue.Sent], want)
			distinct := map[string]bool{}
			for _, address := range received() {
				distinct[address] = true
			}
			apptest.Equal(t, "people reached", len(distinct), want)
			apptest.Equal(t, "mails", len(received()), want)
		})
	}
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
