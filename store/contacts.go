package store

import (
	"context"
	"encoding/json"
	"iter"

	"notifyctl/store/internal/pg"
)

// Contact is a person.
type Contact struct {
	ID           string          `json:"id"`
	Email        *string         `json:"email"`
	Name         string          `json:"name"`
	Attributes   json.RawMessage `json:"attributes"`
	Unsubscribed bool            `json:"unsubscribed"`
	Suppressed   bool            `json:"suppressed"`
}

// ContactDetail adds what only `contact show` tells.
type ContactDetail struct {
	Contact
	Groups      []string            `json:"groups"`
	Browsers    int64               `json:"browsers"`
	Preferences map[string][]string `json:"preferences"`
	// TimeZone is the one that clock times are read in. UnknownTimeZone is the contact's own, if that is passed over.
	TimeZone        string  `json:"time_zone"`
	UnknownTimeZone *string `json:"unknown_time_zone"`
	// UnsubscribedKinds are the kinds whose e-mail they have stopped one by one.
	UnsubscribedKinds []string `json:"unsubscribed_kinds"`
}

// These need the contacts as c, and the id of the tenant that asks as $1.
const (
	contactColumns = `c.id, c.email, c.name, c.attributes, consent.is_declined,
		exists (select from notify.suppression s where s.address = c.email)`
	withConsent = `, notify._declined($1, row(c.*), c.email, null) consent `
)

// Contacts lists a tenant's contacts by id, or with a group those in it at any depth.
func (s *Store) Contacts(ctx context.Context, tenant, group string) iter.Seq2[Contact, error] {
	id, err := pg.Value[int32](ctx, s.pool, `select coalesce((select id from notify.tenant where name = $1), 0)`, tenant)
	if err != nil {
		return pg.FailedStream[Contact](err)
	}
	if group == "" {
		return pg.Stream[Contact](ctx, s.pool, `select `+contactColumns+` from notify._people($1) c`+withConsent+`order by c.id`, id)
	}
	groups, err := pg.Value[[]int32](ctx, s.pool, `select notify._with_subgroups(array[notify._find_group($1, $2)])`, tenant, group)
	if err != nil {
		return pg.FailedStream[Contact](err)
	}
	return pg.Stream[Contact](ctx, s.pool, `select `+contactColumns+` from notify.contact c`+withConsent+`
		where c.ref in (select contact_ref from notify.membership where group_id = any ($2)) order by c.id`, id, groups)
}

// Contact returns one contact in full.
func (s *Store) Contact(ctx context.Context, tenant, id string) (ContactDetail, error) {
	return pg.One[ContactDetail](ctx, s.pool, `select `+contactColumns+`,
			notify._groups_of(c.tenant_id, c.ref),
			(select count(*) from notify._subscriptions s where s.contact_ref = c.ref and s.expires_at > now()),
			(select coalesce(jsonb_object_agg(k.name, p.channels), '{}')
				from notify.preference p join notify.kind k on k.id = p.kind_id where p.contact_ref = c.ref),
			notify._zone_of(c.ref, c.tenant_id),
			case when notify._known_zone(c.attributes ->> 'time_zone') is null then c.attributes ->> 'time_zone' end,
			array(select k.name from notify.kind k where k.id in (
				select kind_id from notify.kind_opt_out where address = c.email and tenant_id in (c.tenant_id, notify._home(c.tenant_id))
				union all
				select kind_id from notify.contact_opt_out where contact_ref = c.ref and tenant_id in (c.tenant_id, home_id)) order by 1)
		from notify._find_member($1, $2) c, notify._declined(c.tenant_id, row(c.*), c.email, null) consent`, tenant, id)
}

// FieldValues returns a contact's values for a template's fields, as finalize would freeze them.
func (s *Store) FieldValues(ctx context.Context, tenant, id string, fields []string) ([]string, error) {
	return pg.Value[[]string](ctx, s.pool, `
		select array(select notify._field_value(f, c.id, c.email, c.name, c.attributes) from unnest($3::text[]) f)
		from notify._find_member($1, $2) c`, tenant, id, fields)
}

// RemoveContact cancels a contact's queued mail and erases their data. From a workspace, they only leave.
func (s *Store) RemoveContact(ctx context.Context, tenant, id string) (onlyLeft bool, err error) {
	onlyLeft, err = pg.Value[bool](ctx, s.pool, `
		select notify._is_workspace(notify._find_tenant($1)) from notify._find_member($1, $2) c, notify.remove_contact($1, c.id)`, tenant, id)
	if err != nil {
		return false, err
	}
	// One step finishes what an application's transaction must leave to the next drain.
	return onlyLeft, s.Queue.Sweep(ctx, func() bool { return false })
}

// checkContact refuses an unknown contact, so that a typo does not list as nothing.
func (s *Store) checkContact(ctx context.Context, tenant, contact string) error {
	if contact == "" {
		return nil
	}
	return pg.Exec(ctx, s.pool, `select notify._find_member($1, $2)`, tenant, contact)
}

// ofPeople narrows a view of contacts' belongings to the people of the tenant $1, or to the one whose id is $2.
const ofPeople = `where tenant = coalesce((select name from notify.tenant where shared), $1) and case
	when $2 <> '' then contact = $2
	when tenant = $1 then true
	else contact in (select p.id from notify.tenant t, notify._people(t.id) p where t.name = $1) end `
