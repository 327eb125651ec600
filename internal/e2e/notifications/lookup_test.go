package notifications

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store"
)

func TestAListingWithALimitIsTheStartOfTheView(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.QueueNotifications("early", 3)
	s.QueueBatch("acme", 30)
	s.drain()
	s.QueueNotifications("acme", 9)
	s.SQL(`select notify.send('acme', email => 'a@example.org', subject => 'Hi', key => 'k'); select notify.cancel('acme', 'k')`)
	s.QueueBatch("other", 600)
	s.SQL(`select notify.remove_contact('other', 'u7')`)

	for filter, condition := range map[string]string{
		"": "true", "--tenant early": "tenant = 'early'", "--tenant acme": "tenant = 'acme'", "--batch 1": "batch_id = 1",
		"--status sent": "status = 'sent'", "--status pending": "status = 'pending'", "--status cancelled": "status = 'cancelled'",
	} {
		all := apptest.Column[int64](s.App, `select id from notify.deliveries where `+condition+` order by id desc`)
		apptest.Equal(t, filter+" matches several", len(all) > 1, true)
		for _, limit := range []int{1, 11, 620} {
			var listed []int64
			args := append([]string{"delivery", "list", "--limit", strconv.Itoa(limit)}, strings.Fields(filter)...)
			for _, delivery := range apptest.List[store.Delivery](s.App, args...) {
				listed = append(listed, delivery.ID)
			}
			if want := all[:min(limit, len(all))]; !slices.Equal(listed, want) {
				t.Errorf("%v lists %v, want %v", args, listed, want)
			}
		}
	}
}

func TestBatchStatusPutsAnOptOutDownToTheLastBatchBeforeIt(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.QueueBatch("acme", 3)
	s.drain()
	s.SQL(`select notify.set_unsubscribed('acme', $1)`, apptest.Address("acme", 1))
	s.OK("batch", "finalize", s.Draft("acme", "--all"), "--yes")
	s.drain()
	s.SQL(`select notify.set_unsubscribed('acme', a) from unnest(array[$1, $2]) a`, apptest.Address("acme", 2), apptest.Address("acme", 3))
	s.SQL(`select notify.set_unsubscribed('other', $1)`, apptest.Address("acme", 2))

	figures := apptest.Column[string](s.App, `select concat_ws(' ', id, status, sent, skipped, unsubscribed) from notify.batch_status`)
	sameItems(t, "figures", figures, []string{"1 completed 3 0 1", "2 completed 2 1 2"})
}

func TestATenantsZoneGetsItsCapitalsAndTheCallerKeepsItsOwn(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	caller := s.begin(`set local timezone = 'Asia/Tokyo'`)
	zones := []string{"America/Port_of_Spain", "UTC", "Etc/GMT+5"}
	for i, zone := range zones {
		caller.do(`select notify.set_tenant($1, time_zone => $2)`, fmt.Sprint("t", i), strings.ToLower(zone))
	}
	sameItems(t, "the caller's zone", caller.column(`select current_setting('timezone')`), []string{"Asia/Tokyo"})
	caller.do(`commit`)
	for i, zone := range zones {
		apptest.Equal(t, "the tenant's zone", s.TimeZone(fmt.Sprint("t", i)), zone)
	}
}

// receive waits for such a mail's record. Otherwise it would ignore the bounce.
func TestABatchsMailThatTheRelayHasNotAnsweredIsBeingSent(t *testing.T) {
	t.Parallel()
	s := newShop(t).with("NOTIFY_RATE", "0")
	relay := s.UseSMTP(fakesmtp.Config{})
	// A run's first claims are too few to be bundled.
	const answered = 200
	var mails atomic.Int64
	relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		isLast := e.Step == fakesmtp.Dot && mails.Add(1) > answered
		return fakesmtp.Action{Keep: isLast, Hang: isLast}
	})
	s.QueueBatch("acme", 1000)
	s.Start("drain", "--concurrency", "1")
	s.Until("the relay keeps the drain waiting", func() bool { return relay.Count() > answered })
	mail, err := relay.Mails()[answered].Parse()
	s.check(err)
	db, err := store.Connect(t.Context(), s.Env["DATABASE_URL"])
	s.check(err)
	defer db.Close()

	for reference, want := range map[string]bool{mail.Header.Get("Message-ID"): true, "abc-5000-def": false} {
		beingSent, err := db.IsBeingSent(t.Context(), []string{reference})
		s.check(err)
		apptest.Equal(t, reference, beingSent, want)
	}
}
