package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"notifyctl/store/internal/pg"
)

// everyone is how GRANT names all roles. No role can have that name.
const everyone = "public"

// right is a privilege on the schema, or on something in it. Object is written as GRANT wants it.
type right struct{ Privilege, Name, Object string }

var schemaUsage = right{"USAGE", "notify", "schema notify"}

// covers also knows a function by its name in versions 1 and 2, which had no underscores.
func (r right) covers(held right) bool {
	return r.Privilege == held.Privilege && (r.Name == held.Name || r.Name == "_"+held.Name)
}

func anyCovers(rights []right, held right) bool {
	return slices.ContainsFunc(rights, func(r right) bool { return r.covers(held) })
}

// rightsBy has the rights of each role, or of each purpose.
type rightsBy map[string][]right

func queryRights(ctx context.Context, db pg.Database, query string) (rightsBy, error) {
	rows, err := pg.All[struct{ Key, Privilege, Name, Object string }](ctx, db, query)
	rights := rightsBy{}
	for _, row := range rows {
		rights[row.Key] = append(rights[row.Key], right{row.Privilege, row.Name, row.Object})
	}
	return rights, err
}

// heldRights returns what each role but the owner holds, in any version of the schema.
// A function that an upgrade has renamed goes by its first name.
func heldRights(ctx context.Context, db pg.Database) (rightsBy, error) {
	return queryRights(ctx, db, `
		with object (name, identity, owner, acl) as (
			select nspname::text, 'schema notify', nspowner, nspacl from pg_namespace where nspname = 'notify'
			union all
			select replace(proname, '_' || oid, ''), 'routine ' || oid::regprocedure, proowner, coalesce(proacl, acldefault('f', proowner))
			from pg_proc where pronamespace = to_regnamespace('notify')
			union all
			select relname, 'table ' || oid::regclass, relowner, acl
			from pg_class c, lateral (select relacl union all select attacl from pg_attribute where attrelid = c.oid) lists (acl)
			where relnamespace = to_regnamespace('notify'))
		select coalesce(r.rolname, 'public'), a.privilege_type || case when a.is_grantable then ' WITH GRANT OPTION' else '' end,
			o.name, o.identity
		from object o, aclexplode(o.acl) a left join pg_roles r on r.oid = a.grantee
		where a.grantee not in (select owner from object) order by o.identity`)
}

// documentedRights returns the rights of each purpose: app, reader, and each one's own name.
func documentedRights(ctx context.Context, db pg.Database) (rightsBy, error) {
	return queryRights(ctx, db, `select unnest(array[purpose, name]), privilege, name, object from notify._documented_rights()`)
}

// enforce leaves each role with the wanted rights and no others. It changes only what differs.
func enforce(ctx context.Context, tx pgx.Tx, wanted rightsBy) error {
	held, err := heldRights(ctx, tx)
	if err != nil {
		return err
	}
	var revokes, grants strings.Builder
	for role, rights := range held {
		for _, r := range rights {
			if !anyCovers(wanted[role], r) {
				fmt.Fprintf(&revokes, "revoke all on %s from %s cascade;", r.Object, pgx.Identifier{role}.Sanitize())
			}
		}
	}
	if err := pg.Exec(ctx, tx, revokes.String()); err != nil {
		return err
	}
	if held, err = heldRights(ctx, tx); err != nil {
		return err
	}
	for role, rights := range wanted {
		for _, r := range rights {
			if !slices.Contains(held[role], r) {
				fmt.Fprintf(&grants, "grant %s on %s to %s;", r.Privilege, r.Object, pgx.Identifier{role}.Sanitize())
			}
		}
	}
	return pg.Exec(ctx, tx, grants.String())
}
