package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"notifyctl/store"
	"notifyctl/store/queue"
)

func TestEachRuleOfHealth(t *testing.T) {
	now := time.Date(2027, 7, 1, 9, 0, 0, 0, time.UTC)
	ago := func(d time.Duration) *time.Time { return new(now.Add(-d)) }
	batch := []queue.DueWork{{Tenant: "acme", Channel: queue.Email, Due: 5, OldestSeconds: 7200}}
	waiting := func(seconds float64) []queue.DueWork {
		return []queue.DueWork{{Tenant: "acme", Channel: queue.Push, Due: 1, OldestSeconds: seconds, OldestNotificationSeconds: seconds}}
	}
	refusing := func(channel queue.Channel, times int, last time.Duration, success *time.Time) store.DrainState {
		return store.DrainState{Channels: []store.ChannelState{
			{Channel: channel, ProviderState: store.ProviderState{
				RefusalsInRow: times, LastError: new("no thanks"), LastErrorAt: ago(last), LastSuccessAt: success,
				Independent: channel == queue.Push,
			}},
		}}
	}
	moved := func(at *time.Time) store.DrainState {
		channel := store.ChannelState{Channel: queue.Email, ProviderState: store.ProviderState{MovedAt: at}}
		return store.DrainState{LastDrainAt: ago(time.Second), Channels: []store.ChannelState{channel}}
	}
	unavailable := refusing(queue.Email, 0, 9*time.Hour, nil)
	unavailable.Channels[0].Unavailable = true

	for name, test := range map[string]struct {
		state   store.DrainState
		due     []queue.DueWork
		problem string
	}{
		"idle and never drained":      {},
		"due and never drained":       {store.DrainState{}, batch, "no drain has ever run"},
		"a missed minute":             {store.DrainState{LastDrainAt: ago(2 * time.Minute)}, batch, ""},
		"cron has stopped":            {store.DrainState{LastDrainAt: ago(6 * time.Minute)}, batch, "no drain has run for 6m"},
		"one long drain":              {store.DrainState{LastDrainAt: ago(time.Hour), RunningDrains: 1}, batch, ""},
		"a notification at the limit": {store.DrainState{RunningDrains: 1}, waiting(900), ""},
		"a notification past it":      {store.DrainState{RunningDrains: 1}, waiting(901), "tenant acme has waited 15m1s"},
		"a batch that moves":          {moved(ago(time.Minute)), batch, ""},
		"drains that all die":         {moved(ago(6 * time.Minute)), batch, "none has moved for 5m"},
		"a copy":                      {store.DrainState{IsCopy: true}, batch, "notifyctl adopt"},
		"a refused sender": {
			store.DrainState{RefusedSenders: []store.RefusedSender{{Address: "a@acme.example", Tenant: "acme"}}},
			nil, "tenant acme is held, because the sender a@acme.example is refused",
		},
		"unavailable":                  {unavailable, nil, "email is unavailable: no thanks"},
		"two bad addresses":            {refusing(queue.Email, 2, time.Minute, nil), nil, ""},
		"three refusals":               {refusing(queue.Email, 3, time.Minute, nil), nil, "(3 in a row): no thanks"},
		"refusals long ago":            {refusing(queue.Email, 9, 2*time.Hour, nil), nil, ""},
		"the only push refused":        {refusing(queue.Push, 1, time.Minute, nil), nil, "recent push tries were all refused"},
		"one push refused, among many": {refusing(queue.Push, 1, time.Minute, ago(2*time.Minute)), nil, ""},
	} {
		test.state.Now = now
		report := Judge(test.state, test.due, 15*time.Minute)
		if report.Healthy != (test.problem == "") || len(report.Problems) > 1 ||
			!strings.Contains(strings.Join(report.Problems, ""), test.problem) {
			t.Errorf("%s: got %q, want %q", name, report.Problems, test.problem)
		}
	}
}

func TestTotalsCoverAllTenantsAndTheListOnlyTheBusiest(t *testing.T) {
	var due []queue.DueWork
	for i := range 12 {
		due = append(due, queue.DueWork{Tenant: fmt.Sprint("t", i), Channel: queue.Email, Due: 10, OldestSeconds: float64(i)})
	}
	due = append(due, queue.DueWork{Tenant: "t0", Channel: queue.Push, Due: 1})
	report := Judge(store.DrainState{Channels: []store.ChannelState{{Channel: queue.Email}, {Channel: queue.Push}}}, due, time.Hour)
	if report.Load != (Load{121, 11}) || report.Channels[1].Due != 1 ||
		len(report.Tenants) != busiestTenants || report.Tenants[0].Due != 11 {
		t.Errorf("got %+v", report)
	}
}
