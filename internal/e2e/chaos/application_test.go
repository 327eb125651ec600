package chaos

import (
	"slices"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/testkit/apptest"
)

// application is one connection that calls the SQL functions. Each has a tenant to itself, so
// whatever makes a call wait or fail is a drain's doing.
type application struct {
	*chaos
	tenant    string
	isolation pgx.TxIsoLevel
	conn      *pgx.Conn
	// deck has the calls that are left of a shuffled repertoire, so that a short test makes them all.
	deck []func(*application)
	// notes has what it has committed.
	notes []*note
	tx    *transaction
}

// transaction is an open one.
type transaction struct {
	pgx.Tx
	// calls tell the model what it did, if it commits.
	calls []func()
	notes []*note
	// changed has the people of whom the model is out of date until then. Later calls leave them alone.
	changed []*person
}

func newApplication(c *chaos, tenant string, isolation pgx.TxIsoLevel) *application {
	config := c.app.DB.Config().ConnConfig
	// A shorter one would also end the waits that a loaded server causes, as for a table to grow.
	config.RuntimeParams["lock_timeout"] = "1s"
	conn, err := pgx.ConnectConfig(c.t.Context(), config)
	apptest.Must(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close(c.t.Context()) })
	return &application{chaos: c, tenant: tenant, isolation: isolation, conn: conn}
}

// begin opens a transaction unless one is open, and takes its snapshot.
func (a *application) begin() {
	if a.tx != nil {
		return
	}
	tx, err := a.conn.BeginTx(a.t.Context(), pgx.TxOptions{IsoLevel: a.isolation})
	apptest.Must(a.t, err)
	a.tx = &transaction{Tx: tx}
	a.exec(`select`)
}

func (a *application) commit() {
	a.wantNobodyHeldUp()
	a.wantSuccess("commit", a.tx.Commit(a.t.Context()))
	a.model.commit(a.tx.calls)
	a.notes = append(a.notes, a.tx.notes...)
	a.tx = nil
}

// end commits most transactions, and rolls the others back.
func (a *application) end() {
	if a.dice.IntN(4) > 0 {
		a.commit()
		return
	}
	a.wantNobodyHeldUp()
	a.wantSuccess("rollback", a.tx.Rollback(a.t.Context()))
	a.tx = nil
}

// wantNobodyHeldUp misses no wait for a row, since that lasts until the transaction ends.
func (a *application) wantNobodyHeldUp() {
	waiting := apptest.Column[string](a.app, `select wait_event || ' in ' || query `+drainConnections+`
		and wait_event_type = 'Lock' and $1 = any (pg_blocking_pids(pid))`, a.conn.PgConn().PID())
	if len(waiting) > 0 {
		a.t.Fatalf("drains wait for an open transaction at %s: %q", a.isolation, waiting)
	}
}

// makeCall makes the next call of the deck.
func (a *application) makeCall() {
	if len(a.deck) == 0 {
		a.deck = slices.Clone(repertoire)
		a.dice.Shuffle(len(a.deck), func(i, j int) { a.deck[i], a.deck[j] = a.deck[j], a.deck[i] })
	}
	a.deck[0](a)
	a.deck = a.deck[1:]
}

func (a *application) onCommit(call func()) { a.tx.calls = append(a.tx.calls, call) }

func (a *application) exec(sql string, args ...any) {
	a.t.Helper()
	_, err := a.tx.Exec(a.t.Context(), sql, args...)
	a.wantSuccess(sql, err)
}

func (a *application) queryID(sql string, args ...any) (id int64) {
	a.t.Helper()
	a.wantSuccess(sql, a.tx.QueryRow(a.t.Context(), sql, args...).Scan(&id))
	return id
}

func (a *application) wantSuccess(sql string, err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatalf("at %s, %s\nfailed: %s", a.isolation, sql, describe(err))
	}
}
