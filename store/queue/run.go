package queue

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"notifyctl/store/internal/pg"
)

// Run is one drain's hold on the database.
type Run struct {
	*Queue
	ID  int64
	log *slog.Logger
	// failed counts the deliveries that it had to give up before any try.
	failed atomic.Int64
}

// GivenUp counts the deliveries that failed without reaching the caller, because of their own data.
func (r *Run) GivenUp() int { return int(r.failed.Load()) }

// StartRun registers a drain.
func (q *Queue) StartRun(ctx context.Context, lease time.Duration, log *slog.Logger) (*Run, error) {
	id, err := pg.Value[int64](ctx, q.pool, `select notify._start_run($1, $2)`, pg.InOneTrip, lease, q.keys.Newest())
	return &Run{Queue: q, ID: id, log: log}, err
}

// RoundTrip measures how far away the database is. It takes the best of a few tries, unless the first is quick.
func (q *Queue) RoundTrip(ctx context.Context) (time.Duration, error) {
	const near, tries = 2 * time.Millisecond, 2
	best := time.Hour
	for try := 0; try < tries && best > near; try++ {
		began := time.Now()
		if err := q.pool.Ping(ctx); err != nil {
			return 0, pg.Translate(err)
		}
		best = min(best, time.Since(began))
	}
	return best, nil
}

// Renew extends the lease. It reports false if that has lapsed.
func (r *Run) Renew(ctx context.Context, lease time.Duration) (bool, error) {
	return pg.Value[bool](ctx, r.pool, `select notify._extend_lease($1, $2)`, r.ID, lease)
}

// Finish hands back every claim as not sent. Call it only when every outcome is recorded.
func (r *Run) Finish(ctx context.Context) error {
	return pg.Exec(ctx, r.pool, `select notify._finish_run($1)`, pg.InOneTrip, r.ID)
}

// Abandon ends the lease, so that others take the claims over at once, as after a crash.
func (r *Run) Abandon(ctx context.Context) error {
	return pg.Exec(ctx, r.pool, `update notify.run set lease_until = least(lease_until, now()) where id = $1`, r.ID)
}

// Rehearse runs a drain's statements on a notification of its own, and rolls them back.
func (q *Queue) Rehearse(ctx context.Context) error {
	return pg.TransactionUnless(ctx, q.pool, true, func(tx pgx.Tx) error { return pg.Exec(ctx, tx, `select notify._rehearse()`) })
}
