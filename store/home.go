package store

import (
	"context"

	"notifyctl/internal/problem"
	"notifyctl/store/internal/pg"
)

// CheckHome refuses a database that was restored from a dump or made from a template, and not adopted since.
func (s *Store) CheckHome(ctx context.Context) error {
	isHome, err := pg.Value[bool](ctx, s.pool, `select notify._is_home()`, pg.InOneTrip)
	if err != nil || isHome {
		return err
	}
	return problem.Failure.Errorf("this database is a copy, so nothing is sent from it").
		Then("if it is now the live one, run `notifyctl adopt --yes`; for staging, set NOTIFY_MAILER=file:///directory")
}

// Adopt makes this database the live one.
func (s *Store) Adopt(ctx context.Context) error {
	return pg.Exec(ctx, s.pool, `select notify._adopt()`)
}

// CheckWritable refuses a replica, and a database or role that is set to be read-only.
func (s *Store) CheckWritable(ctx context.Context) error {
	readOnly, err := pg.Value[bool](ctx, s.pool, `select current_setting('transaction_read_only')::boolean`)
	if err != nil || !readOnly {
		return err
	}
	return problem.Failure.Errorf("the database is read-only").Then("point DATABASE_URL at the primary, with a role that may write")
}
