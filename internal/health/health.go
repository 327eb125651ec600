// Package health judges an installation from its queue and from what its drains last saw.
package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"notifyctl/internal/when"
	"notifyctl/store"
	"notifyctl/store/queue"
)

const (
	// Cron starts a drain each minute, so this is several missed in a row.
	drainOverdue = 5 * time.Minute
	// Refusals older than this are history, not a problem.
	recently = time.Hour
	// One bad address proves nothing about a mailer.
	refusalsThatCount = 3
	busiestTenants    = 10
	namedTenants      = 5
)

// Load is due work and the age of its oldest delivery.
type Load struct {
	Due              int64   `json:"due"`
	OldestDueSeconds float64 `json:"oldest_due_seconds"`
}

func (l *Load) add(work queue.DueWork) {
	l.Due += work.Due
	l.OldestDueSeconds = max(l.OldestDueSeconds, float64(int64(work.OldestSeconds)))
}

// Channel is one channel's load and state.
type Channel struct {
	store.ChannelState
	Load
}

// Tenant is one tenant's load.
type Tenant struct {
	Tenant string `json:"tenant"`
	Load
}

// Report is what `status` prints.
type Report struct {
	Healthy  bool     `json:"healthy"`
	Problems []string `json:"problems"`
	Load
	LastDrainAt    *time.Time            `json:"last_drain_at"`
	RunningDrains  int                   `json:"running_drains"`
	OpenAttempts   int                   `json:"open_attempts"`
	Channels       []Channel             `json:"channels"`
	Tenants        []Tenant              `json:"tenants"`
	PausedTenants  []string              `json:"paused_tenants"`
	HeldTenants    []store.HeldTenant    `json:"held_tenants"`
	RefusedSenders []store.RefusedSender `json:"refused_senders"`
	Batches        []store.Batch         `json:"batches"`
	Totals         []store.Total         `json:"totals"`
	Now            time.Time             `json:"checked_at"`
}

// Judge makes the report. due is largest first, and maxAge is how long a notification may wait.
func Judge(state store.DrainState, due []queue.DueWork, maxAge time.Duration) Report {
	r := Report{
		Problems: []string{}, LastDrainAt: state.LastDrainAt, RunningDrains: state.RunningDrains, OpenAttempts: state.OpenAttempts,
		Tenants: []Tenant{}, PausedTenants: state.PausedTenants, Batches: state.ActiveBatches, Now: state.Now,
		HeldTenants: state.HeldTenants, RefusedSenders: state.RefusedSenders, Totals: state.Totals,
	}
	for _, channel := range state.Channels {
		r.Channels = append(r.Channels, Channel{ChannelState: channel})
	}
	var longestWait queue.DueWork
	for _, work := range due {
		r.count(work)
		if work.OldestNotificationSeconds > longestWait.OldestNotificationSeconds {
			longestWait = work
		}
	}

	r.judgeDrains(state.IsCopy)
	for _, channel := range r.Channels {
		r.judgeChannel(channel)
	}
	r.judgeSenders()
	for _, k := range state.FailingKinds {
		r.problem("the last five %s messages of kind %s failed (%s): mend its template or its data, and run `notifyctl delivery retry --kind %[2]s`",
			k.Channel, k.Kind, k.Reason)
	}
	// Any problem so far would explain it.
	if len(r.Problems) == 0 && len(state.StalledTenants) > 0 {
		r.problem("the batches of tenant %s have work due, and none has moved for %s: read the drain's log, and check --per-tenant",
			state.StalledTenants[0], when.Period(store.StuckAfter))
	}
	for _, b := range state.BrakedBatches {
		r.problem("batch %d of tenant %s paused itself, as %s: cancel it, or override with `notifyctl batch resume %[1]d`",
			b.ID, b.Tenant, b.Reason)
	}
	if longestWait.OldestNotificationSeconds > maxAge.Seconds() {
		r.problem("a notification of tenant %s has waited %s, longer than --max-age %s",
			longestWait.Tenant, when.Roughly(longestWait.OldestNotificationSeconds), when.Period(maxAge))
	}
	r.Healthy = len(r.Problems) == 0
	return r
}

// count adds work to the whole load, to its channel's and to its tenant's.
func (r *Report) count(work queue.DueWork) {
	r.add(work)
	if i := slices.IndexFunc(r.Channels, func(c Channel) bool { return c.Channel == work.Channel }); i >= 0 {
		r.Channels[i].add(work)
	}
	if i := slices.IndexFunc(r.Tenants, func(t Tenant) bool { return t.Tenant == work.Tenant }); i >= 0 {
		r.Tenants[i].add(work)
	} else if len(r.Tenants) < busiestTenants {
		r.Tenants = append(r.Tenants, Tenant{Tenant: work.Tenant})
		r.Tenants[len(r.Tenants)-1].add(work)
	}
}

func (r *Report) judgeDrains(isCopy bool) {
	switch {
	case r.Due == 0, r.isWithin(drainOverdue, r.LastDrainAt):
	case isCopy:
		r.problem("work is due, and this database is a copy: if it is now the live one, run `notifyctl adopt --yes`")
	case r.RunningDrains > 0:
	case r.LastDrainAt == nil:
		r.problem("work is due, and no drain has ever run: add `notifyctl drain` to cron")
	default:
		idle := r.Now.Sub(*r.LastDrainAt)
		r.problem("work is due, and no drain has run for %s: check cron, and run `notifyctl doctor`", when.Roughly(idle.Seconds()))
	}
}

// judgeSenders names each refused address once, with its first few tenants.
func (r *Report) judgeSenders() {
	tenants := map[string][]string{}
	var firstOfEach []store.RefusedSender
	for _, sender := range r.RefusedSenders {
		if tenants[sender.Address] == nil {
			firstOfEach = append(firstOfEach, sender)
		}
		tenants[sender.Address] = append(tenants[sender.Address], sender.Tenant)
	}
	for _, sender := range firstOfEach {
		r.problem("the mail of %s is held, because the sender %s is refused: %s", nameTenants(tenants[sender.Address]), sender.Address, sender.Reason)
	}
}

func nameTenants(names []string) string {
	switch {
	case len(names) == 1:
		return "tenant " + names[0]
	case len(names) <= namedTenants:
		return "tenants " + strings.Join(names, ", ")
	}
	return fmt.Sprintf("tenants %s and %d more", strings.Join(names[:namedTenants], ", "), len(names)-namedTenants)
}

func (r *Report) judgeChannel(c Channel) {
	troubled := r.judgeProvider(string(c.Channel), c.ProviderState)
	hasMoved := r.isWithin(store.StuckAfter, c.MovedAt)
	if c.Backup != nil && c.Unavailable {
		r.judgeProvider(queue.Provider{Channel: c.Channel, IsBackup: true}.Name(), *c.Backup)
	}
	if !troubled && !hasMoved && c.OldestDueSeconds > store.StuckAfter.Seconds() {
		r.problem("%s has had work due for %s, and none has moved for %s: read the drain's log, and run `notifyctl doctor`",
			c.Channel, when.Roughly(c.OldestDueSeconds), when.Period(store.StuckAfter))
	}
}

// judgeProvider reports whether it found a problem.
func (r *Report) judgeProvider(name string, p store.ProviderState) bool {
	// Gone destinations are not counted there, so even one refusal is a sign, unless others get through.
	refused := p.RefusalsInRow >= refusalsThatCount || p.Independent && p.RefusalsInRow > 0 && !r.isWithin(recently, p.LastSuccessAt)
	switch {
	case p.LastError == nil:
		return false
	case p.Unavailable:
		r.problem("%s is unavailable: %s", name, *p.LastError)
	case refused && r.isWithin(recently, p.LastErrorAt):
		r.problem("recent %s tries were all refused (%d in a row): %s", name, p.RefusalsInRow, *p.LastError)
	default:
		return false
	}
	return true
}

func (r *Report) isWithin(period time.Duration, t *time.Time) bool {
	return t != nil && r.Now.Sub(*t) < period
}

func (r *Report) problem(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
}
