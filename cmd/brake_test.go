package cmd_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store"
)

type shownBatch struct {
	store.Batch
	store.Results
}

func TestARelayThatKnowsNobodyTripsTheBrakeAndOneCommandUndoesIt(t *testing.T) {
	a := install(t)
	relay := a.UseSMTP(fakesmtp.Config{})
	relay.SetHook(fakesmtp.Always(fakesmtp.RcptTo, fakesmtp.UnknownUser()))
	batch := a.QueueBatch("default", 3000)
	run(a, "suppression add other@example.org")
	a.Run(words("drain --rate 0 --window 100")...)

	stopped := get[shownBatch](a, "batch show", batch)
	if stopped.Status != store.BatchPaused || stopped.Bounced != stopped.Failed || stopped.Bounced < 20 || stopped.Bounced > 1000 {
		t.Fatalf("got %+v", stopped)
	}
	apptest.Contains(t, a.Exit(1, "status").Stdout, "paused itself", "hard-bounced")
	apptest.Equal(t, "listed", len(rows[store.Delivery](a, "batch recipients --status bounced", batch)), int(stopped.Bounced))
	apptest.Equal(t, "undone", get[store.Undone](a, "suppression remove --batch", batch).Removed, stopped.Bounced)
	apptest.Equal(t, "left", len(rows[store.Suppression](a, "suppression list")), 1)

	relay.SetHook(nil)
	run(a, "batch retry", batch)
	run(a, "batch resume", batch)
	run(a, "drain --rate 0")
	apptest.Equal(t, "sent", get[tally](a, "batch show", batch), tally{Status: "completed", Sent: 3000})
}

// report tells of the first mails that Resend took, as its webhook would.
func report(a *apptest.App, event string, mails []fakeresend.Mail) {
	for _, mail := range mails {
		a.RecordEvent(mail.ID, event, true, "")
	}
}

func TestTheBrakesThresholds(t *testing.T) {
	for name, test := range map[string]struct {
		flags, event string
		trips        int
	}{
		"5% of the mailed": {"", "bounced", 25}, "at least 20": {"--max-bounces 1%", "bounced", 20},
		"a higher limit": {"--max-bounces 10", "bounced", 50}, "at least 5 complaints": {"--max-bounces 100%", "complained", 5},
	} {
		t.Run(name, func(t *testing.T) {
			a := club(t, 600)
			resend := a.UseResend(fakeresend.Config{})
			run(a, "batch finalize --yes "+test.flags, a.Draft("default", "--all"))
			run(a, "drain --rate 0 --limit 500")
			report(a, test.event, resend.Mails()[:test.trips-1])
			apptest.Equal(t, "one short", get[tally](a, "batch show 1").Status, "running")
			report(a, test.event, resend.Mails()[:test.trips])
			apptest.Equal(t, "tripped", get[tally](a, "batch show 1").Status, "paused")

			run(a, "send --email ada@example.org --subject Hi")
			run(a, "drain")
			apptest.Equal(t, "the tenant's notification goes", len(resend.Mails()), 501)
			run(a, "batch resume 1")
			report(a, test.event, resend.Mails()[:test.trips+5])
			run(a, "drain --rate 0")
			apptest.Equal(t, "overridden", get[tally](a, "batch show 1").Sent, 600)
		})
	}
}

func TestACanaryKeepsTheRestAtHome(t *testing.T) {
	a := club(t, 2000)
	resend := a.UseResend(fakeresend.Config{})
	finalized := a.Exit(0, words("batch finalize --yes --canary 100 --hold 30m", a.Draft("default", "--all"))...)
	apptest.Contains(t, finalized.Stdout+finalized.Stderr, "first to 100", "No feedback is set up")
	apptest.Equal(t, "all are listed", len(rows[store.Delivery](a, "batch recipients 1 --status pending")), 2000)

	a.Advance("2 hours") // a drain that comes late takes nothing from the hold
	run(a, "drain --rate 0")
	run(a, "drain --rate 0")
	sample := resend.Mails()
	apptest.Equal(t, "canary", len(sample), 100)
	if sample[99].To[0] <= member(200) {
		t.Errorf("the sample ends at %s, so it is not random", sample[99].To[0])
	}
	run(a, "status")
	report(a, "bounced", sample[:33])
	a.Advance("31 minutes")
	run(a, "drain --rate 0")
	apptest.Equal(t, "after late bounces", get[tally](a, "batch show 1"), tally{Status: "paused", Sent: 100, Pending: 1900})
}

func TestAQuietCanaryLetsTheRestGo(t *testing.T) {
	a := club(t, 30).With("NOTIFY_RETURN_ADDRESS", "bounces@club.example")
	refused(a, 2, "--hold needs --canary", "batch finalize --yes --hold 1h", a.Draft("default", "--all"))
	apptest.Equal(t, "warnings", a.Exit(0, words("batch finalize 1 --yes --canary 5 --hold 1h")...).Stderr, "")
	for _, step := range []struct {
		passes string
		mails  int
	}{{"0", 5}, {"59 minutes", 5}, {"2 minutes", 30}} {
		a.Advance(step.passes)
		run(a, "drain")
		apptest.Equal(t, "mails after "+step.passes, len(a.Mails()), step.mails)
	}
}

func TestABatchMovesUntilItStarts(t *testing.T) {
	a := club(t, 2)
	in := func(hours time.Duration) string { return time.Now().Add(hours * time.Hour).Format(time.RFC3339) }
	first := in(1)
	refused(a, 3, "is a draft", "batch reschedule --at", first, a.Draft("default", "--all"))
	run(a, "batch finalize 1 --yes --at", first)
	run(a, "batch finalize 1 --yes --at", first)
	refused(a, 3, "batch reschedule 1", "batch finalize 1 --yes --at", in(3))
	run(a, "batch reschedule 1 --at", in(3))
	a.Advance("2 hours")
	run(a, "drain")
	apptest.Equal(t, "at the old time", len(a.Mails()), 0)
	run(a, "batch reschedule 1 --at", in(0))
	run(a, "drain --limit 1")
	apptest.Equal(t, "at the new time", len(a.Mails()), 1)
	refused(a, 3, "has started", "batch reschedule 1 --at", in(3))
}

func TestResultsAreCountedAndCountersOutlivePrune(t *testing.T) {
	a := install(t)
	resend := a.UseResend(fakeresend.Config{})
	a.QueueBatch("acme", 6)
	a.QueueNotifications("other", 2)
	run(a, "drain")
	var mails []fakeresend.Mail
	for _, mail := range resend.Mails() {
		if strings.HasSuffix(mail.To[0], "@acme.example") {
			mails = append(mails, mail)
		}
	}
	for _, mail := range mails[:4] {
		a.RecordEvent(mail.ID, "delivered", false, "")
	}
	report(a, "complained", mails[3:4])
	report(a, "bounced", mails[4:])
	run(a, "contact unsubscribe --tenant acme", mails[0].To[0])

	want := store.Results{Delivered: 3, Bounced: 2, Complained: 1, Unsubscribed: 1}
	apptest.Equal(t, "batch show", get[shownBatch](a, "batch show 1").Results, want)
	apptest.Equal(t, "stats", get[store.Stats](a, "stats"), store.Stats{Sent: 8, Results: want})
	apptest.Equal(t, "one tenant", get[store.Stats](a, "stats --tenant other"), store.Stats{Sent: 2})
	apptest.Equal(t, "by tenant", rows[store.Stats](a, "stats --by tenant"),
		[]store.Stats{{Tenant: new("acme"), Sent: 6, Results: want}, {Tenant: new("other"), Sent: 2}})
	apptest.Equal(t, "a short period", get[store.Stats](a, "stats --since 1ms"), store.Stats{})
	apptest.Contains(t, run(a, "stats --by day --csv"), fmt.Sprintf(",,%s,8,0,0,0,3,2,1,1", time.Now().UTC().Format(time.DateOnly)))
	apptest.Equal(t, "complaints stay", get[store.Undone](a, "suppression remove --batch 1"), store.Undone{Removed: 2, ComplaintsKept: 1})

	run(a, "prune --older-than 0s --yes")
	apptest.Contains(t, run(a, "status --prometheus"),
		`notifyctl_deliveries_total{channel="email",outcome="sent"} 8`, `notifyctl_feedback_total{channel="email",outcome="bounced"} 2`)
}
