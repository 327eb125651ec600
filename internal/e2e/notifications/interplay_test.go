package notifications

import (
	"fmt"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

func TestASharedAddressGoesToWhoeverHasNoOtherChannel(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("home", 1)
	s.SQL(`select notify.upsert_contact('default', 'partner', 'home@example.org')`)
	s.OK("batch", "finalize", s.Draft("default", "--all", "--kind", pushFirst), "--expect-count", "2")
	s.drain()
	s.expectMailTo("home")
	apptest.Equal(t, "pushes", s.push.Count(), 1)
}

func TestARetriedFallbackDoesNotWaitForItsFirstStepAgain(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	resend := s.UseResend(fakeresend.Config{})
	s.contact("ann", 1)[0].SetAction(fakepush.Action{Status: 429, RetryAfter: "20000"})
	resend.Refuse("ann@example.org")
	id := s.send("ann", pushFirst)
	s.drain()
	s.Advance("6 minutes")
	s.drain()
	s.expect(id, "push pending", "email failed")

	resend.Refuse()
	s.OK("delivery", "retry", "--status", "failed", "--yes")
	s.drain()
	s.expect(id, "push skipped fallback_not_needed", "email sent")
}

func TestAFirstStepIsNotRetriedOnceItsFallbackIsDue(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.UseResend(fakeresend.Config{}).SetHook(fakeresend.Always(fakeresend.BadKey))
	s.contact("ann", 1)[0].SetStatus(403)
	id := s.send("ann", pushFirst)
	s.Exit(1, "drain")
	s.refuses(s.Run("delivery", "retry", fmt.Sprint(id)), 3, "another channel took over")
	s.expect(id, "push failed", "email pending")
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
	s.check(running.Kill())

	farewell := apptest.Value[int64](s.App, send, "farewell")
	s.drain("--rate", "0")
	s.expect(first, "email sent")
	s.expect(held, "email cancelled contact_removed")
	s.expect(farewell, "email sent")
	apptest.Equal(t, "mails", relay.Count(), 2)
	s.expectRows("notify.deliveries where address is not null or key is not null", 1)
	s.expectStored(apptest.Erasures, 0)
}

func TestAnOutageThatLeavesOnlyFutureWorkIsOver(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.UseResend(fakeresend.Config{}).SetHook(fakeresend.Always(fakeresend.BadKey))
	s.SQL(`select notify.send(email => 'ann@example.org', subject => 'Now', expires_at => now() + '10 minutes'),
		notify.send(email => 'bo@example.org', subject => 'Later', send_at => now() + '30 days')`)
	s.Exit(1, "drain")
	s.Exit(1, "status")

	s.Advance("1 hour")
	apptest.Equal(t, "skipped", s.drain().Skipped, 1)
	s.OK("status")
}
