package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/problem"
	"notifyctl/sql"
)

const oldestServer = 15_00_00

// schemaState is what notify.schema_state returns. Every release must be able to read it.
type schemaState struct {
	Version         int
	FunctionsDigest string
}

func builtSchema() schemaState {
	digest := sha256.New()
	for _, script := range sql.Functions() {
		digest.Write([]byte(script.Text))
	}
	return schemaState{len(sql.Migrations()), hex.EncodeToString(digest.Sum(nil))}
}

func storedSchema(ctx context.Context, db database) (schemaState, error) {
	installed, err := value[bool](ctx, db, `select to_regprocedure('notify.schema_state()') is not null`)
	if err != nil || !installed {
		return schemaState{}, err
	}
	stored, err := one[schemaState](ctx, db, `select * from notify.schema_state()`)
	if built := len(sql.Migrations()); err == nil && stored.Version > built {
		return stored, problem.Failure.Errorf("the database's schema (version %d) is newer than this notifyctl (version %d)", stored.Version, built).
			Then("upgrade notifyctl")
	}
	return stored, err
}

// CheckSchema refuses a schema that is missing, older or newer.
func (s *Store) CheckSchema(ctx context.Context) error {
	stored, err := storedSchema(ctx, s.pool)
	switch built := builtSchema(); {
	case err != nil:
		return err
	case stored.Version == 0:
		return problem.Failure.Errorf("this database has no notify schema").Then("run `notifyctl migrate`")
	case stored.Version < built.Version:
		return problem.Failure.Errorf("the database's schema is older than this notifyctl").Then("run `notifyctl migrate`")
	case stored != built:
		return problem.Failure.Errorf("the database's schema is from an older or newer build of notifyctl").
			Then("use the newest build everywhere, and run `notifyctl migrate` with it")
	}
	return nil
}

// Migration is what Migrate did.
type Migration struct {
	Version int  `json:"version"`
	Changed bool `json:"changed"`
}

// Migrate brings the schema up to date and grants the roles their rights, all or nothing.
func (s *Store) Migrate(ctx context.Context, appRoles, readerRoles []string) (Migration, error) {
	built := builtSchema()
	result := Migration{Version: built.Version}
	err := s.transaction(ctx, func(tx pgx.Tx) error {
		if err := exec(ctx, tx, `select pg_advisory_xact_lock(hashtext('notify'), hashtext('migrate'))`); err != nil {
			return err
		}
		stored, err := storedSchema(ctx, tx)
		if err != nil {
			return err
		}
		if result.Changed = stored != built; result.Changed {
			if err := upgrade(ctx, tx, stored, built); err != nil {
				return err
			}
		}
		return exec(ctx, tx, `
			select notify.grant_role(name, 'app') from unnest($1::text[]) name
			union all select notify.grant_role(name, 'reader') from unnest($2::text[]) name`, appRoles, readerRoles)
	})
	return result, err
}

func upgrade(ctx context.Context, tx pgx.Tx, stored, built schemaState) error {
	server, err := one[struct {
		Version   int
		HasSchema bool
	}](ctx, tx, `select current_setting('server_version_num')::integer, exists (select from pg_namespace where nspname = 'notify')`)
	if err != nil {
		return err
	}
	if server.Version < oldestServer {
		return problem.Failure.Errorf("this server runs PostgreSQL %d", server.Version/10000).Then("notifyctl needs 15 or later")
	}
	// A role that was given the schema need not be allowed to create one.
	if !server.HasSchema {
		if _, err := tx.Exec(ctx, `create schema notify`); hasCode(err, "42501") {
			return problem.Failure.Errorf("this role may not create the schema notify").
				Then("have an administrator run CREATE SCHEMA notify AUTHORIZATION <role>")
		} else if err != nil {
			return err
		}
	}
	for _, script := range append(sql.Migrations()[stored.Version:], sql.Functions()...) {
		if err := exec(ctx, tx, script.Text); err != nil {
			return fmt.Errorf("%s: %w", script.Name, err)
		}
	}
	return exec(ctx, tx, `update notify.installation set schema_version = $1, functions_digest = $2`, built.Version, built.FunctionsDigest)
}
