package queue

import (
	"context"
	"encoding/json"
	"errors"
	"math"

	"notifyctl/internal/message"
	"notifyctl/internal/problem"
	"notifyctl/store/internal/pg"
	"notifyctl/store/secrets"

	"github.com/jackc/pgx/v5"
)

// StartBatch returns a batch's content, and notes that it is running. It does not wait for an application that has locked the batch.
func (q *Queue) StartBatch(ctx context.Context, id LaneID) (spec message.Spec, err error) {
	stored, err := pg.Value[[]byte](ctx, q.pool, `
		with started as (
			update notify.batch set started_at = now()
			where id = (select id from notify.batch where id = $1 and started_at is null for update skip locked))
		select spec - 'contacts' from notify.batch where id = $1 and spec is not null`, pg.InOneTrip, id)
	if errors.Is(err, pgx.ErrNoRows) {
		return spec, secrets.Unreadable("batch", "it is missing")
	} else if err != nil {
		return spec, err
	}
	if err := json.Unmarshal(stored, &spec); err != nil {
		return spec, secrets.Unreadable("batch", err.Error())
	}
	return spec, nil
}

// FrozenValues returns a claimed delivery's values for the template's fields.
func (q *Queue) FrozenValues(ctx context.Context, claim *Claim) ([]string, error) {
	if claim.fieldValues != nil || claim.Bytes == 0 {
		return claim.fieldValues, nil
	}
	return pg.Value[[]string](ctx, q.pool, `select coalesce(
		(select field_values from notify.queue where id = $1), (select field_values from notify.content where id = $2))`,
		claim.ID, claim.NotificationID)
}

// Content returns a claimed notification's text.
func (q *Queue) Content(ctx context.Context, claim *Claim) (content message.Content, err error) {
	// The claim lets go of it, to save memory. A second call is rare, and reads it again.
	stored := claim.content
	claim.content = secrets.Secret{}
	if stored.Bytes == nil {
		return q.readContent(ctx, claim.NotificationID)
	}
	return q.openContent(ctx, stored, claim.contentFormat)
}

// BatchAttachments returns the files of a batch, which are erased once none of its mail can be sent any more.
func (q *Queue) BatchAttachments(ctx context.Context, id int64) ([]message.Attachment, error) {
	content, err := q.readContent(ctx, -id)
	return content.Attachments, err
}

func (q *Queue) readContent(ctx context.Context, id int64) (message.Content, error) {
	var stored secrets.Secret
	var format int16
	row := q.pool.QueryRow(ctx, `select secret, key_id, format from notify.content where id = $1`, id)
	err := row.Scan(&stored.Bytes, &stored.KeyID, &format)
	if errors.Is(err, pgx.ErrNoRows) {
		return message.Content{}, secrets.Unreadable(secrets.Contents, "it is missing")
	} else if err != nil {
		return message.Content{}, pg.Translate(err)
	}
	return q.openContent(ctx, stored, format)
}

func (q *Queue) openContent(ctx context.Context, stored secrets.Secret, format int16) (content message.Content, err error) {
	if format > message.ContentFormat {
		return content, secrets.Unreadable(secrets.Contents, "a newer notifyctl wrote it")
	}
	plain, err := q.keys.Open(ctx, secrets.Contents, stored)
	if err != nil {
		return content, err
	}
	content, whole := message.DecodeContent(plain)
	if !whole {
		return content, secrets.Unreadable(secrets.Contents, "it is damaged")
	}
	return content, nil
}

// Subscription returns the PushSubscription JSON that a claim goes to, or nil if it has none.
func (q *Queue) Subscription(ctx context.Context, claim *Claim) ([]byte, error) {
	if claim.subscriptionID == 0 {
		return nil, nil
	}
	return q.keys.Open(ctx, secrets.Subscriptions, claim.subscription)
}

// TemplateID names one version of a kind's template, which never changes.
type TemplateID int32

// Template returns one version.
func (q *Queue) Template(ctx context.Context, id TemplateID) (message.Template, error) {
	template, err := pg.One[message.Template](ctx, q.pool, `select source, fields, needs from notify.template where id = $1`, id)
	if errors.Is(err, pgx.ErrNoRows) {
		err = secrets.Unreadable("template", "it is missing")
	}
	return template, err
}

// MessageIDs returns the installation's maker of ids.
func (q *Queue) MessageIDs(ctx context.Context) (ids message.MessageIDs, err error) {
	row := q.pool.QueryRow(ctx, `select token_secret, plain_ids_through from notify.installation`)
	err = row.Scan(&ids.Tokens.Secret, &ids.PlainThrough)
	return ids, pg.Translate(err)
}

// Kept describes a delivery as if it were claimed, so that its content can be rendered again.
func (q *Queue) Kept(ctx context.Context, id int64) (*Claim, error) {
	// Its content and values did not come along, as with a large one.
	claim := &Claim{Carried: Carried{Bytes: math.MaxInt32}}
	claim.ID = id
	var hasContent bool
	err := q.pool.QueryRow(ctx, `
		select d.tenant_id, -d.tenant_id, c.id is not null, coalesce(c.id, 0), coalesce(c.template_id, 0), coalesce(c.format, 0),
			concat(p.attributes ->> 'locale')
		from notify._delivery_rows d
		left join notify.content c on c.id = d.notification_id
		left join notify.contact p on p.ref = d.contact_ref
		where d.id = $1 and d.id_span @> $1::bigint and d.notification_id is not null`, id,
	).Scan(&claim.Tenant, &claim.Lane, &hasContent, &claim.NotificationID, &claim.Template, &claim.contentFormat, &claim.Locale)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, problem.Input.Errorf("delivery %d belongs to a batch", id).Then("`notifyctl batch render` shows its mail")
	case err == nil && !hasContent:
		return nil, problem.Refusal.Errorf("the content of delivery %d is erased",
			id).Then("`keep_content: true` on a kind keeps it until prune")
	}
	return claim, pg.Translate(err)
}
