package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// StartBatch returns a batch's content, and notes that it is running. It does not wait for an application that has locked the batch.
func (s *Store) StartBatch(ctx context.Context, id LaneID) (Spec, error) {
	spec, err := value[Spec](ctx, s.pool, `
		with started as (
			update notify.batch set started_at = now()
			where id = (select id from notify.batch where id = $1 and started_at is null for update skip locked))
		select spec - 'contacts' from notify.batch where id = $1 and spec is not null`, inOneTrip, id)
	if errors.Is(err, pgx.ErrNoRows) {
		err = unreadable("batch", "it is missing")
	}
	return spec, err
}

// FrozenValues returns a claimed delivery's values for the template's fields.
func (s *Store) FrozenValues(ctx context.Context, claim *Claim) ([]string, error) {
	if claim.fieldValues != nil || claim.Bytes == 0 {
		return claim.fieldValues, nil
	}
	return value[[]string](ctx, s.pool, `select coalesce(
		(select field_values from notify.queue where id = $1), (select field_values from notify.content where id = $2))`,
		claim.ID, claim.NotificationID)
}

// Content returns a claimed notification's text.
func (s *Store) Content(ctx context.Context, claim *Claim) (content Content, err error) {
	// The claim lets go of it, to save memory. A second call is rare, and reads it again.
	stored := claim.content
	claim.content = secret{}
	if stored.Bytes == nil {
		return s.readContent(ctx, claim.NotificationID)
	}
	return s.openContent(ctx, stored, claim.contentFormat)
}

// BatchAttachments returns the files of a batch, which are erased once none of its mail can be sent any more.
func (s *Store) BatchAttachments(ctx context.Context, id int64) ([]Attachment, error) {
	content, err := s.readContent(ctx, -id)
	return content.Attachments, err
}

func (s *Store) readContent(ctx context.Context, id int64) (Content, error) {
	var stored secret
	var format int16
	row := s.pool.QueryRow(ctx, `select secret, key_id, format from notify.content where id = $1`, id)
	err := row.Scan(&stored.Bytes, &stored.KeyID, &format)
	if errors.Is(err, pgx.ErrNoRows) {
		return Content{}, unreadable(contents, "it is missing")
	} else if err != nil {
		return Content{}, translate(err)
	}
	return s.openContent(ctx, stored, format)
}

func (s *Store) openContent(ctx context.Context, stored secret, format int16) (content Content, err error) {
	if format > contentFormat {
		return content, unreadable(contents, "a newer notifyctl wrote it")
	}
	plain, err := s.open(ctx, contents, stored)
	if err != nil {
		return content, err
	}
	content, whole := decodeContent(plain)
	if !whole {
		return content, unreadable(contents, "it is damaged")
	}
	return content, nil
}

// Subscription returns the PushSubscription JSON that a claim goes to, or nil if it has none.
func (s *Store) Subscription(ctx context.Context, claim *Claim) ([]byte, error) {
	if claim.subscriptionID == 0 {
		return nil, nil
	}
	return s.open(ctx, subscriptions, claim.subscription)
}
