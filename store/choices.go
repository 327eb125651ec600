package store

import (
	"context"

	"notifyctl/store/internal/pg"
)

// MailChoices is what the holder of an unsubscribe token has chosen. It names nobody.
type MailChoices struct {
	Tenant string `json:"tenant"`
	// Locale is the person's, if that is known.
	Locale     string       `json:"locale"`
	StoppedAll bool         `json:"stopped_all"`
	Kinds      []KindChoice `json:"kinds"`
}

// KindChoice says whether a person gets a kind's e-mail.
type KindChoice struct {
	Kind        string `json:"kind"`
	Label       string `json:"label"`
	Description string `json:"description"`
	On          bool   `json:"on"`
	// Linked is set for the kind that the token stops.
	Linked bool `json:"linked"`
}

// MailChoices looks up an unsubscribe token without acting on it.
func (s *Store) MailChoices(ctx context.Context, token string) (MailChoices, error) {
	return pg.Value[MailChoices](ctx, s.pool, `select notify._mail_choices($1)`, token)
}

// Unsubscribe redeems a token.
func (s *Store) Unsubscribe(ctx context.Context, token string) error {
	return pg.Exec(ctx, s.pool, `select notify.unsubscribe($1)`, token)
}

// ChooseMail turns a kind's e-mail on or off for a token's holder. No kind means all.
func (s *Store) ChooseMail(ctx context.Context, token, kind string, wanted bool) error {
	return pg.Exec(ctx, s.pool, `select notify._choose_mail($1, $2, $3)`, token, pg.OrNull(kind), wanted)
}
