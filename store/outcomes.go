package store

import "context"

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
	// Gone suppresses the address or retires the browser.
	Gone         bool    `json:"gone"`
	DelaySeconds float64 `json:"delay"`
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
}

// Record writes outcomes. It is safe to repeat, as long as the run claims nothing in between.
func (r *Run) Record(ctx context.Context, o Outcomes) error {
	for {
		// Two runs can meet on the same rows after a takeover. The loser's write was rolled back.
		const deadlock = "40P01"
		if err := exec(ctx, r.pool, `select notify.record($1, $2, $3, $4, $5)`, r.ID, o.SentIDs, o.ProviderIDs, o.Setbacks, o.Attempts); !hasCode(err, deadlock) {
			return err
		}
	}
}
