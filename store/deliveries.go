package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/problem"
	"notifyctl/store/internal/pg"
	"notifyctl/store/queue"
)

// Delivery is one message to one destination.
type Delivery struct {
	ID             int64         `json:"id"`
	Tenant         string        `json:"tenant"`
	Contact        *string       `json:"contact"`
	Channel        queue.Channel `json:"channel"`
	Address        *string       `json:"address"`
	Status         queue.Status  `json:"status"`
	Reason         *string       `json:"reason"`
	Attempts       int           `json:"attempts"`
	Kind           *string       `json:"kind"`
	Key            *string       `json:"key"`
	NotificationID *int64        `json:"notification_id"`
	BatchID        *int64        `json:"batch_id"`
	MaybeDuplicate bool          `json:"maybe_duplicate"`
	ProviderID     *string       `json:"provider_id"`
	ProviderStatus *string       `json:"provider_status"`
	CreatedAt      time.Time     `json:"created_at"`
	DueAt          *time.Time    `json:"due_at"`
	ExpiresAt      *time.Time    `json:"expires_at"`
	FinishedAt     *time.Time    `json:"finished_at"`
}

// selectDeliveries looks names up in subqueries, which run only for the rows that a limit leaves.
const selectDeliveries = `select id, (select name from notify.tenant where id = d.listed_tenant_id),
	(select id as contact from notify.contact where ref = d.contact_ref), channel::text, address, status, reason, attempts,
	(select name from notify.kind where id = d.kind_id), key, notification_id, batch_id, maybe_duplicate, provider_id, provider_status,
	created_at, notify._writable_time(due_at), notify._writable_time(expires_at), finished_at from notify._delivery_rows d `

// Try is one unsuccessful try of a delivery.
type Try struct {
	At             time.Time `json:"at"`
	Outcome        string    `json:"outcome"`
	Reason         string    `json:"reason"`
	IdempotencyKey string    `json:"idempotency_key,omitempty"`
}

// Story is all that is known of one delivery.
type Story struct {
	Delivery
	Trail
	// Related are the other deliveries of the same message to the same person.
	Related []Delivery `json:"related"`
	// Digest holds the deliveries of the digest that carried it, if one did.
	Digest []Delivery `json:"digest"`
}

// Trail is what passed between a delivery and its provider.
type Trail struct {
	Tries          []Try      `json:"tries"`
	IdempotencyKey *string    `json:"idempotency_key"`
	ProviderDetail *string    `json:"provider_detail"`
	ProviderAt     *time.Time `json:"provider_at"`
}

// Story returns one delivery in full.
func (s *Store) Story(ctx context.Context, id int64) (story Story, err error) {
	story.Delivery, err = pg.One[Delivery](ctx, s.pool, selectDeliveries+`where id = $1 and id_span @> $1::bigint`, id)
	if errors.Is(err, pgx.ErrNoRows) {
		return story, problem.Input.Errorf("unknown delivery %d", id).Then("`notifyctl delivery list` shows the deliveries")
	} else if err != nil {
		return story, err
	}
	message, err := pg.One[struct {
		Trail
		Person, Origin int64
	}](ctx, s.pool, `select coalesce(tries, '[]'), attempt_key::text, provider_detail, provider_at, contact_ref, origin
		from notify._delivery_rows where id = $1 and id_span @> $1::bigint`, id)
	if err != nil {
		return story, err
	}
	story.Trail = message.Trail
	story.Digest, err = pg.All[Delivery](ctx, s.pool, selectDeliveries+`where contact_ref = $2 and ref_span @> $2::bigint
		and origin = (select h.digest_id from notify.history h where h.id = $1) order by id`, id, message.Person)
	if err != nil {
		return story, err
	}
	story.Related, err = pg.All[Delivery](ctx, s.pool,
		selectDeliveries+`where contact_ref = $2 and ref_span @> $2::bigint and origin = $3 and id <> $1 order by id`,
		id, message.Person, message.Origin)
	return story, err
}

// Deliveries lists the matching deliveries, newest first. A limit of 0 lists all.
func (s *Store) Deliveries(ctx context.Context, filter Filter, limit int) iter.Seq2[Delivery, error] {
	where, err := s.where(ctx, filter)
	if err != nil {
		return pg.FailedStream[Delivery](err)
	}
	if limit == 0 || filter.isNarrow() {
		return s.newest(ctx, where, limit)
	}
	lastID, err := pg.Value[int64](ctx, s.pool, `select last_value from notify.delivery_id`)
	if err != nil {
		return pg.FailedStream[Delivery](err)
	}
	// Pages cannot be read in order, so this looks through ever wider spans of ids until it has enough.
	return func(yield func(Delivery, error) bool) {
		missing := limit
		for last, width := lastID, int64(limit)*spanGrowth; last > 0 && missing > 0; last, width = last-width, width*spanGrowth {
			span := where.and("id > ? and id_span && int8range(?, null)", last-width).
				and("id <= ? and id_span && int8range(null, ?, '(]')", last)
			for delivery, err := range s.newest(ctx, span, missing) {
				if !yield(delivery, err) || err != nil {
					return
				}
				missing--
			}
		}
	}
}

const spanGrowth = 8

func (s *Store) newest(ctx context.Context, where conditions, limit int) iter.Seq2[Delivery, error] {
	query := fmt.Sprintf(`%s %s order by id desc limit nullif(%d, 0)`, selectDeliveries, where, limit)
	return pg.StreamWithoutJIT[Delivery](ctx, s.pool, query, where.args...)
}

// Recipients lists a batch's deliveries, failures first. An empty status matches all.
func (s *Store) Recipients(ctx context.Context, batch int64, status queue.Status) iter.Seq2[Delivery, error] {
	if _, err := s.BatchSpec(ctx, batch); err != nil {
		return pg.FailedStream[Delivery](err)
	}
	where, err := s.where(ctx, Filter{Batch: batch, Status: status})
	if err != nil {
		return pg.FailedStream[Delivery](err)
	}
	return pg.StreamWithoutJIT[Delivery](ctx, s.pool, selectDeliveries+where.String()+` order by status <> 'failed', id`, where.args...)
}

// Matching returns the ids of the matching deliveries that have one of these statuses, in order.
func (s *Store) Matching(ctx context.Context, filter Filter, statuses ...queue.Status) (ids []int64, err error) {
	where, err := s.where(ctx, filter)
	if err != nil {
		return nil, err
	}
	where = where.and("status = any (?)", statuses).andWhereFound(statuses...)
	query := `select array(select id from notify._delivery_rows ` + where.String() + ` order by id)`
	err = pg.WithoutJIT(ctx, s.pool, func(tx pgx.Tx) (err error) {
		ids, err = pg.Value[[]int64](ctx, tx, query, where.args...)
		return err
	})
	return ids, err
}

// Retry queues failed deliveries again, and returns how many it could.
func (s *Store) Retry(ctx context.Context, ids []int64) (total int64, err error) {
	for step := range slices.Chunk(ids, queue.StepRows) {
		revived, err := pg.Value[int64](ctx, s.pool, `select notify._revive($1)`, step)
		total += revived
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// Cancel marks unfinished deliveries and their fallbacks as cancelled, and returns how many. Sweep
// then ends them. Each step is short, since a drain may be waiting to record one of its rows.
func (s *Store) Cancel(ctx context.Context, ids []int64) (total int64, err error) {
	fallbacks, err := pg.Value[[]int64](ctx, s.pool, `select notify._fallbacks_of($1)`, ids)
	for left := append(fallbacks, ids...); err == nil && len(left) > 0; {
		step := left[:min(len(left), queue.StepRows)]
		var marked int64
		var locked []int64
		err = pg.Translate(s.pool.QueryRow(ctx, `select * from notify._request_cancel($1)`, step).Scan(&marked, &locked))
		total, left = total+marked, append(left[len(step):], locked...)
		if len(locked) == len(step) {
			time.Sleep(10 * time.Millisecond)
		}
	}
	return total, err
}

// CancelsSettled reports whether every delivery marked as cancelled has ended.
func (s *Store) CancelsSettled(ctx context.Context) (bool, error) {
	return pg.Value[bool](ctx, s.pool, `select not exists (select from notify.queue where cancel_requested)`)
}
