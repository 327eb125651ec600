package queue

import (
	"context"
	"time"

	"notifyctl/store/internal/pg"
)

// Pace is one provider's rate of requests, which all processes share.
type Pace struct {
	queue    *Queue
	provider string
}

// Pace returns a provider's pace. Recall must have been called for that provider.
func (q *Queue) Pace(p Provider) Pace { return Pace{queue: q, provider: p.Name()} }

// Reserve grants evenly spaced slots if the first is at most lookahead away. Granted or not, wait is
// the time until that slot. connecting is how long it took to get a connection, before the question was sent.
func (p Pace) Reserve(
	ctx context.Context, spacing time.Duration, slots int, lookahead time.Duration,
) (granted bool, wait, connecting time.Duration, err error) {
	began := time.Now()
	conn, err := p.queue.pool.Acquire(ctx)
	if err != nil {
		return false, 0, 0, pg.Translate(err)
	}
	defer conn.Release()
	connecting = time.Since(began)
	row := conn.QueryRow(ctx, `select granted, (extract(epoch from wait) * 1e9)::bigint from notify._reserve_slots($1, $2, $3, $4)`,
		pg.InOneTrip, p.provider, spacing, slots, lookahead)
	err = row.Scan(&granted, (*int64)(&wait))
	return granted, wait, connecting, pg.Translate(err)
}

// Block makes every process wait, as the provider asked.
func (p Pace) Block(ctx context.Context, wait time.Duration) error {
	return pg.Exec(ctx, p.queue.pool,
		`update notify.pace set blocked_until = greatest(blocked_until, clock_timestamp() + $2::interval) where provider = $1`,
		p.provider, wait)
}

// RememberRate stores the limit that the provider advertises.
func (p Pace) RememberRate(ctx context.Context, rate float64) error {
	return pg.Exec(ctx, p.queue.pool, `update notify.pace set advertised_rate = $2 where provider = $1`, p.provider, rate)
}
