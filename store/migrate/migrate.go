package migrate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/problem"
	"notifyctl/sql"
	"notifyctl/store/internal/pg"
)

const oldestServer = 15_00_00

// Options name the roles to grant rights to or take them from, and how long open transactions may keep an upgrade waiting.
type Options struct {
	AppRoles, ReaderRoles, RevokedRoles []string
	Patience                            time.Duration
	// Waiting, if set, is told once of the transaction that the upgrade waits for.
	Waiting func(transaction string)
}

// Migration is what Migrate did.
type Migration struct {
	Version int  `json:"version"`
	Changed bool `json:"changed"`
}

// Migrate brings the schema up to date and grants the roles their rights, all or nothing.
func (s Schema) Migrate(ctx context.Context, options Options) (Migration, error) {
	if err := s.checkServer(ctx); err != nil {
		return Migration{}, err
	}
	stored, err := storedSchema(ctx, s.pool)
	if err != nil {
		return Migration{}, err
	}
	inUse := stored.Version != 0 && stored != builtSchema()
	var result Migration
	try := func() error {
		return pg.Transaction(ctx, s.pool, func(tx pgx.Tx) (err error) {
			result, err = migrate(ctx, tx, options)
			return err
		})
	}
	if inUse {
		s.buildIndexesAhead(ctx, stored.Version, options.Patience)
		err = s.betweenTransactions(ctx, options, try)
	} else {
		err = try()
	}
	if err != nil {
		return result, err
	}
	return result, s.dropRetired(ctx)
}

func (s Schema) checkServer(ctx context.Context) error {
	server, err := pg.One[struct {
		Version  int
		Encoding string
	}](ctx, s.pool, `select current_setting('server_version_num')::integer, current_setting('server_encoding')`)
	switch {
	case err != nil:
		return err
	case server.Version < oldestServer:
		return problem.Failure.Errorf("this server runs PostgreSQL %d", server.Version/10000).Then("notifyctl needs 15 or later")
	case server.Encoding != "UTF8":
		return problem.Failure.Errorf("this database's encoding is %s, which cannot hold every name and reply", server.Encoding).
			Then("notifyctl needs one that was created with ENCODING 'UTF8'")
	}
	return nil
}

func migrate(ctx context.Context, tx pgx.Tx, options Options) (Migration, error) {
	built := builtSchema()
	result := Migration{Version: built.Version}
	if err := pg.Exec(ctx, tx, `select pg_advisory_xact_lock(hashtext('notify'), hashtext('migrate'))`); err != nil {
		return result, err
	}
	stored, err := storedSchema(ctx, tx)
	if err != nil {
		return result, err
	}
	// What roles hold is noted first, since default privileges add to it with each new table and function.
	earlier, err := heldRights(ctx, tx)
	if err != nil {
		return result, err
	}
	result.Changed = stored != built
	if result.Changed {
		if err := upgrade(ctx, tx, stored.Version, built); err != nil {
			return result, err
		}
	}
	return result, settleRoles(ctx, tx, earlier, options)
}

func upgrade(ctx context.Context, tx pgx.Tx, from int, built schemaState) (err error) {
	if from == lacksRows {
		if from, err = mend(ctx, tx); err != nil {
			return err
		}
	}
	if from == 0 {
		err = createSchema(ctx, tx)
	} else {
		err = lockOut(ctx, tx)
	}
	if err != nil {
		return err
	}
	if err := pg.Exec(ctx, tx, `set local check_function_bodies = off`); err != nil {
		return err
	}
	for _, script := range slices.Concat(sql.Migrations()[from:], sql.Functions(), []sql.Script{sql.Retire()}) {
		if err := pg.Exec(ctx, tx, script.Text); err != nil {
			return cannotUpgrade(script, err)
		}
	}
	// As a default, the version is also in a dump of the schema alone.
	return pg.Exec(ctx, tx, fmt.Sprintf(`
		alter table notify.installation alter schema_version set default %[1]d;
		update notify.installation set schema_version = %[1]d, functions_digest = '%[2]s';
		select notify._seed()`, built.Version, built.FunctionsDigest))
}

func cannotUpgrade(script sql.Script, err error) error {
	if lostLockRace(err) {
		return err
	}
	return fmt.Errorf("nothing changed, because the schema cannot be upgraded (%s): %w", script.Name, err)
}

// mend gives a schema that was restored without data its first row, and returns its version.
func mend(ctx context.Context, tx pgx.Tx) (int, error) {
	err := pg.Exec(ctx, tx, `
		insert into notify.installation (token_secret) select string_agg(uuid_send(gen_random_uuid()), '') from generate_series(1, 8);
		update notify.installation set schema_version = greatest(schema_version, 1)`)
	if err != nil {
		return 0, err
	}
	stored, err := storedSchema(ctx, tx)
	return stored.Version, err
}

// createSchema leaves an existing one alone: a role that was given the schema need not be allowed to create one.
func createSchema(ctx context.Context, tx pgx.Tx) error {
	exists, err := pg.Value[bool](ctx, tx, `select exists (select from pg_namespace where nspname = 'notify')`)
	if err != nil || exists {
		return err
	}
	_, err = tx.Exec(ctx, `create schema notify`)
	if pg.HasCode(err, "42501") {
		return problem.Failure.Errorf("this role may not create the schema notify").
			Then("have an administrator run CREATE SCHEMA notify AUTHORIZATION <role>")
	}
	return err
}
