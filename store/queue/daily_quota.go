package queue

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"notifyctl/store/internal/pg"

	"github.com/jackc/pgx/v5"
)

// useDailyQuotas counts claims towards their tenants' daily limits, and puts an obstacle before those that are past one.
func (r *Run) useDailyQuotas(ctx context.Context, quotas []Quota, claims []Claim) error {
	sendable := map[TenantID][]int64{}
	for _, quota := range quotas {
		if head := quota.Lanes[0]; head.IsLimited {
			sendable[head.Tenant] = []int64{}
		}
	}
	if len(sendable) == 0 {
		return nil
	}
	// What fits is counted in sending order, which has notifications before batches.
	isBatch := func(c Claim) int64 { return min(max(int64(c.Lane), 0), 1) }
	slices.SortFunc(claims, func(a, b Claim) int {
		return cmp.Or(cmp.Compare(isBatch(a), isBatch(b)), a.DueAt.Compare(b.DueAt), cmp.Compare(a.ID, b.ID))
	})
	for i := range claims {
		claim := &claims[i]
		if ids, isLimited := sendable[claim.Tenant]; isLimited && claim.Obstacle.Next == "" {
			sendable[claim.Tenant] = append(ids, claim.ID)
		}
	}

	overLimit := map[int64]bool{}
	var batch pgx.Batch
	// Each call locks its tenant's count, so all runs go in the same order.
	for _, tenant := range slices.Sorted(maps.Keys(sendable)) {
		batch.Queue(`select unnest(notify._use_daily_quota($1, $2))`, tenant, sendable[tenant]).Query(func(rows pgx.Rows) error {
			var id int64
			_, err := pgx.ForEachRow(rows, []any{&id}, func() error {
				overLimit[id] = true
				return nil
			})
			return err
		})
	}
	if err := r.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return pg.Translate(err)
	}
	for i := range claims {
		if overLimit[claims[i].ID] {
			claims[i].Obstacle = Obstacle{Reason: "daily_limit", Next: Pending}
		}
	}
	return nil
}
