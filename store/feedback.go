package store

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"notifyctl/store/internal/pg"
)

// Feedback is what was heard about a sent e-mail.
type Feedback struct {
	// Type is delivered, failed, suppressed, bounced or complained.
	Type, Detail string
	// Dead is set when a bounce proves that the address does not exist.
	Dead bool
	// Recipient is the address that a provider's own event names, if any.
	Recipient string
	// At is zero if it is not known.
	At time.Time
}

// RecordEvent takes feedback on the mail with this id at its provider, and reports whether that is one of ours.
func (s *Store) RecordEvent(ctx context.Context, providerID string, f Feedback) (bool, error) {
	return pg.Value[bool](ctx, s.pool, `select notify._record_event($1, $2, $3, $4, $5, $6)`,
		providerID, f.Type, f.Dead, f.Detail, pg.OrNull(f.At), f.Recipient)
}

// Answered is what a report by mail says of the mail that it answers.
type Answered struct {
	// References are Message-IDs up to their @, and relays' ids.
	References, Addresses []string
	// Token is the unsubscribe token in that mail, which stands in for an address that was blacked out.
	Token string
}

// RecordReport takes feedback on the delivery that a report answers. It returns that delivery's id, or 0 if there is none.
func (s *Store) RecordReport(ctx context.Context, answered Answered, f Feedback) (int64, error) {
	type candidate struct {
		ID         int64
		CreatedAt  time.Time
		ProviderID string
	}
	ids, err := s.Queue.MessageIDs(ctx)
	if err != nil {
		return 0, err
	}
	var id int64
	candidates := pg.Stream[candidate](ctx, s.pool, `select * from notify._reported_deliveries($1, $2)`, answered.Addresses, answered.Token)
	for c, err := range candidates {
		if err != nil {
			return 0, err
		}
		if slices.Contains(answered.References, ids.For(c.ID, c.CreatedAt)) || slices.Contains(answered.References, c.ProviderID) {
			id = c.ID
			break
		}
	}
	if id == 0 {
		return 0, nil
	}
	return id, pg.Exec(ctx, s.pool, `select notify._record_feedback($1, $2, $3, $4, $5)`, id, f.Type, f.Dead, f.Detail, pg.OrNull(f.At))
}

// IsBeingSent reports whether a run holds the delivery with one of these Message-IDs. A bounce can be quicker than its record.
func (s *Store) IsBeingSent(ctx context.Context, references []string) (bool, error) {
	var ids []int64
	for _, reference := range references {
		_, rest, _ := strings.Cut(reference, "-")
		digits, _, _ := strings.Cut(rest, "-")
		if id, err := strconv.ParseInt(digits, 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return pg.Value[bool](ctx, s.pool, `select notify._in_flight($1) <> '{}'`, ids)
}

// HasHeardFeedback reports whether a webhook, a report by mail or the provider's list has ever told of a mail.
func (s *Store) HasHeardFeedback(ctx context.Context) (bool, error) {
	return pg.Value[bool](ctx, s.pool, `select notify._has_heard_feedback()`)
}
