package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// LaneID names a part of the queue that is drained in order: a batch by its id, or a tenant's
// notifications by a negative number.
type LaneID int64

// Position is a place in a lane.
type Position struct {
	DueAt time.Time
	ID    int64
}

// Head is where a lane's due, unclaimed work starts.
type Head struct {
	Tenant TenantID
	Lane   LaneID
	Position
}

// Survey returns every lane that has work, by tenant and within a tenant in sending order.
func (s *Store) Survey(ctx context.Context, channel Channel) ([]Head, error) {
	for promoted := stepRows; promoted == stepRows; {
		var err error
		if promoted, err = value[int](ctx, s.pool, `select notify.promote($1)`, stepRows); err != nil {
			return nil, err
		}
	}
	return all[Head](ctx, s.pool, `select * from notify.survey($1)`, channel)
}

// Obstacle is why a delivery may not be sent, or empty. It becomes the delivery's reason.
type Obstacle string

// Status is what the obstacle makes of a delivery.
func (o Obstacle) Status() Status {
	switch o {
	case "paused":
		return Pending
	case "cancelled", "batch_cancelled", "contact_removed":
		return Cancelled
	default:
		return Skipped
	}
}

// Claim is a delivery that a run holds.
type Claim struct {
	Head
	CreatedAt      time.Time
	Attempts       int
	Optional       bool
	MaybeDuplicate bool
	Obstacle       Obstacle
	Address        string
	FieldValues    []string
	// TTL is how long the message is worth delivering: until it expires, and a day at most.
	TTL time.Duration
	// NotificationID is 0 for a batch's delivery.
	NotificationID int64

	content, subscription secret
}

// Quota asks for some of one tenant's work, from its lanes in order.
type Quota struct {
	Rows  int
	Lanes []Head
}

// Take claims deliveries, in no particular order.
func (r *Run) Take(ctx context.Context, channel Channel, quotas []Quota) ([]Claim, error) {
	var sizes, firsts, lasts []int32
	var lanes, ids []int64
	var dueAts []time.Time
	most := 0
	for _, quota := range quotas {
		most += quota.Rows
		sizes, firsts = append(sizes, int32(quota.Rows)), append(firsts, int32(len(lanes)+1))
		for _, head := range quota.Lanes {
			lanes, dueAts, ids = append(lanes, int64(head.Lane)), append(dueAts, head.DueAt), append(ids, head.ID)
		}
		lasts = append(lasts, int32(len(lanes)))
	}
	rows, _ := r.pool.Query(ctx, `select * from notify.take($1, $2, $3, $4, $5, $6, $7, $8)`,
		r.ID, channel, sizes, firsts, lasts, lanes, dueAts, ids)
	claims := make([]Claim, 0, most)
	var c Claim
	var secondsToLive int32
	// Plain pointer types keep the driver off its reflective path; this runs once for every mail.
	_, err := pgx.ForEachRow(rows, []any{
		&c.ID, (*int32)(&c.Tenant), (*int64)(&c.Lane), &c.DueAt, &c.CreatedAt, &c.Attempts, &c.Optional, &c.MaybeDuplicate,
		(*string)(&c.Obstacle), &c.Address, &c.FieldValues, &secondsToLive, &c.NotificationID,
		&c.content.Bytes, &c.content.KeyID, &c.subscription.Bytes, &c.subscription.KeyID,
	}, func() error {
		c.TTL = time.Duration(secondsToLive) * time.Second
		claims = append(claims, c)
		return nil
	})
	return claims, translate(err)
}

// Recheck returns those of the claims that may no longer be sent.
func (r *Run) Recheck(ctx context.Context, ids []int64) ([]int64, error) {
	return value[[]int64](ctx, r.pool, `select array(select notify.recheck($1))`, ids)
}

// StartedBatch is a batch that a drain has reached.
type StartedBatch struct {
	ID   LaneID
	Spec Spec
}

// StartBatches returns the content of these batches, and notes that they are running.
func (r *Run) StartBatches(ctx context.Context, ids []LaneID) ([]StartedBatch, error) {
	return all[StartedBatch](ctx, r.pool, `
		with started as (
			update notify.batch set started_at = now()
			where id = any (array(select id from notify.batch where id = any ($1) and started_at is null order by id for update)))
		select id, spec - 'contacts' from notify.batch where id = any ($1)`, ids)
}

// Content returns a claimed notification's text.
func (r *Run) Content(ctx context.Context, claim *Claim) (content Content, err error) {
	// The claim lets go of it, to save memory. A second call is rare, and reads it again.
	stored := claim.content
	claim.content = secret{}
	if stored.Bytes == nil {
		stored, err = one[secret](ctx, r.pool, `select secret, key_id from notify.content where id = $1`, claim.NotificationID)
		if errors.Is(err, pgx.ErrNoRows) {
			return content, unreadable(contents, "it is missing")
		} else if err != nil {
			return content, err
		}
	}
	plain, err := r.open(ctx, contents, stored)
	content, whole := decodeContent(plain)
	if err == nil && !whole {
		err = unreadable(contents, "it is damaged")
	}
	return content, err
}

// Subscription is a browser's PushSubscription JSON.
type Subscription struct {
	Endpoint string `json:"endpoint"`
	Keys     struct {
		P256dh string `json:"p256dh"`
		Auth   string `json:"auth"`
	} `json:"keys"`
}

// Subscription returns the browser that a claimed push goes to.
func (r *Run) Subscription(ctx context.Context, claim *Claim) (browser Subscription, err error) {
	plain, err := r.open(ctx, subscriptions, claim.subscription)
	if err == nil && json.Unmarshal(plain, &browser) != nil {
		err = unreadable(subscriptions, "it is damaged")
	}
	return browser, err
}
