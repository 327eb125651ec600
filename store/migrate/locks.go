package migrate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"notifyctl/internal/problem"
	"notifyctl/internal/when"
	"notifyctl/sql"
	"notifyctl/store/internal/pg"
)

const (
	// A transaction that two looks this far apart both see would outlast the wait for a lock.
	lookGap = 200 * time.Millisecond
	// After a try that stalled applications, they get this long to themselves.
	restAfterTry = time.Second
	// Retired functions wait this long for the calls under way, and else for the next migrate.
	retirementPatience = 3 * time.Second
)

// openTransaction is another connection's, as far as this role may see it.
type openTransaction struct{ ID, Description string }

// openTransactions lists those of this database, or only those that hold a lock in the schema.
func (s Schema) openTransactions(ctx context.Context, inSchema bool) ([]openTransaction, error) {
	// Vacuum's lock does not count: it yields to whoever waits for it.
	return pg.All[openTransaction](ctx, s.pool, `
		select distinct l.virtualtransaction, concat_ws(', ', coalesce('pid ' || l.pid, 'a prepared transaction'), 'role ' || a.usename,
			'application ' || nullif(a.application_name, ''), a.state, 'open for ' || date_trunc('second', now() - a.xact_start))
		from pg_locks l left join pg_stat_activity a using (pid)
		where l.pid is distinct from pg_backend_pid() and l.granted and case when $1
			then l.database = (select oid from pg_database where datname = current_database()) and l.mode <> 'ShareUpdateExclusiveLock'
				and l.relation in (select oid from pg_class where relnamespace = to_regnamespace('notify') and relkind in ('r', 'v'))
			else l.locktype = 'virtualxid' and a.datname = current_database() and a.usename is not null end`, inSchema)
}

// stillOpen waits a moment, and returns those of the transactions that have not ended.
func (s Schema) stillOpen(ctx context.Context, earlier []openTransaction, inSchema bool) ([]openTransaction, error) {
	if len(earlier) == 0 {
		return nil, nil
	}
	time.Sleep(lookGap)
	now, err := s.openTransactions(ctx, inSchema)
	return slices.DeleteFunc(now, func(t openTransaction) bool {
		return !slices.ContainsFunc(earlier, func(e openTransaction) bool { return e.ID == t.ID })
	}), err
}

// betweenTransactions repeats try until it gets its locks. Asking for a lock stalls everyone who
// comes later, so it does not ask while a long transaction is in the way.
func (s Schema) betweenTransactions(ctx context.Context, options Options, try func() error) error {
	obstacle := ""
	for giveUp := time.Now().Add(options.Patience); obstacle == "" || time.Now().Before(giveUp); {
		open, err := s.openTransactions(ctx, true)
		if err == nil {
			open, err = s.stillOpen(ctx, open, true)
		}
		if err != nil {
			return err
		}
		if len(open) > 0 {
			if obstacle == "" && options.Waiting != nil {
				options.Waiting(open[0].Description)
			}
			obstacle = "an open transaction (" + open[0].Description + ")"
			continue
		}
		if err := try(); !lostLockRace(err) {
			return err
		}
		obstacle = "a stream of transactions"
		time.Sleep(restAfterTry)
	}
	return problem.Failure.Errorf("%s kept the schema locked for %s, so nothing changed", obstacle, when.Period(options.Patience)).
		Then("let it end, and run `notifyctl migrate` again")
}

func lostLockRace(err error) bool {
	const lockNotAvailable, queryCanceled = "55P03", "57014"
	return pg.HasCode(err, lockNotAvailable) || pg.HasCode(err, queryCanceled) || pg.HasCode(err, pg.DeadlockDetected)
}

// lockOut takes the whole schema, with the least harm to those who use it.
func lockOut(ctx context.Context, tx pgx.Tx) error {
	// Applications do not feel these two. The first makes vacuum yield, which takes a second. The
	// second stops drains at their next slot, so that what they have sent is recorded and not repeated.
	err := pg.Exec(ctx, tx, `
		set local statement_timeout = 0;
		set local lock_timeout = '5s';
		do $$ begin
			execute (select format('lock table %s in share update exclusive mode', string_agg(oid::regclass::text, ', '))
				from pg_class where relnamespace = 'notify'::regnamespace and relkind = 'r');
		end $$;
		lock table notify.pace in exclusive mode;
		select pg_sleep(1) where exists (select from notify.run where lease_until > now());
		set local lock_timeout = '200ms';
		set local statement_timeout = '600ms'`)
	if err != nil {
		return err
	}
	// These limits are below PostgreSQL's deadlock_timeout, so it is always the upgrade that yields.
	err = pg.Exec(ctx, tx, sql.Lock().Text)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == "2BP01" {
		return problem.Failure.Errorf("nothing changed, because an object of yours depends on an internal view (%s)", pgErr.Detail).
			Then("drop it, or base it on the documented views")
	} else if err != nil {
		return err
	}
	return pg.Exec(ctx, tx, `set local statement_timeout = 0`)
}

// dropRetired removes the functions that an upgrade left behind, once no call can be inside one.
func (s Schema) dropRetired(ctx context.Context) error {
	anyRetired, err := pg.Value[bool](ctx, s.pool, `select exists (select from notify._retired())`)
	if err != nil || !anyRetired {
		return err
	}
	open, err := s.openTransactions(ctx, false)
	for giveUp := time.Now().Add(retirementPatience); err == nil && len(open) > 0 && time.Now().Before(giveUp); {
		open, err = s.stillOpen(ctx, open, false)
	}
	if err != nil || len(open) > 0 {
		return err
	}
	return pg.Exec(ctx, s.pool, `select notify._drop_retired()`)
}
