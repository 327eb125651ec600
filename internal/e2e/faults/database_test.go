package faults

import (
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/pgtest"
	"notifyctl/store/queue"
)

func TestACopyDoesNotSendUntilItIsAdopted(t *testing.T) {
	original, resend := withResend(t)
	original.QueueNotifications("club", 2)
	restored := apptest.On(t, pgtest.NewDatabase(t))
	restored.Restore(original.Dump())
	restored.Env = original.With("DATABASE_URL", restored.Env["DATABASE_URL"]).Env

	apptest.Contains(t, restored.Exit(1, "drain").Stderr, "notifyctl adopt --yes")
	restored.OK("migrate")
	apptest.Contains(t, restored.Exit(1, "doctor").Stdout, "is a copy")
	restored.Exit(3, "adopt")
	restored.Exit(1, "drain")
	apptest.Equal(t, "requests", len(resend.Calls()), 0)

	restored.OK("adopt", "--yes")
	restored.VacuumFull()
	apptest.Equal(t, "sent", runDrain(restored).Sent, 2)
}

func TestTheDrainsRecordsAreDurableWhateverTheDefault(t *testing.T) {
	app, _ := withRelay(t)
	app.SQL(`do $$ begin execute format('alter database %I set synchronous_commit = off', current_database()); end $$;
		create table public.commits (setting text)`)
	app.AtCommit(`insert into public.commits values (current_setting('synchronous_commit'))`, apptest.History, apptest.Attempts)
	app.QueueNotifications("relay", 1)
	runDrain(app)
	app.UseResend(fakeresend.Config{})
	app.QueueNotifications("resend", 1)
	runDrain(app)
	apptest.Equal(t, "the setting at each commit", strings.Join(apptest.Column[string](app, `table public.commits`), " "), "on on on")
}

func TestEverythingWorksUnderAPublicationOfAllTables(t *testing.T) {
	app, resend := withResend(t)
	app.SQL(`create publication everything for all tables`)
	apptest.Equal(t, "tables without a replica identity", apptest.Column[string](app, `
		select relname::text from pg_class c
		where relnamespace = 'notify'::regnamespace and relkind = 'r' and relpersistence = 'p' and relreplident <> 'f'
			and not exists (select from pg_index where indrelid = c.oid and (indisreplident or indisprimary and c.relreplident = 'd'))`), []string{})

	app.QueueBatch("club", 3)
	app.SQL(`select notify.send('club', 'u1', subject => 'Never', key => 'k'), notify.cancel('club', 'k'), notify.remove_contact('club', 'u2')`)
	for range 2 {
		app.QueueNotifications("shop", 1)
		runDrain(app)
	}
	wantStatuses(app, statuses{queue.Sent: 4, queue.Cancelled: 2})
	apptest.Equal(t, "mails", resend.Count(), 4)
	app.OK("doctor")
	app.OK("prune", "--older-than", "0s", "--yes")
	app.OK("tenant", "remove", "club", "--yes")
}

func TestDoctorFailsWhereEveryDrainWould(t *testing.T) {
	t.Parallel()
	unpublishable := func(table apptest.Table) func(*apptest.App) {
		return func(app *apptest.App) {
			app.SQL(`create publication one for table ` + string(table))
			app.DropReplicaIdentity(table)
		}
	}
	for name, c := range map[string]struct {
		spoil func(*apptest.App)
		cause string
	}{
		"a published queue without an identity": {unpublishable(apptest.Queue), "replica identity"},
		"published runs without an identity":    {unpublishable(apptest.Runs), "replica identity"},
		"a history that takes no row":           {func(app *apptest.App) { app.Refuse(apptest.Record, "%", "P0001") }, apptest.RefusalWords},
	} {
		t.Run(name, func(t *testing.T) {
			app, resend := withResend(t)
			app.QueueNotifications("club", 1)
			app.OK("doctor")
			c.spoil(app)
			before := app.Everything()
			apptest.Contains(t, app.Exit(1, "doctor").Stdout, c.cause)
			apptest.Equal(t, "the rows after doctor", app.Everything(), before)
			apptest.Equal(t, "requests", len(resend.Calls()), 0)
		})
	}
}
