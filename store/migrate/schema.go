// Package migrate creates and upgrades the schema, beside running applications and drains.
package migrate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"github.com/jackc/pgx/v5/pgxpool"

	"notifyctl/internal/problem"
	"notifyctl/sql"
	"notifyctl/store/internal/pg"
)

// Schema is the schema notify in one database.
type Schema struct{ pool *pgxpool.Pool }

// New returns the schema in this database, which need not exist yet.
func New(pool *pgxpool.Pool) Schema { return Schema{pool} }

// schemaState is what notify.schema_state returns. Every release must be able to read it.
type schemaState struct {
	Version         int
	FunctionsDigest string
}

// lacksRows is the version of a schema that was restored without its data.
const lacksRows = -1

func builtSchema() schemaState {
	digest := sha256.New()
	for _, script := range sql.Functions() {
		digest.Write([]byte(script.Text))
	}
	return schemaState{len(sql.Migrations()), hex.EncodeToString(digest.Sum(nil))}
}

func storedSchema(ctx context.Context, db pg.Database) (schemaState, error) {
	// A look-up by name may answer from a cache that has not heard of the migration which we waited for.
	installed, err := pg.Value[bool](ctx, db, `
		select exists (select from pg_proc p join pg_namespace n on n.oid = p.pronamespace
			where n.nspname = 'notify' and p.proname = 'schema_state')`, pg.InOneTrip)
	if err != nil || !installed {
		return schemaState{}, err
	}
	stored, err := pg.One[schemaState](ctx, db,
		`select coalesce(version, $1), coalesce(functions_digest, '') from notify.schema_state()`, pg.InOneTrip, lacksRows)
	if built := len(sql.Migrations()); err == nil && stored.Version > built {
		return stored, problem.Failure.Errorf("the database's schema (version %d) is newer than this notifyctl (version %d)",
			stored.Version, built).Then("upgrade notifyctl")
	}
	return stored, err
}

// Check refuses a schema that is missing, older or newer.
func (s Schema) Check(ctx context.Context) error {
	stored, err := storedSchema(ctx, s.pool)
	switch built := builtSchema(); {
	case err != nil:
		return err
	case stored.Version == 0:
		return problem.Failure.Errorf("this database has no notify schema").Then("run `notifyctl migrate`")
	case stored.Version == lacksRows:
		return problem.Failure.Errorf("the notify schema was restored without its rows").Then("run `notifyctl migrate`")
	case stored.Version < built.Version:
		return problem.Failure.Errorf("the database's schema is older than this notifyctl").Then("run `notifyctl migrate`")
	case stored != built:
		return problem.Failure.Errorf("the database's schema is from an older or newer build of notifyctl").
			Then("use the newest build everywhere, and run `notifyctl migrate` with it")
	}
	return nil
}
