package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
)

// These tests count what PostgreSQL does, so that a busy machine changes nothing.

// measured returns an installation whose mail is only counted, and whose statistics are the test's to make.
func measured(t *testing.T) (*apptest.App, *fakeresend.Server) {
	app := unpaced(t)
	app.StopAutovacuum()
	resend := app.UseResend(fakeresend.Config{Discard: true})
	// A window that follows the pace would make the count follow the machine.
	return app.With("NOTIFY_WINDOW", "30", "NOTIFY_MAX_TIME", "10m"), resend
}

func costOfDrain(app *apptest.App) apptest.Cost {
	app.T.Helper()
	return app.Measure(func() { runDrain(app) })
}

func TestABurstCostsTheSameUnderAnyStatistics(t *testing.T) {
	t.Parallel()
	const rows = 900
	for name, work := range map[string]struct {
		people int
		sql    string
	}{
		"notifications": {rows, `select count(notify.send('club', id, subject => 'Hello')) from public.people`},
		"digests":       {rows / 3, `select count(notify.send('club', id, 'club.comment', 'Comment')) from public.people, generate_series(1, 3)`},
		"chains":        {rows / 2, `select count(notify.send('club', id, 'club.news', 'News', send_at => now() + '1 minute')) from public.people`},
		"batches":       {rows, `select notify.broadcast('club', '{all}', subject => 'Hello')`},
	} {
		t.Run(name, func(t *testing.T) {
			app, resend := measured(t)
			app.OK("kind", "sync", app.Write("kinds.yaml", `{app: club, channels: [{name: chat}],
  kinds: [{key: comment, recommended: [email], digest: 1m}, {key: news, recommended: [email, chat]}]}`))
			app.SQL(fmt.Sprintf(`create table public.people as select 'u' || n as id from generate_series(1, %d) n;
				select count(notify.upsert_contact('club', id, id || '@club.example')), count(notify.add_to_group('club', 'all', id))
				from public.people`, work.people))
			enqueue := func() {
				app.SQL(work.sql)
				app.Advance("1 minute")
			}
			buffers, rowsRead := map[string]int{}, map[string]int{}
			drainUnder := func(statistics string) {
				// The pace keeps requests from being recorded together, so that a statement which reads the queue runs often.
				cost := costOfDrain(app.With("NOTIFY_RATE", "40"))
				buffers[statistics], rowsRead[statistics] = cost.Buffers, cost.RowsRead
			}

			enqueue()
			app.SQL(`select notify.send('club', 'u1', subject => 'Reminder', key => 'stays', send_at => now() + '1 year')`)
			drainUnder("fresh")

			app.OnAllTables("vacuum analyze")
			enqueue()
			app.SQL(`select notify.cancel('club', 'stays')`)
			drainUnder("nearly empty")

			app.OnAllTables("vacuum analyze")
			enqueue()
			drainUnder("empty")

			enqueue()
			app.OnAllTables("vacuum analyze")
			drainUnder("full")

			apptest.Equal(t, "mails", resend.Count(), len(buffers)*work.people)
			wantAlike(t, "buffers", buffers)
			wantAlike(t, "rows read", rowsRead)
		})
	}
}

// wantAlike leaves room for the indexes to grow a level, and for a busy machine's drain to look for work more often.
func wantAlike(t *testing.T, what string, byStatistics map[string]int) {
	t.Helper()
	t.Log(what, byStatistics)
	if counts := slices.Collect(maps.Values(byStatistics)); slices.Max(counts) > slices.Min(counts)*3/2 {
		t.Errorf("the %s depend on the statistics of the queue", what)
	}
}

// openSnapshot is what pg_dump holds.
func openSnapshot(app *apptest.App) *apptest.Transaction {
	app.T.Helper()
	return app.Begin(`set transaction isolation level repeatable read, read only`, `select 1`)
}

func TestRemovedContactsAreErasedOnceUnderAnOpenSnapshot(t *testing.T) {
	const people, mailsEach, ofAnyRun = 100, 5, 30
	app, _ := measured(t)
	app.SQL(`select count(notify.upsert_contact('club', 'u' || n, n || '@removed.example')), count(notify.send('club', 'u' || n, subject => 'Hello'))
		from generate_series(1, $1::integer) n, generate_series(1, $2::integer)`, people, mailsEach)
	runDrain(app)
	snapshot := openSnapshot(app)
	app.SQL(`select count(notify.remove_contact('club', 'u' || n)) from generate_series(1, $1::integer) n`, people)
	runDrain(app)
	wantDeliveries(app, 0, `address is not null`)

	for range 2 {
		if written := costOfDrain(app).RowsWritten; written > ofAnyRun {
			t.Errorf("an idle drain wrote %d rows", written)
		}
	}
	snapshot.Rollback()
	if written := costOfDrain(app).RowsWritten; written > people+ofAnyRun {
		t.Errorf("finishing %d removals wrote %d rows", people, written)
	}
	apptest.Lacks(t, app.Everything(), "@removed.example")
}

func TestLookingForWorkCostsNoMoreAfterMuchWasSentUnderAnOpenSnapshot(t *testing.T) {
	t.Parallel()
	const sent, newcomers = 3000, 8
	for name, sendAt := range map[string]string{"due at once": "null", "scheduled": "now() + '1 minute'"} {
		t.Run(name, func(t *testing.T) {
			app, resend := measured(t)
			openSnapshot(app)
			// Each newcomer takes one look at least.
			costOfNewcomers := func() int {
				return app.Measure(func() {
					process := app.Start("drain", "--wait")
					for range newcomers {
						before := resend.Count()
						app.QueueNotifications("club", 1)
						app.Until("it has left", func() bool { return resend.Count() > before })
					}
					stopGently(app, process, 0)
				}).Buffers
			}
			before := costOfNewcomers()
			app.SQL(`select count(notify.send('club', email => n || '@club.example', subject => 'Hello', send_at => `+sendAt+`))
				from generate_series(1, $1::integer) n`, sent)
			app.Advance("1 minute")
			runDrain(app.With("NOTIFY_WINDOW", ""))

			// A run may step over what is gone a few times, but not at every look.
			after := costOfNewcomers()
			if t.Log(before, after); after > 2*before+3*sent {
				t.Errorf("%d mails took %d buffers at first, and %d after %d were sent", newcomers, before, after, sent)
			}
		})
	}
}

func TestPruningAKeptDigestIsLinear(t *testing.T) {
	app, _ := measured(t)
	app.OK("kind", "sync", app.Write("kinds.yaml", "app: club\nkinds: [{key: comment, recommended: [email], digest: 1m, keep_content: true}]"))
	pruneDigest := func(items int) apptest.Cost {
		app.SQL(`select count(notify.send('club', email => 'ada@club.example', kind => 'club.comment', subject => 'Comment'))
			from generate_series(1, $1::integer)`, items)
		app.Advance("1 minute")
		runDrain(app)
		app.AgeHistory("1 year")
		cost := app.Measure(func() { app.OK("prune", "--yes") })
		wantStatuses(app, statuses{})
		return cost
	}
	const few, many = 300, 3000
	small, large := pruneDigest(few), pruneDigest(many)
	if large.Buffers/many > small.Buffers/few*3/2 {
		t.Errorf("%d items took %d buffers, and %d took %d", few, small.Buffers, many, large.Buffers)
	}
	// The list of so many items is a large value. Reading it for each of them is quadratic, in few buffers.
	if large.ToastBuffers > many/10 {
		t.Errorf("%d items took %d buffers of large values", many, large.ToastBuffers)
	}
}

func TestAnExportComesFromTheDatabaseInPieces(t *testing.T) {
	const deliveries = 3000
	app := unpaced(t)
	app.SQL(`select notify.upsert_contact('club', 'ada', 'ada@club.example')`)
	app.SQL(`select count(notify.send('club', 'ada', subject => 'Hello')) from generate_series(1, $1::integer)`, deliveries)
	proxied, network := throughProxy(app)
	output := proxied.OK("contact", "export", "--email", "ada@club.example")

	var export struct{ Contacts, Deliveries []struct{ Tenant string } }
	apptest.Must(t, json.Unmarshal([]byte(output), &export))
	apptest.Equal(t, "contacts and deliveries", [2]int{len(export.Contacts), len(export.Deliveries)}, [2]int{1, deliveries})
	if largest := int(network.largestMessage.Load()); largest > len(output)/3 {
		t.Errorf("one message of PostgreSQL had %d bytes, for an export of %d", largest, len(output))
	}
}
