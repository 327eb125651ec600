package notifications

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store"
	"notifyctl/store/queue"
)

// keyed is a call to ada under the key "booking", with further arguments.
func keyed(subject, more string) string {
	return fmt.Sprintf(`select notify.send(contact => 'ada', key => 'booking', subject => '%s' %s)`, subject, more)
}

const (
	later         = `, send_at => '2099-01-01'`
	replacing     = `, replace => true`
	cancelBooking = `select notify.cancel('default', 'booking')`
)

func (s shop) id(sql string, args ...any) int64 {
	s.T.Helper()
	return apptest.Value[int64](s.App, sql, args...)
}

func (s shop) expectSubjects(want ...string) {
	s.T.Helper()
	var got []string
	for _, mail := range s.Mails() {
		got = append(got, mail.Subject)
	}
	sameItems(s.T, "the subjects", got, want)
}

func TestCancelShowsAtOnceAndFreesTheKey(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	for _, when := range []string{"", later} {
		first := s.id(keyed("First", when))
		apptest.Equal(t, "cancelled", s.id(cancelBooking), 1)
		s.expect(first, "email cancelled cancelled")
		apptest.Equal(t, "cancelled again", s.id(cancelBooking), 0)
	}
	sent := s.id(keyed("Second", ""))
	s.drain()
	s.expectSubjects("Second")
	for _, emptied := range []apptest.Table{apptest.Queue, apptest.Contents, apptest.Cancellations} {
		s.expectStored(emptied, 0)
	}
	apptest.Equal(t, "cancelled after it left", s.id(cancelBooking), 0)
	apptest.Equal(t, "the key of what has left", s.id(keyed("Third", "")), sent)
}

func TestCancelKeepsToItsTenantKindAndContact(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 2)
	s.contact("bob", 0)
	s.SQL(`select notify.send('default', c, k, 'Hello', key => 'k') from unnest('{ada,bob}'::text[]) c, unnest($1::text[]) k`,
		[]string{pushFirst, receipt})
	s.SQL(`select notify.send(t, email => 'eve@example.org', subject => t, key => 'k') from unnest('{default,other}'::text[]) t`)
	for _, step := range []struct {
		arguments string
		want      int64
	}{
		{`'nobody', 'k'`, 0}, {`'default', 'other'`, 0}, {`'default', 'k', contact => 'nobody'`, 0},
		{`'default', 'k', 'shop.push_first', 'ada'`, 1}, {`'default', 'k', contact => 'ada'`, 1},
		{`'default', 'k', kind => 'shop.receipt'`, 1}, {`'default', 'k'`, 2},
	} {
		apptest.Equal(t, step.arguments, s.id(`select notify.cancel(`+step.arguments+`)`), step.want)
	}
	s.drain()
	s.expectSubjects("other")
	apptest.Equal(t, "pushes", s.push.Requests(), 0)
	s.SQL(`select notify.send('default', email => 'eve@example.org', subject => 'Again', key => 'k')`)
	s.expectStored(apptest.Queue, 1)

	s.connect().raises("NF002", "unknown kind", `select notify.cancel('default', 'k', 'shop.typo')`)
	s.connect().raises("NF002", "key is missing", `select notify.cancel('default', '')`)
	s.connect().raises("NF002", "replace needs a key", `select notify.send('default', 'ada', subject => 'Hi', replace => true)`)
}

func TestARolledBackCancelOrReplaceChangesNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	first := s.id(keyed("First", ""))
	s.begin(cancelBooking).do(`rollback`)
	s.begin(keyed("Second", replacing)).do(`rollback`)
	apptest.Equal(t, "the key", s.id(keyed("Third", "")), first)
	s.drain()
	s.expectSubjects("First")
}

func TestAnOpenCancelOrReplaceHoldsUpNoMail(t *testing.T) {
	t.Parallel()
	for _, call := range []string{cancelBooking, keyed("Moved", replacing+later)} {
		s := newShop(t)
		s.contact("ada", 0)
		first := s.id(keyed("First", ""))
		open := s.begin(call)
		s.send("ada", receipt)
		s.drain()
		s.expectSubjects("First", "For ada")
		open.do(`commit`)
		s.drain()
		s.expect(first, "email sent")
		s.id(keyed("Repeat", ""))
		s.drain()
		s.expectSubjects("First", "For ada")
		s.expectStored(apptest.Cancellations, 0)
	}
}

func TestCancelAndReplaceWaitForNoRowThatADrainLocks(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	s.id(keyed("First", ""))
	drain := s.LockChains().LockRows(apptest.Queue, apptest.Contents)
	application := s.begin(`set local lock_timeout = '1ms'`)
	application.do(keyed("Second", replacing))
	application.do(cancelBooking)
	application.do(`commit`)
	drain.Commit()
	s.drain()
	s.expectSubjects()
}

func TestARequestUnderWayStillGoesAndKeepsItsKey(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 1)
	call := keyed("First", `, kind => 'shop.push_first'`)
	first := s.id(call)
	release := s.holdPushes()
	running := s.Start("drain")
	s.untilPushes(1)
	s.id(cancelBooking)
	release()
	s.succeeds(running.Wait())
	apptest.Equal(t, "sent", s.Statuses()[queue.Sent], 1)
	s.expectMailTo()
	apptest.Equal(t, "the key", s.id(call), first)
	s.expectStored(apptest.Queue, 0)
}

func TestReplace(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	monday := s.id(keyed("Monday", replacing+later))
	apptest.Equal(t, "the same call", s.id(keyed("Monday", replacing+later)), monday)
	tuesday := s.id(keyed("Tuesday", replacing))
	s.expect(monday, "email cancelled cancelled")
	s.drain()
	apptest.Equal(t, "the same call after it left", s.id(keyed("Tuesday", replacing)), tuesday)

	send := []string{"send", "--contact", "ada", "--key", "booking", "--replace", "--subject", "Friday", "--attach",
		s.Write("a.txt", "one")}
	apptest.Equal(t, "created", apptest.JSON[store.Enqueued](s.App, send...).Created, true)
	apptest.Equal(t, "created again", apptest.JSON[store.Enqueued](s.App, send...).Created, false)
	s.Write("a.txt", "two")
	apptest.Equal(t, "created with another file", apptest.JSON[store.Enqueued](s.App, send...).Created, true)
	s.succeeds(s.Pipe(`{"contact": "ada", "key": "booking", "replace": true, "subject": "Sunday"}`, "send", "--jsonl", "-"))
	apptest.Equal(t, "cancelled", s.id(cancelBooking), 1)
	s.id(keyed("Sunday", replacing))
	s.drain()
	s.expectSubjects("Tuesday", "Sunday")
}

func TestAReplacedFailureIsNotRetried(t *testing.T) {
	t.Parallel()
	s := newShop(t).with("NOTIFY_RATE", "0")
	s.contact("ada", 0)
	relay := s.UseSMTP(fakesmtp.Config{})
	failed := s.id(keyed("Monday", ""))
	s.Fail(failed)
	s.id(keyed("Tuesday", replacing))
	s.drain()
	s.Exit(3, "delivery", "retry", fmt.Sprint(failed))
	s.expect(failed, "email failed")
	apptest.Equal(t, "mails", len(relay.Mails()), 1)
}

func TestRacingReplacesLeaveOneVersion(t *testing.T) {
	t.Parallel()
	const writers, rounds, keys = 4, 60, 3
	s := newShop(t)
	s.contact("ada", 0)
	drains := []*apptest.Process{s.Start("drain", "--wait"), s.Start("drain", "--wait")}
	var working sync.WaitGroup
	for writer := range writers {
		conn := s.connect()
		working.Go(func() {
			for round := range rounds {
				var versions int
				_, err := conn.Exec(t.Context(),
					`select pg_sleep(0.005), notify.send(contact => 'ada', key => $1, subject => $2, replace => true,
					send_at => now() + $3 * interval '20 ms')`, fmt.Sprint(round%keys), fmt.Sprint(writer, "/", round), round%4)
				if err == nil {
					err = conn.QueryRow(t.Context(), `select count(*) from notify.deliveries where key = $1 and status = 'pending'`,
						fmt.Sprint(round%keys)).Scan(&versions)
				}
				if err != nil || versions > 1 {
					t.Errorf("%d versions are queued: %v", versions, err)
				}
			}
		})
	}
	working.Wait()
	s.Until("all has ended", func() bool { return s.Count(apptest.Queue) == 0 })
	for _, running := range drains {
		s.check(running.Signal(os.Interrupt))
		s.succeeds(running.Wait())
	}
	apptest.Equal(t, "last versions that left", apptest.Value[int](s.App,
		`select count(*) from notify.deliveries where id = any ($1) and status = 'sent'`, s.LatestOfKeys()), keys)
	counts := s.Statuses()
	apptest.Equal(t, "versions", counts[queue.Sent]+counts[queue.Cancelled], writers*rounds)
	apptest.Equal(t, "mails", len(s.Mails()), counts[queue.Sent])
}

func TestCancellingChainsDoesNotStopARunningDrain(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ann", 1)
	s.SQL(`select count(notify.send(contact => 'ann', kind => $1, subject => 'Runaway')) from generate_series(1, 3000)`, pushFirst)
	running := s.Start("drain", "--push-rate", "200")
	s.untilPushes(10)
	s.OK("delivery", "cancel", "--kind", pushFirst, "--yes")
	s.succeeds(running.Wait())

	s.drain()
	s.expectStored(apptest.Queue, 0)
	s.expectMailTo()
	apptest.Equal(t, "pushes", s.push.Count(), s.Statuses()[queue.Sent])
}

func TestAKeyThatWasSentStaysUsedThroughPruneAndCancel(t *testing.T) {
	t.Parallel()
	const cancelForAda = `select notify.cancel('default', 'booking', contact => 'ada')`
	for name, c := range map[string]struct{ send, cancel string }{
		"by contact":      {keyed("Monday", ""), cancelForAda},
		"by key":          {keyed("Monday", ""), cancelBooking},
		"a replacing":     {keyed("Monday", replacing), cancelForAda},
		"a digest's item": {keyed("Monday", `, kind => 'club.comment'`) + `; select notify.send(contact => 'ada', kind => 'club.comment', subject => 'Other', key => 'other')`, cancelForAda},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			s.declare(comments)
			s.contact("ada", 0)
			s.SQL(c.send)
			s.drainAndPrune()
			apptest.Equal(t, "cancelled", s.id(c.cancel), 0)
			s.SQL(c.send)
			s.drainAndPrune()
			s.expectMailTo("ada")
		})
	}
}

func TestPruneLeavesAKeyFreeOnlyIfItsCancelCameInTime(t *testing.T) {
	t.Parallel()
	for name, isLate := range map[string]bool{"in time": false, "committed after the mail left": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			s.contact("ada", 0)
			s.SQL(keyed("Monday", ""))
			cancel := s.Begin(cancelBooking)
			if isLate {
				s.drain()
			}
			cancel.Commit()
			s.drainAndPrune()
			s.SQL(keyed("Monday", ""))
			s.drain()
			s.expectMailTo("ada")
		})
	}
}

func (s shop) drainAndPrune() {
	s.T.Helper()
	s.Advance("1 hour")
	s.drain()
	s.AgeHistory("1 year")
	s.OK("prune", "--yes")
	s.expectRows("notify.deliveries", 0)
}
