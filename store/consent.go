package store

import (
	"context"
	"iter"

	"notifyctl/internal/problem"
	"notifyctl/store/internal/pg"
)

// SetUnsubscribed records or lifts an address's opt-out from a tenant's optional e-mail. Lifting covers those from
// single kinds too. It returns the address as it is stored.
func (s *Store) SetUnsubscribed(ctx context.Context, tenant, address string, unsubscribed bool) (string, error) {
	return pg.Value[string](ctx, s.pool, `select notify._normal_address($2) from notify.set_unsubscribed($1, $2, $3)`,
		tenant, address, unsubscribed)
}

// Mailable returns the address in its stored form, or refuses one that is malformed or suppressed.
func (s *Store) Mailable(ctx context.Context, address string) (string, error) {
	checked, err := pg.One[struct {
		Address string
		Blocked bool
	}](ctx, s.pool, `select a, b.reason is not null from notify._valid_address($1) a, notify._email_block(0, null, a, null, false) b`, address)
	if checked.Blocked {
		return "", problem.Refusal.Errorf("that address is suppressed").Then("use another, or lift it with `notifyctl suppression remove`")
	}
	return checked.Address, err
}

// Preference is the chain that a contact chose for a kind. Empty means off.
type Preference struct {
	Contact  string   `json:"contact"`
	Kind     string   `json:"kind"`
	Channels []string `json:"channels"`
}

// SetPreference stores a choice. Nil channels go back to the kind's recommendation.
func (s *Store) SetPreference(ctx context.Context, tenant string, p Preference) error {
	return pg.Exec(ctx, s.pool, `select notify.set_preference($1, $2, $3, $4)`, tenant, p.Contact, p.Kind, p.Channels)
}

// ResetPreferences forgets all of a contact's choices.
func (s *Store) ResetPreferences(ctx context.Context, tenant, contact string) error {
	return pg.Exec(ctx, s.pool, `
		with person as (select ref from notify._find_contact($1, $2)),
			forgotten as (delete from notify.preference where contact_ref = (select ref from person))
		select from person`, tenant, contact)
}

// Preferences lists a tenant's choices, or one contact's.
func (s *Store) Preferences(ctx context.Context, tenant, contact string) iter.Seq2[Preference, error] {
	if err := s.checkContact(ctx, tenant, contact); err != nil {
		return pg.FailedStream[Preference](err)
	}
	return pg.Stream[Preference](ctx, s.pool, `select contact, kind, channels from notify.preferences `+ofPeople+`order by contact, kind`,
		tenant, contact)
}
