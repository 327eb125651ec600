package apptest

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Transaction is an open transaction on a connection of its own. The end of the test rolls it back.
type Transaction struct {
	app  *App
	conn *pgx.Conn
}

// Begin opens a transaction, runs these statements in it and leaves it open.
func (a *App) Begin(statements ...string) *Transaction {
	a.T.Helper()
	conn, err := pgx.ConnectConfig(context.Background(), a.DB.Config().ConnConfig)
	a.check(err)
	a.T.Cleanup(func() { _ = conn.Close(context.Background()) })
	tx := &Transaction{app: a, conn: conn}
	tx.SQL(`begin`)
	for _, statement := range statements {
		tx.SQL(statement)
	}
	return tx
}

// Try runs a statement that may fail.
func (tx *Transaction) Try(sql string, args ...any) error {
	_, err := tx.conn.Exec(context.Background(), sql, args...)
	return err
}

// SQL runs a statement that must succeed.
func (tx *Transaction) SQL(sql string, args ...any) {
	tx.app.T.Helper()
	if err := tx.Try(sql, args...); err != nil {
		tx.app.T.Fatalf("%s: %v", sql, err)
	}
}

// Commit expects the transaction to commit.
func (tx *Transaction) Commit() {
	tx.app.T.Helper()
	result, err := tx.conn.Exec(context.Background(), `commit`)
	tx.app.check(err)
	if result.String() != "COMMIT" {
		tx.app.T.Fatal("the transaction had failed, and was rolled back")
	}
	tx.app.check(tx.conn.Close(context.Background()))
}

// Rollback ends the transaction without a trace.
func (tx *Transaction) Rollback() {
	tx.app.T.Helper()
	tx.SQL(`rollback`)
	tx.app.check(tx.conn.Close(context.Background()))
}

// PID is that of the transaction's server process.
func (tx *Transaction) PID() int { return int(tx.conn.PgConn().PID()) }

// WaitingForLocks counts the installation's connections that wait for a lock.
func (a *App) WaitingForLocks() int {
	a.T.Helper()
	return Value[int](a, `select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`)
}

// Blocked returns the statements that wait for this transaction.
func (tx *Transaction) Blocked() []string {
	tx.app.T.Helper()
	return Column[string](tx.app, `select query from pg_stat_activity
		where datname = current_database() and wait_event_type = 'Lock' and $1 = any (pg_blocking_pids(pid))`, tx.PID())
}
