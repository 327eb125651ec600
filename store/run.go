package store

import (
	"context"
	"time"
)

// Run is one drain's hold on the database.
type Run struct {
	*Store
	ID     int64
	Tokens Tokens
}

// StartRun registers a drain. keyed says whether its mailer has idempotency keys, which decides
// whether its claims are in doubt after a crash.
func (s *Store) StartRun(ctx context.Context, lease time.Duration, keyed bool) (*Run, error) {
	started, err := one[struct {
		ID     int64
		Secret []byte
	}](ctx, s.pool, `select * from notify.start_run($1, $2, $3)`, lease, keyed, s.keys.Newest())
	return &Run{Store: s, ID: started.ID, Tokens: Tokens{started.Secret}}, err
}

// Renew extends the lease. It reports false if that has lapsed.
func (r *Run) Renew(ctx context.Context, lease time.Duration) (bool, error) {
	return value[bool](ctx, r.pool, `select notify.renew_lease($1, $2)`, r.ID, lease)
}

// Finish hands back every claim as not sent. Call it only when every outcome is recorded.
func (r *Run) Finish(ctx context.Context) error {
	return exec(ctx, r.pool, `delete from notify.run where id = $1`, r.ID)
}

// Abandon ends the lease, so that others take the claims over at once, as after a crash.
func (r *Run) Abandon(ctx context.Context) error {
	return exec(ctx, r.pool, `update notify.run set lease_until = least(lease_until, now()) where id = $1`, r.ID)
}

// Memory is what a channel remembers from one run to the next.
type Memory struct {
	LastTenant     TenantID
	AdvertisedRate float64
}

// Memory returns what earlier runs left for this channel.
func (s *Store) Memory(ctx context.Context, channel Channel) (Memory, error) {
	return one[Memory](ctx, s.pool,
		`select last_tenant_id, advertised_rate from notify.channel_state join notify.pace using (channel) where channel = $1`, channel)
}

// Grant is the shared budget's answer. Wait is the time until its next free slot, granted or not.
type Grant struct {
	Granted bool
	Wait    time.Duration
}

// ReserveSlots asks for evenly spaced request slots, the first at most lookahead away.
func (s *Store) ReserveSlots(ctx context.Context, channel Channel, spacing time.Duration, slots int, lookahead time.Duration) (Grant, error) {
	return one[Grant](ctx, s.pool, `select * from notify.reserve_slots($1, $2, $3, $4)`, channel, spacing, slots, lookahead)
}

// HoldChannel makes every run wait, as the provider asked.
func (s *Store) HoldChannel(ctx context.Context, channel Channel, wait time.Duration) error {
	return exec(ctx, s.pool,
		`update notify.pace set blocked_until = greatest(blocked_until, clock_timestamp() + $2::interval) where channel = $1`, channel, wait)
}

// RememberRate stores the limit that the provider advertises.
func (s *Store) RememberRate(ctx context.Context, channel Channel, rate float64) error {
	return exec(ctx, s.pool, `update notify.pace set advertised_rate = $2 where channel = $1`, channel, rate)
}

// ChannelReport is what a run saw of a channel since its last report.
type ChannelReport struct {
	LastTenant TenantID
	Succeeded  bool
	// Refusals counts those after the last success.
	Refusals    int
	Error       string
	Unavailable bool
}

// ReportChannel stores a report, for status and for the next run.
func (s *Store) ReportChannel(ctx context.Context, channel Channel, r ChannelReport) error {
	err := exec(ctx, s.pool, `select notify.report_channel($1, $2, $3, $4, $5, $6)`,
		channel, r.LastTenant, r.Succeeded, r.Refusals, r.Error, r.Unavailable)
	if err == nil && r.Unavailable {
		err = exec(ctx, s.pool, `select notify.start_channel_fallbacks($1)`, channel)
	}
	return err
}
