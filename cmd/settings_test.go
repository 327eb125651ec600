package cmd_test

import (
	"net/mail"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/pgtest"
	"notifyctl/store"
	"notifyctl/store/migrate"
)

type tenantOf struct{ Tenant string }

func TestEnvFilesSavedOnWindowsWork(t *testing.T) {
	a := install(t)
	text := "# Settings\r\nexport DATABASE_URL='" + a.Env["DATABASE_URL"] + "'\r\n\r\nNOTIFY_TENANT = café \r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	apptest.Must(t, err)
	for name, content := range map[string]string{"ansi.env": text, "bom.env": "\ufeff" + text, "utf16.env": utf16} {
		got := get[tenantOf](a.With("DATABASE_URL", ""), "contact unsubscribe ada@example.org --env-file", a.Write(name, content))
		apptest.Equal(t, name, got.Tenant, "café")
	}
}

func TestAnEnvFileMayHoldValuesOfSeveralLines(t *testing.T) {
	a := install(t)
	const shared = "KEY=\"one\nNOTIFY_TENANT=no\n\" # a key\nNOTIFY_TENANT=club\nexport PEM='a\"\nNOTIFY_TENANT=no'\n"
	got := get[tenantOf](a, "contact unsubscribe ada@example.org --env-file", a.Write("env", shared))
	apptest.Equal(t, "tenant", got.Tenant, "club")
	refused(a, 1, "line 7 is not", "status --env-file", a.Write("bad", shared+"oops\n"))
}

func TestAnEnvFilesValuesAreTakenAsWritten(t *testing.T) {
	a := install(t)
	for written, want := range map[string]string{
		`Ca$H ${HOME}`: `Ca$H ${HOME}`, `"a$B \"c\""`: `a$B "c"`, `'a$B #1' # ours`: `a$B #1`, `pa#ss`: `pa#ss`, `Café # ours`: `Café`,
		`"Café" # ours`: `Café`, `Bo's and Cy's`: `Bo's and Cy's`, `a\n=b`: `a\n=b`, `"Roy, Berg" <a@b>`: `"Roy, Berg" <a@b>`,
	} {
		path := a.Write("env", "NOTIFY_TENANT="+written+"\n")
		apptest.Equal(t, written, get[tenantOf](a, "contact unsubscribe ada@example.org --env-file", path).Tenant, want)
	}
}

func TestInitsFileGivesBackTheSenderThatItWasGiven(t *testing.T) {
	a := club(t, 1)
	for i, name := range []string{`Ca$H Club`, `"Müller, Söhne"`, `"Troop #5"`, `"O'Neil \"Band\""`} {
		path := filepath.Join(a.Dir, id(int64(i)))
		run(a.With("NOTIFY_FROM", name+" <hello@club.example>"), "init --env-file", path)
		run(a, "send --contact u1 --subject Hi")
		run(a.With("NOTIFY_FROM", "", "DATABASE_URL", ""), "drain --env-file", path)
		want, err := mail.ParseAddress(name + " <hello@club.example>")
		apptest.Must(t, err)
		apptest.Equal(t, name, a.Mails()[i].From.Name, want.Name)
	}
	plain, err := os.ReadFile(filepath.Join(a.Dir, "0"))
	apptest.Must(t, err)
	apptest.Lacks(t, string(plain), "='", `="`) // docker and kubectl would keep the quotes
}

func TestAnApplicationsOwnDatabaseURLWorks(t *testing.T) {
	a := install(t)
	_, rest, _ := strings.Cut(a.Env["DATABASE_URL"], "://")
	rest, _, _ = strings.Cut(rest, "?")
	for _, url := range []string{
		"postgresql://" + rest + "?schema=public&pgbouncer=true&connection_limit=5&pool_timeout=10&sslaccept=accept_invalid_certs",
		"postgresql+psycopg://" + rest, "jdbc:postgresql://" + rest + "?currentSchema=app&ssl=false",
		"postgis://" + rest + "?pool=5&encoding=utf8",
	} {
		run(a.With("DATABASE_URL", url), "contact list")
	}
	refused(a.With("DATABASE_URL", "postgres://"+rest+"?sslmod=require"), 1, "sslmod", "contact list")
	refused(a.With("DATABASE_URL", "postgres://"+rest+"?default_transaction_read_only=on"), 1, "read-only", "group add staff")
}

func TestInitWritesAPrivateFileOnce(t *testing.T) {
	a := install(t).With("NOTIFY_SECRET_KEY", "")
	apptest.Contains(t, run(a, "init"), "notifyctl.env")
	path := filepath.Join(a.Dir, "notifyctl.env")
	info, err := os.Stat(path)
	apptest.Must(t, err)
	apptest.Equal(t, "mode", info.Mode().Perm(), 0o600)
	written, err := os.ReadFile(path)
	apptest.Must(t, err)

	refused(a, 3, "exists", "init")
	kept, err := os.ReadFile(path)
	apptest.Must(t, err)
	apptest.Equal(t, "the file", string(kept), string(written))

	asCron := a.With("DATABASE_URL", "", "NOTIFY_FROM", "", "NOTIFY_MAILER", "", "NOTIFY_ENV_FILE", path)
	run(asCron, "send --email ada@example.org --subject Hi")
	run(asCron, "drain")
	apptest.Equal(t, "mail", recipientsOfMail(a), []string{"ada@example.org"})
}

func TestMigrateIsSafeToRepeatAndToRunAtOnce(t *testing.T) {
	t.Parallel()
	a := apptest.On(t, pgtest.NewDatabase(t))
	refused(a, 1, "run `notifyctl migrate`", "status")
	refused(a, 2, "nobody_at_all", "migrate --app-role nobody_at_all")

	changed := 0
	for _, process := range []*apptest.Process{a.Start("migrate", "--json"), a.Start("migrate", "--json"), a.Start("migrate", "--json")} {
		result := process.Wait()
		if result.Code != 0 {
			t.Fatal(result.Stderr)
		}
		changed += strings.Count(result.Stdout, `"changed":true`)
	}
	apptest.Equal(t, "migrations that did the work", changed, 1)
	a.Import("default", 2)
	leavesUntouched(a, "a repeated migrate", func() { apptest.Contains(t, run(a, "migrate"), "already") })
}

func TestAnotherReleasesSchemaIsRefused(t *testing.T) {
	a := club(t, 2)
	a.SeemOtherBuild()
	refused(a, 1, "run `notifyctl migrate`", "drain")
	apptest.Equal(t, "changed", get[migrate.Migration](a, "migrate").Changed, true)
	apptest.Equal(t, "contacts kept", len(rows[store.Contact](a, "contact list")), 2)

	a.SeemNewer()
	refused(a, 1, "upgrade notifyctl", "drain")
	refused(a, 1, "upgrade notifyctl", "migrate")
}

func TestAnOwnerWhoIsNoSuperuserDoesTheWholeJob(t *testing.T) {
	t.Parallel()
	admin := apptest.On(t, pgtest.NewDatabase(t))
	role := apptest.Value[string](admin, `select current_database() || '_owner'`)
	admin.SQL(`create role ` + role + ` login password '` + role + `'`)
	t.Cleanup(func() { admin.SQL(`drop owned by ` + role + ` cascade; drop role ` + role) })

	a := admin.As(role)
	refused(a, 1, "CREATE SCHEMA notify AUTHORIZATION", "migrate")
	admin.SQL(`create schema notify authorization ` + role)
	run(a, "migrate")
	a.QueueBatch("default", 2)
	run(a, "drain")
	apptest.Equal(t, "mails", len(a.Mails()), 2)
}
