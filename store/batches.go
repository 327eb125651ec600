package store

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/message"
	"notifyctl/internal/problem"
	"notifyctl/internal/when"
	"notifyctl/store/internal/pg"
	"notifyctl/store/secrets"
)

// BatchStatus is where a batch stands.
type BatchStatus string

// The statuses of a batch.
const (
	BatchDraft               BatchStatus = "draft"
	BatchReady               BatchStatus = "ready"
	BatchRunning             BatchStatus = "running"
	BatchPaused              BatchStatus = "paused"
	BatchCompleted           BatchStatus = "completed"
	BatchCompletedWithErrors BatchStatus = "completed_with_errors"
	BatchFailed              BatchStatus = "failed"
	BatchCancelled           BatchStatus = "cancelled"
)

// Batch is a batch's state. Its counts are of people, and once it is finalized they add up to Target.
type Batch struct {
	ID          int64       `json:"id"`
	Tenant      string      `json:"tenant"`
	Subject     string      `json:"subject"`
	Kind        *string     `json:"kind"`
	Key         *string     `json:"key"`
	Status      BatchStatus `json:"status"`
	Target      int64       `json:"target"`
	Pending     int64       `json:"pending"`
	Sent        int64       `json:"sent"`
	Failed      int64       `json:"failed"`
	Skipped     int64       `json:"skipped"`
	Cancelled   int64       `json:"cancelled"`
	Fingerprint *string     `json:"fingerprint"`
	LastError   *string     `json:"last_error"`
	CreatedBy   string      `json:"created_by"`
	FinalizedBy *string     `json:"finalized_by"`
	CreatedAt   time.Time   `json:"created_at"`
	FinalizedAt *time.Time  `json:"finalized_at"`
	StartsAt    *time.Time  `json:"starts_at"`
	StartedAt   *time.Time  `json:"started_at"`
	PausedAt    *time.Time  `json:"paused_at"`
	CancelledAt *time.Time  `json:"cancelled_at"`
	FinishedAt  *time.Time  `json:"finished_at"`
	// PausedReason is set when the brake paused it.
	PausedReason *string `json:"paused_reason"`
	// Canary is how many go first. The rest wait until HeldUntil, which is set once those have left.
	Canary    *int64     `json:"canary"`
	HeldUntil *time.Time `json:"held_until"`
	// LocalStart is set if it starts at this time on each recipient's clock. StartsAt is then the earliest.
	LocalStart *string `json:"local_start"`
}

const selectBatches = `select id, tenant, subject, kind, key, status, target, pending, sent, failed, skipped, cancelled,
	fingerprint, last_error, created_by, finalized_by, created_at, finalized_at, starts_at, started_at, paused_at, cancelled_at,
	finished_at, paused_reason, canary, held_until, local_start from notify._batches `

// Batch returns one batch, with exact counts.
func (s *Store) Batch(ctx context.Context, id int64) (Batch, error) {
	batch, err := pg.One[Batch](ctx, s.pool, selectBatches+`where id = $1`, id)
	if errors.Is(err, pgx.ErrNoRows) {
		err = pg.Exec(ctx, s.pool, `select notify._unknown_batch($1)`, id)
	}
	return batch, err
}

// Batches lists batches, newest first. An empty tenant or status matches all.
func (s *Store) Batches(ctx context.Context, tenant string, status BatchStatus) iter.Seq2[Batch, error] {
	return pg.Stream[Batch](ctx, s.pool, selectBatches+`
		where not pruned and ($1 = '' or tenant = $1) and ($2 = '' or status = $2) order by id desc`, tenant, status)
}

// BatchSpec returns a batch's content and selection.
func (s *Store) BatchSpec(ctx context.Context, id int64) (message.Spec, error) {
	return batchSpec(ctx, s.pool, id)
}

func batchSpec(ctx context.Context, db pg.Database, id int64) (message.Spec, error) {
	return pg.Value[message.Spec](ctx, db, `select notify._batch_spec($1)`, id)
}

// BatchTenant returns whose a batch is.
func (s *Store) BatchTenant(ctx context.Context, id int64) (string, error) {
	return pg.Value[string](ctx, s.pool, `select notify._batch_tenant($1)`, id)
}

// CreateBatch stores a draft, unless its key names an earlier batch with the same spec.
func (s *Store) CreateBatch(ctx context.Context, spec message.Spec, key, actor string) (Enqueued, error) {
	// The key is tried first, so that a pipeline run again does not depend on today's audience.
	earlier, err := pg.Value[*int64](ctx, s.pool, `select notify._batch_by_key($1, $2, $3)`, spec.Tenant, pg.OrNull(key), spec.Hash())
	if err != nil {
		return Enqueued{}, err
	} else if earlier != nil {
		return Enqueued{ID: *earlier}, nil
	}
	preview, err := s.Preview(ctx, spec)
	if err != nil {
		return Enqueued{}, err
	}
	if preview.Deliverable == 0 {
		return Enqueued{}, nobodyToSendTo(problem.Input, preview)
	}
	var made Enqueued
	err = pg.Transaction(ctx, s.pool, func(tx pgx.Tx) (err error) {
		made, err = pg.One[Enqueued](ctx, tx, `select * from notify._create_batch($1, $2, $3, $4, $5)`,
			spec.Canonical(), spec.Hash(), pg.OrNull(key), preview.Target, actor)
		if err != nil || !made.Created || len(spec.Attachments) == 0 {
			return err
		}
		files := message.Content{Attachments: spec.Attached()}
		return pg.Exec(ctx, tx, `select notify._store_attachments($1, $2, $3, notify._held_key($4))`,
			made.ID, message.ContentFormat, s.Keys.Seal(secrets.Contents, files.Encode()), s.Keys.Newest())
	})
	return made, err
}

func nobodyToSendTo(kind problem.Kind, p Preview) error {
	return kind.Errorf("there is nobody to send to: 0 of %d selected are deliverable", p.Target).Then("`notifyctl batch preview` says why")
}

// Finalization is how a draft is to be queued.
type Finalization struct {
	Expect Expectation
	// At is zero for now.
	At     when.Start
	Spread time.Duration
	Actor  string
	// MaxBounces is the percentage at which the brake trips.
	MaxBounces float64
	// Canary is how many go first, or 0, and Hold how long the rest wait after them.
	Canary int
	Hold   time.Duration
}

// Finalize freezes and queues a draft's audience, if it meets the expectation. It reports false for
// a batch that was finalized before.
func (s *Store) Finalize(ctx context.Context, id int64, how Finalization) (queued bool, err error) {
	err = pg.Transaction(ctx, s.pool, func(tx pgx.Tx) error {
		locked, err := pg.One[struct {
			IsDraft  bool
			Spec     message.Spec
			StartsAt time.Time
		}](ctx, tx, `select state = 'draft', spec, greatest($2, now()) from notify._lock_batch($1)`, id, pg.OrNull(how.At.Instant))
		if err != nil || !locked.IsDraft {
			return err
		}
		parts, err := pg.All[audienceSlice](ctx, tx, `select * from notify._queue_batch($1, $2, $3, $4)`,
			id, locked.StartsAt, how.Spread, how.Canary)
		if err != nil {
			return err
		}
		frozen := summarize(locked.Spec, parts)
		if err := how.Expect.Check(frozen); err != nil {
			return err
		} else if err := checkFields(ctx, tx, locked.Spec, frozen); err != nil {
			return err
		} else if frozen.Deliverable == 0 {
			return nobodyToSendTo(problem.Refusal, frozen)
		}
		queued = true
		var canary *int
		var hold *time.Duration
		if how.Canary > 0 && int64(how.Canary) < frozen.Deliverable {
			canary, hold = &how.Canary, &how.Hold
		}
		err = pg.Exec(ctx, tx, `
			update notify.batch set state = 'active', target = $2, fingerprint = $3, starts_at = $4, finalized_by = $5,
				finalized_at = now(), max_bounces = $6, canary = $7, hold = $8, spread = $9
			where id = $1`, id, frozen.Target, frozen.Fingerprint, locked.StartsAt, how.Actor, how.MaxBounces, canary, hold, how.Spread)
		if err != nil || how.At.Local == "" {
			return err
		}
		return pg.Exec(ctx, tx, `select notify._start_by_zone($1, $2::text::timestamp, null)`, id, how.At.Local)
	})
	return queued, err
}

// RescheduleBatch moves a batch that has not started.
func (s *Store) RescheduleBatch(ctx context.Context, id int64, at when.Start) error {
	return pg.Exec(ctx, s.pool, `select notify._reschedule_batch($1, $2, $3::text::timestamp)`, id, pg.OrNull(at.Instant), pg.OrNull(at.Local))
}

// PauseBatch holds a batch's unsent deliveries.
func (s *Store) PauseBatch(ctx context.Context, id int64) error {
	return pg.Exec(ctx, s.pool, `select notify._set_batch_state($1, 'paused')`, id)
}

// ResumeBatch reverses PauseBatch.
func (s *Store) ResumeBatch(ctx context.Context, id int64) error {
	return pg.Exec(ctx, s.pool, `select notify._set_batch_state($1, 'active')`, id)
}

// CancelBatch stops a batch for good. Sweep then ends its deliveries.
func (s *Store) CancelBatch(ctx context.Context, id int64) error {
	return pg.Exec(ctx, s.pool, `select notify._set_batch_state($1, 'cancelled')`, id)
}

// DeleteBatch removes a draft.
func (s *Store) DeleteBatch(ctx context.Context, id int64) error {
	return pg.Exec(ctx, s.pool, `select notify._delete_batch($1)`, id)
}

// RetryBatch queues a batch's failed deliveries again, or one contact's, and returns how many.
func (s *Store) RetryBatch(ctx context.Context, id int64, contact string) (int64, error) {
	return pg.Value[int64](ctx, s.pool, `select notify._retry_batch($1, $2)`, id, pg.OrNull(contact))
}
