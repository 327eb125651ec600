package cmd_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store"
	"notifyctl/store/queue"
)

func TestRetryRevivesOnlyTheFailed(t *testing.T) {
	a := install(t).With("NOTIFY_RATE", "0")
	resend := a.UseResend(fakeresend.Config{})
	resend.Refuse(member(1), member(2), member(3))
	a.QueueBatch("default", 3)
	run(a, "drain")
	apptest.Equal(t, "all refused", get[tally](a, "batch show 1"), tally{Status: "failed", Failed: 3})

	resend.Refuse()
	run(a, "batch retry 1 --contact u1")
	run(a, "drain")
	apptest.Equal(t, "one mended", get[tally](a, "batch show 1"), tally{Status: "completed_with_errors", Sent: 1, Failed: 2})
	listed := rows[store.Delivery](a, "batch recipients 1")
	apptest.Equal(t, "order", []queue.Status{listed[0].Status, listed[1].Status, listed[2].Status},
		[]queue.Status{queue.Failed, queue.Failed, queue.Sent})

	run(a, "batch retry 1")
	run(a, "drain")
	apptest.Equal(t, "all mended", get[tally](a, "batch show 1"), tally{Status: "completed", Sent: 3})
	apptest.Equal(t, "mails", resend.Count(), 3)
	apptest.Contains(t, resend.Mails()[2].Text, "Hello Member 3,")
	refused(a, 3, "no failed recipient", "batch retry 1")
}

func TestWatchFollowsABatchToItsEnd(t *testing.T) {
	a := install(t)
	a.QueueBatch("default", 4)
	watch := a.Start("batch", "show", "1", "--watch")
	shows := func(line string) { a.Until(line, func() bool { return strings.Contains(watch.Stderr(), line) }) }
	shows("0% ready: 0 sent, 0 failed, 4 pending")
	run(a, "drain --limit 2")
	shows("50% running: 2 sent, 0 failed, 2 pending, about ")
	run(a, "drain")
	result := watch.Wait()
	apptest.Equal(t, "exit", result.Code, 0)
	apptest.Contains(t, result.Stdout, "completed")
}

func TestACorrectionReachesExactlyThoseWhomACancelledBatchDidNot(t *testing.T) {
	const people = 10_000
	a := install(t).With("NOTIFY_RATE", "0", "NOTIFY_MAX_TIME", "10m")
	resend := a.UseResend(fakeresend.Config{})
	a.QueueBatch("default", people)

	var requests atomic.Int64
	cancelled := make(chan struct{})
	release := sync.OnceFunc(func() { close(cancelled) })
	defer release()
	resend.SetHook(func(fakeresend.Request) fakeresend.Fault {
		if requests.Add(1) > 10 {
			<-cancelled
		}
		return fakeresend.None
	})
	drain := a.Start("drain")
	a.Until("requests are in flight", func() bool { return requests.Load() > 10 })
	cancel := a.Start("batch", "cancel", "1")
	a.Until("the batch is cancelled", func() bool { return a.IsCancelled("1") })
	apptest.Contains(t, a.Exit(3, words("batch preview --rest-of 1")...).Stderr, "still has deliveries in flight")
	release()
	apptest.Equal(t, "exits", [2]int{drain.Wait().Code, cancel.Wait().Code}, [2]int{})

	reached := resend.Count()
	if reached == people {
		t.Fatal("the cancel stopped nothing")
	}
	apptest.Equal(t, "first batch", get[tally](a, "batch show 1"), tally{Status: "cancelled", Sent: reached, Cancelled: people - reached})
	run(a, "batch finalize --expect-count", id(int64(people-reached)), a.Draft("default", "--rest-of", "1"))
	run(a, "drain")
	addresses := map[string]bool{}
	for _, mail := range resend.Mails() {
		addresses[mail.To[0]] = true
	}
	apptest.Equal(t, "mails and addresses", [2]int{resend.Count(), len(addresses)}, [2]int{people, people})
}

func TestTheRestLeavesOutWhoeverMayHaveBeenReached(t *testing.T) {
	a := club(t, 3).With("NOTIFY_RATE", "0", "NOTIFY_CONCURRENCY", "1")
	relay := a.UseSMTP(fakesmtp.Config{})
	run(a, "kind sync", a.Write("kinds.yaml", "app: club\nkinds:\n  - key: news\n    recommended: [push, email]\n"))
	a.SQL(`select notify.upsert_contact('default', 'twin', $1)`, member(1))
	run(a, "batch finalize --yes", a.Draft("default", "--all", "--kind", "club.news"))

	run(a, "drain --limit 1")
	relay.SetHook(fakesmtp.Always(fakesmtp.Dot, fakesmtp.DieAfterDot()))
	a.Exit(1, "drain", "--limit", "1")
	run(a, "batch cancel 1")
	apptest.Equal(t, "the rest", rows[struct{ Contact string }](a, "batch preview --rest-of 1 --list"), []struct{ Contact string }{{"u3"}})
}
