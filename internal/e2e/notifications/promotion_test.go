package notifications

import (
	"testing"

	"notifyctl/internal/testkit/apptest"
)

// These tests promote ten deliveries at a time, which is a lane's share when many lanes are due.
const share = 10

func newForum(t *testing.T) shop {
	t.Parallel()
	s := newShop(t)
	s.DeclareKinds("forum", `[{"key": "comment", "recommended": ["email"], "digest": {"seconds": 60}}]`)
	s.contact("ada", 0)
	return s
}

const numberedComments = `select count(notify.send('default', 'ada', 'forum.comment', 'Comment ' || n, key => n::text))
	from generate_series($1::integer, $2::integer) n`

func (s shop) expectOneDigest(subject string) {
	s.T.Helper()
	s.drain()
	s.expectMailTo("ada")
	apptest.Equal(s.T, "the subject", s.Mails()[0].Subject, subject)
}

func TestRowsThatAnApplicationHoldsDoNotBlockTheirLane(t *testing.T) {
	s := newForum(t)
	s.contact("bo", 0)
	s.SQL(`select count(notify.send('default', 'ada', subject => 'Soon', send_at => now() + '1 minute')) from generate_series(1, $1::integer)`, share)
	behind := apptest.Value[int64](s.App, `select notify.send('default', 'bo', subject => 'Later', send_at => now() + '2 minutes')`)
	s.Advance("2 minutes")
	s.Begin(`select notify.remove_contact('default', 'ada')`)
	s.Promote(share)
	apptest.Equal(t, "the state", s.State(behind), "ready")
}

func TestCancellingAllThatAnOpenDigestHoldsSparesItsOtherItems(t *testing.T) {
	s := newForum(t)
	s.SQL(numberedComments, 1, share+5)
	s.Advance("1 minute")
	s.Promote(share)
	s.SQL(`select count(notify.cancel('default', n::text)) from generate_series(1, $1::integer) n`, share)
	s.Promote(share)
	s.expectOneDigest("5 new notifications")
}

func TestADueItemClosesADigestWhoseOlderItemsAreNotDue(t *testing.T) {
	s := newForum(t)
	s.DeclareKinds("forum", `[{"key": "comment", "recommended": ["email"], "digest": {"seconds": 86400}}]`)
	s.SQL(numberedComments, 1, share)
	s.DeclareKinds("forum", `[{"key": "comment", "recommended": ["email"], "digest": {"seconds": 60}}]`)
	s.SQL(numberedComments, share+1, share+1)
	s.Advance("1 minute")
	apptest.Equal(t, "promoted", s.Promote(share), share)
	s.expectOneDigest("11 new notifications")
}

func TestAnOlderItemThatCommitsLateJoinsTheOpenDigest(t *testing.T) {
	s := newForum(t)
	late := s.Begin(`select notify.send('default', 'ada', 'forum.comment', 'Late')`)
	s.SQL(numberedComments, 1, share+5)
	s.Advance("1 minute")
	s.Promote(share)
	late.Commit()
	s.expectOneDigest("16 new notifications")
}
