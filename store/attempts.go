package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/seal"
)

// OpenAttempt commits a request before it goes out. It reports false, and commits nothing,
// if the run no longer holds all of the deliveries.
func (r *Run) OpenAttempt(ctx context.Context, channel Channel, key string, ids []int64, payload []byte) (bool, error) {
	return value[bool](ctx, r.pool, `select notify.open_attempt($1, $2, $3, $4, $5, $6)`,
		r.ID, channel, key, ids, r.seal(attempts, payload), r.keys.Newest())
}

// DissolveAttempt ends a refused attempt and keeps its deliveries claimed. It reports false if
// another run has taken the attempt over.
func (r *Run) DissolveAttempt(ctx context.Context, key string) (bool, error) {
	return value[bool](ctx, r.pool, `select notify.dissolve_attempt($1, $2)`, r.ID, key)
}

// Attempt is an open attempt that is due to be replayed.
type Attempt struct {
	Key                   string
	Age                   time.Duration
	Replays, ServerErrors int
	// IDs and Attempts describe its deliveries, in the payload's order.
	IDs      []int64
	Attempts []int
	// Obstructed is set when one of them may no longer be sent.
	Obstructed bool
	// Payload is nil if it cannot be read.
	Payload []byte
}

// TakeAttempt takes over the oldest due attempt with at most this many deliveries, or returns nil.
func (r *Run) TakeAttempt(ctx context.Context, channel Channel, mostDeliveries int) (*Attempt, error) {
	taken, err := one[struct {
		Attempt
		KeyID *seal.KeyID
	}](ctx, r.pool, `select key::text, age, replays, server_errors, ids, attempts, obstructed, payload, payload_key
		from notify.take_attempt($1, $2, $3)`, r.ID, channel, mostDeliveries)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if taken.Payload, err = r.open(ctx, attempts, secret{taken.Payload, taken.KeyID}); err != nil && !errors.Is(err, ErrUnreadable) {
		return nil, err
	}
	return &taken.Attempt, nil
}
