package queue

import (
	"context"
	"time"

	"notifyctl/store/internal/pg"
)

// Provider is who sends a channel's messages. Pace, health and open attempts are a provider's.
type Provider struct {
	Channel  Channel
	IsBackup bool
}

// Name is the provider's key in the database, and its name in messages.
func (p Provider) Name() string {
	if p.IsBackup {
		return string(p.Channel) + " backup"
	}
	return string(p.Channel)
}

// Memory is what a provider remembers from one run to the next.
type Memory struct {
	LastTenant     TenantID
	AdvertisedRate float64
	Unavailable    bool
	// SinceSuccess is nil if it has never accepted anything.
	SinceSuccess   *time.Duration
	RefusedSenders []RefusedSender
}

// RefusedSender is a From address that a provider has refused, and has not accepted since.
type RefusedSender struct {
	Address string `json:"address"`
	Reason  string `json:"reason"`
	// Tenants are the ids of those whose mail it holds.
	Tenants []int32 `json:"tenants"`
	// AgeSeconds is how long it has been refused. A report leaves it out.
	AgeSeconds int64 `json:"age,omitempty"`
}

// Recall returns what earlier runs left for this provider.
func (q *Queue) Recall(ctx context.Context, p Provider) (Memory, error) {
	return pg.One[Memory](ctx, q.pool, `select * from notify._recall_provider($1, $2)`, p.Name(), p.Channel)
}

// Report is what a run saw of a provider since its last report.
type Report struct {
	LastTenant  TenantID `json:"last_tenant"`
	Independent bool     `json:"independent"`
	// Moved is set when a delivery ended, and Succeeded when one was accepted.
	Moved     bool `json:"moved"`
	Succeeded bool `json:"succeeded"`
	// Refusals counts those after the last success.
	Refusals    int    `json:"refusals"`
	Error       string `json:"error"`
	Unavailable bool   `json:"unavailable"`
	// RefusedSenders replace what is stored of their addresses, and AcceptedSenders are forgotten.
	RefusedSenders  []RefusedSender `json:"refused_senders,omitempty"`
	AcceptedSenders []string        `json:"accepted_senders,omitempty"`
}

// Report stores a report, for status and for the next run.
func (q *Queue) Report(ctx context.Context, p Provider, report Report) error {
	return pg.Exec(ctx, q.pool, `select notify._report_provider($1, $2)`, p.Name(), report)
}

// EndPostponement makes the notifications due that were put off for this reason, by at most this long.
func (q *Queue) EndPostponement(ctx context.Context, reason string, longest time.Duration) error {
	for {
		rows, err := pg.Value[int](ctx, q.pool, `select notify._end_postponement($1, $2, $3)`, reason, longest, StepRows)
		if err != nil || rows < StepRows {
			return err
		}
	}
}

// StartFallbacks gives a time to the fallbacks of all that is due on a channel which is unavailable.
func (q *Queue) StartFallbacks(ctx context.Context, channel Channel) error {
	return pg.Exec(ctx, q.pool, `select notify._start_channel_fallbacks($1)`, channel)
}
