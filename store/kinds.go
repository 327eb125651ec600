package store

import (
	"context"
	"encoding/json"
	"errors"
	"iter"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/message"
	"notifyctl/internal/problem"
	"notifyctl/internal/when"
	"notifyctl/store/internal/pg"
	"notifyctl/store/queue"
)

// KindDeclaration is one entry of an application's kinds file.
type KindDeclaration struct {
	Key         string     `json:"key"`
	Label       Translated `json:"label"`
	Description Translated `json:"description"`
	// Listed is nil or false. It is stored as text, since a declaration leaves out whatever is false.
	Listed      *bool           `json:"listed,string"`
	Required    []string        `json:"required"`
	Recommended []string        `json:"recommended"`
	Meta        json.RawMessage `json:"meta"`
	Urgent      bool            `json:"urgent"`
	KeepContent bool            `json:"keep_content"`
	// Template is read from TemplateFile.
	TemplateFile string            `json:"-"`
	Template     *message.Template `json:"template"`

	QuietHours *when.Window  `json:"quiet_hours"`
	Digest     *when.Cadence `json:"digest"`
	// DigestTemplate is read from DigestTemplateFile.
	DigestTemplateFile string            `json:"-"`
	DigestTemplate     *message.Template `json:"digest_template"`
}

// Translated is a text in one language or several, of which the first is the default.
type Translated []Translation

// Translation is a text in one language. Locale is empty if the file names none.
type Translation struct {
	Locale string `json:"locale"`
	Text   string `json:"text"`
}

// MarshalJSON writes a text without a language as a plain string, as notify._translated reads it.
func (t Translated) MarshalJSON() ([]byte, error) {
	if len(t) == 1 && t[0].Locale == "" {
		return json.Marshal(t[0].Text)
	}
	return json.Marshal([]Translation(t))
}

// ChannelDeclaration is a channel that the operator's own endpoint serves.
type ChannelDeclaration struct {
	Name string `json:"name"`
	// Address is the contact's attribute that holds the destination. Without one, everyone has a destination.
	Address string `json:"address,omitempty"`
}

// Declarations are one application's kinds file.
type Declarations struct {
	App string
	// LayoutFile wraps the templates that name no layout of their own.
	LayoutFile string
	Channels   []ChannelDeclaration
	Kinds      []KindDeclaration
}

// Kind is a declared type of notification.
type Kind struct {
	ID          string          `json:"id"`
	App         string          `json:"app"`
	Label       string          `json:"label"`
	Description string          `json:"description"`
	Required    []string        `json:"required"`
	Recommended []string        `json:"recommended"`
	Meta        json.RawMessage `json:"meta"`
}

// KindSync is what SyncKinds did.
type KindSync struct {
	App         string `json:"app"`
	Active      int    `json:"active"`
	Deactivated int    `json:"deactivated"`
}

// SyncKinds declares an application's channels, and makes these its active kinds.
func (s *Store) SyncKinds(ctx context.Context, file Declarations) (KindSync, error) {
	if err := pg.Exec(ctx, s.pool, `select notify._reserve_channel_names($1)`, file.Channels); err != nil {
		return KindSync{}, err
	}
	return pg.One[KindSync](ctx, s.pool, `select $1::text, * from notify._sync_kinds($1, $2, $3)`, file.App, file.Channels, file.Kinds)
}

// KindChange is what a sync does to one kind: it is added, changed or deactivated.
type KindChange struct {
	Kind   string `json:"kind"`
	Change string `json:"change"`
	// Keys are those of its entry that differ.
	Keys []string `json:"keys"`
	// NewlyRequired are the fields without which calls are refused from then on.
	NewlyRequired []string `json:"newly_required"`
}

// KindChanges checks a file, and says what syncing it would change. It writes nothing.
func (s *Store) KindChanges(ctx context.Context, file Declarations) ([]KindChange, error) {
	return pg.All[KindChange](ctx, s.pool, `select * from notify._kind_changes($1, $2, $3)`, file.App, file.Channels, file.Kinds)
}

// DeclaredChannels lists the declared channels that an active kind uses.
func (s *Store) DeclaredChannels(ctx context.Context) ([]queue.Channel, error) {
	return pg.Value[[]queue.Channel](ctx, s.pool, `select array(
		select c.name::text from notify.known_channel c
		where c.app is not null and exists (select from notify.kind k where k.active and c.name = any (k.required || k.recommended))
		order by c.name)`)
}

// Kinds lists the active kinds.
func (s *Store) Kinds(ctx context.Context) iter.Seq2[Kind, error] {
	return pg.Stream[Kind](ctx, s.pool, `select id, app, label, description, required, recommended, meta from notify.kinds order by id`)
}

// KindTemplate is a kind's present template.
type KindTemplate struct {
	message.Template
	// Optional is set if its e-mail can be turned off.
	Optional bool
	IsDigest bool
}

// KindTemplate returns a kind's template, or its digest's if that is wanted or the only one. It refuses content
// that a call could not give. For a digest that is an item's, and may have no data.
func (s *Store) KindTemplate(ctx context.Context, kind string, wantDigest bool, content message.Content) (KindTemplate, error) {
	template, err := pg.One[KindTemplate](ctx, s.pool, `
		select t.source, t.fields, t.needs, 'email' <> all (k.required), is_digest
		from notify._find_kind($1) k cross join lateral (select $5 or k.template_id is null) chosen (is_digest)
		join notify.template t on t.id = case when is_digest then k.digest_template_id else k.template_id end,
			notify._require_no(coalesce(notify._data_problem($2), notify._locale_problem($3), notify._link_problem($4),
				case when $2 is not null or not is_digest then notify._needs_problem($1, t.needs, $2, $4) end))`,
		kind, []byte(content.Data), pg.OrNull(content.Locale), pg.OrNull(content.URL), wantDigest)
	if errors.Is(err, pgx.ErrNoRows) {
		key := "template"
		if wantDigest {
			key = "digest_template"
		}
		err = problem.Input.Errorf("kind %s has no %s", kind, key).Then("name a file with `%s:` in its kinds file, and sync that", key)
	}
	return template, err
}

// KindsNeedingAppURL names the active kinds whose template has a url or a link into the application,
// unless every tenant has an origin of its own.
func (s *Store) KindsNeedingAppURL(ctx context.Context) ([]string, error) {
	return pg.Value[[]string](ctx, s.pool, `
		select array(
			select distinct k.name from notify.kind k join notify.template t on t.id in (k.template_id, k.digest_template_id)
			where k.active and (t.source @? '$.**.url ? (@ != "")' or t.needs @> '[{"field": "url"}]'
					or t.source::text ~ '\.app_url\M|(?:\]\(|(?:href|src)=\\?["'']?)/(?!/)')
				and (select bool_and(app_url is not null) from notify._identities) is not true
			order by 1)`)
}
