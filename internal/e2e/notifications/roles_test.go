package notifications

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/pgtest"
)

const denied = "42501"

// roles is an installation whose schema belongs to a role with no other right.
type roles struct {
	admin, owner, app, reader, outsider shop
}

// newRole returns the installation as a new role sees it.
func (s shop) newRole() (shop, string) {
	name := s.NewRole()
	return shop{s.As(name), s.push}, name
}

func newRoles(t *testing.T) (r roles) {
	r.admin = shop{App: apptest.On(t, pgtest.NewDatabase(t))}
	var owner, app, reader string
	r.owner, owner = r.admin.newRole()
	r.app, app = r.admin.newRole()
	r.reader, reader = r.admin.newRole()
	r.outsider, _ = r.admin.newRole()
	r.admin.SQL(`create schema notify authorization ` + owner + `; create schema own authorization ` + app)
	r.owner.OK("migrate", "--app-role", app, "--reader-role", reader)
	r.owner.push = r.owner.UsePush(fakepush.Config{})
	r.owner.syncKinds(billingKinds)
	return r
}

func (c session) column(sql string) []string {
	c.t.Helper()
	rows, _ := c.Query(c.t.Context(), sql)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
	return values
}

// rights lists the functions that the role may call, and its privileges on relations.
func (c session) rights() []string {
	c.t.Helper()
	return c.column(`
		select proname::text from pg_proc where pronamespace = 'notify'::regnamespace and has_function_privilege(oid, 'execute')
		union all
		select privilege || ' ' || relname
			from pg_class, unnest('{select,insert,update,delete,truncate,references,trigger}'::text[]) privilege
		where relnamespace = 'notify'::regnamespace and relkind in ('r', 'v', 'S') and has_table_privilege(oid, privilege)
		union all
		select privilege from unnest('{usage,create}'::text[]) privilege where has_schema_privilege('notify', privilege)`)
}

// A caller's own objects, named as those that the functions use. Each fails whoever touches it.
const shadows = `
	create function own.trap() returns boolean language plpgsql as 'begin raise ''a shadow was used''; end';
	create function own.now() returns timestamptz language sql as 'select null::timestamptz where own.trap()';
	create function own.sha256(bytea) returns bytea language sql as 'select null::bytea where own.trap()';
	create function own.octet_length(text) returns integer language sql as 'select 0 where own.trap()';
	create function own.equals(text, text) returns boolean language sql as 'select own.trap()';
	create operator own.= (leftarg = text, rightarg = text, function = own.equals);
	create domain pg_temp.text as pg_catalog.text check (own.trap());
	create domain pg_temp.uuid as pg_catalog.uuid check (own.trap());
	create temp table contact (); create temp table tenant (); create temp table queue (); create temp table subscription ();
	set search_path = pg_temp, own, pg_catalog`

func TestEachRoleHasJustItsRightsWhateverItsSearchPath(t *testing.T) {
	t.Parallel()
	r := newRoles(t)
	browser, spare := r.owner.push.NewBrowser(), r.owner.push.NewBrowser()

	app := r.app.connect()
	app.do(shadows)
	app.do(`select notify.upsert_contact('acme', 'ada', 'ada@example.org'), notify.upsert_contact('acme', 'bob');
		select notify.add_to_group('acme', 'members', 'ada'), notify.add_to_group('acme', 'members', 'bob');
		select notify.remove_from_group('acme', 'members', 'bob');
		select notify.remove_contact('acme', 'bob'), notify.set_unsubscribed('acme', 'bob@example.org'), notify.push_key();
		select notify.set_preference('acme', 'ada', 'billing.receipt', '{push}')`)
	app.do(`select notify.push_subscribe('acme', 'ada', $1), notify.push_subscribe('acme', 'ada', $2)`, browser.JSON(), spare.JSON())
	app.do(`select notify.push_unsubscribe('acme', 'ada', $1)`, spare.Subscription.Endpoint)
	app.do(`select notify.send(tenant => 'acme', contact => 'ada', kind => 'billing.receipt', subject => 'Paid', key => 'k')`)
	app.do(`select notify.set_tenant('acme', color => '#123456'), notify.attachment('a.txt', 'a'); select * from notify.queued()`)
	app.raises("NF002", "unknown unsubscribe token", `select notify.unsubscribe('AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA')`)
	for view, rows := range map[string]int{"deliveries": 2, "kinds": 2, "preferences": 1, "browsers": 1} {
		apptest.Equal(t, "rows in "+view, len(app.column(`select to_json(v) from notify.`+view+` v`)), rows)
	}
	r.owner.drain()
	r.owner.expectMailTo("ada")
	r.owner.onlyPush(browser)

	sameItems(t, "the application's rights", r.app.connect().rights(), append([]string{
		"usage", "send", "upsert_contact", "remove_contact", "add_to_group", "remove_from_group", "set_preference",
		"set_unsubscribed", "unsubscribe", "push_key", "push_subscribe", "push_unsubscribe",
		"attachment", "queued", "set_tenant", "broadcast", "audience_count", "cancel", "settings", "cancel_batch",
		"select batch_status",
		"select deliveries", "select kinds", "select preferences", "select browsers",
	}, apptest.GrantedToApplications...))
	sameItems(t, "everyone's rights", r.outsider.connect().rights(), nil)
	r.admin.expectRows(`pg_proc where pronamespace = 'notify'::regnamespace and prosecdef
		and not coalesce('search_path=pg_catalog, pg_temp' = any (proconfig), false)`, 0)

	draft := r.owner.Draft("acme", "--group", "members")
	reader := r.reader.with("NOTIFY_SECRET_KEY", "", "NOTIFY_FROM", "")
	reader.OK("batch", "preview", draft, "--list", "--expect-count", "1")
	reader.OK("batch", "preview", "--tenant", "acme", "--file", "notice.md", "--all", "--kind", "billing.invoice_due",
		"--expect-count", "1")
	reader.OK("status")
	reader.OK("kind", "sync", "--dry-run", reader.Write("other.yaml", "app: other\nkinds: [{key: a, required: [email]}]"))
	reader.refuses(reader.Run("batch", "finalize", draft, "--yes"), 1, "permission denied")
	reading := reader.connect()
	reading.raises(denied, "send", `select notify.send(tenant => 'acme', contact => 'ada', subject => 'Hi')`)
	sameItems(t, "the reader's rights to anything that could write or to a table", reading.column(`
		select proname::text from pg_proc where pronamespace = 'notify'::regnamespace and provolatile = 'v'
			and has_function_privilege(oid, 'execute')
		union all
		select table_name from information_schema.tables where table_schema = 'notify'`), nil)
}
