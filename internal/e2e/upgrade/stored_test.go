package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/pgtest"
	"notifyctl/store"
)

func TestAllThatVersion1StoredOpensWhole(t *testing.T) {
	t.Parallel()
	app, known := version1(t)
	apptest.Contains(t, app.Exit(1, "status").Stderr, "run `notifyctl migrate`")
	app.OK("migrate")
	wantLines(t, "deliveries", deliveries(app), known.Deliveries)
	app = app.With("NOTIFY_TENANT", "default", "NOTIFY_VAPID_SUBJECT", "mailto:ops@club.example")

	file := app.Write("notice.md", notice)
	apptest.Equal(t, "fingerprint", apptest.JSON[store.Preview](app, "batch", "preview", "--file", file).Fingerprint, known.Fingerprint)
	apptest.Contains(t, app.OK("batch", "create", "--file", file), "seen before, as batch 1")
	apptest.Equal(t, "a key's notification", known.KeyedNotification,
		apptest.Value[int64](app, `select notify.send('default', 'u8', subject => 'Sent', key => 'order-1')`))
	apptest.Contains(t, app.OK("contact", "show", "u2"), "members", "club.news")

	resend := app.UseResend(fakeresend.Config{})
	app.SQL(
		`select notify.upsert_contact('default', 'typo', 'right@example.org'), notify.upsert_contact('default', 'u4', 'cy@new.example')`)
	app.OK("delivery", "retry", "1")
	app.OK("batch", "finalize", "2", "--yes")
	app.OK("batch", "resume", "3")
	app.OK("tenant", "resume", "held")
	app.Advance("1 minute")
	app.OK("drain")
	replay := slices.IndexFunc(resend.Calls(), func(call fakeresend.Call) bool { return call.Key == known.OpenKey })
	apptest.Equal(t, "the replay's bytes", fmt.Sprintf("%x", resend.Calls()[max(replay, 0)].Digest), known.OpenDigest)
	app.Advance("1 day")
	app.OK("drain")

	var mails []string
	for _, mail := range resend.Mails() {
		firstLine, _, _ := strings.Cut(mail.Text, "\n")
		mails = append(mails, mail.To[0]+" | "+mail.Subject+" | "+firstLine)
	}
	wantLines(t, "mails", slices.Sorted(slices.Values(mails)), []string{
		"ada@example.org | Chained | Chained",
		"bare@example.org | In clear | Größe",
		"cy@example.org | Closed on Friday | Hello there, we are closed.",
		"cy@new.example | Reminder | Sealed, for tomorrow.",
		"di@example.org | Closed on Friday | Hello Di, we are closed.",
		"di@example.org | The draft one | Hello Di, we are closed.",
		"di@example.org | The paused one | Hello Di, we are closed.",
		"held@example.org | Held | Held",
		"right@example.org | Failed | Kept for a retry.",
		"zoe@example.org | Closed on Friday | Hello Zoë, we are closed.",
	})
	wantLines(t, "in doubt", apptest.Column[string](app, `select address from notify.deliveries where maybe_duplicate`),
		[]string{"bare@example.org"})
	// Only a subscription that could be unsealed is known to be revoked.
	apptest.Contains(t, apptest.Value[string](app, `select reason from notify.deliveries where channel = 'push'`), "revoked")

	optOuts := app.Count(apptest.OptOuts)
	app.SQL(`select notify.unsubscribe($1)`, known.Token)
	apptest.Equal(t, "opt-outs by the old link", app.Count(apptest.OptOuts), optOuts+1)
	app.DeclareKinds("club", `[{"key": "news", "recommended": ["email"]}]`)
	news := apptest.Value[int64](app, `select notify.send('default', email => $1, kind => 'club.news', subject => 'News')`, known.TokenAddress)
	apptest.Equal(t, "a kind's mail after it", apptest.Value[string](app, `select reason from notify.deliveries where id = $1`, news), "unsubscribed")
	apptest.Contains(t, app.OK("key", "rotate", "--json"), `"remaining":0`)
}

// schemaOf leaves out what differs between any two dumps.
func schemaOf(app *apptest.App) []string {
	return slices.DeleteFunc(strings.Split(app.Dump("--schema-only", "--no-acl"), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, `\`) || strings.HasPrefix(strings.TrimSpace(line), "--")
	})
}

func TestAnUpgradeEndsInTheSameSchemaAsAFreshStart(t *testing.T) {
	t.Parallel()
	upgraded, _ := version1(t)
	upgraded.OK("migrate")
	fresh := schemaOf(apptest.New(t))
	for _, line := range schemaOf(upgraded) {
		if !slices.Contains(fresh, line) {
			t.Errorf("only the upgrade has %q", line)
		}
	}
	apptest.Equal(t, "lines", len(schemaOf(upgraded)), len(fresh))
}

func TestRolesAndViewsOutliveAnUpgrade(t *testing.T) {
	t.Parallel()
	app, _ := version1(t)
	shop, reader, sender := app.NewRole(), app.NewRole(), app.NewRole()
	app.SQL(fmt.Sprintf(`revoke all on all functions in schema notify from public;
		select notify.grant_role('%s', 'app'), notify.grant_role('%s', 'reader');
		grant usage on schema notify to %[3]s; grant execute on function notify.send to %[3]s;
		create view public.my_mail as select id, address, status from notify.deliveries; grant select on public.my_mail to %[1]s`,
		shop, reader, sender))
	rows := apptest.Value[int](app, `select count(*) from public.my_mail`)
	app.OK("migrate")

	const sendWithANewArgument = `select notify.send('bakery', email => 'a@example.org', subject => 'Hello', urgent => true)`
	asShop, asSender := apptest.On(t, app.As(shop).Env["DATABASE_URL"]), apptest.On(t, app.As(sender).Env["DATABASE_URL"])
	asShop.SQL(sendWithANewArgument)
	asSender.SQL(sendWithANewArgument)
	apptest.Equal(t, "rows of the application's view", apptest.Value[int](asShop, `select count(*) from public.my_mail`), rows+2)
	app.As(reader).OK("batch", "preview", "2")
	apptest.Contains(t, app.As(reader).Run("status").Stdout, "Channel email")

	const functions = `select proname::text from pg_proc where pronamespace = 'notify'::regnamespace
		and has_function_privilege($1, oid, 'execute') order by 1`
	wantLines(t, "a role that had only send", apptest.Column[string](app, functions, sender), []string{"send"})
	granted := app.NewRole()
	app.OK("migrate", "--app-role", granted)
	wantLines(t, "the application's rights", apptest.Column[string](app, functions, shop), apptest.Column[string](app, functions, granted))
}

func TestAnOpenTransactionDelaysOnlyTheUpgrade(t *testing.T) {
	t.Parallel()
	app, _ := version1(t)
	before := schemaOf(app)
	reading := app.Begin(`select from notify.deliveries limit 1`)

	apptest.Contains(t, app.Exit(1, "migrate", "--patience", "1s").Stderr, fmt.Sprintf("an open transaction (pid %d", reading.PID()), "nothing changed")
	wantLines(t, "the schema", schemaOf(app), before)

	migrate := app.Start("migrate")
	app.Until("migrate waits", func() bool { return strings.Contains(migrate.Stderr(), "Waiting for") })
	app.SQL(`set local lock_timeout = '1ms'; select notify.send('bakery', email => 'a@example.org', subject => 'Meanwhile')`)
	reading.Commit()
	apptest.Equal(t, "exit code", migrate.Wait().Code, 0)
}

func TestAViewOnInternalsStopsTheUpgradeByName(t *testing.T) {
	t.Parallel()
	app := apptest.New(t)
	app.SQL(`create view public.peek as select id from notify._work`)
	app.SeemOtherBuild()
	before := schemaOf(app)
	apptest.Contains(t, app.Exit(1, "migrate").Stderr, "nothing changed", "view peek")
	wantLines(t, "the schema", schemaOf(app), before)
}

func TestASchemaWithoutItsRowsIsMended(t *testing.T) {
	t.Parallel()
	old, _ := version1(t)
	for name, source := range map[string]*apptest.App{"version 1": old, "this version": apptest.New(t)} {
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
