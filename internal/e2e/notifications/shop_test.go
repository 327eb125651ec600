// Package notifications uses notifications, push, sealing and roles as an application does.
package notifications

import (
	"context"
	"errors"
	"flag"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"notifyctl/drain"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
)

func TestMain(m *testing.M) {
	// A default that the command line can override. Each check routes dozens of people.
	if err := flag.Set("rapid.checks", "20"); err != nil {
		panic(err)
	}
	apptest.Main(m)
}

const (
	pushFirst = "shop.push_first"
	mailFirst = "shop.mail_first"
	pushOnly  = "shop.push_only"
	receipt   = "shop.receipt"
)

// shop is an application with those four kinds, in the default tenant.
type shop struct {
	*apptest.App
	push *fakepush.Server
}

// newShop has no push settings.
func newShop(t *testing.T) shop {
	t.Helper()
	// A busy machine may need more than the default for a test's mail.
	s := shop{App: apptest.New(t).With("NOTIFY_MAX_TIME", "10m")}
	s.DeclareKinds("shop", `[
		{"key": "push_first", "recommended": ["push", "email"]}, {"key": "mail_first", "recommended": ["email", "push"]},
		{"key": "push_only", "recommended": ["push"]}, {"key": "receipt", "required": ["email"], "recommended": ["push"]}]`)
	return s
}

func newPushShop(t *testing.T) shop {
	t.Helper()
	s := newShop(t)
	s.push = s.UsePush(fakepush.Config{})
	return s
}

func (s shop) with(settings ...string) shop { return shop{s.With(settings...), s.push} }

// contact adds id@example.org, with this many browsers.
func (s shop) contact(id string, browsers int) (subscribed []*fakepush.Browser) {
	s.T.Helper()
	s.SQL(`select notify.upsert_contact('default', $1, $1 || '@example.org')`, id)
	for range browsers {
		subscribed = append(subscribed, s.subscribe("default", id, s.push.NewBrowser()))
	}
	return subscribed
}

func (s shop) subscribe(tenant, contact string, browser *fakepush.Browser) *fakepush.Browser {
	s.T.Helper()
	s.SQL(`select notify.push_subscribe($1, $2, $3)`, tenant, contact, browser.JSON())
	return browser
}

func (s shop) send(contact, kind string) int64 {
	s.T.Helper()
	return apptest.Value[int64](s.App, `select notify.send(tenant => 'default', contact => $1, kind => $2, subject => 'For ' || $1)`,
		contact, kind)
}

func (s shop) drain(flags ...string) drain.Summary {
	s.T.Helper()
	return apptest.JSON[drain.Summary](s.App, append([]string{"drain"}, flags...)...)
}

// expect checks a notification's deliveries, as "channel status", with the reason if skipped or cancelled.
func (s shop) expect(notification int64, want ...string) {
	s.T.Helper()
	got := apptest.Column[string](s.App, `
		select concat_ws(' ', channel, status, case when status in ('skipped', 'cancelled') then reason end)
		from notify.deliveries where notification_id = $1`, notification)
	sameItems(s.T, "the deliveries of notification "+strconv.FormatInt(notification, 10), got, want)
}

func (s shop) expectMailTo(contacts ...string) {
	s.T.Helper()
	var got []string
	for _, mail := range s.Mails() {
		got = append(got, strings.TrimSuffix(mail.To, "@example.org"))
	}
	sameItems(s.T, "the recipients of mail", got, contacts)
}

func (s shop) expectRows(relation string, want int) {
	s.T.Helper()
	if got := apptest.Value[int](s.App, `select count(*) from `+relation); got != want {
		s.T.Errorf("%s has %d rows, want %d", relation, got, want)
	}
}

func (s shop) expectStored(table apptest.Table, want int) {
	s.T.Helper()
	apptest.Equal(s.T, "the rows of "+string(table), s.Count(table), want)
}

// refuses expects an exit code, and an error with these words.
func (s shop) refuses(result apptest.Result, code int, words ...string) {
	s.T.Helper()
	if result.Code != code || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(result.Stderr, w) }) {
		s.T.Errorf("exit %d with %q, want exit %d with %q", result.Code, result.Stderr, code, words)
	}
}

func (s shop) succeeds(result apptest.Result) string {
	s.T.Helper()
	if result.Code != 0 {
		s.T.Fatalf("exit %d: %s", result.Code, result.Stderr)
	}
	return result.Stdout
}

func (s shop) check(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// session is a connection of the application's own.
type session struct {
	*pgx.Conn
	t testing.TB
}

func (s shop) connect() session {
	s.T.Helper()
	conn, err := pgx.Connect(s.T.Context(), s.Env["DATABASE_URL"])
	s.check(err)
	s.T.Cleanup(func() { _ = conn.Close(context.Background()) })
	return session{conn, s.T}
}

// begin runs a statement in a transaction that it leaves open.
func (s shop) begin(sql string, args ...any) session {
	s.T.Helper()
	open := s.connect()
	open.do(`begin`)
	open.do(sql, args...)
	return open
}

func (c session) do(sql string, args ...any) {
	c.t.Helper()
	if _, err := c.Exec(c.t.Context(), sql, args...); err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
}

// raises expects an SQLSTATE, and a message with these words.
func (c session) raises(code, words, sql string, args ...any) {
	c.t.Helper()
	_, err := c.Exec(c.t.Context(), sql, args...)
	if raised, ok := errors.AsType[*pgconn.PgError](err); !ok || raised.Code != code || !strings.Contains(raised.Message, words) {
		c.t.Errorf("%s: got %v, want SQLSTATE %s with %q", sql, err, code, words)
	}
}

// holdPushes keeps every push request waiting until release is called.
func (s shop) holdPushes() (release func()) {
	held, release := context.WithCancel(s.T.Context())
	s.push.SetHook(func(*fakepush.Browser) fakepush.Action {
		<-held.Done()
		return fakepush.Action{}
	})
	return release
}

func (s shop) untilPushes(requests int) {
	s.T.Helper()
	s.Until("the pushes are in flight", func() bool { return s.push.Requests() >= requests })
}

func sameItems(t apptest.Reporter, what string, got, want []string) {
	t.Helper()
	if got, want := slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}
