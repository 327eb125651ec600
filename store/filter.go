package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"notifyctl/internal/problem"
	"notifyctl/store/internal/pg"
	"notifyctl/store/queue"
)

// Filter selects deliveries. An empty field matches all.
type Filter struct {
	ID, Batch                         int64
	Tenant, Contact, Email, Kind, Key string
	Channel                           queue.Channel
	Status                            queue.Status
	Since                             time.Duration
}

// isNarrow reports whether an index leads straight to the few deliveries that can match.
func (f Filter) isNarrow() bool {
	return f.ID != 0 || f.Contact != "" || f.Email != "" || f.Key != ""
}

// conditions are those of a query on notify._delivery_rows.
type conditions struct {
	tests []string
	args  []any
}

// and adds a test, in which each ? stands for the value.
func (c conditions) and(test string, value any) conditions {
	test = strings.ReplaceAll(test, "?", fmt.Sprintf("$%d", len(c.args)+1))
	return conditions{append(slices.Clip(c.tests), test), append(slices.Clip(c.args), value)}
}

// andWhereFound passes over the tables in which no delivery has one of these statuses.
func (c conditions) andWhereFound(statuses ...queue.Status) conditions {
	isUnfinished := func(status queue.Status) bool {
		return status == queue.Deferred || status == queue.Pending || status == queue.Sending
	}
	finished := slices.DeleteFunc(slices.Clone(statuses), isUnfinished)
	// A delivery shows as cancelled before the sweep has moved it.
	if slices.Contains(finished, queue.Cancelled) || len(finished) > 0 && len(finished) < len(statuses) {
		return c
	}
	return c.and("in_history = ?", len(finished) > 0)
}

func (c conditions) String() string {
	return strings.Join(append([]string{"where true"}, c.tests...), " and ")
}

// where checks the filter's names and turns it into conditions.
func (s *Store) where(ctx context.Context, f Filter) (c conditions, err error) {
	if f.Tenant != "" {
		tenant, err := s.findTenant(ctx, f.Tenant)
		if err != nil {
			return c, err
		}
		// A contact's mail includes what other tenants sent them, but a workspace sees only its own.
		if f.Contact == "" {
			c = c.and("tenant_id = ?", tenant)
		} else {
			c = c.and("(tenant_id = ? or not (select notify._is_workspace(?)))", tenant)
		}
	}
	if f.Kind != "" {
		kind, err := pg.Value[int32](ctx, s.pool, `select id from notify._find_kind($1)`, f.Kind)
		if err != nil {
			return c, err
		}
		c = c.and("kind_id = ?", kind)
	}
	if f.Channel != "" {
		if err := pg.Exec(ctx, s.pool, `select notify._find_channel($1)`, f.Channel); err != nil {
			return c, err
		}
		c = c.and("channel = ?", f.Channel)
	}
	if f.Batch != 0 {
		if _, err := s.BatchTenant(ctx, f.Batch); err != nil {
			return c, err
		}
		c = c.and("batch_id = ?", f.Batch)
	}
	if f.Contact != "" {
		refs, err := s.contactRefs(ctx, f.Tenant, f.Contact)
		if err != nil {
			return c, err
		}
		c = c.and("contact_ref = any (?) and ref_span && notify._as_spans(?)", refs)
	}
	if f.Email != "" {
		ids, err := pg.Value[[]int64](ctx, s.pool, `select notify._deliveries_to(notify._normal_address($1))`, f.Email)
		if err != nil {
			return c, err
		}
		c = c.and("channel = 'email' and id = any (?) and id_span && notify._as_spans(?)", ids)
	}
	if f.ID != 0 {
		c = c.and("id = ? and id_span @> ?::bigint", f.ID)
	}
	if f.Key != "" {
		c = c.and("key = ?", f.Key)
	}
	if f.Status != "" {
		c = c.and("? in (status, provider_status)", f.Status).andWhereFound(f.Status)
	}
	if f.Since != 0 {
		c = c.and("created_at >= now() - ?::interval", f.Since)
	}
	return c, nil
}

// contactRefs finds the contacts with this id. An empty tenant matches all.
func (s *Store) contactRefs(ctx context.Context, tenant, contact string) ([]int64, error) {
	refs, err := pg.Value[[]int64](ctx, s.pool, `select array(
		select c.ref from notify.tenant t, lateral (select ref from notify.contact where tenant_id = t.id and id = $2 offset 0) c
		where $1 = '' or t.name = $1 or t.shared)`, tenant, contact)
	if err == nil && len(refs) == 0 {
		err = problem.Input.Errorf("unknown contact %q", contact).
			Then("`notifyctl contact list` shows the contacts; --email finds mail by address")
	}
	return refs, err
}
