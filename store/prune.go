package store

import (
	"context"
	"time"

	"notifyctl/store/internal/pg"
	"notifyctl/store/queue"
)

// Pruned is what Prune removed.
type Pruned struct {
	Deliveries int64     `json:"deliveries"`
	Batches    int64     `json:"batches"`
	Before     time.Time `json:"before"`
}

// Prunable counts what Prune would remove.
func (s *Store) Prunable(ctx context.Context, age time.Duration) (Pruned, error) {
	return pg.One[Pruned](ctx, s.pool, `
		with old as (select id, spec is not null as listed from notify.batch where finished_at < now() - $1::interval)
		select (select count(*) from notify.history h where batch_id in (select id from old))
				+ (select count(*) from notify.history h, notify._is_prunable(h.contact_ref, h.origin, now() - $1::interval) p
					where h.batch_id is null and h.finished_at < now() - $1::interval and p.whole),
			(select count(*) from old where listed), now() - $1::interval`, age)
}

// Prune removes batches and notifications whose every delivery finished at least age ago.
// It tells progress how many deliveries each step removed.
func (s *Store) Prune(ctx context.Context, age time.Duration, progress func(deliveries int64)) (result Pruned, err error) {
	if result.Before, err = pg.Value[time.Time](ctx, s.pool, `select now() - $1::interval`, age); err != nil {
		return result, err
	}
	removed := func(deliveries int64) {
		result.Deliveries += deliveries
		progress(deliveries)
	}
	batches, err := pg.All[struct {
		ID     int64
		Listed bool
	}](ctx, s.pool, `
		select id, spec is not null from notify.batch b
		where finished_at < $1 and (spec is not null or key is null or exists (select from notify.history where batch_id = b.id))
		order by id`, result.Before)
	if err != nil {
		return result, err
	}
	for _, batch := range batches {
		for deleted := int64(queue.StepRows); deleted == queue.StepRows; removed(deleted) {
			deleted, err = pg.Value[int64](ctx, s.pool, `select notify._prune_batch($1, $2, $3)`, batch.ID, result.Before, queue.StepRows)
			if err != nil {
				return result, err
			}
		}
		if batch.Listed {
			result.Batches++
		}
	}
	for after := new(int64); after != nil; {
		step, err := pg.One[struct {
			LastID  *int64
			Deleted int64
		}](ctx, s.pool, `select * from notify._prune_notifications($1, $2, $3)`, result.Before, *after, queue.StepRows)
		if err != nil {
			return result, err
		}
		removed(step.Deleted)
		after = step.LastID
	}
	return result, nil
}
