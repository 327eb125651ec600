package queue

import (
	"context"

	"notifyctl/store/internal/pg"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Recipients who need routing take up a quota without being claimed. This many passes make up for them.
const pagePasses = 8

// takeFromPages fills what each tenant still lacks of its quota from its batches' pages, one batch after another.
func (r *Run) takeFromPages(
	ctx context.Context, want Wanted, quotas []Quota, lacking map[TenantID]int, claims []Claim,
) (_ []Claim, unrouted int, err error) {
	pages := pagedLanes(quotas)
	for pass := 0; err == nil && pass < pagePasses; pass++ {
		var batches []int64
		var sizes []pgtype.Int4
		offered := map[TenantID]int{}
		for tenant, lanes := range pages {
			offered[tenant] = min(len(lanes), lacking[tenant])
			for i, lane := range lanes[:offered[tenant]] {
				batches = append(batches, int64(lane))
				sizes = append(sizes, pgtype.Int4{Int32: int32(lacking[tenant]), Valid: i == 0})
			}
		}
		if len(batches) == 0 {
			break
		}
		setAside := map[TenantID]int{}
		rows, _ := r.pool.Query(ctx, `select * from notify._claim_bundles($1, $2, $3, $4)`,
			r.ID, batches, sizes, want.InlineBytes)
		var part pagePart
		_, err = pgx.ForEachRow(rows, part.columns(), func() error {
			tenant, count := part.common.Tenant, len(part.ids)
			if part.isClaimed {
				claims = part.appendClaims(claims)
				lacking[tenant] -= count
			} else {
				setAside[tenant] += count
				unrouted += count
			}
			return nil
		})
		if _, isData := dataError(err); isData {
			// In the queue, promotion can find the recipient whose data is at fault.
			unrouted, err = pg.Value[int](ctx, r.pool, `select coalesce(cardinality(notify._unpack_pages($1, $2)), 0)`, batches, sizes)
			break
		}
		for tenant, lanes := range pages {
			// Batches that gave less than was asked have no more that is due.
			if lacking[tenant] > setAside[tenant] {
				pages[tenant] = lanes[offered[tenant]:]
			}
		}
	}
	return claims, unrouted, pg.Translate(err)
}

// pagePart is a row of notify.page_part.
type pagePart struct {
	common                          Claim
	isClaimed                       bool
	ids, contactRefs                pgtype.FlatArray[int64]
	addresses, locales, fieldValues pgtype.FlatArray[string]
}

func (p *pagePart) columns() []any {
	c := &p.common
	return []any{
		&c.Tenant, &c.Lane, &c.DueAt, &c.CreatedAt, &c.Kind, &p.isClaimed, &c.Optional,
		&p.ids, &p.addresses, &p.locales, &c.Bytes, &p.fieldValues, &p.contactRefs,
	}
}

func (p *pagePart) appendClaims(claims []Claim) []Claim {
	fields := len(p.fieldValues) / len(p.ids)
	for i, id := range p.ids {
		claim := p.common
		claim.FirstDueAt = claim.DueAt
		claim.Paged, claim.ID, claim.Address, claim.Locale = true, id, p.addresses[i], p.locales[i]
		claim.ContactRef = p.contactRefs[i]
		if fields > 0 {
			claim.fieldValues = p.fieldValues[i*fields : (i+1)*fields : (i+1)*fields]
		}
		claims = append(claims, claim)
	}
	return claims
}

func pagedLanes(quotas []Quota) map[TenantID][]LaneID {
	lanes := map[TenantID][]LaneID{}
	for _, quota := range quotas {
		for _, head := range quota.Lanes {
			if head.Paged {
				lanes[head.Tenant] = append(lanes[head.Tenant], head.Lane)
			}
		}
	}
	return lanes
}
