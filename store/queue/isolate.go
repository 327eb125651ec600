package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"notifyctl/store/internal/pg"
)

// Bounds on input are never complete, and old rows exist. So every statement that promotes, claims, records or
// cancels deliveries is driven from their ids, and this file is the one way to get past a row that breaks it.

// dataError returns the server's error if it is about a value: SQLSTATE class 22, 23 or 54. A timeout or a full disk is not.
func dataError(err error) (*pgconn.PgError, bool) {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return pgErr, ok && slices.Contains([]string{"22", "23", "54"}, pgErr.Code[:2])
}

// isolate applies a step to ever smaller parts of ids, and gives up each delivery for which it fails alone, twice.
func isolate(ids []int64, step func([]int64) error, giveUp func(id int64, cause *pgconn.PgError) error) error {
	// A step that fails without any row is nobody's fault.
	if err := step([]int64{}); err != nil {
		return err
	}
	for parts := [][]int64{ids}; len(parts) > 0; {
		part := parts[0]
		parts = parts[1:]
		err := step(part)
		if _, isData := dataError(err); isData && len(part) > 1 {
			half := len(part) / 2
			parts = slices.Insert(parts, 0, part[:half], part[half:])
			continue
		} else if isData {
			err = step(part)
		}
		if cause, isData := dataError(err); isData && len(part) == 1 {
			err = giveUp(part[0], cause)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// selection is an SQL expression that yields the ids of some deliveries, with its arguments.
type selection struct {
	sql  string
	args []any
}

func given(ids []int64) selection { return selection{`$1::bigint[]`, []any{ids}} }

// apply runs a step on the deliveries that a selection finds, in one round trip unless one of them breaks it. That one ends so.
func (r *Run) apply(ctx context.Context, found selection, step func(selection) error, ending Status) error {
	patiently := func(s selection) error { return pg.DespiteDeadlocks(func() error { return step(s) }) }
	err := patiently(found)
	if _, isData := dataError(err); !isData {
		return err
	}
	ids, err := pg.Value[[]int64](ctx, r.pool, `select `+found.sql, found.args...)
	if err != nil {
		return err
	}
	return isolate(ids, func(part []int64) error { return patiently(given(part)) }, func(id int64, cause *pgconn.PgError) error {
		return pg.DespiteDeadlocks(func() error {
			ended, err := r.giveUp(ctx, r.pool, lastWord{id: id, status: ending}, cause)
			if ended && ending == Failed {
				r.failed.Add(1)
			}
			return err
		})
	})
}

// lastWord is what is known of a delivery that has to be given up.
type lastWord struct {
	id         int64
	status     Status
	providerID string
	inDoubt    bool
}

// giveUp ends a delivery, and reports whether it was still there to end.
func (r *Run) giveUp(ctx context.Context, db pg.Database, last lastWord, cause *pgconn.PgError) (bool, error) {
	reason := fmt.Sprintf("the database cannot process this delivery's data: %s (SQLSTATE %s)", cause.Message, cause.Code)
	providerID := strings.ToValidUTF8(strings.ReplaceAll(last.providerID, "\x00", ""), "")
	ended, err := pg.Value[bool](ctx, db, `select notify._give_up($1, $2, $3, $4, $5, $6)`,
		r.ID, last.id, last.status, reason, providerID, last.inDoubt)
	if ended {
		// The server's words may quote the row, so they stay out of the log.
		r.log.Warn("ended a delivery whose data the database cannot process", "delivery", last.id, "status", last.status, "sqlstate", cause.Code)
	}
	return ended, err
}
