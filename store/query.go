package store

import (
	"cmp"
	"context"
	"iter"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// inOneTrip, as a query's first argument, saves the trip that describes it. Values then travel as
// text, so it is for numbers, booleans and strings, whose form no setting of the server changes.
const inOneTrip = pgx.QueryExecModeExec

// database is a pool or a transaction.
type database interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

func (s *Store) transaction(ctx context.Context, work func(tx pgx.Tx) error) error {
	return translate(pgx.BeginFunc(ctx, s.pool, work))
}

// transactionUnless rolls back a dry run's work, although that has succeeded.
func (s *Store) transactionUnless(ctx context.Context, dryRun bool, work func(tx pgx.Tx) error) error {
	if !dryRun {
		return s.transaction(ctx, work)
	}
	tx, err := s.pool.Begin(ctx)
	if err != nil {
		return translate(err)
	}
	return translate(cmp.Or(work(tx), tx.Rollback(ctx)))
}

func exec(ctx context.Context, db database, sql string, args ...any) error {
	_, err := affected(ctx, db, sql, args...)
	return err
}

func affected(ctx context.Context, db database, sql string, args ...any) (int64, error) {
	tag, err := db.Exec(ctx, sql, args...)
	return tag.RowsAffected(), translate(err)
}

// value reads one column of one row.
func value[T any](ctx context.Context, db database, sql string, args ...any) (T, error) {
	rows, _ := db.Query(ctx, sql, args...)
	result, err := pgx.CollectOneRow(rows, pgx.RowTo[T])
	return result, translate(err)
}

// one reads a row into a struct, field by field in order. With no row it returns pgx.ErrNoRows.
func one[T any](ctx context.Context, db database, sql string, args ...any) (T, error) {
	rows, _ := db.Query(ctx, sql, args...)
	result, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[T])
	return result, translate(err)
}

func all[T any](ctx context.Context, db database, sql string, args ...any) ([]T, error) {
	rows, _ := db.Query(ctx, sql, args...)
	result, err := pgx.CollectRows(rows, pgx.RowToStructByPos[T])
	return result, translate(err)
}

// stream yields rows as they arrive. An error is the last thing that it yields.
func stream[T any](ctx context.Context, db database, sql string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		rows, _ := db.Query(ctx, sql, args...)
		defer rows.Close()
		for rows.Next() {
			row, err := pgx.RowToStructByPos[T](rows)
			if !yield(row, translate(err)) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			var none T
			yield(none, translate(err))
		}
	}
}

// withoutJIT is for queries on notify.delivery_rows, whose cost the planner overrates: compiling one can take a second.
func (s *Store) withoutJIT(ctx context.Context, work func(tx pgx.Tx) error) error {
	return translate(pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{BeginQuery: `begin; set local jit = off`}, work))
}

func streamWithoutJIT[T any](ctx context.Context, s *Store, sql string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		wanted := true
		err := s.withoutJIT(ctx, func(tx pgx.Tx) error {
			for row, err := range stream[T](ctx, tx, sql, args...) {
				if err != nil {
					return err
				}
				if wanted = yield(row, nil); !wanted {
					break
				}
			}
			return nil
		})
		if err != nil && wanted {
			failedStream[T](err)(yield)
		}
	}
}

// failedStream yields only the error.
func failedStream[T any](err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		yield(none, err)
	}
}

// orNull sends an empty value as SQL's null.
func orNull[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
