package store

import (
	"context"

	"notifyctl/store/internal/pg"
)

// MailChoices is what the holder of an unsubscribe token has chosen. It names nobody.
type MailChoices struct {
	// Tenant is the one that the choices are recorded with, and is empty once that is removed.
	Tenant  string `json:"tenant"`
	Sender  string `json:"sender"`
	LogoURL string `json:"logo_url"`
	Color   string `json:"color"`
	// HasNamesakes is set if other tenants' mail, which the choices do not cover, seems to come from the same sender.
	HasNamesakes bool `json:"has_namesakes"`
	// Locales are the languages to try, beginning with the mail's.
	Locales []string `json:"locales"`
	// HasMoved is set if the person has another address by now. There are no Choices then.
	HasMoved bool `json:"has_moved"`
	// Linked is nil unless the token stands for one optional kind.
	Linked     *LinkedKind `json:"linked"`
	StoppedAll bool        `json:"stopped_all"`
	Choices    []Choice    `json:"choices"`
}

// LinkedKind is the kind that a token stops.
type LinkedKind struct {
	Label   string `json:"label"`
	Stopped bool   `json:"stopped"`
}

// Choice says whether a person gets a kind's e-mail. The one without a Kind is about everything else.
type Choice struct {
	Kind        string     `json:"kind"`
	Label       string     `json:"label"`
	Description string     `json:"description"`
	On          bool       `json:"on"`
	Note        ChoiceNote `json:"note"`
}

// ChoiceNote is what a person must know about a choice. It is empty for most.
type ChoiceNote string

// The page cannot change a choice with one of the first four.
const (
	NoteSuppressed ChoiceNote = "suppressed"
	NoteRequired   ChoiceNote = "required"
	NoteNoEmail    ChoiceNote = "no_email"
	NoteElsewhere  ChoiceNote = "elsewhere"
	NoteWorkspace  ChoiceNote = "workspace"
	NoteFallback   ChoiceNote = "fallback"
)

// IsFixed reports whether the page cannot change the choice.
func (c Choice) IsFixed() bool {
	return c.Note != "" && c.Note != NoteWorkspace && c.Note != NoteFallback
}

// MailChoices looks up an unsubscribe token without acting on it. sender is the name of a tenant that has
// none, and locales are tried after those of the mail, the person and the tenant.
func (s *Store) MailChoices(ctx context.Context, token, sender string, locales []string) (MailChoices, error) {
	return pg.Value[MailChoices](ctx, s.pool, `select notify._mail_choices($1, $2, $3)`, token, sender, locales)
}

// Unsubscribe redeems a token.
func (s *Store) Unsubscribe(ctx context.Context, token string) error {
	return pg.Exec(ctx, s.pool, `select notify.unsubscribe($1)`, token)
}

// ChoiceChanges are what a person has changed on the page.
type ChoiceChanges struct {
	// Shown are the kinds that had a checkbox, and TurnOn and TurnOff those of them that were changed.
	Shown, TurnOn, TurnOff []string
	// Rest is what they want of all other optional mail, or nil if they left that alone.
	Rest *bool
}

// ChangeChoices applies the changes for a token's holder.
func (s *Store) ChangeChoices(ctx context.Context, token string, c ChoiceChanges) error {
	return pg.Exec(ctx, s.pool, `select notify._change_choices($1, $2, $3, $4, $5)`, token, c.Shown, c.TurnOn, c.TurnOff, c.Rest)
}
