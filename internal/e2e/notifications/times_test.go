package notifications

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
)

// wantRefusalNaming expects exit 2, and one of an argument's names in the error.
func (s shop) wantRefusalNaming(names []string, args ...string) {
	s.T.Helper()
	result := s.Run(args...)
	if result.Code != 2 || !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(result.Stderr, name) }) {
		s.T.Errorf("%s: exit %d with %q, want exit 2 with one of %q", strings.Join(args, " "), result.Code, result.Stderr, names)
	}
}

// timesOutOfBounds begins with the zero time of Go and .NET.
var timesOutOfBounds = []string{"0001-01-01T00:00:00Z", "1969-12-31T23:59:59Z", "3000-01-01T00:00:00Z"}

func TestSQLRefusesTimesOutsideTheYears1970To2999(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.Import("default", 1)
	app := s.connect()
	// The year 58978 is now, in milliseconds that were taken for seconds.
	for _, at := range append([]string{"58978-01-01", "0044-03-15 BC", "294276-12-31"}, timesOutOfBounds...) {
		app.raises("NF002", "send_at", `select notify.send(contact => 'u1', subject => 'Hi', send_at => '`+at+`')`)
		app.raises("NF002", "expires_at", `select notify.send(contact => 'u1', subject => 'Hi', expires_at => '`+at+`')`)
		app.raises("NF002", "send_at", `select notify.broadcast('default', '{members}', subject => 'Hi', send_at => '`+at+`')`)
	}
	app.raises("NF002", "expirationTime", `select notify.push_subscribe('default', 'u1', $1::jsonb || '{"expirationTime": 9e14}')`,
		s.push.NewBrowser().JSON())
	s.expectRows("notify.deliveries", 0)
}

func TestFlagsRefuseTimesOutsideTheYears1970To2999(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Import("default", 1)
	draft, scheduled := s.Draft("default", "--all"), s.Draft("default", "--all")
	s.OK("batch", "finalize", scheduled, "--yes", "--at", "2099-01-01T00:00:00Z")
	start, expiry := []string{"--at", "send_at"}, []string{"--expires", "expires_at"}
	for _, at := range timesOutOfBounds {
		s.wantRefusalNaming(start, "send", "--contact", "u1", "--subject", "Hi", "--at", at)
		s.wantRefusalNaming(expiry, "send", "--contact", "u1", "--subject", "Hi", "--expires", at)
		s.wantRefusalNaming(start, "batch", "finalize", draft, "--yes", "--at", at)
		s.wantRefusalNaming(start, "batch", "reschedule", scheduled, "--at", at)
	}
	s.wantRefusalNaming(expiry, "send", "--contact", "u1", "--subject", "Hi", "--at", "2999-12-31T00:00:00Z", "--expires", "30d")
	s.wantRefusalNaming(start, "batch", "finalize", draft, "--yes", "--at", "3000-06-01 09:00 local")
	s.expectRows("notify.deliveries", 1)
	s.expectRows("notify.deliveries where due_at = '2099-01-01 00:00Z'", 1)
}

func TestJSONLinesRefuseTimesOutsideTheYears1970To2999(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	const good = `{"email": "ada@example.org", "subject": "Hi"`
	for _, at := range timesOutOfBounds {
		for _, field := range []string{"send_at", "expires_at"} {
			lines := fmt.Sprintf("%s}\n%[1]s, %q: %q}\n", good, field, at)
			s.refuses(s.Pipe(lines, "send", "--jsonl", "-"), 2, "line 2:", field)
		}
	}
	s.expectRows("notify.deliveries", 0)
}

func TestTheFirstAndLastTimesAreSentAndListed(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	// Kiritimati's clocks are the first to show the year 3000.
	s = s.with("TZ", "Pacific/Kiritimati")
	s.Import("default", 1)
	const first, last = `'1970-01-01 00:00Z'`, `'2999-12-31 23:59:59Z'`
	sent := s.id(`select notify.send(contact => 'u1', subject => 'Hi', send_at => ` + first + `, expires_at => ` + last + `)`)
	expired := s.id(`select notify.send(contact => 'u1', subject => 'Hi', expires_at => ` + first + `)`)
	waiting := s.id(`select notify.send(contact => 'u1', subject => 'Hi', send_at => ` + last + `)`)
	s.SQL(`select notify.broadcast('default', '{members}', subject => 'Hi', send_at => ` + last + `)`)
	s.drain()
	s.expect(sent, "email sent")
	s.expect(expired, "email skipped expired")
	s.expect(waiting, "email pending")
	apptest.Equal(t, "listed", len(apptest.List[struct{ ID int64 }](s.App, "delivery", "list")), 4)
	s.OK("status")
}
