package queue

import (
	"context"
	"time"

	"notifyctl/store/internal/pg"
)

// Promoted is what one step of promotion did.
type Promoted struct {
	// Moved counts the deliveries that it moved on, and Ended those of them that it skipped or cancelled.
	Moved, Ended int
}

// Promote makes up to StepRows due deliveries ready, in equal shares from these lanes.
func (r *Run) Promote(ctx context.Context, heads []Head) (total Promoted, err error) {
	var lanes, ids []int64
	var channels []string
	var urgent, paged []bool
	var dueAts []time.Time
	for _, head := range heads {
		lanes, channels = append(lanes, int64(head.Lane)), append(channels, string(head.Channel))
		urgent, paged = append(urgent, head.Urgent), append(paged, head.Paged)
		dueAts, ids = append(dueAts, head.DueAt), append(ids, head.ID)
	}
	due := selection{
		`notify._next_due($1, $2::text[]::notify.channel[], $3, $4, $5, $6, $7)`,
		[]any{lanes, channels, urgent, paged, dueAts, ids, StepRows},
	}
	failedBefore := r.failed.Load()
	err = r.apply(ctx, due, func(ids selection) error {
		step, err := pg.One[Promoted](ctx, r.pool, `select * from notify._promote(`+ids.sql+`)`, ids.args...)
		if err == nil {
			total.Moved += step.Moved
			total.Ended += step.Ended
		}
		return err
	}, Failed)
	total.Moved += int(r.failed.Load() - failedBefore)
	return total, err
}
