package store

import (
	"context"
	"encoding/json"
	"iter"

	"notifyctl/store/internal/pg"
	"notifyctl/store/queue"
)

// Export is all that is held about an address, in JSON.
type Export struct {
	// Person is an object with all but the deliveries, which may be too many to hold in memory.
	Person     json.RawMessage
	Deliveries iter.Seq2[json.RawMessage, error]
}

// ExportAddress returns all that is held about an address. An empty tenant matches all.
func (s *Store) ExportAddress(ctx context.Context, address, tenant string) (export Export, err error) {
	id, err := s.findTenant(ctx, tenant)
	if err != nil {
		return export, err
	}
	export.Person, err = pg.Value[json.RawMessage](ctx, s.pool, `select notify._export_address($1, $2)`, address, pg.OrNull(id))
	export.Deliveries = pg.StreamValues[json.RawMessage](ctx, s.pool, `select * from notify._export_deliveries($1, $2)`, address, pg.OrNull(id))
	return export, err
}

// Erased is what EraseAddress found.
type Erased struct {
	Address    string `json:"address"`
	Contacts   int64  `json:"contacts"`
	Deliveries int64  `json:"deliveries"`
}

// EraseAddress erases all that is held about an address but its opt-outs and suppression. An empty tenant matches all.
func (s *Store) EraseAddress(ctx context.Context, address, tenant string) (Erased, error) {
	id, err := s.findTenant(ctx, tenant)
	if err != nil {
		return Erased{}, err
	}
	erased, err := pg.One[Erased](ctx, s.pool, `select * from notify._erase_address($1, $2)`, address, pg.OrNull(id))
	if err != nil {
		return erased, err
	}
	return erased, s.Queue.Sweep(ctx, func() bool { return false })
}

// Holdings is how much a tenant has.
type Holdings struct {
	Tenant     string `json:"tenant"`
	Contacts   int64  `json:"contacts"`
	Deliveries int64  `json:"deliveries"`
}

// Holdings counts what RemoveTenant would erase, or refuses as that would.
func (s *Store) Holdings(ctx context.Context, tenant string) (Holdings, error) {
	return pg.One[Holdings](ctx, s.pool, `
		select $1::text, (select count(*) from notify.contact where tenant_id = t),
			(select count(*) from notify.history where tenant_id = t) + (select count(*) from notify.queue where tenant_id = t)
				+ (select coalesce(sum(size - taken), 0) from notify.page where tenant_id = t)
		from notify._find_tenant($1) t, notify._require_no_workspaces(t)`, tenant)
}

// RemoveTenant erases a tenant in small steps, and tells progress how many contacts and deliveries each took.
// It reports false if it left something to the next drain, which also finishes a removal that was cut short.
func (s *Store) RemoveTenant(ctx context.Context, tenant string, progress func(rows int64)) (done bool, err error) {
	id, err := pg.Value[queue.TenantID](ctx, s.pool, `select notify._begin_tenant_removal($1)`, tenant)
	if err == nil {
		err = s.Queue.EraseTenant(ctx, id, func(rows int64) bool {
			progress(rows)
			return true
		})
	}
	if err != nil {
		return false, err
	}
	return pg.Value[bool](ctx, s.pool, `select not exists (select from notify.tenant where id = $1)`, id)
}
