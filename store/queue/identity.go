package queue

import (
	"context"

	"notifyctl/internal/render"
	"notifyctl/store/internal/pg"
)

// Identity is how a tenant's messages are signed, and how they look. A workspace takes what it lacks from
// the shared tenant, and what neither has set is empty.
type Identity struct {
	ID     TenantID
	Tenant string
	// FromAddress is the tenant's own, and SharedFromAddress the shared tenant's, which has only that one.
	FromAddress, SharedFromAddress string
	ReplyTo, AppURL                string
	render.Brand
	TimeZone string
}

// Identities returns how each of these tenants' mail is signed.
func (q *Queue) Identities(ctx context.Context, ids []TenantID) ([]Identity, error) {
	return pg.All[Identity](ctx, q.pool, `
		select id, name, concat(own_from_address), concat(shared_from_address), concat(reply_to), concat(app_url),
			concat(from_name), concat(logo_url), concat(color), concat(footer), concat(locale), concat(time_zone)
		from notify._identities where id = any ($1)`, ids)
}

// BatchAddresses returns the from_address of each of these batches, which may be empty.
func (q *Queue) BatchAddresses(ctx context.Context, batches []LaneID) (map[LaneID]string, error) {
	return pg.Value[map[LaneID]string](ctx, q.pool, `
		select coalesce(json_object_agg(id, concat(spec ->> 'from_address', spec #>> '{kind_template,from_address}')), '{}')
		from notify.batch where id = any ($1)`, batches)
}

// AnyTemplateHasSender reports whether a kind's template has a from_address, or ever had.
func (q *Queue) AnyTemplateHasSender(ctx context.Context) (bool, error) {
	return pg.Value[bool](ctx, q.pool, `select exists (select from notify.template where source ? 'from_address')`)
}
