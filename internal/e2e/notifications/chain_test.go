package notifications

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"notifyctl/internal/health"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
)

func TestMailGoesOnlyWherePushCannotReach(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	live := s.contact("live", 2)
	s.contact("gone", 1)[0].SetStatus(http.StatusGone)
	s.contact("half", 2)[0].SetStatus(http.StatusNotFound)
	s.contact("none", 0)
	toLive, toGone, toHalf, toNone := s.send("live", pushFirst), s.send("gone", pushFirst), s.send("half",
		pushFirst), s.send("none", pushFirst)
	s.expect(toLive, "push pending", "push pending", "email deferred")

	s.drain()
	s.expect(toLive, "push sent", "push sent", "email skipped fallback_not_needed")
	s.expect(toGone, "push failed", "email sent")
	s.expect(toHalf, "push failed", "push sent", "email skipped fallback_not_needed")
	s.expect(toNone, "email sent")
	s.expectMailTo("gone", "none")
	for _, browser := range live {
		apptest.Equal(t, "pushes to a live browser", len(browser.Messages()), 1)
	}
	sameItems(t, "browsers kept", apptest.Column[string](s.App, `select contact from notify.browsers`), []string{"live", "live", "half"})
}

func TestRequiredMailGoesBesidePush(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 1)
	s.SQL(`select notify.set_unsubscribed('default', 'ada@example.org')`)
	id := s.send("ada", receipt)
	s.drain()
	s.expect(id, "email sent", "push sent")
}

func TestPushIsTheFallbackOfRefusedMail(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.UseResend(fakeresend.Config{}).Refuse("bob@example.org")
	s.contact("ada", 1)
	s.contact("bob", 2)
	toAda, toBob := s.send("ada", mailFirst), s.send("bob", mailFirst)
	s.drain("--rate", "0")
	s.expect(toAda, "email sent", "push skipped fallback_not_needed")
	s.expect(toBob, "email failed", "push sent", "push sent")
}

func TestBatchWithAKindFollowsTheChain(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	browser := s.contact("live", 1)[0]
	s.contact("gone", 1)[0].SetStatus(http.StatusGone)
	s.contact("none", 0)
	id := s.Draft("default", "--all", "--kind", pushFirst)
	s.OK("batch", "finalize", id, "--yes")
	s.drain()

	type counts struct {
		Status       string
		Sent, Failed int
	}
	apptest.Equal(t, "the batch", apptest.JSON[counts](s.App, "batch", "show", id), counts{"completed", 3, 0})
	s.expectMailTo("gone", "none")
	if got := browser.Messages(); len(got) != 1 || got[0].Title != "Closed on Friday" ||
		strings.Contains(string(got[0].Payload), "workshop") {
		t.Errorf("pushed %+v, want the subject alone", got)
	}
}

func TestTwoDrainsFailingTheLastBrowsersReleaseOneMail(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	for _, browser := range s.contact("ada", 2) {
		browser.SetStatus(http.StatusGone)
	}
	id := s.send("ada", pushFirst)
	release := s.holdPushes()
	first, second := s.Start("drain", "--limit", "1"), s.Start("drain", "--limit", "1")
	s.untilPushes(2)

	// Each drain is stopped with its failure written but not committed, so neither can see the other's.
	gate := s.LockChains()
	release()
	s.Until("both drains are recording", func() bool { return s.WaitingForLocks() == 2 })
	gate.Commit()
	s.succeeds(first.Wait())
	s.succeeds(second.Wait())

	s.drain()
	s.expect(id, "push failed", "push failed", "email sent")
	s.expectMailTo("ada")
}

// expectFallbackInFiveMinutes goes by the due time, since a slow machine may add any time to a wait.
func (s shop) expectFallbackInFiveMinutes(id int64) {
	s.T.Helper()
	s.expect(id, "push pending", "email deferred")
	s.expectRows(`notify.deliveries where channel = 'email' and due_at between created_at + '5 minutes' and now() + '5 minutes'`, 1)
}

func TestFallbackGoesFiveMinutesAfterTheFirstTry(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	browser := s.contact("ada", 1)[0]
	browser.SetAction(fakepush.Action{Status: http.StatusTooManyRequests, RetryAfter: "170"})
	id := s.send("ada", pushFirst)
	s.Advance("1 hour")
	s.expect(id, "push pending", "email deferred")

	s.drain()
	s.expectFallbackInFiveMinutes(id)
	s.Advance("3 minutes")
	apptest.Equal(t, "retries in the second run", s.drain().Retried, 1)
	s.Advance("2 minutes")
	s.drain()
	s.expect(id, "push skipped fallback_not_needed", "email sent")
	s.expectMailTo("ada")
}

func TestFallbackGoesFiveMinutesAfterPushIsFoundUnavailable(t *testing.T) {
	t.Parallel()
	s := newPushShop(t).with("NOTIFY_VAPID_SUBJECT", "mailto:ops@localhost")
	s.contact("ada", 1)
	id := s.send("ada", pushFirst)
	s.refuses(s.Run("drain"), 1, "push is unavailable", "NOTIFY_VAPID_SUBJECT")
	s.expectFallbackInFiveMinutes(id)

	s.Advance("5 minutes")
	s.Run("drain")
	s.expect(id, "push skipped fallback_not_needed", "email sent")
	apptest.Equal(t, "requests with a bad subject", s.push.Requests(), 0)
}

func TestPushServiceThatRefusesEverything(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.push.SetHook(func(*fakepush.Browser) fakepush.Action {
		return fakepush.Action{Status: http.StatusForbidden, Body: "BadJwtToken"}
	})
	var people []string
	for i := range 25 {
		people = append(people, "u"+strconv.Itoa(i))
		s.contact(people[i], 1)
		s.send(people[i], pushFirst)
	}
	s.drain()
	s.expectMailTo(people...)
	s.expectRows("notify.browsers", len(people))
	report := apptest.Decode[health.Report](s.App, s.Exit(1, "status", "--json").Stdout)[0]
	if problems := strings.Join(report.Problems, "\n"); !strings.Contains(problems, "push") ||
		!strings.Contains(problems, "403: BadJwtToken") {
		t.Errorf("status says %q", problems)
	}
}

func TestSilentPushServiceHoldsUpNoMail(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 40)
	s.send("ada", pushOnly)
	release := s.holdPushes()
	running := s.Start("drain")
	s.untilPushes(1)

	s.QueueNotifications("default", 20)
	s.Until("the mail is sent", func() bool { return s.Statuses()["sent"] == 20 })
	apptest.Equal(t, "pushes answered meanwhile", s.push.Count(), 0)
	release()
	s.succeeds(running.Wait())
}

func TestMailAloneNeedsNoPushSetting(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	id := s.send("ada", pushFirst)
	apptest.Equal(t, "the drain's complaints", s.Exit(0, "drain").Stderr, "")
	s.expect(id, "email sent")
	s.OK("status")
}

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
