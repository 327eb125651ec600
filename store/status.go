package store

import (
	"context"
	"time"

	"notifyctl/store/internal/pg"
	"notifyctl/store/queue"
)

// StuckAfter is how long due work may go without moving, whatever the cause.
const StuckAfter = 5 * time.Minute

// ProviderState is what the drains last saw of a provider.
type ProviderState struct {
	Unavailable   bool       `json:"unavailable"`
	RefusalsInRow int        `json:"refusals_in_row"`
	LastSuccessAt *time.Time `json:"last_success_at"`
	LastError     *string    `json:"last_error"`
	LastErrorAt   *time.Time `json:"last_error_at"`
	// WaitSeconds is what is left of its Retry-After.
	WaitSeconds float64 `json:"wait_seconds"`
	// MovedAt is when one of its deliveries last ended.
	MovedAt *time.Time `json:"moved_at"`
	// Independent is set when each of its destinations has a server of its own.
	Independent bool `json:"independent"`
}

// ChannelState is the state of a channel's provider, and of its backup if one has been used.
type ChannelState struct {
	Channel queue.Channel `json:"channel"`
	ProviderState
	Backup *ProviderState `json:"backup"`
}

// RefusedSender is a From address that the provider refuses, with one of the tenants whose mail that holds.
type RefusedSender struct {
	Address string    `json:"address"`
	Tenant  string    `json:"tenant"`
	Reason  string    `json:"reason"`
	Since   time.Time `json:"since"`
}

// FailingKind is a kind whose last five messages on a channel all failed over their content.
type FailingKind struct {
	Kind    string        `json:"kind"`
	Channel queue.Channel `json:"channel"`
	Reason  string        `json:"reason"`
}

// BrakedBatch is one that paused itself.
type BrakedBatch struct {
	ID     int64  `json:"id"`
	Tenant string `json:"tenant"`
	Reason string `json:"reason"`
}

// HeldTenant is a tenant that has reached its daily limit.
type HeldTenant struct {
	Tenant     string `json:"tenant"`
	DailyLimit int    `json:"daily_limit"`
	// Held counts the e-mails that would be due.
	Held  int64     `json:"held"`
	Until time.Time `json:"until"`
}

// DrainState is the installation's state, by the database's clock.
type DrainState struct {
	Now            time.Time       `json:"now"`
	LastDrainAt    *time.Time      `json:"last_drain_at"`
	RunningDrains  int             `json:"running_drains"`
	OpenAttempts   int             `json:"open_attempts"`
	PausedTenants  []string        `json:"paused_tenants"`
	HeldTenants    []HeldTenant    `json:"held_tenants"`
	ActiveBatches  []Batch         `json:"active_batches"`
	Channels       []ChannelState  `json:"channels"`
	RefusedSenders []RefusedSender `json:"refused_senders"`
	BrakedBatches  []BrakedBatch   `json:"braked_batches"`
	Totals         []Total         `json:"totals"`
	FailingKinds   []FailingKind   `json:"failing_kinds"`
	// StalledTenants have batches with work that has been due for StuckAfter, and has not moved.
	StalledTenants []string `json:"stalled_tenants"`
	// IsCopy is set in a database that was restored or copied, and not adopted since.
	IsCopy bool `json:"is_copy"`
}

// DrainState returns the state of the drains, the channels and the first twenty unfinished batches.
func (s *Store) DrainState(ctx context.Context) (DrainState, error) {
	return pg.Value[DrainState](ctx, s.pool, `select notify._drain_state($1)`, StuckAfter)
}

// QueuedWithoutOrigin counts the deliveries that a drain put back for this reason, and whose tenant still has no app_url.
func (s *Store) QueuedWithoutOrigin(ctx context.Context, reason string) (int64, error) {
	return pg.Value[int64](ctx, s.pool, `
		select count(*) from notify.queue q join notify._identities t on t.id = q.tenant_id where q.reason = $1 and t.app_url is null`, reason)
}
