package cmd_test

import (
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store"
	"notifyctl/store/queue"
)

func deliveryIDs(a *apptest.App, filter string) (ids []int64) {
	a.T.Helper()
	for _, delivery := range rows[store.Delivery](a, "delivery list "+filter) {
		ids = append(ids, delivery.ID)
	}
	return ids
}

func TestDeliveriesAreFoundByEachFilter(t *testing.T) {
	a := club(t, 1)
	run(a, "kind sync", a.Write("kinds.yaml", "app: shop\nkinds:\n  - key: receipt\n    required: [email]\n"))
	a.SQL(`select notify.send('default', 'u1', 'shop.receipt', 'Receipt', key => 'order-1')`)
	run(a, "drain")
	a.AgeHistory("2 days")
	a.SQL(`select notify.send('acme', email => 'ada@example.org', subject => 'Hi')`)
	run(a, "batch finalize --yes", a.Draft("default", "--all"))

	for filter, want := range map[string][]int64{
		"": {3, 2, 1}, "--tenant acme": {2}, "--contact u1": {3, 1}, "--email ADA@example.org": {2}, "--kind shop.receipt": {1},
		"--key order-1": {1}, "--status pending": {3, 2}, "--since 24h --contact u1": {3}, "--batch 1": {3}, "--channel push": nil,
	} {
		apptest.Equal(t, filter, deliveryIDs(a, filter), want)
	}
	for _, filter := range []string{"--tenant amce", "--contact u9", "--kind shop.reciept", "--batch 9"} {
		refused(a, 2, "unknown", "delivery cancel --yes "+filter)
	}
	refused(a, 2, "unknown delivery 9", "delivery show 9")
}

func TestADeliveryTellsItsStoryAndCanBeRetried(t *testing.T) {
	a := install(t).With("NOTIFY_RATE", "0")
	relay := a.UseSMTP(fakesmtp.Config{})
	relay.SetHook(fakesmtp.Always(fakesmtp.RcptTo, fakesmtp.Reply(452, "4.2.2 Try again later")))
	a.QueueNotifications("acme", 2)
	refused(a, 3, "it is pending", "delivery retry 1")
	run(a, "drain --max-attempts 1")
	apptest.Contains(t, run(a, "delivery show 1"), apptest.Address("acme", 1), "failed", "Try again later")

	relay.SetHook(nil)
	run(a, "delivery retry 1")
	refused(a, 3, "retry 1 delivery of tenant acme", "delivery retry --tenant acme")
	run(a, "delivery retry --tenant acme --yes")
	run(a, "drain")
	apptest.Equal(t, "deliveries", a.Statuses(), statuses{queue.Sent: 2})
	apptest.Contains(t, string(relay.Mails()[0].Data), "Pick it up before six.")
	story := get[store.Story](a, "delivery show 1")
	if len(story.Tries) != 1 || story.ProviderID == nil {
		t.Errorf("want the failed try and the provider's id, got %+v", story)
	}
}

func TestATenantSignsItsMailAndCanBeHeld(t *testing.T) {
	a := install(t)
	a.QueueNotifications("acme", 1)
	a.QueueNotifications("other", 1)
	run(a, "tenant set acme --reply-to office@acme.example --from-name", "Acme, Inc.")
	refused(a, 2, "control character", "tenant set acme --from-name", "Acme\r\nBcc: eve@example.org")
	refused(a, 2, "malformed address", "tenant set new --reply-to office")
	refused(a, 2, `unknown tenant "amce"`, "tenant pause amce")

	run(a, "tenant pause acme")
	run(a, "drain")
	apptest.Equal(t, "while held", recipientsOfMail(a), []string{apptest.Address("other", 1)})
	apptest.Contains(t, run(a, "tenant list"), "paused")
	run(a, "tenant resume acme")
	run(a, "drain")
	mails := a.Mails()
	apptest.Equal(t, "senders", []string{mails[0].From.Name, mails[1].From.Name}, []string{"Club", "Acme, Inc."})
	apptest.Contains(t, mails[1].Header.Get("Reply-To"), "office@acme.example")
}

func TestPruneRemovesOnlyWholeOldFinishedWork(t *testing.T) {
	a := club(t, 2).With("NOTIFY_RATE", "0")
	a.UseResend(fakeresend.Config{}).Refuse("bad@example.org")
	run(a, "kind sync", a.Write("kinds.yaml", "app: shop\nkinds:\n  - key: alert\n    required: [email, push]\n"))
	finished := a.Draft("default", "--all")
	run(a, "batch finalize --yes", finished)
	run(a, "batch finalize --yes --spread 10h", a.Draft("default", "--all"))
	a.Draft("default", "--all")
	a.SQL(`select notify.send(email => 'bad@example.org', subject => 'Failed'),
		notify.send(contact => 'u1', kind => 'shop.alert', subject => 'Half done')`)
	a.Postpone("shop.alert", "1 day")
	run(a, "drain")
	a.AgeHistory("91 days")
	a.QueueNotifications("default", 1)
	run(a, "drain")

	refused(a, 3, "remove 3 deliveries and 1 batch", "prune")
	refused(a, 2, "all tenants", "prune --tenant default --yes")
	leavesUntouched(a, "a dry run", func() { apptest.Contains(t, run(a, "prune --dry-run"), "3 deliveries and 1 batch") })
	apptest.Contains(t, run(a, "prune --yes"), "Removed 3 deliveries and 1 batch")
	apptest.Equal(t, "batches", rows[tally](a, "batch list"), []tally{{Status: "draft"}, {Status: "running", Pending: 1, Sent: 1}})
	apptest.Equal(t, "deliveries", a.Statuses(), statuses{queue.Pending: 2, queue.Sent: 2, queue.Skipped: 1})
	// One is still queued, and one has just gone through Resend, which may yet report that it failed.
	apptest.Equal(t, "stored texts", a.Count(apptest.Contents), 2)
}

func TestPruneKeepsOptOutsLinksAndKeys(t *testing.T) {
	a := install(t).With("NOTIFY_UNSUBSCRIBE_URL", unsubscribeURL)
	a.QueueBatch("default", 3)
	run(a, "drain --limit 1")
	token := tokenOf(t, a.Mails()[0])
	const send = "send --contact u1 --subject Receipt --key order-1"
	first := get[store.Enqueued](a, send)
	run(a, "contact unsubscribe", member(2))
	run(a, "suppression add", member(3))
	run(a, "drain")
	a.AgeHistory("91 days")
	run(a, "prune --yes")
	apptest.Equal(t, "deliveries", a.Statuses(), statuses{})

	apptest.Equal(t, "the same key", get[store.Enqueued](a, send), store.Enqueued{ID: first.ID})
	a.SQL(`select notify.unsubscribe($1)`, token)
	preview := get[store.Preview](a, "batch preview --all")
	apptest.Equal(t, "unsubscribed and suppressed", [2]int64{preview.Unsubscribed, preview.Suppressed}, [2]int64{2, 1})
}
