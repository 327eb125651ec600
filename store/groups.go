package store

import (
	"context"
	"iter"

	"notifyctl/store/internal/pg"

	"github.com/jackc/pgx/v5"
)

// Group is a named set of contacts and other groups.
type Group struct {
	Name string `json:"name"`
	// Contacts counts direct members only.
	Contacts int64    `json:"contacts"`
	Groups   []string `json:"groups"`
}

// GroupDetail adds what only `group show` tells.
type GroupDetail struct {
	Group
	// Total counts the contacts at any depth, each once.
	Total    int64    `json:"total"`
	MemberOf []string `json:"member_of"`
}

// Members are contacts and groups, by name.
type Members struct{ Contacts, Groups []string }

const groupColumns = `g.name, (select count(*) from notify.membership m where m.group_id = g.id),
	array(select c.name from notify.subgroup s join notify.contact_group c on c.id = s.child_id where s.parent_id = g.id order by 1)`

// Groups lists a tenant's groups by name.
func (s *Store) Groups(ctx context.Context, tenant string) iter.Seq2[Group, error] {
	return pg.Stream[Group](ctx, s.pool, `select `+groupColumns+` from notify.contact_group g
		where g.tenant_id = (select id from notify.tenant where name = $1) order by g.name`, tenant)
}

// Group returns one group in full.
func (s *Store) Group(ctx context.Context, tenant, name string) (GroupDetail, error) {
	id, err := pg.Value[int32](ctx, s.pool, `select notify._find_group($1, $2)`, tenant, name)
	if err != nil {
		return GroupDetail{}, err
	}
	return pg.One[GroupDetail](ctx, s.pool, `select `+groupColumns+`,
			(select count(distinct contact_ref) from notify.membership
				where group_id = any ((select notify._with_subgroups(array[$1::integer]))::integer[])),
			array(select p.name from notify.subgroup s join notify.contact_group p on p.id = s.parent_id where s.child_id = g.id order by 1)
		from notify.contact_group g where g.id = $1`, id)
}

// AddToGroup creates the group if need be, and adds all of the members or none.
func (s *Store) AddToGroup(ctx context.Context, tenant, group string, members Members) error {
	return pg.Transaction(ctx, s.pool, func(tx pgx.Tx) error {
		if err := pg.Exec(ctx, tx, `select notify.add_to_group($1, $2)`, tenant, group); err != nil {
			return err
		}
		return pg.Exec(ctx, tx, `select notify.add_to_group($1, $2, c, g) from unnest($3::text[], $4::text[]) m (c, g)`,
			tenant, group, members.Contacts, members.Groups)
	})
}

// RemoveFromGroup takes out all of the members or none.
func (s *Store) RemoveFromGroup(ctx context.Context, tenant, group string, members Members) error {
	return pg.Exec(ctx, s.pool, `select notify.remove_from_group($1, $2, c, g) from unnest($3::text[], $4::text[]) m (c, g)`,
		tenant, group, members.Contacts, members.Groups)
}

// DeleteGroup removes the group itself. Its contacts and nested groups stay.
func (s *Store) DeleteGroup(ctx context.Context, tenant, group string) error {
	return pg.Exec(ctx, s.pool, `select notify._delete_group($1, $2)`, tenant, group)
}
