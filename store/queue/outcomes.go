package queue

import (
	"context"
	"slices"

	"notifyctl/store/internal/pg"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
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
	// Postponed is an obstacle's, and stands in for the delay.
	Postponed bool `json:"postponed"`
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

// Acceptance is a delivery that its provider has taken. AttemptKey is empty unless it went under a key.
type Acceptance struct {
	ID                     int64
	ProviderID, AttemptKey string
}

// Outcomes are recorded together, in one transaction.
type Outcomes struct {
	Acceptances []Acceptance
	Setbacks    []Setback
	Attempts    []AttemptResult
	// Cleared, unless it is nil, is all that may leave without a key before the next write.
	Cleared []int64
}

// Record writes outcomes, and reports whether the run still has its lease. It is safe to repeat, as
// long as the run claims nothing in between.
func (r *Run) Record(ctx context.Context, provider Provider, o Outcomes) (leased bool, err error) {
	err = pg.DespiteDeadlocks(func() (err error) {
		leased, err = r.record(ctx, r.pool, provider, o)
		if _, isData := dataError(err); !isData {
			return err
		}
		return pg.Transaction(ctx, r.pool, func(tx pgx.Tx) (err error) {
			leased, err = r.recordInParts(ctx, tx, provider, o)
			return err
		})
	})
	return leased, err
}

func (r *Run) record(ctx context.Context, db pg.Database, provider Provider, o Outcomes) (leased bool, err error) {
	var ids []int64
	var providerIDs, keys []string
	for _, accepted := range o.Acceptances {
		ids, providerIDs = append(ids, accepted.ID), append(providerIDs, accepted.ProviderID)
		if accepted.AttemptKey != "" {
			keys = append(keys, accepted.AttemptKey)
		}
	}
	return pg.Value[bool](ctx, db, `select notify._record($1, $2, $3, $4, $5, $6, $7::text[]::uuid[], $8, $9, $10)`,
		r.ID, provider.Name(), provider.IsBackup, asRanges(ids), ids, providerIDs, keys, o.Setbacks, o.Attempts, asRanges(o.Cleared))
}

// recordInParts is for outcomes of which some break the statement. One that its provider accepted still ends as sent.
func (r *Run) recordInParts(ctx context.Context, tx pgx.Tx, provider Provider, o Outcomes) (leased bool, err error) {
	accepted, setbacks := map[int64]Acceptance{}, map[int64]Setback{}
	var ids []int64
	for _, a := range o.Acceptances {
		accepted[a.ID], ids = a, append(ids, a.ID)
	}
	for _, s := range o.Setbacks {
		setbacks[s.ID], ids = s, append(ids, s.ID)
	}
	step := func(ids []int64) error {
		var part Outcomes
		for _, id := range ids {
			if a, ok := accepted[id]; ok {
				part.Acceptances = append(part.Acceptances, a)
			} else {
				part.Setbacks = append(part.Setbacks, setbacks[id])
			}
		}
		// A savepoint keeps the transaction usable after an error.
		return pgx.BeginFunc(ctx, tx, func(savepoint pgx.Tx) error {
			_, err := r.record(ctx, savepoint, provider, part)
			return err
		})
	}
	err = isolate(ids, step, func(id int64, cause *pgconn.PgError) error {
		last := lastWord{id: id, status: Sent, providerID: accepted[id].ProviderID}
		if s, ok := setbacks[id]; ok {
			last = lastWord{id: id, status: s.Next, inDoubt: s.InDoubt || s.Next == Sending}
		}
		if last.status == Pending || last.status == Sending {
			last.status = Failed
		}
		_, err := r.giveUp(ctx, tx, last, cause)
		return err
	})
	if err != nil {
		return false, err
	}
	return r.record(ctx, tx, provider, Outcomes{Attempts: o.Attempts, Cleared: o.Cleared})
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
