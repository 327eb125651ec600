package queue

import (
	"context"
	"slices"
	"time"

	"notifyctl/store/internal/pg"

	"github.com/jackc/pgx/v5/pgtype"
)

// Setback is what became of a claim that was not accepted.
type Setback struct {
	ID int64 `json:"id"`
	// Next is a final status, Pending to hand the claim back, or Sending to leave it in its open attempt.
	Next Status `json:"next"`
	// Outcome names the try for the delivery's story. It is empty if there was no try.
	Outcome      string `json:"outcome,omitempty"`
	Reason       string `json:"reason,omitempty"`
	CostsAttempt bool   `json:"costs_attempt"`
	InDoubt      bool   `json:"in_doubt"`
	// BadContent marks a delivery that failed because its message could not be composed, or was rejected for what it says.
	BadContent bool `json:"bad_content"`
	// Gone suppresses the address or retires the browser.
	Gone         bool    `json:"gone"`
	DelaySeconds float64 `json:"delay"`
	// NotBefore is an obstacle's, and stands in for the delay.
	NotBefore *time.Time `json:"not_before,omitempty"`
}

// AttemptFate is what becomes of an attempt after a request.
type AttemptFate string

// An accepted attempt ends whoever holds it. The others are for its holder to say.
const (
	AttemptAccepted  AttemptFate = "accepted"
	AttemptEnded     AttemptFate = "ended"
	AttemptStaysOpen AttemptFate = "open"
)

// AttemptResult is an attempt's fate, and for one that stays open when to replay it.
type AttemptResult struct {
	Key          string      `json:"key"`
	Next         AttemptFate `json:"next"`
	DelaySeconds float64     `json:"delay"`
	ServerErrors int         `json:"server_errors"`
}

// Outcomes are recorded together, in one transaction.
type Outcomes struct {
	SentIDs     []int64
	ProviderIDs []string
	Setbacks    []Setback
	Attempts    []AttemptResult
	// Cleared, unless it is nil, is all that may leave without a key before the next write.
	Cleared []int64
}

// Record writes outcomes, and reports whether the run still has its lease. It is safe to repeat, as
// long as the run claims nothing in between.
func (r *Run) Record(ctx context.Context, provider Provider, o Outcomes) (leased bool, err error) {
	return pg.DespiteDeadlocks(func() (bool, error) {
		return pg.Value[bool](ctx, r.pool, `select notify._record($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			r.ID, provider.Name(), provider.IsBackup, asRanges(o.SentIDs), o.SentIDs, o.ProviderIDs,
			o.Setbacks, o.Attempts, asRanges(o.Cleared))
	})
}

// asRanges makes a batch's ids, which mostly follow each other, a few bytes. Nil stays null.
func asRanges(ids []int64) pgtype.Multirange[pgtype.Range[int64]] {
	if ids == nil {
		return nil
	}
	ranges := pgtype.Multirange[pgtype.Range[int64]]{}
	for _, id := range slices.Sorted(slices.Values(ids)) {
		if last := len(ranges) - 1; last >= 0 && id <= ranges[last].Upper {
			ranges[last].Upper = id + 1
			continue
		}
		ranges = append(ranges, pgtype.Range[int64]{
			Lower: id, Upper: id + 1, LowerType: pgtype.Inclusive, UpperType: pgtype.Exclusive, Valid: true,
		})
	}
	return ranges
}
