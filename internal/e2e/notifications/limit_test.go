package notifications

import (
	"fmt"
	"testing"

	"notifyctl/internal/health"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/store/queue"
)

func (s shop) sentBy(tenant string) int64 {
	return s.id(`select count(*) from notify.deliveries where tenant = $1 and status = 'sent' and channel = 'email'`, tenant)
}

func TestTheDailyLimitHoldsMailUntilTheNextDay(t *testing.T) {
	t.Parallel()
	s := newShop(t).with("NOTIFY_RATE", "0")
	s.UseResend(fakeresend.Config{})
	s.QueueNotifications("acme", 150)
	s.QueueBatch("acme", 400)
	s.QueueNotifications("other", 300)
	s.OK("tenant", "set", "acme", "--daily-limit", "220", "--time-zone", "Asia/Kathmandu")
	drains := []*apptest.Process{s.Start("drain", "--window", "30"), s.Start("drain", "--window", "30")}
	for _, running := range drains {
		s.succeeds(running.Wait())
	}
	s.drain()
	apptest.Equal(t, "sent by the tenant", s.sentBy("acme"), 220)
	apptest.Equal(t, "sent by the other", s.sentBy("other"), 300)

	s.SQL(`select notify.send('acme', 'u1', subject => u::text, urgent => u) from unnest('{true,false}'::boolean[]) u`)
	apptest.Equal(t, "scanned", s.drain().Scanned, 1)
	report := apptest.JSON[health.Report](s.App, "status", "--max-age", "1ms")
	apptest.Equal(t, "due", report.Due, 0)
	apptest.Equal(t, "held", report.HeldTenants[0].Held, 331)
	apptest.Equal(t, "until", report.HeldTenants[0].Until.UTC().Format("15:04"), "18:15")
	apptest.Contains(t, s.OK("status"), "daily limit of 220; 331 e-mails held")

	s.OK("tenant", "set", "acme", "--daily-limit", "230")
	s.drain()
	apptest.Equal(t, "sent under a higher limit", s.sentBy("acme"), 231)
	s.Advance("1 day")
	s.drain()
	apptest.Equal(t, "sent by the next day", s.sentBy("acme"), 461)
	s.OK("tenant", "set", "acme", "--daily-limit", "0")
	s.drain()
	apptest.Equal(t, "sent without a limit", s.sentBy("acme"), 552)
}

func TestWhatDidNotLeaveUsesNoneOfTheDailyLimit(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.OK("tenant", "set", "default", "--daily-limit", "3")
	var last int64
	for n := range 5 {
		s.contact(fmt.Sprint("u", n), 1)
		last = s.send(fmt.Sprint("u", n), mailFirst)
	}
	s.with("NOTIFY_MAILER", "smtp://127.0.0.1:1").Exit(1, "drain")
	s.UnscheduleFallbacks()
	s.Advance("1 minute")
	s.drain()
	s.expectMailTo("u0", "u1", "u2")

	s.send("u0", pushOnly)
	s.Advance("10 minutes")
	s.drain()
	s.expect(last, "email pending", "push deferred")
	apptest.Equal(t, "sent", s.Statuses()[queue.Sent], 4)
}
