// Package apptest runs notifyctl as its users do: as a process, against a real PostgreSQL.
//
//	func TestMain(m *testing.M) { apptest.Main(m) }
package apptest

import (
	"context"
	"crypto/rand"
	"flag"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rogpeppe/go-internal/testscript"

	"notifyctl/channels/webhook"
	"notifyctl/cmd"
	"notifyctl/internal/seal"
	"notifyctl/internal/testkit/fakeendpoint"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/internal/testkit/pgtest"
	"notifyctl/internal/testkit/readmail"
	"notifyctl/store"
	"notifyctl/store/migrate"
)

// Main runs a package's tests with notifyctl on the PATH. That is the test binary itself, so it
// has the race detector whenever the tests do.
func Main(m *testing.M) {
	// These tests mostly wait, so more of them than there are cores can run at once. The command line can override it.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	testscript.Main(withPostgreSQL{m}, map[string]func(){
		"notifyctl": func() { os.Exit(cmd.Main(os.Args[1:], os.LookupEnv, os.Stdin, os.Stdout, os.Stderr)) },
	})
}

type withPostgreSQL struct{ m *testing.M }

func (w withPostgreSQL) Run() int { return pgtest.Main(w.m) }

// App is one installation. Its mail goes to files until another mailer is chosen.
type App struct {
	T testing.TB
	// Dir is the commands' working directory.
	Dir string
	// Program is another notifyctl to run in place of this one, or empty.
	Program string
	// Env is the commands' whole environment.
	Env map[string]string
	DB  *pgxpool.Pool
	// inbox stands in for the file mailer once another channel has to leave.
	inbox *fakesmtp.Server
}

// Migrate prepares a database, for pgtest.NewDatabaseFrom.
func Migrate(url string) error {
	db, err := store.Connect(context.Background(), url)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Schema.Migrate(context.Background(), migrate.Options{})
	return err
}

// New returns an installation on a fresh, migrated database.
func New(t testing.TB) *App {
	app := On(t, pgtest.NewDatabaseFrom(t, Migrate))
	app.Adopt() // It is made from a template.
	return app
}

// On returns an installation on this database, as it is.
func On(t testing.TB, databaseURL string) *App {
	t.Helper()
	pool, err := pgxpool.New(context.Background(), databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	dir := t.TempDir()
	return &App{T: t, Dir: dir, DB: pool, Env: map[string]string{
		"DATABASE_URL":      databaseURL,
		"NOTIFY_SECRET_KEY": seal.NewKey(),
		"NOTIFY_FROM":       "Club <hello@club.example>",
		"NOTIFY_MAILER":     "file://" + filepath.Join(dir, "mail"),
		// Even a test that falls back on the default mailer reaches nothing but loopback.
		"RESEND_BASE_URL": "http://127.0.0.1:1",
		"GORACE":          "atexit_sleep_ms=0 halt_on_error=1",
	}}
}

// With returns the same installation with other settings, given as names and values. An empty value unsets.
func (a *App) With(settings ...string) *App {
	other := *a
	other.Env = maps.Clone(a.Env)
	for pair := range slices.Chunk(settings, 2) {
		other.Env[pair[0]] = pair[1]
	}
	return &other
}

// As returns the same installation, with its commands connecting as a role whose password is its name.
func (a *App) As(role string) *App {
	u, err := url.Parse(a.Env["DATABASE_URL"])
	a.check(err)
	u.User = url.UserPassword(role, role)
	return a.With("DATABASE_URL", u.String())
}

// NewRole creates a role for As. Roles belong to the server, which tests share.
func (a *App) NewRole() string {
	name := "role_" + strings.ToLower(rand.Text())
	a.SQL(`create role ` + name + ` login password '` + name + `'`)
	a.T.Cleanup(func() { a.SQL(`drop owned by ` + name + ` cascade; drop role ` + name) })
	return name
}

// Dump returns pg_dump's script for the installation's database.
func (a *App) Dump(flags ...string) string {
	a.T.Helper()
	return a.runPostgreSQL("", "pg_dump", flags...)
}

// Restore runs such a script.
func (a *App) Restore(script string) {
	a.T.Helper()
	a.runPostgreSQL(script, "psql", "-Xq", "-v", "ON_ERROR_STOP=1")
}

func (a *App) runPostgreSQL(stdin, program string, flags ...string) string {
	a.T.Helper()
	path, err := pgtest.Binary(program)
	a.check(err)
	command := exec.Command(path, append(flags, "--dbname", a.DB.Config().ConnString())...)
	command.Stdin, command.Stderr = strings.NewReader(stdin), os.Stderr
	output, err := command.Output()
	a.check(err)
	return string(output)
}

// UseResend sends the installation's mail to a new fake.
func (a *App) UseResend(config fakeresend.Config) *fakeresend.Server {
	server := fakeresend.Start(config)
	a.T.Cleanup(server.Close)
	a.Env["NOTIFY_MAILER"], a.Env["RESEND_BASE_URL"], a.Env["RESEND_API_KEY"] = "resend", server.URL, server.APIKey
	return server
}

// UseSMTP sends the installation's mail to a new fake.
func (a *App) UseSMTP(config fakesmtp.Config) *fakesmtp.Server {
	server := fakesmtp.Start(config)
	a.T.Cleanup(server.Close)
	a.Env["NOTIFY_MAILER"] = server.URL
	return server
}

// leaveFiles moves mail from files to a fake, since nothing leaves on any channel under a file mailer.
func (a *App) leaveFiles() {
	if strings.HasPrefix(a.Env["NOTIFY_MAILER"], "file:") {
		a.inbox = a.UseSMTP(fakesmtp.Config{})
		a.Env["NOTIFY_RATE"] = "0"
	}
}

// UseEndpoint sends a declared channel to a new fake.
func (a *App) UseEndpoint(channel string) *fakeendpoint.Server {
	a.leaveFiles()
	server := fakeendpoint.Start()
	a.T.Cleanup(server.Close)
	a.Env[webhook.Setting(channel, "URL")], a.Env[webhook.Setting(channel, "SECRET")] = server.URL, server.Secret
	return server
}

// UsePush sets the installation up for push, to a new fake.
func (a *App) UsePush(config fakepush.Config) *fakepush.Server {
	a.leaveFiles()
	server := fakepush.Start(config)
	a.T.Cleanup(server.Close)
	a.Env["SSL_CERT_FILE"], a.Env["NOTIFY_PUSH_ALLOW"] = a.Write("push-ca.pem", string(server.PEM)), fakepush.AllowCIDR
	a.Env["NOTIFY_VAPID_SUBJECT"], a.Env["NOTIFY_APP_URL"] = "mailto:ops@club.example", "https://app.club.example"
	a.OK("push", "key")
	return server
}

// Write makes a file in Dir, and returns its path.
func (a *App) Write(name, content string) string {
	a.T.Helper()
	path := filepath.Join(a.Dir, name)
	a.check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Mails reads back what the default mailer was given, in the order of sending.
func (a *App) Mails() []readmail.Message {
	a.T.Helper()
	paths, err := filepath.Glob(filepath.Join(a.Dir, "mail", "*.eml"))
	a.check(err)
	mails := make([]readmail.Message, len(paths))
	for i, path := range paths {
		raw, err := os.ReadFile(path)
		a.check(err)
		mails[i], err = readmail.Parse(raw)
		a.check(err)
	}
	if a.inbox == nil {
		return mails
	}
	for _, received := range a.inbox.Mails() {
		mail, err := received.Parse()
		a.check(err)
		mails = append(mails, mail)
	}
	return mails
}

// TakeMails is Mails for the file mailer, and deletes the files, so that the next call has only later mail to read.
func (a *App) TakeMails() []readmail.Message {
	a.T.Helper()
	mails := a.Mails()
	a.check(os.RemoveAll(filepath.Join(a.Dir, "mail")))
	return mails
}

// SQL runs statements as the schema's owner.
func (a *App) SQL(sql string, args ...any) {
	a.T.Helper()
	_, err := a.DB.Exec(context.Background(), sql, args...)
	a.check(err)
}

// Column returns a query's one column.
func Column[T any](a *App, sql string, args ...any) []T {
	a.T.Helper()
	rows, _ := a.DB.Query(context.Background(), sql, args...)
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	a.check(err)
	return values
}

// Value returns a query's one value.
func Value[T any](a *App, sql string, args ...any) (value T) {
	a.T.Helper()
	a.check(a.DB.QueryRow(context.Background(), sql, args...).Scan(&value))
	return value
}

func (a *App) check(err error) {
	a.T.Helper()
	Must(a.T, err)
}
