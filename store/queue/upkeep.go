package queue

import (
	"context"
	"log/slog"
	"math"

	"notifyctl/store/internal/pg"
	"notifyctl/store/secrets"
)

// StepRows is the size of a step of bulk work beside live drains: some tens of milliseconds.
const StepRows, stepErasures = 2000, 200

// Sweep is Run.Sweep, for a command that is no drain.
func (q *Queue) Sweep(ctx context.Context, between func() bool) error {
	return (&Run{Queue: q, log: slog.New(slog.DiscardHandler)}).Sweep(ctx, between)
}

// Sweep ends cancelled work that no run holds, finishes erasures and removals, and closes finished batches.
// It works in steps, for as long as between returns true.
func (r *Run) Sweep(ctx context.Context, between func() bool) error {
	step, err := r.sweepStep(ctx)
	for err == nil && step.More {
		if !between() {
			return nil
		}
		step, err = r.sweepStep(ctx)
	}
	for i := 0; i < len(step.Removals) && err == nil; i++ {
		err = r.EraseTenant(ctx, step.Removals[i], func(int64) bool { return between() })
	}
	return err
}

// swept is a row of notify._sweep.
type swept struct {
	More     bool
	Removals []TenantID
}

func (r *Run) sweepStep(ctx context.Context) (step swept, err error) {
	cancelled := 0
	err = r.apply(ctx, selection{`notify._next_cancelled($1)`, []any{StepRows}}, func(ids selection) error {
		ended, err := pg.Value[int](ctx, r.pool, `select notify._finish_cancelled(`+ids.sql+`)`, ids.args...)
		cancelled += ended
		return err
	}, Cancelled)
	if err != nil {
		return step, err
	}
	err = pg.DespiteDeadlocks(func() (err error) {
		step, err = pg.One[swept](ctx, r.pool, `select * from notify._sweep($1, $2)`, StepRows, stepErasures)
		return err
	})
	step.More = step.More || cancelled > StepRows/2
	return step, err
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

// InClear is what applications have written through SQL, and no drain has sealed yet.
type InClear struct {
	// FirstText is the lowest id of a notification's text, or nil if there is none. LastID is the highest that any may have.
	FirstText                  *int64
	LastID                     int64
	Attachments, Subscriptions bool
}

// InClear finds what waits to be sealed.
func (q *Queue) InClear(ctx context.Context) (InClear, error) {
	return pg.One[InClear](ctx, q.pool, `select * from notify._in_clear()`)
}

// Seal seals it in steps, for as long as between returns true.
func (q *Queue) Seal(ctx context.Context, pending InClear, between func() bool) (err error) {
	if pending.Subscriptions {
		err = q.keys.SealRows(ctx, secrets.Subscriptions, 0, math.MaxInt64, between)
	}
	// A batch's attachments are stored under minus its id.
	if err == nil && pending.Attachments {
		err = q.keys.SealRows(ctx, secrets.Contents, math.MinInt64, 0, between)
	}
	if err == nil && pending.FirstText != nil && *pending.FirstText <= pending.LastID {
		err = q.keys.SealRows(ctx, secrets.Contents, *pending.FirstText-1, pending.LastID+1, between)
	}
	return err
}
