package notifications

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeendpoint"
	"notifyctl/internal/testkit/fakesmtp"
)

// fate is what one channel does for one person.
type fate string

const (
	absent  fate = "absent"
	accepts fate = "accepts"
	rejects fate = "rejects"
	// A channel that stalls keeps answering "later", in words that name the recipient.
	stalls fate = "stalls"
)

var threeChannels = []string{"push", "sms", "email"}

type walker struct {
	// Chain is nil for someone who has not chosen.
	Chain []string
	Fates map[string]fate
}

// walk is the model: each channel's status after so many five-minute waits.
func (w walker) walk(waits int) (statuses []string) {
	chain := w.Chain
	if chain == nil {
		chain = threeChannels
	}
	usable := slices.DeleteFunc(slices.Clone(chain), func(channel string) bool { return w.Fates[channel] == absent })
	if len(chain) == 0 {
		return []string{"push skipped"}
	} else if len(usable) == 0 {
		for _, channel := range chain {
			statuses = append(statuses, channel+" skipped")
		}
		return statuses
	}
	status, hasTurn, reached := map[string]string{}, true, false
	for _, channel := range usable {
		switch {
		case !hasTurn:
			status[channel] = "deferred"
		case w.Fates[channel] == accepts:
			status[channel], hasTurn, reached = "sent", false, true
		case w.Fates[channel] == rejects:
			status[channel] = "failed"
		default:
			status[channel], hasTurn = "pending", waits > 0
			waits--
		}
	}
	for channel, s := range status {
		if reached && (s == "pending" || s == "deferred") {
			s = "skipped"
		}
		statuses = append(statuses, channel+" "+s)
	}
	return statuses
}

func TestAChainOfThreeIsWalkedAsTheModelDoes(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	relay, sms := s.UseSMTP(fakesmtp.Config{}), s.UseEndpoint("sms")
	s.syncKinds("app: club\nchannels: [{name: sms, address: phone}]\nkinds: [{key: code, recommended: [push, sms, email]}]")
	var fates sync.Map
	relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		f, _ := fates.Load(e.To)
		if e.Step != fakesmtp.RcptTo || f == accepts {
			return fakesmtp.Action{}
		}
		return map[any]fakesmtp.Action{rejects: fakesmtp.UnknownUser(), stalls: fakesmtp.Reply(452, "4.2.2 Mailbox full")}[f]
	})
	sms.SetHook(func(r fakeendpoint.Request) fakeendpoint.Action {
		f, _ := fates.Load(r.Data.Address)
		return fakeendpoint.Action{Status: map[any]int{rejects: http.StatusBadRequest, stalls: http.StatusServiceUnavailable}[f]}
	})

	drawWalker := rapid.Custom(func(t *rapid.T) walker {
		w := walker{Fates: map[string]fate{}}
		if rapid.Bool().Draw(t, "has chosen") {
			w.Chain = rapid.Permutation(threeChannels).Draw(t, "order")[:rapid.IntRange(0, 3).Draw(t, "length")]
		}
		for _, channel := range threeChannels {
			w.Fates[channel] = rapid.SampledFrom([]fate{rejects, stalls, accepts, absent}).Draw(t, channel)
		}
		return w
	})
	// One seeded crowd, since each round of the model takes a drain.
	people := rapid.SliceOfN(drawWalker, 250, 250).Example(1)
	for i, w := range people {
		id := fmt.Sprint("p", i)
		destination := func(channel, address string) string {
			fates.Store(address, w.Fates[channel])
			return map[bool]string{false: address}[w.Fates[channel] == absent]
		}
		s.SQL(`select notify.upsert_contact('default', $1, $2, attributes => jsonb_build_object('phone', $3::text)),
			notify.set_preference('default', $1, 'club.code', $4)`, id, destination("email", id+"@example.org"),
			destination("sms", "+49"+id), w.Chain)
		if w.Fates["push"] != absent {
			s.subscribe("default", id, s.push.NewBrowser()).
				SetStatus(map[fate]int{accepts: 201, rejects: 400, stalls: 429}[w.Fates["push"]])
		}
		s.send(id, "club.code")
	}
	// Each has had its first attempt as far as back-off goes, so that no run stays for a retry or takes a 503 for an outage.
	s.SetCharges(7)

	for waits := range 3 {
		s.drain()
		var want []string
		for i, w := range people {
			for _, status := range w.walk(waits) {
				want = append(want, fmt.Sprintf("p%d %s", i, status))
			}
		}
		got := apptest.Column[string](s.App, `select concat_ws(' ', contact, channel, status) from notify.deliveries`)
		if wrong := slices.DeleteFunc(slices.Clone(got), func(row string) bool { return slices.Contains(want, row) }); len(wrong) > 0 ||
			len(got) != len(want) {
			t.Fatalf("after %d waits, %d rows for %d; unexpected: %s", waits, len(got), len(want), strings.Join(wrong, ", "))
		}
		s.Advance("5 minutes")
	}
}
