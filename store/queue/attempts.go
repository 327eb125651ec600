package queue

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/seal"
	"notifyctl/store/internal/pg"
	"notifyctl/store/secrets"
)

// Attempt is a request under an idempotency key.
type Attempt struct {
	Key string
	// KeyScope and Partial are as in package channels.
	KeyScope string
	Partial  bool
	// Replays is 0 for the first call. From then on an earlier call may have been accepted.
	Replays, ServerErrors int
}

// OpenAttempt commits a request before it goes out. It reports false, and commits nothing,
// if the run no longer holds all of the deliveries.
func (r *Run) OpenAttempt(ctx context.Context, provider Provider, a Attempt, ids []int64, payload []byte) (bool, error) {
	return pg.Value[bool](ctx, r.pool, `select notify._open_attempt($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
		r.ID, provider.Channel, provider.Name(), a.KeyScope, a.Key, a.Partial, ids, asRanges(ids),
		r.keys.Seal(secrets.Attempts, payload), r.keys.Newest())
}

// DoubtAttempt marks an attempt's deliveries as possibly sent, before they go again where its key does not hold.
func (r *Run) DoubtAttempt(ctx context.Context, provider Provider, key, why string) error {
	return pg.Exec(ctx, r.pool, `select notify._doubt_attempt($1, $2, $3, $4)`, r.ID, key, provider.IsBackup, why)
}

// DissolveAttempt ends an attempt and keeps its deliveries claimed. It reports false if
// another run has taken the attempt over.
func (r *Run) DissolveAttempt(ctx context.Context, key string) (bool, error) {
	return pg.Value[bool](ctx, r.pool, `select notify._dissolve_attempt($1, $2)`, r.ID, key)
}

// Replay is an open attempt whose time has come again.
type Replay struct {
	Attempt
	Age time.Duration
	// AnyFree and AllFree say which of its members may still be sent.
	AnyFree, AllFree bool
	// Members are in the payload's order.
	Members []Claim
	// Payload is nil if it cannot be read.
	Payload []byte
}

// TakeReplay takes over these providers' oldest due attempt with at most this many deliveries, or returns nil.
func (r *Run) TakeReplay(ctx context.Context, providers []string, mostDeliveries int) (*Replay, error) {
	taken, err := pg.One[struct {
		Attempt
		Age              time.Duration
		AnyFree, AllFree bool
		IDs              []int64
		Payload          []byte
		KeyID            *seal.KeyID
	}](ctx, r.pool, `select key::text, key_scope, partial, replays, server_errors, age, any_free, all_free, ids, payload, payload_key
		from notify._take_attempt($1, $2, $3)`, r.ID, providers, mostDeliveries)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	replay := &Replay{Attempt: taken.Attempt, Age: taken.Age, AnyFree: taken.AnyFree, AllFree: taken.AllFree}
	replay.Payload, err = r.keys.Open(ctx, secrets.Attempts, secrets.Secret{Bytes: taken.Payload, KeyID: taken.KeyID})
	if err != nil && !errors.Is(err, secrets.ErrUnreadable) {
		return nil, err
	}
	replay.Members, err = r.members(ctx, taken.IDs)
	return replay, err
}

// members describes deliveries in the order given. One that has ended meanwhile has only its id.
func (r *Run) members(ctx context.Context, ids []int64) ([]Claim, error) {
	members := make([]Claim, len(ids))
	places := make(map[int64]int, len(ids))
	for i, id := range ids {
		members[i].ID, places[id] = id, i
	}
	claims, err := r.claim(ctx, given(ids), 0, nil)
	for _, claim := range claims {
		// Whether a replay may go is decided for the attempt as a whole.
		claim.Obstacle = Obstacle{}
		members[places[claim.ID]] = claim
	}
	return members, err
}
