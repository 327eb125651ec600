package queue

import (
	"context"
	"maps"
	"slices"

	"notifyctl/store/internal/pg"

	"github.com/jackc/pgx/v5"
)

// ration counts claims towards their tenants' daily limits, and puts an obstacle before those that are past one.
func (r *Run) ration(ctx context.Context, quotas []Quota, claims []Claim) error {
	sendable := map[TenantID][]int64{}
	for _, quota := range quotas {
		if head := quota.Lanes[0]; head.Rationed {
			sendable[head.Tenant] = []int64{}
		}
	}
	if len(sendable) == 0 {
		return nil
	}
	for i := range claims {
		claim := &claims[i]
		if ids, rationed := sendable[claim.Tenant]; rationed && claim.Obstacle.Next == "" {
			sendable[claim.Tenant] = append(ids, claim.ID)
		}
	}

	held := map[int64]bool{}
	var batch pgx.Batch
	// Each call locks its tenant's count, so all runs go in the same order.
	for _, tenant := range slices.Sorted(maps.Keys(sendable)) {
		batch.Queue(`select unnest(notify._ration($1, $2))`, tenant, sendable[tenant]).Query(func(rows pgx.Rows) error {
			var id int64
			_, err := pgx.ForEachRow(rows, []any{&id}, func() error {
				held[id] = true
				return nil
			})
			return err
		})
	}
	if err := r.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return pg.Translate(err)
	}
	for i := range claims {
		if held[claims[i].ID] {
			claims[i].Obstacle = Obstacle{Reason: "daily_limit", Next: Pending}
		}
	}
	return nil
}
