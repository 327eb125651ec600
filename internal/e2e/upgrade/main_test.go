// Package upgrade proves that what an earlier release stored opens whole, and that upgrading harms nobody.
package upgrade

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { apptest.Main(m) }

const (
	dumpPath, factsPath = "testdata/version1.sql", "testdata/version1.json"
	unsubscribeURL      = "https://app.club.example/unsubscribe/{token}"
	notice              = "---\nsubject: Closed on Friday\ngroups: [everyone]\nkey: closed\n---\n" +
		"Hello {{or .first_name \"there\"}}, we are **closed**.\n"
)

// facts are what version 1 gave to the world outside its database.
type facts struct {
	WrittenAt time.Time
	SecretKey string
	// Token is from the unsubscribe link in the mail to TokenAddress.
	Token, TokenAddress string
	// OpenKey and OpenDigest are those of the request that had no answer.
	OpenKey, OpenDigest string
	KeyedNotification   int64
	Fingerprint         string
	// Deliveries is notify.deliveries, without its times.
	Deliveries []string
}

func deliveries(app *apptest.App) []string {
	return apptest.Column[string](app, `select concat_ws(' ', id, tenant, contact, channel, address, status, reason, attempts, kind, key,
		notification_id, batch_id, maybe_duplicate, provider_status) from notify.deliveries order by id`)
}

// version1 returns the checked-in installation, as if it had just been written.
func version1(t *testing.T) (*apptest.App, facts) {
	t.Helper()
	var known facts
	apptest.Must(t, json.Unmarshal(read(t, factsPath), &known))
	app := apptest.On(t, pgtest.NewDatabase(t)).With("NOTIFY_SECRET_KEY", known.SecretKey, "NOTIFY_RATE", "0",
		"NOTIFY_UNSUBSCRIBE_URL", unsubscribeURL, "NOTIFY_APP_URL", "https://app.club.example")
	app.Restore(string(read(t, dumpPath)))
	app.SQL(`with queued as (update notify.queue set due_at = due_at + $1::interval, expires_at = expires_at + $1::interval),
			started as (update notify.batch set starts_at = starts_at + $1::interval)
		update notify.attempt set due_at = due_at + $1::interval, created_at = created_at + $1::interval`, time.Since(known.WrittenAt))
	return app, known
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	apptest.Must(t, err)
	return content
}

func wantLines(t testing.TB, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\ngot  %s\nwant %s", what, strings.Join(got, "\n     "), strings.Join(want, "\n     "))
	}
}
