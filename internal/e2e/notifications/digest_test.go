package notifications

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/store"
	"notifyctl/store/queue"
)

const comments = "key: comment, recommended: [email], digest: 10m"

// comment queues an item whose key is its subject.
func (s shop) comment(contact, subject, more string) int64 {
	s.T.Helper()
	return s.id(`select notify.send('default', $1, 'club.comment', $2, key => $2 `+more+`)`, contact, subject)
}

func TestADigestListsItsItemsAndEachLeadsToIt(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.declare("key: comment, required: [email, push], digest: 10m")
	s.contact("ada", 1)
	first := s.comment("ada", "Bob *wrote*", `, url => '/posts/1'`)
	s.Advance("9 minutes")
	s.OK("send", "--contact", "ada", "--kind", "club.comment", "--subject", "Eve wrote", "--locale", "de")
	s.comment("ada", "Elsewhere", `, digest_key => 'post-2'`)
	s.comment("ada", "Tomorrow", `, send_at => now() + '1 day'`)
	s.comment("ada", "Urgent", `, urgent => true`)
	s.comment("ada", "With a file", `, attachments => array[notify.attachment('a.txt', 'a')]`)
	s.drain()
	s.expect(first, "email pending")
	s.Advance("1 minute")
	s.drain()
	s.expectSubjects("Urgent", "With a file", "2 neue Benachrichtigungen")
	apptest.Contains(t, s.Mails()[2].HTML, `href="https://app.club.example/posts/1"`, "Bob *wrote*", "Eve wrote")
	apptest.Equal(t, "pushes", s.push.Requests(), 3)

	s.expect(first, "email skipped digested")
	carriers := apptest.JSON[store.Story](s.App, "delivery", "show", fmt.Sprint(first)).Digest
	apptest.Equal(t, "deliveries of the digest", len(carriers), 2)
	apptest.Contains(t, s.OK("delivery", "show", fmt.Sprint(first)), fmt.Sprintf("delivery %d, email ada@example.org: sent", carriers[0].ID))

	s.Advance("10 minutes")
	s.drain()
	apptest.Equal(t, "a lone item", s.Mails()[3].Subject, "Elsewhere")
	s.expectStored(apptest.Contents, 1)
}

func TestADigestTemplateGetsTheCountAndFiftyItems(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Write("item.md", "---\nsubject: \"{{.data.author}} wrote to {{.name}}\"\n---\nA comment.\n")
	s.Write("digest.md", "---\nsubject: \"{{.count}} for {{.name}}\"\n---\n{{range .items}}\n- {{.subject}} ({{.data.n}})\n{{end}}\n")
	s.declare("key: comment, recommended: [email], digest: mon 08:00, keep_content: true, template: item.md, digest_template: digest.md")
	s.SQL(`select notify.upsert_contact('default', 'ada', 'ada@example.org', 'Ada', '{"time_zone": "Asia/Kathmandu"}')`)
	s.SQL(`select notify.send('default', 'ada', 'club.comment',
		data => jsonb_build_object('author', 'Bob', 'n', n, 'padding', repeat('x', 100000)))
		from generate_series(1, 60) n`)
	apptest.Equal(t, "due", apptest.Value[time.Time](s.App, `select max(due_at) from notify.deliveries`).UTC().Format("Mon 15:04"), "Mon 02:15")
	s.Advance("7 days")
	s.drain()
	s.expectSubjects("60 for Ada")
	text := s.Mails()[0].Text
	apptest.Contains(t, text, "Bob wrote to Ada (1)\n- Bob wrote to Ada (2)", "(50)")
	apptest.Equal(t, "items", strings.Count(text, "Bob wrote"), 50)
	digest := s.id(`select id from notify.deliveries where status = 'sent'`)
	apptest.Contains(t, s.OK("delivery", "show", fmt.Sprint(digest), "--content"), "60 for Ada", "(50)")
	s.OK("contact", "remove", "ada")
	s.expectStored(apptest.Contents, 0)

	s.Write("digest.md", "---\nsubject: Hello\n---\n{{.data.author}}\n")
	s.refuses(s.Run("kind", "sync", "kinds.yaml"), 2, "digest.md", ".data.author")
}

func TestBareAddressesHaveDigestsOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.declare(comments)
	s.SQL(`select notify.send(t, email => e || '@example.org', kind => 'club.comment', subject => 'Item')
		from unnest('{default,other}'::text[]) t, unnest('{ada,ada,bob,bob,bob}'::text[]) e`)
	s.Advance("10 minutes")
	s.drain()
	s.expectSubjects("2 new notifications", "2 new notifications", "3 new notifications", "3 new notifications")
}

func TestADigestGathersUntilQuietHoursEnd(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	quiet, end := quietAround(time.Now())
	s.declare(comments + ", " + quiet)
	s.contact("ada", 0)
	s.livesIn("ada", "Asia/Kathmandu")
	for _, subject := range []string{"One", "Two", "Three"} {
		s.comment("ada", subject, "")
		s.Advance("10 minutes")
		s.drain()
	}
	s.expectDue(`key = 'Three'`, end)
	s.declare(comments)
	s.Advance("1 hour")
	s.drain()
	s.expectSubjects("3 new notifications")
}

func TestAnItemCanBeCancelledUntilItsDigestLeaves(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.declare(comments)
	items := map[string]int64{}
	for _, subject := range []string{"ada1", "ada2", "ada3", "bob1", "bob2", "eve1", "eve2"} {
		s.contact(subject[:3], 0)
		items[subject] = s.comment(subject[:3], subject, "")
	}
	folding := s.begin(`select notify.cancel('default', 'ada2')`)
	s.OK("tenant", "pause", "default")
	s.Advance("10 minutes")
	s.drain()
	s.expect(items["ada2"], "email skipped digested")
	folding.do(`commit`)
	for _, key := range []string{"bob1", "eve1", "eve2"} {
		apptest.Equal(t, "cancelled", s.id(`select notify.cancel('default', $1)`, key), 1)
	}
	s.OK("tenant", "resume", "default")
	s.drain()
	s.expectSubjects("2 new notifications", "bob2")
	s.drain()
	for _, mail := range s.Mails() {
		apptest.Equal(t, "shows the cancelled item", strings.Contains(mail.Text, "ada2"), false)
	}
	s.expect(items["ada2"], "email cancelled cancelled")
	for _, emptied := range []apptest.Table{apptest.Queue, apptest.Contents, apptest.Cancellations} {
		s.expectStored(emptied, 0)
	}
}

var itemName = regexp.MustCompile(`item-\d+`)

// modelItem is a waiting item, with its times in minutes.
type modelItem struct {
	name, group    string
	joins, expires int
}

// fold ends what a drain would at that minute, and returns each message as its group and its items.
func fold(waiting []modelItem, now int) (left []modelItem, messages []string) {
	waiting = slices.DeleteFunc(waiting, func(it modelItem) bool { return it.expires <= now })
	slices.SortStableFunc(waiting, func(a, b modelItem) int { return a.joins - b.joins })
	due := map[string][]string{}
	for _, it := range waiting {
		if it.joins+10 <= now || due[it.group] != nil && it.joins <= now {
			due[it.group] = append(due[it.group], it.name)
		} else {
			left = append(left, it)
		}
	}
	for group, names := range due {
		messages = append(messages, fmt.Sprint(group[:3], slices.Sorted(slices.Values(names))))
	}
	return left, messages
}

func TestDigestsFollowTheirModel(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.declare(comments)
	s.contact("ada", 0)
	s.contact("bob", 0)
	queued := 0
	rapid.Check(t, func(t *rapid.T) {
		var waiting []modelItem
		now := 0
		pass := func(minutes int) {
			now += minutes
			s.Advance(fmt.Sprint(minutes, " minutes"))
			s.drain()
			var got, want []string
			waiting, want = fold(waiting, now)
			for _, mail := range s.TakeMails() {
				got = append(got, fmt.Sprint(mail.To[:3], slices.Sorted(slices.Values(itemName.FindAllString(mail.Text, -1)))))
			}
			sameItems(t, fmt.Sprint("the messages at minute ", now), got, want)
		}
		for range rapid.IntRange(10, 30).Draw(t, "steps") {
			switch step := rapid.SampledFrom([]string{"send", "send", "send", "send", "cancel", "replace", "wait"}).Draw(t, "step"); {
			case step == "wait":
				pass(rapid.SampledFrom([]int{3, 7, 12}).Draw(t, "minutes"))
			case step == "cancel" && len(waiting) > 0:
				at := rapid.IntRange(0, len(waiting)-1).Draw(t, "cancelled")
				apptest.Equal(t, "cancelled", s.id(`select notify.cancel('default', $1)`, waiting[at].name), 1)
				waiting = slices.Delete(waiting, at, at+1)
			default:
				queued++
				it := modelItem{name: fmt.Sprint("item-", queued),
					group: rapid.SampledFrom([]string{"ada", "ada2", "bob"}).Draw(t, "group")}
				if step == "replace" && len(waiting) > 0 {
					it, waiting = waiting[0], waiting[1:]
				}
				delay, lifetime := rapid.SampledFrom([]int{0, 0, 5}).Draw(t, "delay"), rapid.SampledFrom([]int{999, 999, 6, 11}).
					Draw(t, "lifetime")
				it.joins, it.expires = now+delay, now+lifetime
				s.SQL(`select notify.send('default', $1, 'club.comment', $2, key => $2, digest_key => $3, replace => true,
					send_at => now() + $4 * interval '1 minute', expires_at => now() + $5 * interval '1 minute')`,
					it.group[:3], it.name, it.group[3:], delay, lifetime)
				waiting = append(waiting, it)
			}
		}
		pass(15)
		apptest.Equal(t, "rows left", s.Count(apptest.Queue, apptest.Contents), 0)
	})
}

func TestKilledDrainsNeitherSplitNorRepeatADigest(t *testing.T) {
	t.Parallel()
	const people, items = 300, 20
	s := newShop(t).with("NOTIFY_RATE", "0")
	resend := s.UseResend(fakeresend.Config{})
	s.declare(comments)
	s.Import("default", people)
	s.SQL(`select count(notify.send('default', 'u' || p, 'club.comment', 'item-' || p * 100 + i))
		from (select * from generate_series(1, $1::integer) i, generate_series(1, $2::integer) p order by i, p) each`, items, people)
	s.Advance("10 minutes")

	delays, kills := rapid.IntRange(0, 60), 0
	for round := 0; s.Count(apptest.Queue) > 0; round++ {
		var drains []*apptest.Process
		for range 3 {
			drains = append(drains, s.Start("drain", "--window", "20"))
		}
		// Later rounds get further, so that kills fall in every stage, however slow the machine.
		for i, running := range drains {
			time.Sleep(time.Duration(float64(delays.Example(round*3+i))*math.Pow(1.25, float64(round))) * time.Millisecond)
			_ = running.Kill()
			if running.Wait().Code == -1 {
				kills++
			}
		}
		s.Until("their statements have ended", func() bool {
			return s.id(`select count(*) from pg_stat_activity where datname = current_database() and state <> 'idle'
				and backend_type = 'client backend'`) == 1
		})
		s.Advance("5 minutes")
	}
	t.Logf("%d drains were killed", kills)

	got := map[string][]string{}
	for _, mail := range resend.Mails() {
		got[mail.To[0]] = append(got[mail.To[0]], itemName.FindAllString(mail.Text, -1)...)
	}
	apptest.Equal(t, "mails", len(resend.Mails()), people)
	for p := 1; p <= people; p++ {
		var want []string
		for i := 1; i <= items; i++ {
			want = append(want, fmt.Sprint("item-", p*100+i))
		}
		apptest.Equal(t, "items", fmt.Sprint(got[apptest.Address("default", p)]), fmt.Sprint(want))
	}
	apptest.Equal(t, "digested", s.Statuses()[queue.Skipped], people*items)
}
