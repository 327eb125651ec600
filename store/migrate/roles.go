package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/problem"
	"notifyctl/store/internal/pg"
)

const appPurpose, readerPurpose = "app", "reader"

// marks are functions that every release has granted for a purpose. A role that has them all is taken to have that purpose.
var marks = map[string][]string{
	appPurpose:    {"send", "upsert_contact", "remove_contact", "add_to_group", "set_preference", "set_unsubscribed", "push_subscribe"},
	readerPurpose: {"schema_state", "_batch_spec", "_preview", "_due_work"},
}

// settleRoles remembers the roles that options name and those that held documented rights earlier, and leaves only them with rights.
func settleRoles(ctx context.Context, tx pgx.Tx, earlier rightsBy, options Options) error {
	if err := options.checkRoles(ctx, tx); err != nil {
		return err
	}
	documented, err := documentedRights(ctx, tx)
	if err != nil {
		return err
	}
	// PUBLIC loses its rights unasked, since PostgreSQL gives it every new function.
	delete(earlier, everyone)
	named := slices.Concat(options.AppRoles, options.ReaderRoles, options.RevokedRoles)
	purposes, err := purposesOfRoles(earlier, documented, named)
	if err != nil {
		return err
	}
	for _, role := range options.AppRoles {
		purposes[role] = append(purposes[role], appPurpose)
	}
	for _, role := range options.ReaderRoles {
		purposes[role] = append(purposes[role], readerPurpose)
	}
	if err := remember(ctx, tx, purposes, options.RevokedRoles); err != nil {
		return err
	}

	remembered, err := pg.All[struct{ Role, Purpose string }](ctx, tx, `select name, purpose from notify.named_role`)
	if err != nil {
		return err
	}
	wanted := rightsBy{}
	for _, r := range remembered {
		wanted[r.Role] = slices.Concat(wanted[r.Role], documented[r.Purpose], []right{schemaUsage})
	}
	return enforce(ctx, tx, wanted)
}

func (o Options) checkRoles(ctx context.Context, tx pgx.Tx) error {
	granted := slices.Concat(o.AppRoles, o.ReaderRoles)
	for _, role := range o.RevokedRoles {
		if slices.Contains(granted, role) {
			return problem.Input.Errorf("the role %q is to be both granted and revoked", role).Then("revoke it first, in a run of its own")
		}
	}
	return pg.Exec(ctx, tx, `
		select notify._bad_input('unknown role ' || notify._shown(role), 'check its name, or create it with CREATE ROLE')
		from unnest($1::text[]) role where not exists (select from pg_roles where rolname = role)`, append(granted, o.RevokedRoles...))
}

// purposesOfRoles tells from each role's rights what it is for. It refuses to guess for one with private rights, unless that is named.
func purposesOfRoles(held, documented rightsBy, named []string) (map[string][]string, error) {
	purposes := map[string][]string{}
	var doubtful []string
	for _, role := range slices.Sorted(maps.Keys(held)) {
		found, private := purposesOf(held[role], documented)
		if len(private) == 0 {
			purposes[role] = found
		} else if !slices.Contains(named, role) {
			doubtful = append(doubtful, fmt.Sprintf("the role %q has undocumented rights, such as %s on notify.%s",
				role, private[0].Privilege, private[0].Name))
		}
	}
	if len(doubtful) > 0 {
		return nil, problem.Refusal.Errorf("%s", strings.Join(doubtful, "; ")).
			Then("`notifyctl migrate` changes nothing until --app-role, --reader-role or --revoke-role names each such role")
	}
	return purposes, nil
}

// purposesOf returns the purposes that add up to a role's documented rights, and its other rights within the schema.
func purposesOf(held []right, documented rightsBy) (purposes []string, private []right) {
	var names []string
	for _, h := range held {
		if h.Object == schemaUsage.Object {
			continue
		}
		all := slices.Concat(documented[h.Name], documented["_"+h.Name])
		if at := slices.IndexFunc(all, func(r right) bool { return r.covers(h) }); at >= 0 {
			names = append(names, all[at].Name)
		} else {
			private = append(private, h)
		}
	}
	for _, purpose := range []string{appPurpose, readerPurpose} {
		lacksMark := slices.ContainsFunc(marks[purpose], func(mark string) bool { return !slices.Contains(names, mark) })
		if !lacksMark {
			purposes = append(purposes, purpose)
			names = slices.DeleteFunc(names, func(name string) bool { return anyCovers(documented[purpose], documented[name][0]) })
		}
	}
	return append(purposes, names...), private
}

// remember adds to the named roles. It forgets the revoked ones, and those that no longer exist.
func remember(ctx context.Context, tx pgx.Tx, purposes map[string][]string, revoked []string) error {
	for role, itsPurposes := range purposes {
		err := pg.Exec(ctx, tx, `insert into notify.named_role select $1, unnest($2::text[]) on conflict do nothing`, role, itsPurposes)
		if err != nil {
			return err
		}
	}
	return pg.Exec(ctx, tx, `delete from notify.named_role where name = any ($1) or name not in (select rolname from pg_roles)`, revoked)
}

// Roles describes who may use the schema, the owner first. Its error names any role with more than documented rights.
func (s Schema) Roles(ctx context.Context) ([]string, error) {
	owner, err := pg.Value[string](ctx, s.pool, `select pg_get_userbyid(relowner) from pg_class where oid = 'notify.tenant'::regclass`)
	if err != nil {
		return nil, err
	}
	held, err := heldRights(ctx, s.pool)
	if err != nil {
		return nil, err
	}
	if slices.Contains(held[everyone], schemaUsage) {
		return nil, problem.Failure.Errorf("every role may use the schema, through PUBLIC").Then("run `notifyctl migrate`")
	}
	delete(held, everyone)
	documented, err := documentedRights(ctx, s.pool)
	if err != nil {
		return nil, err
	}
	purposes, err := purposesOfRoles(held, documented, nil)
	roles := []string{owner + " (owner)"}
	for _, role := range slices.Sorted(maps.Keys(purposes)) {
		if len(purposes[role]) > 0 {
			roles = append(roles, role+" ("+strings.Join(purposes[role], ", ")+")")
		}
	}
	return roles, err
}
