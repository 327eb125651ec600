package notifications

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
)

// declare makes these entries of a kinds file the kinds of the app "club".
func (s shop) declare(entries ...string) {
	s.T.Helper()
	file := "app: club\nkinds:\n"
	for _, entry := range entries {
		file += "  - {" + entry + "}\n"
	}
	s.OK("kind", "sync", s.Write("kinds.yaml", file))
}

// quietAround is a kind's entry for quiet hours from an hour before a moment until an hour after it, in Kathmandu.
func quietAround(moment time.Time) (entry string, end time.Time) {
	local := moment.In(time.FixedZone("", (5*60+45)*60)).Truncate(time.Minute)
	end = local.Add(time.Hour)
	return fmt.Sprintf(`quiet_hours: "%s-%s"`, local.Add(-time.Hour).Format("15:04"), end.Format("15:04")), end
}

func (s shop) livesIn(contact, zone string) {
	s.T.Helper()
	s.SQL(`select notify.upsert_contact('default', $1, attributes => jsonb_build_object('time_zone', $2::text))`, contact, zone)
}

func (s shop) expectDue(condition string, want time.Time) {
	s.T.Helper()
	if got := apptest.Value[time.Time](s.App, `select due_at from notify.deliveries where `+condition); !got.Equal(want) {
		s.T.Errorf("%s: due at %v, want %v", condition, got.UTC(), want.UTC())
	}
}

func TestWhenQuietHoursEnd(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	for _, c := range []struct{ why, hours, zone, at, want string }{
		{"before midnight", "22:00 08:00", "Europe/Berlin", "2027-01-10 22:00+01", "2027-01-11 08:00+01"},
		{"after midnight", "22:00 08:00", "Europe/Berlin", "2027-01-11 07:59:59+01", "2027-01-11 08:00+01"},
		{"at the end", "22:00 08:00", "Europe/Berlin", "2027-01-11 08:00+01", ""},
		{"by day", "12:00 14:00", "UTC", "2027-01-11 13:00Z", "2027-01-11 14:00Z"},
		{"a short night", "22:00 08:00", "Europe/Berlin", "2027-03-27 23:00+01", "2027-03-28 08:00+02"},
		{"a long night", "22:00 08:00", "Europe/Berlin", "2027-10-30 23:00+02", "2027-10-31 08:00+01"},
		{"a skipped end", "22:00 02:30", "Europe/Berlin", "2027-03-28 01:00+01", "2027-03-28 03:30+02"},
		{"a repeated end", "22:00 02:30", "Europe/Berlin", "2027-10-31 02:10+02", "2027-10-31 02:30+01"},
		{"45 minutes", "22:00 08:00", "Asia/Kathmandu", "2027-01-10 16:15Z", "2027-01-11 02:15Z"},
		{"just before, 45 minutes", "22:00 08:00", "Asia/Kathmandu", "2027-01-10 16:14Z", ""},
	} {
		at := apptest.Value[time.Time](s.App, `select $1::text::timestamptz`, c.at)
		got := s.QuietEnd(c.hours[:5], c.hours[6:], c.zone, at)
		want := apptest.Value[*time.Time](s.App, `select nullif($1, '')::timestamptz`, c.want)
		apptest.Equal(t, c.why, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestQuietHoursAndCalendarsAgreeWithTheClocks(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			name := rapid.SampledFrom([]string{"Europe/Berlin", "America/New_York", "Pacific/Chatham", "Australia/Lord_Howe"}).
				Draw(t, "zone")
			zone, _ := time.LoadLocation(name)
			_, change := time.Date(2024, time.Month(rapid.IntRange(1, 12).Draw(t, "month")), 1, 0, 0, 0, 0, zone).ZoneBounds()
			at := change.Add(time.Duration(rapid.IntRange(-100, 100).Draw(t, "quarters")) * 15 * time.Minute)
			clock := func(t time.Time) string { return t.In(zone).Format("15:04") }
			// These are never skipped or repeated.
			times := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"00:00", "05:15", "08:00", "22:00"}), 2, 2, rapid.ID).
				Draw(t, "times")
			from, until := times[0], times[1]
			next := at.Add(15 * time.Minute)
			for clock(next) != until {
				next = next.Add(15 * time.Minute)
			}
			isQuiet := (clock(at) >= from) == (clock(at) < until) == (from < until)

			end := s.QuietEnd(from, until, name, at)
			if (end != nil) != isQuiet || isQuiet && !end.Equal(next) {
				t.Fatalf("%s-%s at %v ends at %v", from, until, at, end)
			}
			weekday := rapid.IntRange(1, 7).Draw(t, "weekday")
			for clock(next) != until || int(next.In(zone).Weekday()) != weekday%7 {
				next = next.Add(15 * time.Minute)
			}
			if got := s.NextClockTime(until, weekday, name, at); !got.Equal(next) {
				t.Fatalf("day %d at %s after %v is %v, want %v", weekday, until, at, got, next)
			}
		}
	})
}

func TestQuietHoursHoldNotificationsAndBatches(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	quiet, end := quietAround(time.Now())
	s.declare("key: news, recommended: [email], "+quiet, "key: alarm, urgent: true, recommended: [email], "+quiet)
	s.OK("tenant", "set", "default", "--time-zone", "Asia/Kathmandu")
	for contact, zone := range map[string]string{"asleep": "", "lost": "Mars/Olympus", "awake": "UTC"} {
		s.contact(contact, 0)
		s.livesIn(contact, zone)
		s.send(contact, "club.news")
	}
	apptest.Contains(t, s.OK("contact", "show", "lost"), `Asia/Kathmandu, because "Mars/Olympus" is not`)
	s.SQL(`select notify.send(contact => 'asleep', kind => 'club.news', subject => 'Urgent', urgent => true)`)
	scheduled := s.id(`select notify.send(contact => 'asleep', kind => 'club.news', subject => 'Scheduled', send_at => now() + '1 ms')`)
	for _, kind := range []string{"club.news", "club.alarm"} {
		s.OK("batch", "finalize", s.Draft("default", "--contact", "asleep", "--contact", "awake", "--kind", kind), "--yes")
	}
	s.drain()
	s.expectMailTo("awake", "awake", "awake", "asleep", "asleep")
	s.expectDue(`contact = 'lost'`, end)
	s.expectDue(fmt.Sprint(`id = `, scheduled), end)
	s.expectDue(`batch_id = 1 and contact = 'asleep'`, end)
	apptest.Contains(t, s.OK("status", "--max-age", "1ms"), "0 due")

	quiet, _ = quietAround(time.Now().Add(-2 * time.Hour))
	s.declare("key: news, recommended: [email], " + quiet)
	s.Advance("1 hour")
	s.SQL(`select notify.upsert_contact('default', 'asleep', 'moved@example.org')`)
	s.drain()
	s.expectMailTo("awake", "awake", "awake", "asleep", "asleep", "lost", "moved", "moved", "moved")
}

func TestARetryAndItsFallbackWaitOutQuietHours(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 1)
	s.livesIn("ada", "Asia/Kathmandu")
	s.declare("key: news, recommended: [push, email]")
	s.push.SetHook(func(*fakepush.Browser) fakepush.Action { return fakepush.Action{Status: 503} })
	notification := s.send("ada", "club.news")
	s.OK("batch", "finalize", s.Draft("default", "--all", "--kind", "club.news"), "--yes")
	s.Run("drain", "--limit", "2")
	tried := s.push.Requests()
	apptest.Equal(t, "tries", tried, 2)

	quiet, end := quietAround(time.Now())
	s.declare("key: news, recommended: [push, email], " + quiet)
	s.push.SetHook(nil)
	s.Advance("10 minutes")
	s.drain()
	apptest.Equal(t, "tries", s.push.Requests(), tried)
	for _, message := range []string{"batch_id is null", "batch_id = 1"} {
		s.expectDue(message+` and channel = 'push'`, end)
		s.expectDue(message+` and channel = 'email'`, end.Add(5*time.Minute))
	}

	s.declare("key: news, recommended: [push, email]")
	s.Advance("1 hour")
	s.drain()
	s.expect(notification, "push sent", "email skipped fallback_not_needed")
	s.expectMailTo()
}

func TestAnOpenAttemptWaitsOutQuietHoursAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t).with("NOTIFY_RATE", "0")
	resend := s.UseResend(fakeresend.Config{})
	s.contact("ada", 0)
	s.livesIn("ada", "Asia/Kathmandu")
	s.declare("key: news, recommended: [email]")
	notification := s.send("ada", "club.news")
	resend.SetHook(fakeresend.Always(fakeresend.AcceptThen504))
	s.Run("drain", "--limit", "1")
	resend.SetHook(nil)
	calls := len(resend.Calls())

	quiet, _ := quietAround(time.Now())
	s.declare("key: news, recommended: [email], " + quiet)
	s.Advance("30 minutes")
	s.drain()
	apptest.Equal(t, "requests", len(resend.Calls()), calls)
	apptest.Contains(t, s.Run("status").Stdout, "email  0 due")

	s.declare("key: news, recommended: [email]")
	s.drain()
	s.expect(notification, "email sent")
	apptest.Equal(t, "mails", resend.Count(), 1)
}

func TestABadPeriodOrWindowIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	for _, bad := range []string{
		"digest: 10", "digest: 0s", "digest: daily", "digest: daily 25:00", "digest: mon 08:00 Mars/Olympus",
		"digest: [10m]", "digest: 400d",
		"quiet_hours: 22-8", "quiet_hours: 08:00-08:00", "quiet_hours: 22:00-08:00 Mars/Olympus", "quiet_hours: true",
	} {
		file := s.Write("kinds.yaml", "app: club\nkinds:\n  - key: news\n    recommended: [email]\n    "+bad+"\n")
		s.refuses(s.Run("kind", "sync", file), 2, "line 5: "+bad[:6])
	}
	s.expectRows("notify.kinds where app = 'club'", 0)
}

func TestACanaryDoesNotWaitForThoseInQuietHours(t *testing.T) {
	t.Parallel()
	// Half are in the canary, so that it holds some of the sleepers for certain.
	const people, asleep = 600, 30
	s := newShop(t).with("NOTIFY_RATE", "0")
	resend := s.UseResend(fakeresend.Config{})
	quiet, _ := quietAround(time.Now())
	s.declare("key: news, recommended: [email], " + quiet)
	s.SQL(`select count(notify.upsert_contact('default', 'u' || n, n || '@example.org',
		attributes => jsonb_build_object('time_zone', case when n <= $2 then 'Asia/Kathmandu' end))) from generate_series(1, $1::integer) n`,
		people, asleep)
	s.OK("batch", "finalize", s.Draft("default", "--all", "--kind", "club.news"), "--yes", "--canary", fmt.Sprint(people/2), "--hold", "30m")
	s.drain()
	if sent := resend.Count(); sent > people/2 || sent < people/2-asleep {
		t.Errorf("the canary had %d mails", sent)
	}
	s.Advance("31 minutes")
	s.drain()
	apptest.Equal(t, "mails after the hold", resend.Count(), people-asleep)
}
