package upgrade

import (
	"fmt"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/pgtest"
)

// rightsOf lists what a role may do with the schema and with anything in it.
func rightsOf(app *apptest.App, role string) []string {
	return apptest.Column[string](app, `
		select proname::text from pg_proc where pronamespace = 'notify'::regnamespace and has_function_privilege($1, oid, 'execute')
		union all
		select p || ' ' || relname from pg_class, unnest('{select,insert,update,delete,truncate}'::text[]) p
		where relnamespace = 'notify'::regnamespace and relkind in ('r', 'v', 'S') and has_table_privilege($1, oid, p)
		union all
		select p from unnest('{usage,create}'::text[]) p where has_schema_privilege($1, 'notify', p)
		order by 1`, role)
}

func grantByDefault(app *apptest.App, roles string) {
	for _, objects := range []string{"schemas", "tables", "sequences", "functions"} {
		app.SQL(fmt.Sprintf(`alter default privileges grant all on %s to %s`, objects, roles))
	}
}

func TestDefaultPrivilegesGiveNobodyAnything(t *testing.T) {
	t.Parallel()
	app := apptest.On(t, pgtest.NewDatabase(t))
	anon, shop, plain := app.NewRole(), app.NewRole(), app.NewRole()
	grantByDefault(app, "public, "+anon+", "+shop)
	app.OK("migrate", "--app-role", shop, "--app-role", plain)
	wantLines(t, "a stranger's rights", rightsOf(app, anon), nil)
	documented := rightsOf(app, plain)
	wantLines(t, "the application's rights", rightsOf(app, shop), documented)

	app.SQL(`drop function notify.send`)
	app.SeemOtherBuild()
	app.OK("migrate")
	wantLines(t, "a stranger's rights after an upgrade", rightsOf(app, anon), nil)
	wantLines(t, "the application's rights after an upgrade", rightsOf(app, shop), documented)
}

func TestRolesAreRememberedListedAndForgotten(t *testing.T) {
	t.Parallel()
	app := apptest.New(t)
	shop, reader, analyst := app.NewRole(), app.NewRole(), app.NewRole()
	app.OK("migrate", "--app-role", shop, "--reader-role", reader)
	documented := rightsOf(app, shop)
	app.SQL(fmt.Sprintf(`revoke all on all functions in schema notify from %s; grant select on notify.deliveries to %s`, shop, analyst))
	app.OK("migrate")
	wantLines(t, "the application's rights", rightsOf(app, shop), documented)
	apptest.Contains(t, app.Run("doctor").Stdout, shop+" (app)", reader+" (reader)", analyst+" (deliveries)")

	app.SQL(`grant select (email) on notify.contact to ` + analyst)
	apptest.Contains(t, app.Exit(1, "doctor").Stdout, analyst, "SELECT on notify.contact")
	app.Exit(3, "migrate", "--revoke-role", shop)
	app.Exit(2, "migrate", "--revoke-role", shop, "--app-role", shop)
	app.Exit(2, "migrate", "--revoke-role", "nobody_at_all")
	wantLines(t, "the rights after refusals", rightsOf(app, shop), documented)

	app.OK("migrate", "--revoke-role", shop, "--revoke-role", analyst)
	app.SeemOtherBuild()
	app.OK("migrate")
	wantLines(t, "the rights of the revoked", append(rightsOf(app, shop), rightsOf(app, analyst)...), nil)
	apptest.Contains(t, app.As(reader).Run("status").Stdout, "ealthy")
}

func TestAnUpgradeAsksAboutRolesWithPrivateRights(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release) {
		app, _ := r.restore(t)
		shop, reader, anon, service := app.NewRole(), app.NewRole(), app.NewRole(), app.NewRole()
		grantRoles(app, shop, reader)
		grantByDefault(app, anon+", "+service)
		app.SQL(fmt.Sprintf(`grant usage on schema notify to %[1]s; grant execute on all functions in schema notify to %[1]s`, anon+", "+service))
		before, held := schemaOf(app), rightsOf(app, anon)

		apptest.Contains(t, app.Exit(3, "migrate").Stderr, anon, service, "--revoke-role")
		apptest.Contains(t, app.Exit(3, "migrate", "--revoke-role", anon).Stderr, service)
		wantLines(t, "the schema", schemaOf(app), before)
		wantLines(t, "the rights after a refusal", rightsOf(app, anon), held)

		app.OK("migrate", "--revoke-role", anon, "--app-role", service)
		wantLines(t, "the revoked role's rights", rightsOf(app, anon), nil)
		wantLines(t, "the named role's rights", rightsOf(app, service), rightsOf(app, shop))
		apptest.Contains(t, app.Run("doctor").Stdout, shop+" (app)", reader+" (reader)", service+" (app)")
	})
}
