package queue

import (
	"context"

	"notifyctl/store/internal/pg"
)

// StepRows is the size of a step of bulk work beside live drains: some tens of milliseconds.
const StepRows, stepErasures = 2000, 200

// Sweep ends cancelled work that no run holds, finishes erasures and removals, and closes finished batches.
// It works in steps, for as long as between returns true.
func (q *Queue) Sweep(ctx context.Context, between func() bool) error {
	for {
		erased, err := pg.Value[int](ctx, q.pool, `select notify._finish_erasures($1)`, stepErasures)
		if err != nil {
			return err
		}
		more, err := pg.Value[bool](ctx, q.pool, `select notify._sweep($1)`, StepRows)
		if err == nil && !more && erased < stepErasures {
			return q.finishRemovals(ctx, between)
		} else if err != nil || !between() {
			return err
		}
	}
}

// finishRemovals goes on with the tenants that are being removed, for as long as between returns true.
func (q *Queue) finishRemovals(ctx context.Context, between func() bool) error {
	ids, err := pg.Value[[]TenantID](ctx, q.pool, `select array(select tenant_id from notify.tenant_removal)`)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = q.EraseTenant(ctx, ids[i], func(int64) bool { return between() })
	}
	return err
}

// EraseTenant goes on with a tenant's removal in steps, for as long as between returns true.
func (q *Queue) EraseTenant(ctx context.Context, id TenantID, between func(rows int64) bool) error {
	for {
		step, err := pg.One[struct {
			Erased int64
			More   bool
		}](ctx, q.pool, `select * from notify._erase_tenant($1, $2)`, id, StepRows)
		if err != nil || !between(step.Erased) || !step.More {
			return err
		}
	}
}

// SealPending seals what applications wrote through SQL, in steps, for as long as between returns true.
func (q *Queue) SealPending(ctx context.Context, between func() bool) error {
	return q.keys.SealPending(ctx, between)
}
