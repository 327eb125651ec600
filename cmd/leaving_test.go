package cmd_test

import (
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store"
	"notifyctl/store/queue"
)

// busyTenants is admins with mail that is sent, scheduled and in a waiting batch, for contacts and for bare addresses.
func busyTenants(t *testing.T) *apptest.App {
	a := admins(t)
	run(a, "tenant set two --daily-limit 100")
	run(a, "kind sync", a.Write("kinds.yaml", "app: club\nkinds:\n  - {key: likes, recommended: [email], digest: 1h}\n"))
	a.SQL(`select notify.send('two', 'u2', 'club.likes', 'Liked', digest_key => 'Secret42') from generate_series(1, 2)`)
	a.SQL(`select notify.upsert_contact('two', 'u2', attributes => '{"shoe": "Secret42"}')`)
	for i, later := range []string{"", " --at 2099-01-01T00:00:00Z"} {
		run(a, "batch finalize --yes"+later, id(get[store.Batch](a, "batch create --file terms.md").ID))
		run(a, "batch finalize --yes"+later, a.Draft("two", "--all"))
		run(a, "send --tenant two --contact u2 --subject Hi --key KeyOfAda"+id(int64(i))+later)
		run(a, "send --tenant two --contact u3 --subject Hi"+later)
		run(a, "send --tenant platform --email ada@example.org --subject Hi"+later)
		run(a, "drain")
	}
	return a
}

func TestAnAddressIsExportedAndErasedInAllTenants(t *testing.T) {
	a := busyTenants(t)
	a.SQL(`select notify.upsert_contact('one', 'u1', 'moved@example.org', 'Moved')`)
	type held struct {
		Contacts   []person
		Deliveries []struct{ Tenant string }
	}
	apptest.Contains(t, run(a, "contact export --email ADA@example.org"), "Secret42", "KeyOfAda", "New terms", `"admins"`)
	all, inOne := get[held](a, "contact export --email ada@example.org"), get[held](a,
		"contact export --email ada@example.org --tenant three")
	apptest.Equal(t, "contacts", [2]int{len(all.Contacts), len(inOne.Contacts)}, [2]int{2, 1})
	apptest.Equal(t, "deliveries", len(all.Deliveries), 14)

	apptest.Equal(t, "in one tenant", get[store.Erased](a, "contact remove --email ada@example.org --tenant three").Contacts, 1)
	apptest.Contains(t, a.Everything(), "Secret42")
	run(a, "contact remove --email ada@example.org")
	run(a, "drain")
	apptest.Lacks(t, a.Everything(), "ada@example.org", "Secret42", "KeyOfAda")
	apptest.Contains(t, a.Everything(), "moved@example.org", "cy@example.org")
	refused(a, 2, "either", "contact remove u1 --email ada@example.org")
}

func TestARemovedTenantLeavesOnlyItsOptOuts(t *testing.T) {
	a := busyTenants(t)
	run(a, "contact unsubscribe left@example.org --tenant two")
	refused(a, 3, "erase tenant two, with 3 contacts", "tenant remove two")
	run(a, "tenant remove two --yes")
	run(a, "drain")
	apptest.Lacks(t, a.Everything(), "two", "being removed", "cy@example.org", "Cy", "Secret42", "KeyOfAda", "Closed on Friday")
	apptest.Equal(t, "texts", a.Count(apptest.Contents), 1)
	apptest.Equal(t, "daily counts", a.Count(apptest.DailyUse), 0)
	apptest.Equal(t, "others", len(contactIDs(a, "--tenant one")), 2)

	back := a.Exit(0, "contact", "import", a.Write("back.csv", "left@example.org\n"), "--tenant", "two")
	apptest.Contains(t, back.Stderr, "Created tenant two.")
	apptest.Equal(t, "still unsubscribed", get[store.Preview](a, "batch preview --all --tenant two").Unsubscribed, 1)
	apptest.Equal(t, "a known tenant", a.Exit(0, words("contact import back.csv --tenant two")...).Stderr, "")
}

func TestATenantIsRemovedBesideADrainAndAnOpenTransaction(t *testing.T) {
	a := install(t)
	relay := a.UseSMTP(fakesmtp.Config{})
	a.QueueBatch("gone", 3000)
	a.QueueBatch("stays", 50)
	open := a.Begin(`select notify.send('gone', 'u1', subject => 'Late'), notify.upsert_contact('gone', 'late', 'late@gone.example')`)

	drain := a.Start(words("drain --rate 200")...)
	a.Until("mail leaves", func() bool { return relay.Count() > 10 })
	run(a, "tenant remove gone --yes")
	open.Commit()
	apptest.Equal(t, "the drain's exit", drain.Wait().Code, 0)
	run(a, "drain")
	apptest.Lacks(t, a.Everything(), "gone", "being removed")
	apptest.Equal(t, "the other's mail", a.Statuses(), statuses{queue.Sent: 50})
}
