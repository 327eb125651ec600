package store

import (
	"context"
	"time"
)

// DueWork is what one tenant has due on one channel.
type DueWork struct {
	Tenant                    string
	Channel                   Channel
	Due                       int64
	OldestSeconds             float64
	OldestNotificationSeconds float64
}

// DueWork lists the due work, largest first.
func (s *Store) DueWork(ctx context.Context) ([]DueWork, error) {
	return all[DueWork](ctx, s.pool, `select * from notify.due_work()`)
}

// ChannelState is what the drains last saw of a channel.
type ChannelState struct {
	Channel       Channel    `json:"channel"`
	Unavailable   bool       `json:"unavailable"`
	RefusalsInRow int        `json:"refusals_in_row"`
	LastSuccessAt *time.Time `json:"last_success_at"`
	LastError     *string    `json:"last_error"`
	LastErrorAt   *time.Time `json:"last_error_at"`
	// WaitSeconds is what is left of a provider's Retry-After.
	WaitSeconds float64 `json:"wait_seconds"`
}

// DrainState is the installation's state, by the database's clock.
type DrainState struct {
	Now           time.Time      `json:"now"`
	LastDrainAt   *time.Time     `json:"last_drain_at"`
	RunningDrains int            `json:"running_drains"`
	OpenAttempts  int            `json:"open_attempts"`
	PausedTenants []string       `json:"paused_tenants"`
	ActiveBatches []Batch        `json:"active_batches"`
	Channels      []ChannelState `json:"channels"`
}

// DrainState returns the state of the drains, the channels and the first twenty unfinished batches.
func (s *Store) DrainState(ctx context.Context) (DrainState, error) {
	return value[DrainState](ctx, s.pool, `select notify.drain_state()`)
}
