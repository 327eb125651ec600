package upgrade

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/pgtest"
)

// release is an earlier version. It has a checked-in database, which its own binary wrote.
type release int

const version1, version2 release = 1, 2

var releases = []release{version1, version2}

func (r release) String() string    { return fmt.Sprint("version ", int(r)) }
func (r release) dumpPath() string  { return fmt.Sprintf("testdata/version%d.sql.gz", r) }
func (r release) factsPath() string { return fmt.Sprintf("testdata/version%d.json", r) }

func forEachRelease(t *testing.T, test func(*testing.T, release)) {
	t.Parallel()
	for _, r := range releases {
		t.Run(r.String(), func(t *testing.T) {
			t.Parallel()
			test(t, r)
		})
	}
}

const (
	unsubscribeURL = "https://app.club.example/unsubscribe/{token}"
	notice         = "---\nsubject: Closed on Friday\ngroups: [everyone]\nkey: closed\n---\n" +
		"Hello {{or .first_name \"there\"}}, we are **closed**.\n"
	// pagedRecipients are those of the batch in which a run of version 2 crashed.
	pagedRecipients = 18
	// moveBooking is a call that replaces, and that version 2 has seen.
	moveBooking = `select notify.send('club', email => 'unrouted@example.org', subject => 'Moved', key => 'booking', replace => true,
		data => '{"number": 7}', kind => 'club.receipt', send_at => '2999-01-01')`
)

// facts are what a release gave to the world outside its database.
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

// deliveries leaves out the tenants with bad rows and with a removed contact, whose listing an upgrade may mend.
func deliveries(app *apptest.App) []string {
	return apptest.Column[string](app, `select concat_ws(' ', id, tenant, contact, channel, address, status, reason, attempts, kind, key,
		notification_id, batch_id, maybe_duplicate, provider_status) from notify.deliveries where tenant not in ('bad', 'left') order by id`)
}

func (r release) facts(t *testing.T) (known facts) {
	t.Helper()
	content, err := os.ReadFile(r.factsPath())
	apptest.Must(t, err)
	apptest.Must(t, json.Unmarshal(content, &known))
	return known
}

// restore returns the checked-in installation, as if it had been written a minute ago.
func (r release) restore(t *testing.T) (*apptest.App, facts) {
	t.Helper()
	file, err := os.Open(r.dumpPath())
	apptest.Must(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	apptest.Must(t, err)
	script, err := io.ReadAll(unpacked)
	apptest.Must(t, err)

	known := r.facts(t)
	app := apptest.On(t, pgtest.NewDatabase(t)).With("NOTIFY_SECRET_KEY", known.SecretKey, "NOTIFY_RATE", "0",
		"NOTIFY_UNSUBSCRIBE_URL", unsubscribeURL, "NOTIFY_APP_URL", "https://app.club.example")
	app.Restore(string(script))
	app.Age(time.Minute - time.Since(known.WrittenAt))
	return app, known
}

// grantRoles does what an earlier release's `migrate --app-role --reader-role` does, since a dump has no roles.
func grantRoles(old *apptest.App, application, reader string) {
	old.T.Helper()
	old.SQL(`revoke all on all functions in schema notify from public`)
	old.SQL(`select notify.grant_role($1, 'app'), notify.grant_role($2, 'reader')`, application, reader)
}

// wantTheSameReplay expects the request that had no answer to have come again, byte for byte.
func (known facts) wantTheSameReplay(t *testing.T, resend *fakeresend.Server) {
	t.Helper()
	var digests []string
	for _, call := range resend.Calls() {
		if call.Key == known.OpenKey {
			digests = append(digests, fmt.Sprintf("%x", call.Digest))
		}
	}
	apptest.Equal(t, "the replay's bytes", digests, []string{known.OpenDigest})
}

// wantTheLinkToWork redeems the token, and expects it to stop a kind's mail to its address.
func (known facts) wantTheLinkToWork(app *apptest.App, tenant string) {
	app.T.Helper()
	optOuts := app.Count(apptest.OptOuts)
	app.SQL(`select notify.unsubscribe($1)`, known.Token)
	apptest.Equal(app.T, "opt-outs by the old link", app.Count(apptest.OptOuts), optOuts+1)
	app.DeclareKinds("later", `[{"key": "news", "recommended": ["email"]}]`)
	news := apptest.Value[int64](app, `select notify.send($1, email => $2, kind => 'later.news', subject => 'News')`, tenant, known.TokenAddress)
	reason := apptest.Value[string](app, `select reason from notify.deliveries where id = $1`, news)
	apptest.Equal(app.T, "a kind's mail after it", reason, "unsubscribed")
}
