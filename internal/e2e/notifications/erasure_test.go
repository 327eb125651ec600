package notifications

import (
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

func TestRemovalCoversEarlierMailToTheBareAddressThatADrainHolds(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	relay := s.UseSMTP(fakesmtp.Config{})
	s.contact("ann", 0)
	const send = `select notify.send(email => 'ann@example.org', subject => 'Hello', key => $1)`
	first, held := apptest.Value[int64](s.App, send, "first"), apptest.Value[int64](s.App, send, "held")
	running := s.Start("drain", "--rate", "0.001", "--max-time", "1h")
	s.Until("the second mail waits for its slot", func() bool {
		counts := s.Statuses()
		return counts[queue.Sent] == 1 && counts[queue.Sending] == 1
	})
	s.SQL(`select notify.remove_contact('default', 'ann')`)
	s.Until("the drain has dropped it", func() bool { return s.Statuses()[queue.Cancelled] == 1 })
	_ = running.Kill() // With nothing left to do, it may have ended by itself.
	running.Wait()

	farewell := apptest.Value[int64](s.App, send, "farewell")
	s.drain("--rate", "0")
	s.expect(first, "email sent")
	s.expect(held, "email cancelled contact_removed")
	s.expect(farewell, "email sent")
	apptest.Equal(t, "mails", relay.Count(), 2)
	s.expectRows("notify.deliveries where address is not null or key is not null", 1)
	s.expectStored(apptest.Erasures, 0)
}

func TestErasureWinsARaceWithWhoeverStillWritesForTheContact(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("racer", 0)
	s.contact("other", 0)
	draft := s.Draft("default", "--all")
	racing := s.Begin()
	racing.SQL(
		`select notify.push_subscribe('default', 'racer', $1, 'racer phone'), notify.set_preference('default', 'racer', $2, '{}'),
		notify.send('default', 'racer', subject => 'For racer', key => 'racer-1', send_at => now() + interval '1 year')`,
		s.push.NewBrowser().JSON(), pushOnly)
	racing.FinalizeForNextYear(draft)
	s.SQL(`select notify.remove_contact('default', 'racer')`)
	s.drain()
	racing.Commit()

	s.drain()
	apptest.Equal(t, "finding them in a dump", holds(s.dump(), "racer"), false)
	s.expectStored(apptest.Subscriptions, 0)
	s.expectStored(apptest.Preferences, 0)
	s.expectStored(apptest.Contents, 0)
}

func TestContactRemovedWhileAPushIsInFlight(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"commit", "rollback"} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			s := newPushShop(t)
			s.contact("ada", 1)
			id := s.send("ada", receipt)
			release := s.holdPushes()
			running := s.Start("drain")
			s.untilPushes(1)
			s.Until("the mail is sent", func() bool { return s.Statuses()["sent"] == 1 })

			open := s.begin(`select notify.remove_contact('default', 'ada')`)
			release()
			s.succeeds(running.Wait())
			open.do(end)
			s.drain()
			s.expect(id, "email sent", "push sent")
			s.expectStored(apptest.Contents, 0)
			s.expectRows("notify.deliveries where address is not null", map[string]int{"commit": 0, "rollback": 2}[end])
		})
	}
}

func TestTextIsErasedAlthoughSomeoneTakesTheAddressBeforeTheSweep(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	s.SQL(`select notify.send(email => 'ada@example.org', subject => 'Private', send_at => now() + '1 day')`)
	s.SQL(`select notify.remove_contact('default', 'ada')`)
	s.SQL(`select notify.upsert_contact('default', 'heir', 'ada@example.org')`)
	s.drain()
	s.expectStored(apptest.Contents, 0)
}
