package store

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/problem"
	"notifyctl/internal/seal"
	"notifyctl/store/internal/pg"
	"notifyctl/store/secrets"
)

// VAPIDKey is the installation's key pair, in base64url.
type VAPIDKey struct{ Public, Private string }

// VAPIDKey returns the pair, or the zero value if there is none yet.
func (s *Store) VAPIDKey(ctx context.Context) (VAPIDKey, error) {
	stored, err := pg.One[struct {
		Public string
		Sealed []byte
		KeyID  *seal.KeyID
	}](ctx, s.pool, `select public_key, secret, key_id from notify.vapid_key`)
	if errors.Is(err, pgx.ErrNoRows) {
		return VAPIDKey{}, nil
	} else if err != nil {
		return VAPIDKey{}, err
	}
	private, err := s.Keys.Open(ctx, secrets.VAPIDKeys, secrets.Secret{Bytes: stored.Sealed, KeyID: stored.KeyID})
	return VAPIDKey{stored.Public, string(private)}, err
}

// StoreVAPIDKey returns the public key in use afterwards. A pair that was not imported yields to one already there.
func (s *Store) StoreVAPIDKey(ctx context.Context, key VAPIDKey, imported bool) (string, error) {
	return pg.Value[string](ctx, s.pool, `select notify._store_vapid_key($1, $2, notify._held_key($3), $4)`,
		key.Public, s.Keys.Seal(secrets.VAPIDKeys, []byte(key.Private)), s.Keys.Newest(), imported)
}

// UsesPush reports whether anyone has subscribed a browser.
func (s *Store) UsesPush(ctx context.Context) (bool, error) {
	return pg.Value[bool](ctx, s.pool, `select exists (select from notify._subscriptions where expires_at > now())`)
}

// Browser is a push subscription, without its secrets.
type Browser struct {
	ID        int64      `json:"id"`
	Contact   string     `json:"contact"`
	Label     string     `json:"label"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at"`
}

const selectBrowsers = `select id, contact, label, created_at, notify._writable_time(expires_at) from notify.browsers `

// Subscribe gives a contact the browser that this PushSubscription JSON describes.
func (s *Store) Subscribe(ctx context.Context, tenant, contact, label string, subscription []byte) (Browser, error) {
	id, err := pg.Value[int64](ctx, s.pool, `select notify._add_subscription($1, $2, $3, $4, $5, notify._held_key($6))`,
		tenant, contact, subscription, pg.OrNull(label), s.Keys.Seal(secrets.Subscriptions, subscription), s.Keys.Newest())
	if pg.HasCode(err, "22P02") {
		return Browser{}, problem.Input.Errorf("the subscription is not valid JSON")
	} else if err != nil {
		return Browser{}, err
	}
	return pg.One[Browser](ctx, s.pool, selectBrowsers+`where id = $1`, id)
}

// UnsubscribeEndpoint reports whether the contact had the browser with this endpoint.
func (s *Store) UnsubscribeEndpoint(ctx context.Context, tenant, contact, endpoint string) (bool, error) {
	return s.unsubscribe(ctx, `select notify.push_unsubscribe($1, $2, $3)`, tenant, contact, endpoint)
}

// UnsubscribeBrowser reports whether the contact had the browser with this id.
func (s *Store) UnsubscribeBrowser(ctx context.Context, tenant, contact string, id int64) (bool, error) {
	return s.unsubscribe(ctx, `select notify._end_subscription(
		(select id from notify.subscription where id = $3 and contact_ref = (select ref from notify._find_contact($1, $2))))`,
		tenant, contact, id)
}

// unsubscribe also erases the subscription, which an application's call leaves to the next drain.
func (s *Store) unsubscribe(ctx context.Context, query string, args ...any) (bool, error) {
	wasLive, err := pg.Value[bool](ctx, s.pool, query, args...)
	if err != nil || !wasLive {
		return false, err
	}
	return true, s.Queue.Sweep(ctx, func() bool { return false })
}

// Browsers lists a tenant's subscriptions, or one contact's.
func (s *Store) Browsers(ctx context.Context, tenant, contact string) iter.Seq2[Browser, error] {
	if err := s.checkContact(ctx, tenant, contact); err != nil {
		return pg.FailedStream[Browser](err)
	}
	return pg.Stream[Browser](ctx, s.pool, selectBrowsers+ofPeople+`order by contact, id`, tenant, contact)
}
