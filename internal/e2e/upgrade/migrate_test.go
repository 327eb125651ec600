package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/pgtest"
)

// schemaOf leaves out what differs between any two dumps.
func schemaOf(app *apptest.App) []string {
	return slices.DeleteFunc(strings.Split(app.Dump("--schema-only", "--no-acl"), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, `\`) || strings.HasPrefix(strings.TrimSpace(line), "--")
	})
}

func TestAnUpgradeEndsInTheSameSchemaAsAFreshStart(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release) {
		upgraded, _ := r.restore(t)
		upgraded.OK("migrate")
		started := apptest.New(t)
		for _, app := range []*apptest.App{upgraded, started} {
			// A declared channel is part of the schema.
			app.OK("kind", "sync", app.Write("kinds.yaml", "app: club\nchannels: [{name: sms}]\nkinds: [{key: code, required: [sms]}]"))
		}
		fresh := schemaOf(started)
		lines := schemaOf(upgraded)
		for _, line := range lines {
			if !slices.Contains(fresh, line) {
				t.Errorf("only the upgrade has %q", line)
			}
		}
		apptest.Equal(t, "lines", len(lines), len(fresh))
	})
}

func TestRolesAndViewsOutliveAnUpgrade(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release) {
		app, _ := r.restore(t)
		shop, reader, sender := app.NewRole(), app.NewRole(), app.NewRole()
		grantRoles(app, shop, reader)
		app.SQL(fmt.Sprintf(`grant usage on schema notify to %[2]s; grant execute on function notify.send to %[2]s;
			create view public.my_mail as select id, address, status from notify.deliveries; grant select on public.my_mail to %[1]s`,
			shop, sender))
		rows := apptest.Value[int](app, `select count(*) from public.my_mail`)
		app.OK("migrate")

		const sendWithANewArgument = `select notify.send('bakery', email => 'a@example.org', subject => 'Hello', urgent => true)`
		asShop, asSender := apptest.On(t, app.As(shop).Env["DATABASE_URL"]), apptest.On(t, app.As(sender).Env["DATABASE_URL"])
		asShop.SQL(sendWithANewArgument)
		asSender.SQL(sendWithANewArgument)
		apptest.Equal(t, "rows of the application's view", apptest.Value[int](asShop, `select count(*) from public.my_mail`), rows+2)
		app.As(reader).OK("batch", "preview", "--all", "--tenant", map[release]string{version1: "default", version2: "club"}[r])
		apptest.Contains(t, app.As(reader).Run("status").Stdout, "Channel email")

		const functions = `select proname::text from pg_proc where pronamespace = 'notify'::regnamespace
		and has_function_privilege($1, oid, 'execute') order by 1`
		wantLines(t, "a role that had only send", apptest.Column[string](app, functions, sender), []string{"send"})
		granted := app.NewRole()
		app.OK("migrate", "--app-role", granted)
		wantLines(t, "the application's rights", apptest.Column[string](app, functions, shop), apptest.Column[string](app, functions, granted))
	})
}

func TestAnOpenTransactionDelaysOnlyTheUpgrade(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release) {
		app, _ := r.restore(t)
		before := schemaOf(app)
		reading := app.Begin(`select from notify.deliveries limit 1`)

		apptest.Contains(t, app.Exit(1, "migrate", "--patience", "1s").Stderr, fmt.Sprintf("an open transaction (pid %d", reading.PID()), "nothing changed")
		wantLines(t, "the schema", schemaOf(app), before)

		migrate := app.Start("migrate")
		app.Until("migrate waits", func() bool { return strings.Contains(migrate.Stderr(), "Waiting for") })
		app.SQL(`set local lock_timeout = '1ms'; select notify.send('bakery', email => 'a@example.org', subject => 'Meanwhile')`)
		reading.Commit()
		apptest.Equal(t, "exit code", migrate.Wait().Code, 0)
	})
}

func TestAViewOnInternalsStopsTheUpgradeByName(t *testing.T) {
	t.Parallel()
	app := apptest.New(t)
	app.CreateViewOnInternals("peek")
	app.SeemOtherBuild()
	before := schemaOf(app)
	apptest.Contains(t, app.Exit(1, "migrate").Stderr, "nothing changed", "view peek")
	wantLines(t, "the schema", schemaOf(app), before)
}

func TestASchemaWithoutItsRowsIsMended(t *testing.T) {
	t.Parallel()
	first, _ := version1.restore(t)
	second, _ := version2.restore(t)
	for name, source := range map[string]*apptest.App{"version 1": first, "version 2": second, "this version": apptest.New(t)} {
		t.Run(name, func(t *testing.T) {
			app := apptest.On(t, pgtest.NewDatabase(t))
			app.Restore(source.Dump("--schema-only"))
			apptest.Contains(t, app.Exit(1, "drain").Stderr, "without its rows", "notifyctl migrate")
			app.OK("migrate")
			resend := app.UseResend(fakeresend.Config{})
			app.QueueBatch("club", 2)
			app.OK("drain")
			apptest.Equal(t, "mails", resend.Count(), 2)
		})
	}
}

func TestADatabaseThatIsNotUTF8IsRefused(t *testing.T) {
	t.Parallel()
	url := pgtest.NewDatabase(t)
	admin := apptest.On(t, url)
	name := apptest.Value[string](admin, `select current_database()`)
	admin.SQL(`create database ` + name + `_latin template template0 encoding 'LATIN1' locale 'C'`)
	t.Cleanup(func() { admin.SQL(`drop database ` + name + `_latin with (force)`) })
	apptest.Contains(t, admin.With("DATABASE_URL", strings.Replace(url, name, name+"_latin", 1)).Exit(1, "migrate").Stderr, "LATIN1", "UTF8")
}

func TestAnUpgradeWorksUnderAPublicationOfAllTables(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release) {
		app, known := r.restore(t)
		app.SQL(`create publication everything for all tables`)
		app.OK("migrate")
		wantLines(t, "deliveries", deliveries(app), known.Deliveries)
		app.OK("drain")
	})
}
