package pg

import (
	"cmp"
	"context"
	"iter"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// InOneTrip, as a query's first argument, saves the trip that describes it. Values then travel as
// text, so it is for numbers, booleans and strings, whose form no setting of the server changes.
const InOneTrip = pgx.QueryExecModeExec

// Database is a pool or a transaction.
type Database interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// Transaction commits if the work succeeds.
func Transaction(ctx context.Context, pool *pgxpool.Pool, work func(tx pgx.Tx) error) error {
	return Translate(pgx.BeginFunc(ctx, pool, work))
}

// TransactionUnless rolls back a dry run's work, although that has succeeded.
func TransactionUnless(ctx context.Context, pool *pgxpool.Pool, dryRun bool, work func(tx pgx.Tx) error) error {
	if !dryRun {
		return Transaction(ctx, pool, work)
	}
	tx, err := pool.Begin(ctx)
	if err != nil {
		return Translate(err)
	}
	return Translate(cmp.Or(work(tx), tx.Rollback(ctx)))
}

func Exec(ctx context.Context, db Database, sql string, args ...any) error {
	_, err := Affected(ctx, db, sql, args...)
	return err
}

func Affected(ctx context.Context, db Database, sql string, args ...any) (int64, error) {
	tag, err := db.Exec(ctx, sql, args...)
	return tag.RowsAffected(), Translate(err)
}

// Value reads one column of one row.
func Value[T any](ctx context.Context, db Database, sql string, args ...any) (T, error) {
	rows, _ := db.Query(ctx, sql, args...)
	result, err := pgx.CollectOneRow(rows, pgx.RowTo[T])
	return result, Translate(err)
}

// One reads a row into a struct, field by field in order. With no row it returns pgx.ErrNoRows.
func One[T any](ctx context.Context, db Database, sql string, args ...any) (T, error) {
	rows, _ := db.Query(ctx, sql, args...)
	result, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[T])
	return result, Translate(err)
}

func All[T any](ctx context.Context, db Database, sql string, args ...any) ([]T, error) {
	rows, _ := db.Query(ctx, sql, args...)
	result, err := pgx.CollectRows(rows, pgx.RowToStructByPos[T])
	return result, Translate(err)
}

// Stream yields rows as they arrive. An error is the last thing that it yields.
func Stream[T any](ctx context.Context, db Database, sql string, args ...any) iter.Seq2[T, error] {
	return stream(ctx, db, pgx.RowToStructByPos[T], sql, args)
}

// StreamValues is Stream for rows of one column.
func StreamValues[T any](ctx context.Context, db Database, sql string, args ...any) iter.Seq2[T, error] {
	return stream(ctx, db, pgx.RowTo[T], sql, args)
}

func stream[T any](ctx context.Context, db Database, read pgx.RowToFunc[T], sql string, args []any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		rows, _ := db.Query(ctx, sql, args...)
		defer rows.Close()
		for rows.Next() {
			row, err := read(rows)
			if !yield(row, Translate(err)) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			var none T
			yield(none, Translate(err))
		}
	}
}

// WithoutJIT is for queries on notify._delivery_rows, whose cost the planner overrates: compiling one can take a second.
func WithoutJIT(ctx context.Context, pool *pgxpool.Pool, work func(tx pgx.Tx) error) error {
	return Translate(pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{BeginQuery: `begin; set local jit = off`}, work))
}

func StreamWithoutJIT[T any](ctx context.Context, pool *pgxpool.Pool, sql string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		wanted := true
		err := WithoutJIT(ctx, pool, func(tx pgx.Tx) error {
			for row, err := range Stream[T](ctx, tx, sql, args...) {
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
			FailedStream[T](err)(yield)
		}
	}
}

// FailedStream yields only the error.
func FailedStream[T any](err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		yield(none, err)
	}
}

// OrNull sends an empty value as SQL's null.
func OrNull[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
