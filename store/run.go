package store

import (
	"context"
	"time"

	"notifyctl/internal/problem"
)

// Run is one drain's hold on the database.
type Run struct {
	*Store
	ID int64
}

// StartRun registers a drain.
func (s *Store) StartRun(ctx context.Context, lease time.Duration) (*Run, error) {
	id, err := value[int64](ctx, s.pool, `select notify.start_run($1, $2)`, inOneTrip, lease, s.keys.Newest())
	return &Run{Store: s, ID: id}, err
}

// RoundTrip measures how far away the database is. It takes the best of a few tries, unless the first is quick.
func (s *Store) RoundTrip(ctx context.Context) (time.Duration, error) {
	const near, tries = 2 * time.Millisecond, 2
	best := time.Hour
	for try := 0; try < tries && best > near; try++ {
		began := time.Now()
		if err := s.pool.Ping(ctx); err != nil {
			return 0, translate(err)
		}
		best = min(best, time.Since(began))
	}
	return best, nil
}

// Renew extends the lease. It reports false if that has lapsed.
func (r *Run) Renew(ctx context.Context, lease time.Duration) (bool, error) {
	return value[bool](ctx, r.pool, `select notify.extend_lease($1, $2)`, r.ID, lease)
}

// Finish hands back every claim as not sent. Call it only when every outcome is recorded.
func (r *Run) Finish(ctx context.Context) error {
	return exec(ctx, r.pool, `select notify.finish_run($1)`, inOneTrip, r.ID)
}

// Abandon ends the lease, so that others take the claims over at once, as after a crash.
func (r *Run) Abandon(ctx context.Context) error {
	return exec(ctx, r.pool, `update notify.run set lease_until = least(lease_until, now()) where id = $1`, r.ID)
}

// CheckHome refuses a database that was restored from a dump or made from a template, and not adopted since.
func (s *Store) CheckHome(ctx context.Context) error {
	isHome, err := value[bool](ctx, s.pool, `select notify.is_home()`, inOneTrip)
	if err != nil || isHome {
		return err
	}
	return problem.Failure.Errorf("this database is a copy, so nothing is sent from it").
		Then("if it is now the live one, run `notifyctl adopt --yes`; for staging, set NOTIFY_MAILER=file:///directory")
}

// Adopt makes this database the live one.
func (s *Store) Adopt(ctx context.Context) error {
	return exec(ctx, s.pool, `select notify.adopt()`)
}

// CheckWritable refuses a replica, and a database or role that is set to be read-only.
func (s *Store) CheckWritable(ctx context.Context) error {
	readOnly, err := value[bool](ctx, s.pool, `select current_setting('transaction_read_only')::boolean`)
	if err != nil || !readOnly {
		return err
	}
	return problem.Failure.Errorf("the database is read-only").Then("point DATABASE_URL at the primary, with a role that may write")
}
