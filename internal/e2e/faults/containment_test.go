package faults

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

func TestAMessageThatSpoilsASharedRequestStandsAlone(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]fakeresend.Fault{"403": fakeresend.Forbidden, "500": fakeresend.Error500} {
		t.Run(name, func(t *testing.T) {
			app, resend := withResend(t)
			app.QueueNotifications("club", 12)
			culprit := apptest.Address("club", 5)
			resend.SetHook(func(r fakeresend.Request) fakeresend.Fault {
				for _, mail := range r.Mails {
					if mail.To[0] == culprit {
						return fault
					}
				}
				return fakeresend.None
			})
			runDrain(app, "--max-attempts", "1")
			wantOnce(app, atResend(resend), statuses{queue.Sent: 11, queue.Failed: 1})
		})
	}
}

func TestAFewBadAddressesCostResendOneMoreRequestEach(t *testing.T) {
	app, resend := withResend(t)
	queueBurst(app, "club", 1000)
	var bad []string
	for n := 50; n <= 1000; n += 100 {
		bad = append(bad, apptest.Address("club", n))
	}
	resend.Refuse(bad...)
	runDrain(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 990, queue.Failed: 10})
	apptest.Equal(t, "requests", len(resend.Calls()), 20)
}

func TestARelayThatAllowsFewConnectionsAndMailsCostsNothing(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 80)
	relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		switch {
		case e.Step == fakesmtp.Dot && e.Rank > 3:
			return fakesmtp.Reply(432, "4.3.2 Concurrent connections limit exceeded")
		case e.Step == fakesmtp.MailFrom && e.Accepted >= 5:
			return fakesmtp.Reply(450, "4.7.1 Enough for now")
		}
		return fakesmtp.Action{}
	})
	runDrain(app, "--concurrency", "8", "--max-attempts", "1")
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 80})
}

func TestAPushHostThatHangsHoldsUpNoOther(t *testing.T) {
	app := unpaced(t)
	hanging := app.UsePush(fakepush.Config{})
	prompt := fakepush.Start(fakepush.Config{})
	t.Cleanup(prompt.Close)
	app.Write("push-ca.pem", string(hanging.PEM)+string(prompt.PEM))
	hanging.SetHook(func(*fakepush.Browser) fakepush.Action { return fakepush.Action{Hang: true} })
	app.OK("kind", "sync", app.Write("kinds.yaml", "app: club\nkinds: [{key: ping, required: [push]}]"))
	people := map[string]int{"stuck": 40, "other": 10}
	for tenant, server := range map[string]*fakepush.Server{"stuck": hanging, "other": prompt} {
		for n := range people[tenant] {
			app.SQL(`select notify.upsert_contact($1, $2), notify.push_subscribe($1, $2, $3)`, tenant, fmt.Sprint("u", n), server.NewBrowser().JSON())
		}
	}
	// It is one statement, because the others must leave before the first request times out.
	ping := func(tenant string) {
		app.SQL(`select notify.send($1, 'u' || n, 'club.ping', 'Ping') from generate_series(0, $2::integer - 1) n`, tenant, people[tenant])
	}
	ping("stuck")
	process := app.Start("drain", "--wait", "--concurrency", "4")
	app.Until("every slot hangs", func() bool { return hanging.Requests() >= 4 })
	ping("other")
	app.Until("the others have left", func() bool { return prompt.Requests() == 10 })
	wantDeliveries(app, 0, `tenant = 'stuck' and attempts > 0`) // None has timed out yet.
	kill(process)
}

func TestAnAddressErasedDuringItsBackOffStopsNobody(t *testing.T) {
	app, relay := withRelay(t)
	app.SQL(`select notify.upsert_contact('club', 'u1', 'old@club.example')`)
	app.SQL(`select notify.send(tenant => 'club', contact => 'u1', subject => 's', body => 'b')`)
	relay.SetHook(fakesmtp.Always(fakesmtp.RcptTo, fakesmtp.Reply(452, "4.2.2 mailbox full")))
	runDrain(app, "--limit", "1")
	relay.SetHook(nil)
	app.SQL(`select notify.upsert_contact('club', 'u1', '')`)
	app.OK("contact", "remove", "--email", "old@club.example", "--yes")
	app.Advance("1 minute")
	app.QueueNotifications("shop", 3)
	apptest.Equal(t, "sent", runDrain(app).Sent, 3)
	wantDeliveries(app, 1, `status = 'skipped' and reason = 'no_address'`)
}

func TestRetriesOfAFewBadRecipientsDoNotHoldTheirTenant(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 40)
	app.OK("tenant", "set", "club", "--from-address", "news@sender.example")
	relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step == fakesmtp.RcptTo && (strings.Contains(e.To, "5@") || strings.Contains(e.To, "8@")) {
			return fakesmtp.Reply(451, "4.3.0 Temporary lookup failure")
		}
		return fakesmtp.Action{}
	})
	for range 2 {
		runDrain(app, "--limit", "40", "--rate", "100", "--max-attempts", "2")
		app.Advance("1 minute")
	}
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 32, queue.Failed: 8})
}

func TestWhoChoseAnotherChannelDoesNotWaitForTheMailer(t *testing.T) {
	app, relay := withRelay(t)
	app.OK("kind", "sync", app.Write("kinds.yaml", "app: club\nchannels: [{name: chat}]\nkinds: [{key: news, label: News, recommended: [email]}]\n"))
	app.UseEndpoint("chat")
	app.Import("club", 200)
	app.SQL(`select notify.set_preference('club', 'u200', 'club.news', '{chat}')`)
	app.OK("batch", "finalize", app.Draft("club", "--group", "members", "--kind", "club.news"), "--yes")
	relay.Close()
	app.Exit(1, "drain")
	wantDeliveries(app, 1, `channel = 'chat' and status = 'sent'`)
}

func denyTenant(tenant string) func(fakesmtp.Event) fakesmtp.Action {
	return func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step == fakesmtp.RcptTo && strings.HasSuffix(e.To, "@"+tenant+".example") {
			return fakesmtp.RelayDenied()
		}
		return fakesmtp.Action{}
	}
}

func TestRecipientsThatTheRelayDeniesDoNotHideTheirTenantsOtherMail(t *testing.T) {
	app, relay := withRelay(t)
	relay.SetHook(denyTenant("denied"))
	app.QueueBatch("club", 10)
	app.SQL(`select count(notify.send(tenant => 'club', email => n || '@denied.example', subject => 'Hello')) from generate_series(1, 25) n`)
	runDrain(app, "--concurrency", "1")
	wantStatuses(app, statuses{queue.Sent: 10, queue.Pending: 25})
	wantDeliveries(app, 25, "status = 'pending' and attempts > 0")
}

func TestOneTenantsBadAddressesDoNotHoldUpAnother(t *testing.T) {
	app := unpaced(t)
	resend := app.UseResend(fakeresend.Config{NoPermissive: true})
	var bad []string
	for n := range 300 {
		bad = append(bad, apptest.Address("stale", n+1))
	}
	resend.Refuse(bad...)
	app.QueueBatch("stale", len(bad))
	var arrive sync.Once
	resend.SetHook(func(request fakeresend.Request) fakeresend.Fault {
		if len(request.Mails) == 1 {
			arrive.Do(func() { app.QueueNotifications("bakery", 1) })
		}
		return fakeresend.None
	})

	process := app.Start("drain", "--rate", "20", "--concurrency", "1")
	app.Until("the newcomer's mail has left", func() bool { return resend.Count() == 1 })
	kill(process)
	accepted := resend.Mails()[0].Key
	// Finding the hundred culprits of the first request alone takes 199.
	if place := slices.IndexFunc(resend.Calls(), func(call fakeresend.Call) bool { return call.Key == accepted }); place >= 100 {
		t.Errorf("the newcomer's mail was request %d", place+1)
	}
}
