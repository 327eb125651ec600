package faults

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"notifyctl/internal/health"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

// queueForOwnSenders gives the tenants t1 to tN a sender at tN.example, and each some notifications.
func queueForOwnSenders(app *apptest.App, tenants, each int) {
	app.T.Helper()
	app.SQL(`select count(notify.set_tenant('t' || t, from_address => format('news@t%s.example', t))) from generate_series(1, $1::integer) t`, tenants)
	app.SQL(`select count(notify.send(tenant => 't' || t, email => format('u%s@t%s.example', n, t), subject => 'Ready', body => 'Pick it up.'))
		from generate_series(1, $1::integer) t, generate_series(1, $2::integer) n`, tenants, each)
}

// refusedSenders lists what `status` names, as "address of tenant".
func refusedSenders(app *apptest.App) (named []string) {
	app.T.Helper()
	for _, sender := range apptest.Decode[health.Report](app, app.Run("status", "--json").Stdout)[0].RefusedSenders {
		named = append(named, sender.Address+" of "+sender.Tenant)
	}
	return named
}

// A provider's rate is in requests, so the others' pace is how many requests their mail takes.
func TestUnverifiedSendersCostTheOthersFewRequests(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		tenants, each int
		unverified    []int
		isNamed       bool
		mostSpoiled   int
	}{
		"one of 30":                   {30, 70, []int{7}, true, 2},
		"one of 30, in vague words":   {30, 70, []int{7}, false, 7},
		"three of 30":                 {30, 70, []int{1, 14, 30}, true, 6},
		"five of 1000":                {1000, 3, []int{3, 4, 250, 600, 999}, true, 7},
		"one of 1000, in vague words": {1000, 3, []int{250}, false, 8},
	} {
		t.Run(name, func(t *testing.T) {
			app := unpaced(t)
			resend := app.UseResend(fakeresend.Config{Latency: 20 * time.Millisecond})
			queueForOwnSenders(app, c.tenants, c.each)
			var domains, want []string
			for _, n := range c.unverified {
				domains, want = append(domains, fmt.Sprintf("t%d.example", n)), append(want, fmt.Sprintf("news@t%d.example of t%[1]d", n))
			}
			resend.Unverify(domains...)
			var withOthers, spoiled atomic.Int64
			resend.SetHook(func(r fakeresend.Request) fakeresend.Fault {
				bad := 0
				for _, mail := range r.Mails {
					if _, domain, _ := strings.Cut(mail.To[0], "@"); slices.Contains(domains, domain) {
						bad++
					}
				}
				if bad < len(r.Mails) {
					withOthers.Add(1)
					spoiled.Add(int64(min(bad, 1)))
				}
				if bad > 0 && !c.isNamed {
					return fakeresend.UnverifiedDomain
				}
				return fakeresend.None
			})
			runDrain(app, "--concurrency", "2", "--max-attempts", "1")

			held := len(c.unverified) * c.each
			others := c.tenants*c.each - held
			wantOnce(app, atResend(resend), statuses{queue.Sent: others, queue.Pending: held})
			wantDeliveries(app, held, `status = 'pending' and attempts = 0`)
			slices.Sort(want)
			apptest.Equal(t, "refused senders", slices.Sorted(slices.Values(refusedSenders(app))), want)
			t.Logf("%d mails of the others took %d requests, %d of them spoiled", others, withOthers.Load(), spoiled.Load())
			if atBest := (others + 99) / 100; int(withOthers.Load()) > 2*atBest || int(spoiled.Load()) > c.mostSpoiled {
				t.Errorf("want at most %d requests, and %d spoiled", 2*atBest, c.mostSpoiled)
			}
		})
	}
}

func TestATenantWhoseMailSpoilsEverySharedRequestIsSetApart(t *testing.T) {
	app, resend := withResend(t)
	app.SQL(`select count(notify.send(tenant => 't' || t, email => format('u%s@t%s.example', n, t), subject => 'Ready'))
		from generate_series(1, 30) t, generate_series(1, case t when 7 then 20 else 40 end) n`)
	var spoiled atomic.Int64
	resend.SetHook(func(r fakeresend.Request) fakeresend.Fault {
		if !slices.ContainsFunc(r.Mails, func(m fakeresend.Mail) bool { return strings.HasSuffix(m.To[0], "@t7.example") }) {
			return fakeresend.None
		}
		if len(r.Mails) > 1 {
			spoiled.Add(1)
		}
		return fakeresend.Forbidden
	})
	// The run ends in an outage if the refused tenant's mail outlasts the others'.
	app.Run("drain", "--concurrency", "2", "--max-attempts", "1")
	wantDeliveries(app, 29*40, `status = 'sent' and attempts = 1`)
	if spoiled.Load() > 7 {
		t.Errorf("it spoiled %d shared requests, want at most 7", spoiled.Load())
	}
}

func TestAHeldBacklogIsLeftAloneAndLeavesOnceItsDomainIsVerified(t *testing.T) {
	app, resend := withResend(t)
	queueForOwnSenders(app, 2, 300)
	queueBurst(app, "club", 300)
	app.OK("tenant", "set", "club", "--from-address", "News@t1.example")
	resend.Unverify("t1.example")
	runDrain(app)
	apptest.Contains(t, app.Exit(1, "status").Stdout, "the mail of tenants club, t1 is held, because the sender news@t1.example is refused")

	app.QueueNotifications("shop", 5)
	before, calls := strings.Split(app.RowVersions(), ","), len(resend.Calls())
	apptest.Equal(t, "sent", runDrain(app).Sent, 5)
	// Each request but the shop's is a probe, which writes one delivery.
	probes := len(resend.Calls()) - calls - 1
	written := slices.DeleteFunc(strings.Split(app.RowVersions(), ","), func(version string) bool { return slices.Contains(before, version) })
	if probes < 1 || len(written) > probes+1 {
		t.Errorf("%d probes wrote %d rows", probes, len(written))
	}
	apptest.Contains(t, app.Exit(1, "drain").Stderr, "email refuses the sender n***@t1.example")

	resend.Unverify()
	runDrain(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 905})
	app.OK("status")
}

func TestMailThatWasPostponedForASenderFallsDueOnceThatIsAccepted(t *testing.T) {
	app, resend := withResend(t)
	queueForOwnSenders(app, 3, 2)
	app.PostponeFor("t2", "held, because its sender news@t1.example is refused")
	app.PostponeFor("t3", "held, because its sender news@t3.example is refused")
	resend.Unverify("t1.example")
	app.Exit(1, "drain")
	resend.Unverify()
	runDrain(app)
	runDrain(app)
	wantDeliveries(app, 4, `status = 'sent' and tenant in ('t1', 't2')`)
	wantDeliveries(app, 2, `status = 'pending' and tenant = 't3'`)
}

func TestATenantThatMovesToAnotherAddressIsHeldNoLonger(t *testing.T) {
	app, resend := withResend(t)
	queueForOwnSenders(app, 3, 5)
	app.OK("tenant", "set", "t2", "--from-address", "news@t1.example")
	resend.Unverify("t1.example")
	runDrain(app)

	app.OK("tenant", "set", "t1", "--from-address", "news@verified.example")
	apptest.Equal(t, "sent", runDrain(app).Sent, 5)
	app.QueueNotifications("t1", 1)
	apptest.Equal(t, "refused senders", refusedSenders(app), []string{"news@t1.example of t2"})
}

func TestOwnSendersLeaveWhileTheInstallationsIsRefused(t *testing.T) {
	t.Parallel()
	for name, refuse := range map[string]func(*apptest.App) (mend func()){
		"Resend": func(app *apptest.App) func() {
			resend := app.UseResend(fakeresend.Config{})
			resend.Unverify("club.example")
			return func() { resend.Unverify() }
		},
		"SMTP": func(app *apptest.App) func() {
			relay := app.UseSMTP(fakesmtp.Config{})
			relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
				if e.Step == fakesmtp.RcptTo && e.From == "hello@club.example" {
					return fakesmtp.Reply(554, "5.7.1 Sender address rejected")
				}
				return fakesmtp.Action{}
			})
			return func() { relay.SetHook(nil) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			const sharing = 300
			app := unpaced(t)
			mend := refuse(app)
			// These come first in the turns, so that the provider seems down before any own sender is tried.
			app.SQL(`select count(notify.send(tenant => 's' || t, email => format('u@s%s.example', t), subject => 'Ready'))
				from generate_series(1, $1::integer) t`, sharing)
			queueForOwnSenders(app, 2, 20)
			apptest.Contains(t, app.Exit(1, "drain", "--max-attempts", "1").Stderr, "email refuses the sender h***@club.example")
			wantStatuses(app, statuses{queue.Sent: 40, queue.Pending: sharing})
			status := app.Exit(1, "status").Stdout
			apptest.Contains(t, status, "and 295 more is held, because the sender hello@club.example is refused")
			apptest.Lacks(t, status, "unavailable")

			mend()
			apptest.Equal(t, "sent once it is mended", runDrain(app).Sent, sharing)
			app.OK("status")
		})
	}
}

func TestOneRecipientWhoDrawsWordsAboutTheSenderHoldsNobody(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 20)
	app.QueueNotifications("shop", 20)
	relay.SetHook(faultFor(apptest.Address("club", 1), fakesmtp.RcptTo, fakesmtp.Reply(554, "5.7.1 Sender address rejected")))
	runDrain(app, "--concurrency", "1", "--max-attempts", "1")
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 39, queue.Failed: 1})
	app.OK("status")
}
