package faults

import (
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/pgtest"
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
