// Package content tests what a mail says and looks like, from the call to the inbox.
package content

import (
	"context"
	"os"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/readmail"
)

func TestMain(m *testing.M) { apptest.Main(m) }

// club is an installation with the project's examples in its directory, synced and imported.
func club(t *testing.T) *apptest.App {
	t.Parallel()
	a := apptest.New(t).With("NOTIFY_APP_URL", "https://app.test")
	if err := os.CopyFS(a.Dir, os.DirFS("../../../examples")); err != nil {
		t.Fatal(err)
	}
	a.OK("kind", "sync", "kinds.yaml")
	a.OK("contact", "import", "members.csv", "--group", "members")
	return a
}

// drained runs a drain, and returns all mail so far by its address.
func drained(a *apptest.App) map[string]readmail.Message {
	a.T.Helper()
	a.OK("drain")
	mails := map[string]readmail.Message{}
	for _, mail := range a.Mails() {
		mails[mail.To] = mail
	}
	return mails
}

func queuedRows(a *apptest.App) int {
	return apptest.Value[int](a, `select count(*) from notify.deliveries`) + a.Count(apptest.Contents)
}

// refusedCall expects an error that names the cause, and nothing queued.
func refusedCall(a *apptest.App, cause, sql string, args ...any) {
	a.T.Helper()
	before := queuedRows(a)
	_, err := a.DB.Exec(context.Background(), sql, args...)
	if err == nil || !strings.Contains(err.Error(), cause) || queuedRows(a) != before {
		a.T.Errorf("%.200s %.200v: want %q, got %v", sql, args, cause, err)
	}
}

func refusedCommand(a *apptest.App, cause string, args ...string) {
	a.T.Helper()
	before := queuedRows(a)
	apptest.Contains(a.T, a.Exit(2, args...).Stderr, cause)
	apptest.Equal(a.T, "rows", queuedRows(a), before)
}
