package notifications

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
)

// The table of states in docs/code.md must have just the states that a delivery can be brought into.
func TestEachStateIsShownAsTheDocsSay(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	resend := s.UseResend(fakeresend.Config{})
	seen := map[string]string{}
	reach := func(state string, delivery int64) {
		t.Helper()
		apptest.Equal(t, "the state", s.State(delivery), state)
		seen[state] = apptest.Value[string](s.App, `select status from notify.deliveries where id = $1`, delivery)
	}
	s.contact("ada", 1)
	s.DeclareKinds("forum", `[{"key": "comment", "recommended": ["email"], "digest": {"seconds": 3600}}]`)
	reach("item", s.send("ada", "forum.comment"))
	reach("unrouted", apptest.Value[int64](s.App, `select notify.send('default', 'ada', subject => 'Later', send_at => now() + '1 day')`))

	push := s.send("ada", pushFirst)
	reach("ready", push)
	reach("fallback", push+1)
	release := s.holdPushes()
	process := s.Start("drain")
	s.untilPushes(1)
	reach("claimed", push)
	release()
	process.Wait()
	reach("finished", push)

	s.push.SetHook(func(*fakepush.Browser) fakepush.Action { return fakepush.Action{Status: 429} })
	push = s.send("ada", pushOnly)
	s.Run("drain", "--limit", "1")
	reach("postponed", push)
	s.OK("delivery", "cancel", "--kind", pushOnly, "--yes")

	s.QueueBatch("club", 1)
	recipient := apptest.Value[int64](s.App, `select id from notify.deliveries where tenant = 'club'`)
	reach("frozen", recipient)
	asked, answer := make(chan struct{}), make(chan struct{})
	resend.SetHook(func(fakeresend.Request) fakeresend.Fault {
		close(asked)
		<-answer
		return fakeresend.Error503
	})
	process = s.Start("drain", "--limit", "1")
	<-asked
	reach("bundled", recipient)
	close(answer)
	process.Wait()
	reach("in_attempt", recipient)

	page, err := os.ReadFile("../../../docs/code.md")
	apptest.Must(t, err)
	_, table, _ := strings.Cut(string(page), "| State | Meaning | Shown as |")
	table, _, _ = strings.Cut(table, "\n\n")
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|.*\\| `(\\w+)`.* \\|$").FindAllStringSubmatch(table, -1) {
		documented[row[1]] = row[2]
	}
	sameItems(t, "the documented states", slices.Collect(maps.Keys(documented)), slices.Collect(maps.Keys(seen)))
	for state, status := range seen {
		apptest.Equal(t, "the status of "+state, status, documented[state])
	}
}
