package queue

import (
	"context"

	"notifyctl/internal/message"
	"notifyctl/store/internal/pg"
	"notifyctl/store/secrets"

	"github.com/jackc/pgx/v5"
)

const (
	// ListedItems is how many of a digest's items its message shows.
	ListedItems = 50
	// digestBytes bounds the items' content that one call loads. What does not fit is read when it is needed.
	digestBytes = 4 << 20
	// itemBytes is about what an item takes without its content.
	itemBytes = 128
)

type digest struct {
	count int
	items []Carried
}

// IsDigest reports whether the claim's content is that of other notifications.
func (c *Claim) IsDigest() bool { return c.contentFormat == message.DigestFormat }

// LoadDigests reads the items of those claims that are digests, in one round trip.
func (q *Queue) LoadDigests(ctx context.Context, claims []*Claim) error {
	digests := map[int64]*digest{}
	var ids []int64
	for _, claim := range claims {
		if !claim.IsDigest() || claim.Obstacle.Next != "" {
			continue
		}
		if digests[claim.NotificationID] == nil {
			digests[claim.NotificationID], ids = &digest{}, append(ids, claim.NotificationID)
		}
		claim.digest = digests[claim.NotificationID]
	}
	if len(ids) == 0 {
		return nil
	}

	var digestID int64
	var count int
	var it Carried
	columns := []any{
		&digestID, &count, &it.NotificationID, (*int32)(&it.Template), &it.Bytes, &it.fieldValues, &it.contentFormat,
		&it.content.Bytes, &it.content.KeyID,
	}
	rows, _ := q.pool.Query(ctx, `select * from notify._digest_items($1, $2, $3)`, ids, ListedItems, digestBytes/len(ids))
	_, err := pgx.ForEachRow(rows, columns, func() error {
		loaded := digests[digestID]
		loaded.count, loaded.items = count, append(loaded.items, it)
		return nil
	})
	for _, claim := range claims {
		if claim.digest != nil {
			for _, it := range claim.digest.items {
				claim.Bytes += itemBytes + it.Bytes
			}
		}
	}
	return pg.Translate(err)
}

// OuterTemplates returns the templates of a digest's first and last items, and the number of all its items.
func (q *Queue) OuterTemplates(ctx context.Context, claim *Claim) (first, last TemplateID, count int, err error) {
	if claim.digest == nil {
		err = q.LoadDigests(ctx, []*Claim{claim})
	}
	if claim.digest == nil || len(claim.digest.items) == 0 {
		return 0, 0, 0, err
	}
	items := claim.digest.items
	return items[0].Template, items[len(items)-1].Template, claim.digest.count, err
}

// DigestItems returns a digest's items, as if each were claimed, and the number of all.
// After the oldest [ListedItems] comes only the newest.
func (q *Queue) DigestItems(ctx context.Context, claim *Claim) (items []Claim, count int, err error) {
	if claim.digest == nil {
		if err := q.LoadDigests(ctx, []*Claim{claim}); err != nil {
			return nil, 0, err
		}
	}
	// The claim lets go of them, to save memory.
	loaded := claim.digest
	claim.digest = nil
	if loaded == nil || len(loaded.items) == 0 {
		return nil, 0, secrets.Unreadable(secrets.Contents, "its items are missing")
	}
	items = make([]Claim, len(loaded.items))
	for i, it := range loaded.items {
		items[i] = Claim{Tenant: claim.Tenant, Lane: claim.Lane, Locale: claim.Locale, Carried: it}
	}
	return items, loaded.count, nil
}
