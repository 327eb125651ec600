// Package health judges an installation from its queue and from what its drains last saw.
package health

import (
	"fmt"
	"time"

	"notifyctl/internal/when"
	"notifyctl/store"
)

const (
	// Cron starts a drain each minute, so this is several missed in a row.
	drainOverdue = 5 * time.Minute
	// Refusals older than this are history, not a problem.
	recently = time.Hour
	// One bad address proves nothing about a mailer.
	refusalsThatCount = 3
	busiestTenants    = 10
)

// Load is due work and the age of its oldest delivery.
type Load struct {
	Due              int64   `json:"due"`
	OldestDueSeconds float64 `json:"oldest_due_seconds"`
}

func (l *Load) add(work store.DueWork) {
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
	LastDrainAt   *time.Time    `json:"last_drain_at"`
	RunningDrains int           `json:"running_drains"`
	OpenAttempts  int           `json:"open_attempts"`
	Channels      []Channel     `json:"channels"`
	Tenants       []Tenant      `json:"tenants"`
	PausedTenants []string      `json:"paused_tenants"`
	Batches       []store.Batch `json:"batches"`
	Now           time.Time     `json:"checked_at"`
}

// Judge makes the report. due is largest first, and maxAge is how long a notification may wait.
func Judge(state store.DrainState, due []store.DueWork, maxAge time.Duration) Report {
	r := Report{
		Problems: []string{}, LastDrainAt: state.LastDrainAt, RunningDrains: state.RunningDrains, OpenAttempts: state.OpenAttempts,
		Tenants: []Tenant{}, PausedTenants: state.PausedTenants, Batches: state.ActiveBatches, Now: state.Now,
	}
	byChannel, places := map[store.Channel]*Load{store.Email: {}, store.Push: {}}, map[string]int{}
	var longestWait store.DueWork
	for _, work := range due {
		r.add(work)
		byChannel[work.Channel].add(work)
		if _, listed := places[work.Tenant]; !listed && len(r.Tenants) < busiestTenants {
			places[work.Tenant], r.Tenants = len(r.Tenants), append(r.Tenants, Tenant{Tenant: work.Tenant})
		}
		if place, listed := places[work.Tenant]; listed {
			r.Tenants[place].add(work)
		}
		if work.OldestNotificationSeconds > longestWait.OldestNotificationSeconds {
			longestWait = work
		}
	}

	if r.Due > 0 && r.RunningDrains == 0 {
		if r.LastDrainAt == nil {
			r.problem("work is due, and no drain has ever run: add `notifyctl drain` to cron")
		} else if idle := r.Now.Sub(*r.LastDrainAt); idle > drainOverdue {
			r.problem("work is due, and no drain has run for %s: check cron, and run `notifyctl doctor`", when.Roughly(idle.Seconds()))
		}
	}
	for _, channel := range state.Channels {
		r.Channels = append(r.Channels, Channel{channel, *byChannel[channel.Channel]})
		r.judgeChannel(channel)
	}
	if longestWait.OldestNotificationSeconds > maxAge.Seconds() {
		r.problem("a notification of tenant %s has waited %s, longer than --max-age %s",
			longestWait.Tenant, when.Roughly(longestWait.OldestNotificationSeconds), when.Period(maxAge))
	}
	r.Healthy = len(r.Problems) == 0
	return r
}

func (r *Report) judgeChannel(c store.ChannelState) {
	if c.LastError == nil {
		return
	}
	isRecent := func(t *time.Time) bool { return t != nil && r.Now.Sub(*t) < recently }
	// Gone browsers are not counted, so even one refused push is a sign, unless others get through.
	refused := c.RefusalsInRow >= refusalsThatCount || c.Channel == store.Push && c.RefusalsInRow > 0 && !isRecent(c.LastSuccessAt)
	switch {
	case c.Unavailable:
		r.problem("%s is unavailable: %s", c.Channel, *c.LastError)
	case refused && isRecent(c.LastErrorAt):
		r.problem("recent %s tries were all refused (%d in a row): %s", c.Channel, c.RefusalsInRow, *c.LastError)
	}
}

func (r *Report) problem(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
}
