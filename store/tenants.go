package store

import (
	"context"
	"errors"
	"iter"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/problem"
	"notifyctl/store/internal/pg"
	"notifyctl/store/queue"
)

// TenantSettings are a tenant's identity. Nil is not set or, in a change, left alone.
type TenantSettings struct {
	FromName    *string `json:"from_name"`
	FromAddress *string `json:"from_address"`
	ReplyTo     *string `json:"reply_to"`
	AppURL      *string `json:"app_url"`
	LogoURL     *string `json:"logo_url"`
	Color       *string `json:"color"`
	Footer      *string `json:"footer"`
	Locale      *string `json:"locale"`
	TimeZone    *string `json:"time_zone"`
	DailyLimit  *int    `json:"daily_limit"`
	// Shared is set for the tenant that holds every contact.
	Shared *bool `json:"shared"`
}

// Tenant is a customer or space.
type Tenant struct {
	Name string `json:"name"`
	TenantSettings
	Paused bool `json:"paused"`
	// Contacts counts a workspace's members.
	Contacts int64 `json:"contacts"`
	// WorkspaceOf is the shared tenant, if that is another.
	WorkspaceOf *string `json:"workspace_of"`
}

const (
	selectTenants = `select name, from_name, from_address, reply_to, app_url, logo_url, color, footer, locale, time_zone, daily_limit,
		shared, paused, (select count(*) from notify._people(t.id)), (select s.name from notify.tenant s where s.shared and s.id <> t.id)
		from notify.tenant t `
)

// ImpliedTenant is the tenant of a command that names none.
func (s *Store) ImpliedTenant(ctx context.Context) (string, error) {
	tenant, err := pg.Value[string](ctx, s.pool, `select notify._implied_tenant()`)
	// The database's own hint is for callers in SQL.
	if cause, ok := errors.AsType[pg.ServerError](err); ok && problem.KindOf(err) == problem.Input {
		err = problem.Input.Errorf("%w", cause).Then("pass --tenant or set NOTIFY_TENANT; `notifyctl tenant list` shows them")
	}
	return tenant, err
}

// HasTenant reports whether there is a tenant of this name.
func (s *Store) HasTenant(ctx context.Context, name string) (bool, error) {
	return pg.Value[bool](ctx, s.pool, `select notify._has_tenant($1)`, name)
}

// findTenant returns 0 for no name, which listings read as every tenant.
func (s *Store) findTenant(ctx context.Context, name string) (queue.TenantID, error) {
	if name == "" {
		return 0, nil
	}
	return pg.Value[queue.TenantID](ctx, s.pool, `select notify._find_tenant($1)`, name)
}

// Tenants lists the tenants by name.
func (s *Store) Tenants(ctx context.Context) iter.Seq2[Tenant, error] {
	return pg.Stream[Tenant](ctx, s.pool, selectTenants+`order by t.name`)
}

// Tenant returns one tenant.
func (s *Store) Tenant(ctx context.Context, name string) (Tenant, error) {
	return pg.One[Tenant](ctx, s.pool, selectTenants+`where id = (select notify._find_tenant($1))`, name)
}

// SetTenant changes a tenant's identity. An empty value clears one.
func (s *Store) SetTenant(ctx context.Context, name string, to TenantSettings) error {
	return pg.Transaction(ctx, s.pool, func(tx pgx.Tx) error {
		err := pg.Exec(ctx, tx, `select notify._set_tenant($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
			name, to.FromName, to.FromAddress, to.ReplyTo, to.AppURL, to.LogoURL, to.Color, to.Footer, to.Locale, to.TimeZone, to.DailyLimit)
		if err != nil || to.Shared == nil {
			return err
		}
		return pg.Exec(ctx, tx, `select notify._share_tenant($1, $2)`, name, *to.Shared)
	})
}

// PauseTenant holds or releases all of a tenant's deliveries.
func (s *Store) PauseTenant(ctx context.Context, name string, paused bool) error {
	id, err := s.findTenant(ctx, name)
	if err != nil {
		return err
	}
	return pg.Exec(ctx, s.pool, `update notify.tenant set paused = $2 where id = $1`, id, paused)
}

// Identity returns how one tenant's mail is signed. Without a name it is the default tenant's, if there is one.
func (s *Store) Identity(ctx context.Context, tenant string) (queue.Identity, error) {
	id, err := pg.Value[queue.TenantID](ctx, s.pool, `
		select case when $1 <> '' then notify._find_tenant($1) else coalesce((select id from notify.tenant where name = 'default'), 0) end`,
		tenant)
	if err != nil {
		return queue.Identity{}, err
	}
	found, err := s.Queue.Identities(ctx, []queue.TenantID{id})
	if len(found) == 0 {
		return queue.Identity{}, err
	}
	return found[0], nil
}
