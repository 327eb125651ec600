package notifications

import (
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
)

func TestABatchStartsOnEachRecipientsOwnClock(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Import("default", 1200)
	s.OK("tenant", "set", "default", "--time-zone", "Europe/Berlin")
	s.SQL(`select notify.upsert_contact('default', 'u' || n, attributes => jsonb_build_object('time_zone',
		('{Asia/Kathmandu,America/New_York,Mars/Olympus}'::text[])[n])) from generate_series(1, 3) n`)
	expectStarts := func(starts ...string) {
		t.Helper()
		for i, contact := range []string{"u1", "u2", "u3"} {
			start, err := time.Parse(time.DateTime, starts[i]+":00")
			s.check(err)
			s.expectDue(`contact = '`+contact+`'`, start)
		}
	}

	batch := s.Draft("default", "--all")
	s.refuses(s.Run("batch", "finalize", batch, "--yes", "--at", "2020-07-01 09:00 local"), 2, "has passed")
	s.refuses(s.Run("batch", "finalize", batch, "--yes", "--at", "2036-07-01 09:00 local", "--canary", "5"), 2, "canary")
	for range 2 {
		s.OK("batch", "finalize", batch, "--yes", "--at", "2036-07-01 09:00 local", "--spread", "30m")
	}
	s.refuses(s.Run("batch", "finalize", batch, "--yes", "--at", "2036-07-01 09:00 UTC"), 3, "09:00:00 local")
	expectStarts("2036-07-01 03:15", "2036-07-01 13:00", "2036-07-01 07:00")
	s.expectRows(`notify.deliveries where due_at between '2036-07-01 07:00Z' and '2036-07-01 07:15Z'::timestamptz - interval '0.1 s'`, 599)

	s.OK("batch", "reschedule", batch, "--at", "2036-07-02 12:00 UTC")
	s.expectRows(`notify.deliveries where due_at between '2036-07-02 12:00Z' and '2036-07-02 12:30Z'`, 1200)
	s.OK("batch", "reschedule", batch, "--at", "2036-03-30 02:30 local")
	expectStarts("2036-03-29 20:45", "2036-03-30 06:30", "2036-03-30 01:30")

	s.OK("batch", "reschedule", batch, "--at", time.Now().UTC().Format(time.DateTime)+" local")
	s.Advance("30 minutes")
	s.drain()
	s.expectRows(`notify.deliveries where status = 'sent'`, 1199)
	apptest.Contains(t, s.OK("status"), "0 due")
	s.Advance("5 hours")
	apptest.Equal(t, "sent to the west", s.drain().Sent, 1)
}
