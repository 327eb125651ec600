package apptest

// Cost is what PostgreSQL did in the schema notify. Unlike time, it is the same on a busy machine.
type Cost struct {
	// Buffers counts each visit to a page of a table or an index.
	Buffers int
	// ToastBuffers are those among them that hold values too large for their row.
	ToastBuffers int
	// RowsRead shows a scan that Buffers hides, since a page holds many rows.
	RowsRead    int
	RowsWritten int
}

// Measure returns the cost of work, whose processes must have ended when it returns. Call StopAutovacuum first.
func (a *App) Measure(work func()) Cost {
	a.T.Helper()
	before := a.costSoFar()
	work()
	after := a.costSoFar()
	return Cost{
		Buffers:      after.Buffers - before.Buffers,
		ToastBuffers: after.ToastBuffers - before.ToastBuffers,
		RowsRead:     after.RowsRead - before.RowsRead,
		RowsWritten:  after.RowsWritten - before.RowsWritten,
	}
}

func (a *App) costSoFar() Cost {
	a.T.Helper()
	// A connection is certain to have reported its counts only once it has closed.
	a.DB.Reset()
	a.Until("all connections have closed, but for open transactions", func() bool {
		return Value[bool](a, `select count(*) = 0 from pg_stat_activity where datname = current_database()
			and pid <> pg_backend_pid() and backend_type = 'client backend' and state is distinct from 'idle in transaction'`)
	})
	return Value[Cost](a, `
		select jsonb_build_object('Buffers', sum(heap + toast), 'ToastBuffers', sum(toast), 'RowsRead', sum(read), 'RowsWritten', sum(written))
		from (
			select heap_blks_hit + heap_blks_read + coalesce(idx_blks_hit + idx_blks_read, 0) as heap,
				coalesce(toast_blks_hit + toast_blks_read + tidx_blks_hit + tidx_blks_read, 0) as toast,
				seq_tup_read + coalesce(idx_tup_fetch, 0) as read, n_tup_ins + n_tup_upd + n_tup_del as written
			from pg_stat_user_tables s join pg_statio_user_tables using (relid) where s.schemaname = 'notify') tables`)
}

// StopAutovacuum leaves it to the test when the tables are vacuumed and analyzed.
func (a *App) StopAutovacuum() {
	a.T.Helper()
	a.SQL(Value[string](a, `select string_agg(
		format('alter table notify.%I set (autovacuum_enabled = off, toast.autovacuum_enabled = off)', tablename), ';')
		from pg_tables where schemaname = 'notify'`))
}

// OnAllTables runs a command such as `vacuum analyze` on the installation's tables, which spares it the system's.
func (a *App) OnAllTables(command string) {
	a.T.Helper()
	a.SQL(command + Value[string](a, `select string_agg(format(' notify.%I', tablename), ',') from pg_tables where schemaname = 'notify'`))
}
