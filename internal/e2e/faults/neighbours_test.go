package faults

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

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

func TestRemovingContactsInAnOpenTransactionLetsARunningDrainFinish(t *testing.T) {
	app, resend := withResend(t)
	app.QueueBatch("club", 3000)
	process := app.Start("drain", "--rate", "20")
	app.Until("the drain is under way", func() bool { return resend.Count() > 0 })
	removal := app.Begin(`select count(notify.remove_contact('club', 'u' || n)) from generate_series(1, 2500) n`)
	wantExit(app, process, 0)

	removal.Rollback()
	runDrain(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 3000})
}
