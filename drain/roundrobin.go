package drain

import (
	"cmp"
	"slices"

	"notifyctl/drain/blame"
	"notifyctl/store/queue"
)

const (
	// maxPasses bounds a window's round trips. A window that is cut short is as fair as a full one.
	maxPasses = 8
	// Each batch in a window costs a page's update and perhaps a compilation, so only this many tenants' batches share one.
	batchSeats = 32
)

// roundRobin deals out windows, in which the tenants with work take turns, one delivery each. When there
// are more batches than seats, they take turns from window to window.
type roundRobin struct {
	// urgent says whether it deals out the urgent lanes or the others.
	urgent bool
	// tenants is in id order, and holds those not yet found empty since the last survey.
	tenants []*tenantQueue
	// last had the last turn.
	last queue.TenantID
}

// tenantQueue is a tenant's lanes in sending order, each with the position that claims have reached.
type tenantQueue struct {
	id    queue.TenantID
	lanes []queue.Head
	empty bool
}

// load replaces the round robin's tenants with those of the wanted heads, which are in a survey's order.
func (r *roundRobin) load(heads []queue.Head, wanted func(queue.Head) bool) {
	r.tenants = r.tenants[:0]
	for _, head := range heads {
		if head.Urgent != r.urgent || !wanted(head) {
			continue
		}
		if len(r.tenants) == 0 || r.tenants[len(r.tenants)-1].id != head.Tenant {
			r.tenants = append(r.tenants, &tenantQueue{id: head.Tenant})
		}
		tenant := r.tenants[len(r.tenants)-1]
		tenant.lanes = append(tenant.lanes, head)
	}
}

func (r *roundRobin) isEmpty() bool { return len(r.tenants) == 0 }

// drop takes lanes out until the next survey.
func (r *roundRobin) drop(lanes map[blame.Lane]bool) {
	if len(lanes) == 0 {
		return
	}
	r.tenants = slices.DeleteFunc(r.tenants, func(t *tenantQueue) bool {
		t.lanes = slices.DeleteFunc(t.lanes, func(head queue.Head) bool { return lanes[laneOf(head)] })
		return len(t.lanes) == 0
	})
}

// window claims up to size deliveries and returns them in sending order. It asks each tenant for an
// equal share, and deals what some could not fill to the others. Claims made before an error are returned with it.
func (r *roundRobin) window(size int, allowance *allowance, take func([]queue.Quota) ([]queue.Claim, error)) ([]*queue.Claim, error) {
	next, _ := slices.BinarySearchFunc(r.tenants, r.last+1, func(t *tenantQueue, id queue.TenantID) int { return cmp.Compare(t.id, id) })
	turns := slices.Concat(r.tenants[next:], r.tenants[:next])
	var lastSeated *tenantQueue
	// Under --limit every tenant takes part, so that the limit is shared out exactly.
	if allowance.left() == unlimited {
		turns, lastSeated = seat(turns, size)
	}
	caps, hands := make([]int, len(turns)), make([][]*queue.Claim, len(turns))
	for i, tenant := range turns {
		caps[i] = allowance.leftFor(tenant.id)
	}

	var err error
	for pass := 0; pass < maxPasses && err == nil; pass++ {
		shares := deal(min(size, allowance.left()), caps)
		var quotas []queue.Quota
		asked := map[queue.TenantID]int{}
		for i, tenant := range turns {
			if more := shares[i] - len(hands[i]); more > 0 {
				quotas, asked[tenant.id] = append(quotas, queue.Quota{Rows: more, Lanes: tenant.lanes}), i
			}
		}
		if len(quotas) == 0 {
			break
		}
		var claims []queue.Claim
		claims, err = take(quotas)
		for n := range claims {
			i := asked[claims[n].Tenant]
			hands[i] = append(hands[i], &claims[n])
		}
		for _, i := range asked {
			turns[i].advance(hands[i])
			if len(hands[i]) < shares[i] {
				caps[i], turns[i].empty = len(hands[i]), true
			}
		}
	}

	for i, tenant := range turns {
		allowance.spendFor(tenant.id, len(hands[i]))
		tenant.dropSpentPages(hands[i])
	}
	r.tenants = slices.DeleteFunc(r.tenants, func(t *tenantQueue) bool { return t.empty || allowance.leftFor(t.id) == 0 })
	if lastSeated != nil {
		r.last = lastSeated.id
		return groupByBatch(hands), err
	}
	window := interleave(hands)
	if len(window) > 0 {
		r.last = window[len(window)-1].Tenant
	}
	return window, err
}

// seat limits a window to batchSeats tenants with batches, and to any number with notifications. If it has
// to leave batches out, last is the tenant before the first of them, after whom the next window starts.
func seat(turns []*tenantQueue, size int) (seated []*tenantQueue, last *tenantQueue) {
	needsSeat := func(t *tenantQueue) bool { return t.lanes[0].Lane.IsBatch() }
	taken := 0
	for i, tenant := range turns[:min(size, len(turns))] {
		if !needsSeat(tenant) {
			continue
		}
		if taken == batchSeats {
			return slices.Concat(turns[:i], slices.DeleteFunc(turns[i:], needsSeat)), turns[i-1]
		}
		taken++
	}
	return turns, nil
}

// groupByBatch keeps each batch's mail together, so that its template is needed once, and puts notifications first.
func groupByBatch(hands [][]*queue.Claim) []*queue.Claim {
	var notifications [][]*queue.Claim
	var batchMail []*queue.Claim
	for _, hand := range hands {
		if len(hand) > 0 && hand[0].Lane.IsBatch() {
			batchMail = append(batchMail, hand...)
		} else {
			notifications = append(notifications, hand)
		}
	}
	return append(interleave(notifications), batchMail...)
}

// advance sorts a tenant's claims into sending order, and moves its lanes past them.
func (t *tenantQueue) advance(claims []*queue.Claim) {
	if len(claims) == 0 {
		return
	}
	type part struct {
		lane  queue.LaneID
		paged bool
	}
	place := func(*queue.Claim) int { return 0 }
	if len(t.lanes) > 1 {
		places := make(map[part]int, len(t.lanes))
		for i, head := range t.lanes {
			places[part{head.Lane, head.Paged}] = i
		}
		place = func(claim *queue.Claim) int { return places[part{claim.Lane, claim.Paged}] }
	}
	slices.SortFunc(claims, func(a, b *queue.Claim) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), a.DueAt.Compare(b.DueAt), cmp.Compare(a.ID, b.ID))
	})
	for _, claim := range claims {
		t.lanes[place(claim)].Position = queue.Position{DueAt: claim.DueAt, ID: claim.ID + 1}
	}
}

// dropSpentPages forgets the batches whose pages come before the last claim's, since they had no more to give.
func (t *tenantQueue) dropSpentPages(claims []*queue.Claim) {
	if len(claims) == 0 || !claims[len(claims)-1].Paged {
		return
	}
	last, reached := claims[len(claims)-1], false
	t.lanes = slices.DeleteFunc(t.lanes, func(head queue.Head) bool {
		reached = reached || head.Paged && head.Lane == last.Lane
		return head.Paged && !reached
	})
}

// deal returns each player's share when total cards are dealt one at a time, in order, passing
// over those who have reached their cap.
func deal(total int, caps []int) []int {
	shares := make([]int, len(caps))
	for total > 0 {
		players := 0
		for i := range caps {
			if shares[i] < caps[i] {
				players++
			}
		}
		if players == 0 {
			break
		}
		rounds := max(total/players, 1)
		for i := range caps {
			cards := min(rounds, caps[i]-shares[i], total)
			shares[i] += cards
			total -= cards
		}
	}
	return shares
}

func interleave(hands [][]*queue.Claim) []*queue.Claim {
	var window []*queue.Claim
	for round := 0; ; round++ {
		if hands = slices.DeleteFunc(hands, func(hand []*queue.Claim) bool { return len(hand) <= round }); len(hands) == 0 {
			return window
		}
		for _, hand := range hands {
			window = append(window, hand[round])
		}
	}
}
