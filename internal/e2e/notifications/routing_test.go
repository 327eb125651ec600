package notifications

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"notifyctl/internal/testkit/apptest"
)

type kind struct {
	Key         string   `json:"key"`
	Required    []string `json:"required"`
	Recommended []string `json:"recommended"`
}

type person struct {
	// Mailbox is an index into the scene's, or -1 for no address.
	Mailbox int
	// Preference is nil for someone who has not chosen.
	Preference                []string
	Browsers, ExpiredBrowsers int
}

type mailbox struct{ Suppressed, Unsubscribed bool }

// scene is one tenant's people and a kind to send to them.
type scene struct {
	Kind      kind
	People    []person
	Mailboxes []mailbox
}

var (
	chains = [][]string{{}, {"email"}, {"push"}, {"push", "email"}, {"email", "push"}}
	kinds  = []kind{
		{"", nil, chains[3]}, {"", nil, chains[4]}, {"", nil, chains[1]}, {"", nil, chains[2]},
		{"", chains[1], chains[2]}, {"", chains[2], chains[1]}, {"", chains[1], nil}, {"", chains[2], nil}, {"", chains[3], nil},
	}
)

func drawScene(t *rapid.T) scene {
	const mailboxes = 16
	return scene{
		Kind: rapid.SampledFrom(kinds).Draw(t, "kind"),
		People: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) person {
			return person{
				Mailbox:         rapid.IntRange(0, mailboxes).Draw(t, "mailbox") - 1,
				Preference:      rapid.SampledFrom(append([][]string{nil}, chains...)).Draw(t, "preference"),
				Browsers:        rapid.IntRange(0, 2).Draw(t, "browsers"),
				ExpiredBrowsers: rapid.IntRange(0, 1).Draw(t, "expired"),
			}
		}), 12, 30).Draw(t, "people"),
		Mailboxes: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) mailbox {
			consent := rapid.SampledFrom([]mailbox{{}, {}, {false, true}, {true, false}, {true, true}})
			return consent.Draw(t, "consent")
		}), mailboxes, mailboxes).Draw(t, "mailboxes"),
	}
}

// chain is the person's optional channels, in order.
func (c scene) chain(p person) []string {
	chosen := p.Preference
	if chosen == nil {
		chosen = c.Kind.Recommended
	}
	return slices.DeleteFunc(slices.Clone(chosen), func(channel string) bool { return slices.Contains(c.Kind.Required, channel) })
}

func (c scene) wants(p person, channel string) bool {
	return slices.Contains(c.Kind.Required, channel) || slices.Contains(c.chain(p), channel)
}

// destinations counts where a channel leads, or says why nowhere.
func (c scene) destinations(p person, channel string, duplicate bool) (count int, whyNone string) {
	switch {
	case channel == "push":
		return p.Browsers, "no_subscription"
	case p.Mailbox < 0:
		return 0, "no_address"
	case duplicate:
		return 0, "duplicate_address"
	case c.Mailboxes[p.Mailbox].Suppressed:
		return 0, "suppressed"
	case c.Mailboxes[p.Mailbox].Unsubscribed && !slices.Contains(c.Kind.Required, "email"):
		return 0, "unsubscribed"
	}
	return 1, ""
}

// route is the model: a person's deliveries, and the heading under which preview counts them.
func (c scene) route(p person, duplicate bool) (rows []string, heading string) {
	var queued, unreachable []string
	for _, channel := range c.Kind.Required {
		count, whyNone := c.destinations(p, channel, duplicate)
		if queued = append(queued, slices.Repeat([]string{channel + " pending"}, count)...); count == 0 {
			rows = append(rows, channel+" skipped "+whyNone)
		}
	}
	status := " pending"
	for _, channel := range c.chain(p) {
		if count, whyNone := c.destinations(p, channel, duplicate); count > 0 {
			queued, status = append(queued, slices.Repeat([]string{channel + status}, count)...), " deferred"
		} else {
			unreachable = append(unreachable, channel+" skipped "+whyNone)
		}
	}
	switch {
	case len(queued) > 0:
		return append(rows, queued...), "deliverable"
	case c.wants(p, "email"):
		_, heading = c.destinations(p, "email", duplicate)
		return append(rows, unreachable...), heading
	case c.wants(p, "push"):
		return append(rows, unreachable...), "no_address"
	}
	return []string{c.Kind.Recommended[0] + " skipped preference_off"}, "unsubscribed"
}

// holder is who gets a batch's mail to a shared address: the first who needs e-mail, else the first
// for whom it is a fallback, else the first.
func (c scene) holder(address int) int {
	needs := func(p person) bool {
		consenting := c
		consenting.Mailboxes = make([]mailbox, len(c.Mailboxes))
		rows, _ := consenting.route(p, false)
		return slices.Contains(rows, "email pending")
	}
	for _, has := range []func(person) bool{needs, func(p person) bool { return c.wants(p, "email") }} {
		if i := slices.IndexFunc(c.People, func(p person) bool { return p.Mailbox == address && has(p) }); i >= 0 {
			return i
		}
	}
	return slices.IndexFunc(c.People, func(p person) bool { return p.Mailbox == address })
}

func (c scene) routeAll(asBatch bool) (rows []string, headings map[string]int) {
	headings = map[string]int{}
	for i, p := range c.People {
		own, heading := c.route(p, asBatch && c.holder(p.Mailbox) != i)
		for _, row := range own {
			rows = append(rows, fmt.Sprintf("p%d %s", i, row))
		}
		headings[heading]++
	}
	return rows, headings
}

// build makes the scene in a new tenant, whose name is also that of the kind's application.
func (c scene) build(s shop, tenant string) (kindID string) {
	c.Kind.Key, kindID = "k", tenant+".k"
	declared, err := json.Marshal([]kind{c.Kind})
	s.check(err)
	var script strings.Builder
	call := func(format string, args ...any) { fmt.Fprintf(&script, format+";\n", args...) }
	address := func(mailbox int) string { return fmt.Sprintf("m%d@%s.example", mailbox, tenant) }

	s.DeclareKinds(tenant, string(declared))
	for i, p := range c.People {
		call(`select notify.upsert_contact('%s', 'p%d', nullif('%s', '%s'))`, tenant, i, address(p.Mailbox), address(-1))
		if p.Preference != nil {
			call(`select notify.set_preference('%s', 'p%d', '%s', '{%s}')`, tenant, i, kindID, strings.Join(p.Preference, ","))
		}
		for n := range p.Browsers + p.ExpiredBrowsers {
			call(`select notify.push_subscribe('%s', 'p%d', '%s', '%t')`, tenant, i, s.push.NewBrowser().JSON(), n < p.Browsers)
		}
	}
	for i, m := range c.Mailboxes {
		call(`select notify.set_unsubscribed('%s', '%s', %t)`, tenant, address(i), m.Unsubscribed)
		if m.Suppressed {
			s.Suppress("bounced", address(i))
		}
	}
	s.SQL(script.String())
	s.ExpireBrowsers(`label = 'false'`)
	return kindID
}

func (s shop) routed(tenant string, asBatch bool) []string {
	return apptest.Column[string](s.App, `select concat_ws(' ', contact, channel, status, reason) from notify.deliveries
		where tenant = $1 and (batch_id is not null) = $2`, tenant, asBatch)
}

func (c scene) checkNotifications(t apptest.Reporter, s shop, tenant, kindID string) {
	t.Helper()
	s.SQL(`select notify.send(tenant => $1, contact => 'p' || n, kind => $2, subject => 'Hello') from generate_series(0, $3 - 1) n`,
		tenant, kindID, len(c.People))
	want, _ := c.routeAll(false)
	sameItems(t, fmt.Sprint("notifications of ", c.Kind), s.routed(tenant, false), want)
}

func TestNotificationsBatchesAndPreviewFollowOneModel(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	file := s.Write("notice.md", "---\nsubject: Closed\n---\nOn Friday.\n")
	tenants := 0
	rapid.Check(t, func(t *rapid.T) {
		c := drawScene(t)
		tenants++
		tenant := "t" + strconv.Itoa(tenants)
		kindID := c.build(s, tenant)
		c.checkNotifications(t, s, tenant, kindID)

		want, headings := c.routeAll(true)
		selection := []string{"--file", file, "--tenant", tenant, "--kind", kindID, "--all"}
		preview := apptest.JSON[map[string]json.RawMessage](s.App, append([]string{"batch", "preview"}, selection...)...)
		for _, heading := range []string{"deliverable", "no_address", "duplicate_address", "suppressed", "unsubscribed"} {
			apptest.Equal(t, "preview's "+heading, string(preview[heading]), strconv.Itoa(headings[heading]))
		}
		if headings["deliverable"] > 0 {
			draft := apptest.JSON[struct{ ID json.Number }](s.App, append([]string{"batch", "create"}, selection...)...)
			s.OK("batch", "finalize", draft.ID.String(), "--expect-count", strconv.Itoa(headings["deliverable"]))
			s.RouteBatch(draft.ID.String())
			sameItems(t, "the batch", s.routed(tenant, true), want)
		}
	})
}

// Twenty draws of a kind could miss one, so this takes every kind, with everyone who could be sent it.
func TestEveryKindRoutesEveryPersonAsTheModelDoes(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	c := scene{Mailboxes: []mailbox{{}, {false, true}, {true, false}}}
	for mailbox := -1; mailbox < len(c.Mailboxes); mailbox++ {
		for _, preference := range append([][]string{nil}, chains...) {
			c.People = append(c.People, person{mailbox, preference, 0, 0}, person{mailbox, preference, 2, 0})
		}
	}
	for i, k := range kinds {
		tenant := "t" + strconv.Itoa(i)
		c.Kind = k
		c.checkNotifications(t, s, tenant, c.build(s, tenant))
	}
}

func TestBareAddressGetsMailOnly(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 1)
	s.SQL(`select notify.set_preference('default', 'ada', $1, '{push}')`, pushFirst)
	send := func(kind string) int64 {
		return apptest.Value[int64](s.App, `select notify.send(email => 'ada@example.org', kind => $1, subject => 'Hello')`, kind)
	}
	s.expect(send(pushFirst), "email pending")
	s.expect(send(pushOnly), "push skipped no_subscription")
}
