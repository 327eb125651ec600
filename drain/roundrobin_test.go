package drain

import (
	"maps"
	"slices"
	"testing"
	"time"

	"notifyctl/store/queue"

	"pgregory.net/rapid"
)

func TestDealEqualsDealingOneCardAtATime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		caps := rapid.SliceOfN(rapid.OneOf(rapid.IntRange(0, 30), rapid.Just(unlimited)), 0, 12).Draw(t, "caps")
		total := rapid.IntRange(0, 300).Draw(t, "total")

		want := make([]int, len(caps))
		for round, left := 0, total; round < total; round++ {
			for i := range caps {
				if left > 0 && want[i] < caps[i] {
					want[i]++
					left--
				}
			}
		}
		if got := deal(total, caps); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// memoryQueue holds each tenant's unclaimed rows in sending order. Tenant 0 does not exist.
type memoryQueue [][]queue.Claim

func drawQueue(t *rapid.T) memoryQueue {
	waiting, id := memoryQueue{nil}, int64(0)
	for _, lanes := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 25), 1, 3), 1, 20).Draw(t, "rows by tenant and lane") {
		var rows []queue.Claim
		for _, length := range lanes {
			// Ids fall from lane to lane, so that sorting by id alone would be wrong.
			id -= 100
			for n := range int64(length) {
				position := queue.Position{DueAt: time.Unix(n/2, 0), ID: id + n}
				rows = append(rows, queue.Claim{Tenant: queue.TenantID(len(waiting)), Lane: queue.LaneID(id), Position: position})
			}
		}
		waiting = append(waiting, rows)
	}
	return waiting
}

func (q memoryQueue) survey() (heads []queue.Head) {
	for _, row := range slices.Concat(q...) {
		if len(heads) == 0 || heads[len(heads)-1].Lane != row.Lane {
			heads = append(heads, queue.Head{Tenant: row.Tenant, Lane: row.Lane, Position: row.Position})
		}
	}
	return heads
}

// take honours each lane's position, and like the database returns its claims out of order.
func (q memoryQueue) take(quotas []queue.Quota) (claims []queue.Claim, _ error) {
	for _, quota := range quotas {
		for _, head := range quota.Lanes {
			q[head.Tenant] = slices.DeleteFunc(q[head.Tenant], func(row queue.Claim) bool {
				taken := quota.Rows > 0 && row.Lane == head.Lane && row.ID >= head.ID
				if taken {
					claims, quota.Rows = append(claims, row), quota.Rows-1
				}
				return taken
			})
		}
	}
	slices.Reverse(claims)
	return claims, nil
}

// oneAtATime is the order that fairness promises, found in the slowest and plainest way.
func (q memoryQueue) oneAtATime(last queue.TenantID, options Options) (ids []int64) {
	served := make([]int, len(q))
	for tenant, idle := int(last), 0; idle < len(q) && (options.Limit == 0 || len(ids) < options.Limit); idle++ {
		tenant = (tenant + 1) % len(q)
		if n := served[tenant]; n < len(q[tenant]) && (options.PerTenant == 0 || n < options.PerTenant) {
			ids, idle = append(ids, q[tenant][n].ID), -1
			served[tenant]++
		}
	}
	return ids
}

func TestWindowsOfAnySizeServeTenantsOneAtATime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		waiting := drawQueue(t)
		options := Options{Limit: rapid.IntRange(0, 400).Draw(t, "limit"), PerTenant: rapid.IntRange(0, 40).Draw(t, "per tenant")}
		c := roundRobin{last: queue.TenantID(rapid.IntRange(0, len(waiting)-1).Draw(t, "last turn"))}
		want, b := waiting.oneAtATime(c.last, options), newAllowance(options)

		var got []int64
		all := func(queue.Head) bool { return true }
		for c.load(waiting.survey(), all); len(c.tenants) > 0 && b.left() > 0; {
			size := rapid.IntRange(1, 80).Draw(t, "window")
			window, err := c.window(size, b, waiting.take)
			if err != nil || len(window) > size {
				t.Fatalf("a window of %d for a size of %d, with error %v", len(window), size, err)
			}
			for _, claim := range window {
				got = append(got, claim.ID)
			}
			if len(window) > 0 && rapid.Bool().Draw(t, "survey again") {
				c.load(waiting.survey(), all)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got  %v\nwant %v", got, want)
		}
	})
}

func TestACrowdOfBatchesTakesTurnsByWindowAndKeepsNoNotificationWaiting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batches := rapid.IntRange(batchSeats+1, 3*batchSeats).Draw(t, "batches")
		size := rapid.IntRange(batchSeats+2, 4*batchSeats).Draw(t, "window")
		notifier := queue.TenantID(rapid.IntRange(1, batches+1).Draw(t, "the tenant with notifications"))
		waiting := memoryQueue{nil}
		for tenant := queue.TenantID(1); int(tenant) <= batches+1; tenant++ {
			rows := make([]queue.Claim, 30)
			for n := range rows {
				rows[n] = queue.Claim{Tenant: tenant, Lane: queue.LaneID(tenant), Position: queue.Position{ID: int64(n)}}
				if tenant == notifier {
					rows[n].Lane = -rows[n].Lane
				}
			}
			waiting = append(waiting, rows)
		}
		var r roundRobin
		r.load(waiting.survey(), func(queue.Head) bool { return true })
		turns := map[queue.TenantID]int{}
		for range 4 {
			window, _ := r.window(size, newAllowance(Options{}), waiting.take)
			inRuns := slices.CompactFunc(slices.Clone(window), func(a, b *queue.Claim) bool { return a.Tenant == b.Tenant })
			if len(window) != size || len(inRuns) != batchSeats+1 || window[0].Tenant != notifier {
				t.Fatalf("%d claims in %d runs, starting with tenant %d", len(window), len(inRuns), window[0].Tenant)
			}
			for _, claim := range inRuns[1:] {
				turns[claim.Tenant]++
			}
		}
		counts := slices.Collect(maps.Values(turns))
		if len(counts) != batches || slices.Max(counts)-slices.Min(counts) > 1 {
			t.Fatalf("turns: %v", turns)
		}
	})
}
