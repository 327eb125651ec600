package store

import (
	"context"
	"iter"
	"slices"

	"notifyctl/internal/message"
	"notifyctl/internal/render"
	"notifyctl/store/internal/pg"
)

// RecipientValues are one contact's values for a batch's fields.
type RecipientValues struct {
	Contact, Locale string
	Values          []string
}

// ValuesAtRisk lists the deliverable contacts of an audience, unless no contact has a value of more than safeBytes. It writes nothing.
func (s *Store) ValuesAtRisk(ctx context.Context, spec message.Spec, safeBytes int) iter.Seq2[RecipientValues, error] {
	return pg.Stream[RecipientValues](ctx, s.pool, `select * from notify._preview_values($1, $2)`, spec.Canonical(), safeBytes)
}

// ContactFields returns those of a batch's fields that come from its contacts. In Markdown, a name such
// as url is an attribute if any contact of the tenant has it, and otherwise the message's own.
func (s *Store) ContactFields(ctx context.Context, spec message.Spec, used []string) ([]string, error) {
	var fields []string
	for _, name := range used {
		if name == render.AppURLField {
			continue
		}
		// What a file does not give can only be an attribute, or else a typo.
		isContacts := !slices.Contains(render.MessageFields, name) || name == "data" || name == "url" && spec.URL == ""
		if !isContacts && !spec.HTML {
			var err error
			if isContacts, err = hasAttribute(ctx, s.pool, spec, name); err != nil {
				return nil, err
			}
		}
		if isContacts {
			fields = append(fields, name)
		}
	}
	return fields, nil
}

// AnyContactHas reports whether a contact of any tenant has this attribute.
func (s *Store) AnyContactHas(ctx context.Context, attribute string) (bool, error) {
	return hasAttribute(ctx, s.pool, message.Spec{AllTenants: true}, attribute)
}

// hasAttribute looks at all contacts that a batch could select.
func hasAttribute(ctx context.Context, db pg.Database, spec message.Spec, name string) (bool, error) {
	return pg.Value[bool](ctx, db, `select notify._has_attribute(case when not $2 then $1 end, $3)`, spec.Tenant, spec.AllTenants, name)
}
