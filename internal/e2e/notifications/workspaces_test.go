package notifications

import (
	"fmt"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store"
)

// newProduct has the shared tenant tasky. ada is in the workspaces acme and globex, and bo in globex alone.
func newProduct(t *testing.T) club {
	t.Parallel()
	c := club{shop{App: apptest.New(t)}}
	c.Env["NOTIFY_UNSUBSCRIBE_URL"] = "https://tasky.example/unsubscribe/{token}"
	c.DeclareKinds("tasky", `[{"key": "comment", "recommended": ["email"]}, {"key": "news", "recommended": ["email"]}]`)
	c.OK("tenant", "set", "tasky", "--shared")
	c.SQL(`select notify.upsert_contact('tasky', id, id || '@example.org', attributes => '{"plan": "pro"}') from unnest('{ada,bo}'::text[]) id;
		select notify.add_to_group('acme', 'members', 'ada'), notify.add_to_group('globex', 'members', 'ada'),
			notify.add_to_group('globex', 'members', 'bo')`)
	return c
}

// outcomes lists the deliveries as "tenant contact status reason".
func (c club) outcomes(want ...string) {
	c.T.Helper()
	sameItems(c.T, "the deliveries", apptest.Column[string](c.App, `select concat_ws(' ', tenant, contact, status, reason) from notify.deliveries`), want)
}

func TestSharingRefusesWhatWouldBreakIt(t *testing.T) {
	c := newProduct(t)
	db := c.connect()
	before := c.Everything()
	c.refuses(c.Run("tenant", "set", "acme", "--shared", "--color", "#123"), 3, `"tasky" is shared already`)
	c.refuses(c.Run("tenant", "set", "tasky", "--shared=false"), 3, "remove the workspaces first")
	c.refuses(c.Run("tenant", "remove", "tasky", "--yes"), 3, "remove the workspaces first")
	c.refuses(c.Run("batch", "preview", "--tenant", "acme", "--contact", "bo"), 2, `unknown contact "bo" in tenant "acme"`)
	c.refuses(c.Run("contact", "show", "bo", "--tenant", "acme"), 2, `unknown contact "bo" in tenant "acme"`)
	everywhere := c.Write("all.md", "---\nsubject: Hi\nall_tenants: true\ngroups: [members]\n---\nHello\n")
	c.refuses(c.Run("batch", "preview", "--tenant", "acme", "--file", everywhere), 2, "cannot go to all tenants")
	db.raises("NF002", "has no contacts of its own", `select notify.upsert_contact('acme', 'ada', 'other@example.org')`)
	db.raises("NF002", "has no contacts of its own", `select notify.upsert_contact('new', 'cy')`)
	db.raises("NF002", "unknown contact", `select notify.send('new', 'cy', subject => 'Hi')`)
	db.raises("NF002", "the shared tenant", `select notify.set_tenant('tasky', from_name => 'Mine')`)
	db.raises("NF002", "app_url", `select notify.set_tenant('new', app_url => 'https://other.example')`)
	db.raises("NF002", "needs a kind", `select notify.broadcast('acme', '{members}', subject => 'Hi')`)
	apptest.Equal(t, "the database", c.Everything(), before)

	c.OK("tenant", "remove", "acme", "--yes")
	c.OK("tenant", "remove", "globex", "--yes")
	c.OK("tenant", "set", "tasky", "--shared=false")
	c.expectStored(apptest.Contacts, 2)
	c.refuses(c.Run("tenant", "set", "other", "--shared"), 3, `"tasky" has contacts of its own`)
}

func TestAWorkspaceSignsWithWhatItLacksFromTheSharedTenant(t *testing.T) {
	c := newProduct(t)
	c.OK("tenant", "set", "tasky", "--from-name", "Tasky", "--from-address", "hi@tasky.example", "--reply-to", "help@tasky.example",
		"--app-url", "https://tasky.example", "--footer", "Tasky Ltd", "--locale", "de", "--time-zone", "Asia/Tokyo")
	c.SQL(`select notify.set_tenant('acme', from_name => 'Acme', from_address => 'team@acme.example', time_zone => 'Europe/Oslo');
		select notify.send(tenant, 'ada', 'tasky.comment', tenant, url => '/issues/1') from unnest('{acme,new}'::text[]) tenant`)
	c.drain()
	var senders []string
	for _, mail := range c.Mails() {
		senders = append(senders, mail.Subject+" "+mail.From.String())
		apptest.Contains(t, mail.Text+mail.Header.Get("Reply-To"), "https://tasky.example/issues/1", "Tasky Ltd", "Abmelden", "help@tasky.example")
	}
	sameItems(t, "the senders", senders, []string{`acme "Acme" <team@acme.example>`, `new "Tasky" <hi@tasky.example>`})
	for tenant, zone := range map[string]string{"acme": "Europe/Oslo", "globex": "Asia/Tokyo"} {
		apptest.Equal(t, "the zone", apptest.JSON[store.ContactDetail](c.App, "contact", "show", "ada", "--tenant", tenant).TimeZone, zone)
	}
}

func TestALinkSpeaksForTheProductAndAWorkspacesOptOutForItself(t *testing.T) {
	c := newProduct(t)
	batch := c.id(`select notify.broadcast('acme', '{members}', kind => 'tasky.news', subject => 'News')`)
	c.drain()
	c.redeem(linkOf(c.Mails()[0]))
	c.SQL(`select notify.set_unsubscribed('globex', 'bo@example.org');
		select notify.send(tenant, contact, 'tasky.news', 'Hi') from unnest('{tasky,globex}'::text[]) tenant, unnest('{ada,bo}'::text[]) contact;
		select notify.send('globex', email => 'ada@example.org', kind => 'tasky.news', subject => 'Hi')`)
	c.outcomes("acme ada sent", "tasky ada skipped unsubscribed", "globex ada skipped unsubscribed", "globex skipped unsubscribed",
		"tasky bo pending", "globex bo skipped unsubscribed")
	c.expectRows(fmt.Sprintf("notify.batch_status where id = %d and unsubscribed = 1", batch), 1)
	apptest.Contains(t, c.OK("stats", "--tenant", "acme", "--json"), `"unsubscribed":1`)
	apptest.Lacks(t, c.OK("stats", "--tenant", "globex", "--json"), `"unsubscribed":1`)
}

func TestAWorkspaceSeesOnlyItsMembersAndItsOwnMail(t *testing.T) {
	c := newProduct(t)
	c.SQL(`select notify.set_preference('acme', id, 'tasky.comment', '{}') from unnest('{ada,bo}'::text[]) id;
		select notify.send('acme', 'ada', subject => 'Hi'), notify.send('globex', 'ada', subject => 'Hi')`)
	acme := c.with("NOTIFY_TENANT", "acme")
	for _, listing := range [][]string{
		{"contact", "list"}, {"preference", "list"}, {"delivery", "list", "--contact", "ada"},
		{"batch", "preview", "--all", "--list"}, {"batch", "preview", "--where", "plan=pro", "--list"},
		{"contact", "export", "--email", "ada@example.org"},
	} {
		shown := acme.OK(append(listing, "--json")...)
		apptest.Contains(t, shown, `"ada"`)
		apptest.Lacks(t, shown, `"bo"`, "globex")
	}
	apptest.Lacks(t, acme.OK("contact", "export", "--email", "bo@example.org"), `"bo"`)
	apptest.Contains(t, c.OK("contact", "export", "--email", "ada@example.org", "--tenant", "tasky", "--json"),
		`"workspaces":{"acme":["members"],"globex":["members"]}`, `"tenant":"globex"`)

	draft := c.Write("news.md", "---\nsubject: News\nkind: tasky.news\nall: true\n---\nHello\n")
	c.OK("batch", "create", "--file", draft, "--tenant", "globex")
	c.OK("batch", "finalize", "1", "--expect-count", "2")
	c.OK("batch", "cancel", "1")
	c.drain()
	c.SQL(`select notify.remove_from_group('globex', 'members', 'bo')`)
	c.OK("batch", "create", "--file", draft, "--tenant", "globex", "--rest-of", "1")
	c.OK("batch", "finalize", "2", "--expect-count", "1")
	c.expectRows("notify.deliveries where batch_id = 2 and tenant = 'globex' and contact = 'ada'", 1)
}

func TestAWorkspacesImportOnlyFillsItsGroups(t *testing.T) {
	c := newProduct(t)
	file := c.Write("team.csv", "id,email,name,unsubscribed\nbo,bo@example.org,Renamed,yes\nada,mine@example.org,,\ncy,cy@example.org,,\n")
	c.refuses(c.Run("contact", "import", file, "--tenant", "acme", "--group", "team"), 2, "line 3", "a workspace adds no contacts")
	imported := apptest.JSON[store.Imported](c.App, "contact", "import", file, "--tenant", "acme", "--group", "team", "--skip-invalid")
	apptest.Equal(t, "added, changed, joined, invalid and unsubscribed",
		[]int64{imported.Added, imported.Changed, imported.Joined, imported.Invalid, imported.Unsubscribed}, []int64{0, 0, 1, 2, 1})
	apptest.Lacks(t, c.OK("contact", "list", "--tenant", "tasky"), "Renamed", "mine@", "cy@", "unsubscribed")
	sameItems(t, "the audience", c.audience("--tenant", "acme"), []string{"ada deliverable", "bo unsubscribed"})
}

func TestKeysDigestsAndRequestsStayWithTheWorkspace(t *testing.T) {
	c := newProduct(t)
	endpoint := c.UseEndpoint("chat")
	c.OK("kind", "sync", c.Write("kinds.yaml",
		"{app: tasky, channels: [{name: chat}], kinds: [{key: ping, required: [chat]}, {key: like, recommended: [email], digest: 10m}]}"))
	c.SQL(`select notify.send(tenant, 'ada', 'tasky.ping', 'Hi', key => 'k') from unnest('{acme,globex}'::text[]) tenant;
		select notify.send(tenant, 'ada', 'tasky.like', 'Liked') from unnest('{acme,acme,globex,globex,globex}'::text[]) tenant`)
	apptest.Equal(t, "cancelled", c.id(`select notify.cancel('globex', 'k', contact => 'ada')`), 1)
	c.Age(11 * time.Minute)
	c.drain()
	c.expectSubjects("2 new notifications", "3 new notifications")
	apptest.Equal(t, "requests", len(endpoint.Requests()), 1)
	apptest.Contains(t, string(endpoint.Requests()[0].Body), `"tenant":"acme"`, `"contact":"ada"`)
}

func TestWhoLeavesAWorkspaceLosesItsQueuedMailAlone(t *testing.T) {
	c := newProduct(t)
	c.SQL(`select notify.send(tenant, 'ada', subject => 'Now'),
			notify.broadcast(tenant, '{members}', kind => 'tasky.news', subject => 'Now'),
			notify.broadcast(tenant, '{members}', kind => 'tasky.news', subject => 'Later', send_at => now() + interval '1 day')
		from unnest('{acme,globex}'::text[]) tenant`)
	c.SQL(`select notify.remove_contact('globex', 'ada'); select notify.send('globex', 'ada', subject => 'Farewell')`)
	c.drain()
	const left = "globex ada cancelled contact_removed"
	c.outcomes(left, left, left, "globex ada sent", "globex bo sent", "globex bo pending", "acme ada sent", "acme ada sent", "acme ada pending")
	sameItems(t, "the members", c.audience("--tenant", "globex"), []string{"bo deliverable"})
	c.expectStored(apptest.Departures, 0)

	c.OK("contact", "remove", "--email", "ada@example.org", "--tenant", "globex")
	c.expectRows("notify.deliveries where address = 'ada@example.org' and tenant = 'globex'", 0)
	c.expectRows("notify.deliveries where address = 'ada@example.org' and tenant = 'acme'", 3)
}

func TestTheSharedTenantErasesAPersonEverywhere(t *testing.T) {
	c := newProduct(t)
	c.SQL(`select notify.send('acme', 'ada', subject => 'Hi'), notify.send('acme', email => 'ada@example.org', subject => 'Hi')`)
	c.drain()
	c.SQL(`select notify.send('globex', email => 'ada@example.org', subject => 'Hi'),
		notify.broadcast('globex', '{members}', kind => 'tasky.news', subject => 'News')`)
	c.Draft("acme", "--contact", "ada")
	c.SQL(`select notify.remove_contact('tasky', 'ada')`)
	c.drain()
	c.expectMailTo("ada", "ada", "bo")
	apptest.Lacks(t, c.Dump("--data-only"), "ada@", `"ada"`)
	c.expectStored(apptest.Memberships, 1)
}

func TestATemplatesAddressComesBetweenAWorkspacesAndTheSharedTenants(t *testing.T) {
	c := newProduct(t)
	c.Write("comment.md", "---\nsubject: Comment\nfrom_address: comments@tasky.example\n---\nHello\n")
	c.declare("key: comment, required: [email], template: comment.md")
	c.OK("tenant", "set", "tasky", "--from-address", "hi@tasky.example")
	c.OK("tenant", "set", "acme", "--from-address", "team@acme.example")
	c.SQL(`select notify.send(tenant, 'ada', 'club.comment') from unnest('{tasky,acme,globex}'::text[]) tenant`)
	c.drain()
	var senders []string
	for _, mail := range c.Mails() {
		senders = append(senders, mail.From.Address)
	}
	sameItems(t, "the senders", senders, []string{"comments@tasky.example", "team@acme.example", "comments@tasky.example"})
}
