package faults

import (
	"slices"
	"sync/atomic"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

// leaveOpen queues three mails, whose request Resend accepts without saying so.
func leaveOpen(app *apptest.App, resend *fakeresend.Server) {
	app.T.Helper()
	app.QueueNotifications("club", 3)
	resend.SetHook(fakeresend.Always(fakeresend.AcceptThen504))
	tryOnce(app, 1, 3)
	resend.SetHook(nil)
	wantStatuses(app, statuses{queue.Sending: 3})
}

func wantOneKeyAndBody(t *testing.T, resend *fakeresend.Server) {
	t.Helper()
	calls := resend.Calls()
	for _, call := range calls {
		if call.Key == "" || call.Key != calls[0].Key || call.Digest != calls[0].Digest {
			t.Fatalf("the calls differ in key or body: %+v", calls)
		}
	}
}

func keysUsed(resend *fakeresend.Server) int {
	keys := map[string]bool{}
	for _, call := range resend.Calls() {
		keys[call.Key] = true
	}
	return len(keys)
}

func TestAnAttemptWithNoDefiniteAnswerIsReplayedWhole(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]fakeresend.Fault{
		"dropped": fakeresend.Drop, "500": fakeresend.Error500, "503": fakeresend.Error503, "still running": fakeresend.ConflictConcurrent,
		"accepted then dropped": fakeresend.AcceptThenDrop, "accepted then 500": fakeresend.AcceptThen500, "accepted then 504": fakeresend.AcceptThen504,
		"truncated 200": fakeresend.Truncated200, "empty 200": fakeresend.Empty200,
	} {
		t.Run(name, func(t *testing.T) {
			app, resend := withResend(t)
			app.QueueNotifications("club", 3)
			resend.SetHook(fakeresend.Sequence(fault))
			tryOnce(app, 1, 3)
			wantDeliveries(app, 3, `status = 'sending' and attempts = 0`)

			app.Advance("1 minute")
			runDrain(app.With("NOTIFY_FROM", "Other <other@club.example>"), "--limit", "1")
			wantOnce(app, atResend(resend), statuses{queue.Sent: 3})
			wantOneKeyAndBody(t, resend)
			wantDeliveries(app, 3, `attempts = 1 and not maybe_duplicate`)
			apptest.Equal(t, "stored attempts", app.Count(apptest.Attempts), 0)
		})
	}
}

func TestARunStaysForItsOwnReplay(t *testing.T) {
	app, resend := withResend(t)
	app.QueueNotifications("club", 3)
	resend.SetHook(fakeresend.Sequence(fakeresend.AcceptThenDrop))
	runDrain(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 3})
}

func TestAnAttemptIsCommittedAndSealedBeforeItsRequest(t *testing.T) {
	app, resend := withResend(t)
	app.QueueNotifications("club", 3)
	held := newGate(t)
	resend.SetHook(func(fakeresend.Request) fakeresend.Fault { held.pass(); return fakeresend.None })
	process := app.Start("drain")
	held.await(app, process)

	apptest.Equal(t, "the committed key", app.AttemptKeys(), []string{resend.Calls()[0].Key})
	apptest.Equal(t, "attempts in clear", app.Unsealed(apptest.Attempts)+app.SecretsWith(apptest.Attempts, []byte("club.example")), 0)
	apptest.Equal(t, "transactions open during a send", apptest.Value[int](app,
		`select count(*) from pg_stat_activity where datname = current_database() and state = 'idle in transaction'`), 0)
	held.open()
	wantExit(app, process, 0)
}

func TestARefusedReplaySaysNothingOfTheFirstCall(t *testing.T) {
	app, resend := withResend(t)
	leaveOpen(app, resend)
	for fault, exitCode := range map[fakeresend.Fault]int{
		fakeresend.BadKey: 1, fakeresend.UnverifiedDomain: 1, fakeresend.QuotaSpent: 1, fakeresend.RateLimited: 0,
	} {
		resend.SetHook(fakeresend.Always(fault))
		app.Advance("1 hour")
		tryOnce(app, exitCode, 3)
		wantDeliveries(app, 3, `status = 'sending' and attempts = 0`)
	}
	app.Advance("1 hour")
	tryOnce(app.With("RESEND_BASE_URL", "http://127.0.0.1:1"), 1, 3)

	resend.SetHook(nil)
	drainToEnd(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 3})
	wantOneKeyAndBody(t, resend)
}

func TestAKeyThatCannotSucceedIsGivenUpForAFreshOne(t *testing.T) {
	t.Parallel()
	for name, faults := range map[string][]fakeresend.Fault{
		"a cached 500":          {fakeresend.Error500Cached, fakeresend.None},
		"a second 500":          {fakeresend.AcceptThen500, fakeresend.Error503, fakeresend.Error500},
		"a conflicting payload": {fakeresend.AcceptThen504, fakeresend.ConflictPayload},
	} {
		t.Run(name, func(t *testing.T) {
			app, resend := withResend(t)
			app.QueueNotifications("club", 3)
			resend.SetHook(fakeresend.Sequence(faults...))
			for range faults {
				tryOnce(app, 1, 3)
				app.Advance("1 minute")
			}
			wantOneKeyAndBody(t, resend)
			wantDeliveries(app, 3, `status = 'pending' and attempts = 0 and maybe_duplicate`)

			runDrain(app)
			wantDeliveries(app, 3, `status = 'sent' and attempts = 1 and maybe_duplicate`)
			apptest.Equal(t, "keys: the first, and one for each later request", keysUsed(resend), 1+len(resend.Calls())-len(faults))
			mails := resend.Mails()[resend.Count()-3:]
			apptest.Equal(t, "a probe went first, alone", mails[0].Key != mails[1].Key, true)
			audit(app, atResend(resend))
		})
	}
}

func TestAnAttemptIsReplayedOnlyWhileItsKeyHolds(t *testing.T) {
	t.Parallel()
	for age, repeats := range map[string]int{"22 hours 50 minutes": 0, "23 hours": 3} {
		t.Run(age, func(t *testing.T) {
			app, resend := withResend(t)
			leaveOpen(app, resend)
			app.Advance(age)
			runDrain(app)
			wantStatuses(app, statuses{queue.Sent: 3})
			apptest.Equal(t, "repeats", audit(app, atResend(resend)), repeats)
			wantDeliveries(app, repeats, `maybe_duplicate and attempts = 2`)
		})
	}
}

func TestAChangeOfMailerSendsOpenAttemptsAgain(t *testing.T) {
	app, resend := withResend(t)
	leaveOpen(app, resend)
	relay := app.UseSMTP(fakesmtp.Config{})
	app.Advance("1 minute")
	runDrain(app)
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 3})
	wantDeliveries(app, 3, `maybe_duplicate and attempts = 2`)
}

func TestAnOpenAttemptOutweighsAnOptOutForTenMinutes(t *testing.T) {
	t.Parallel()
	for age, want := range map[string]struct {
		statuses
		repeats int
	}{
		"5 minutes":  {statuses{queue.Sent: 3}, 0},
		"10 minutes": {statuses{queue.Sent: 2, queue.Skipped: 1}, 2},
	} {
		t.Run(age, func(t *testing.T) {
			app, resend := withResend(t)
			leaveOpen(app, resend)
			app.OK("suppression", "add", apptest.Address("club", 2))
			app.Advance(age)
			runDrain(app)
			wantStatuses(app, want.statuses)
			apptest.Equal(t, "repeats", audit(app, atResend(resend)), want.repeats)
		})
	}
}

func TestARefusedRequestIsSplitUntilTheCulpritStandsAlone(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]fakeresend.Config{
		"refusals cached": {CacheRefusals: true}, "refusals forgotten": {},
		"no permissive mode": {NoPermissive: true}, "neither": {CacheRefusals: true, NoPermissive: true},
	} {
		t.Run(name, func(t *testing.T) {
			app := unpaced(t)
			resend := app.UseResend(config)
			app.QueueNotifications("club", 100)
			resend.Refuse(apptest.Address("club", 37))
			runDrain(app)

			wantOnce(app, atResend(resend), statuses{queue.Sent: 99, queue.Failed: 1})
			wantDeliveries(app, 1, `status = 'failed' and address like 'u0000037@%' and reason like '%Invalid%'`)
			wantDeliveries(app, 100, `attempts = 1 and not maybe_duplicate`)
			apptest.Equal(t, "keys", keysUsed(resend), len(resend.Calls()))
		})
	}
}

func TestARefusedReplayIsSplitToo(t *testing.T) {
	app, resend := withResend(t)
	app.QueueNotifications("club", 8)
	resend.Refuse(apptest.Address("club", 3))
	resend.SetHook(fakeresend.Sequence(fakeresend.Error503))
	tryOnce(app, 1, 8)
	drainToEnd(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 7, queue.Failed: 1})
	wantDeliveries(app, 8, `attempts = 1 and not maybe_duplicate`)
}

func TestThePartsOfARefusedReplayYieldToAnOptOut(t *testing.T) {
	app, resend := withResend(t)
	app.QueueNotifications("club", 8)
	resend.Refuse(apptest.Address("club", 3))
	resend.SetHook(fakeresend.Sequence(fakeresend.Error503))
	tryOnce(app, 1, 8)
	app.OK("suppression", "add", apptest.Address("club", 5))
	drainToEnd(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 6, queue.Failed: 1, queue.Skipped: 1})
	wantDeliveries(app, 0, `maybe_duplicate`)
}

// Halves are merged again by the next run, so a run with few requests must get to the bottom of one.
func TestSplittingReachesACulpritWithinNineRequests(t *testing.T) {
	app := unpaced(t)
	resend := app.UseResend(fakeresend.Config{NoPermissive: true})
	app.QueueNotifications("club", 100)
	var everyone []string
	for n := 1; n <= 100; n++ {
		everyone = append(everyone, apptest.Address("club", n))
	}
	resend.Refuse(everyone...)
	var requests atomic.Int64
	held := newGate(t)
	resend.SetHook(func(r fakeresend.Request) fakeresend.Fault {
		if len(r.Mails) == 1 {
			held.pass()
		}
		requests.Add(1)
		return fakeresend.None
	})
	held.await(app, app.Start("drain", "--concurrency", "1"))
	if before := requests.Load(); before > 8 {
		t.Errorf("%d requests came before the first with a single mail", before)
	}
}

func TestAnAttemptThatHasNotLeftYetYieldsToACancel(t *testing.T) {
	app := unpaced(t)
	resend := app.UseResend(fakeresend.Config{RetryAfter: 4})
	batch := app.QueueBatch("club", 200)
	// The 429 comes while the second attempt is being committed, which then has to wait with it.
	awaitSecond := app.CancelBatchesInSecondAttempt()
	resend.SetHook(func(r fakeresend.Request) fakeresend.Fault {
		if !slices.ContainsFunc(r.Mails, func(m fakeresend.Mail) bool { return m.To[0] == apptest.Address("club", 1) }) {
			return fakeresend.None
		}
		awaitSecond()
		return fakeresend.RateLimited
	})
	runDrain(app)
	apptest.Equal(t, "mails sent after the cancel", resend.Count(), 0)
	apptest.Equal(t, "cancelled", apptest.JSON[struct{ Cancelled int }](app, "batch", "show", batch).Cancelled, 200)
}

func TestAReplayUnderAnotherAccountsKeyIsMarked(t *testing.T) {
	app, resend := withResend(t)
	leaveOpen(app, resend)
	other := app.UseResend(fakeresend.Config{APIKey: "re_another_team"})
	app.Advance("1 minute")
	runDrain(app)
	wantOnce(app, atResend(other), statuses{queue.Sent: 3})
	wantDeliveries(app, 3, `maybe_duplicate`)
}

func TestAGivenUpAttemptObeysMaxAttempts(t *testing.T) {
	app, resend := withResend(t)
	leaveOpen(app, resend)
	app.Advance("23 hours")
	runDrain(app, "--max-attempts", "1")
	wantOnce(app, atResend(resend), statuses{queue.Failed: 3})
	wantDeliveries(app, 3, outOfAttempts)
}
