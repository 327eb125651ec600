package feedback

import (
	"context"
	"errors"
	"fmt"
	"time"

	"notifyctl/channels/resend"
	"notifyctl/drain/pace"
	"notifyctl/internal/problem"
	"notifyctl/internal/when"
	"notifyctl/store"
	"notifyctl/store/queue"
)

// Synced counts the addresses on Resend's list, and those of them that were new to us.
type Synced struct {
	Listed int64 `json:"listed"`
	Added  int64 `json:"added"`
}

// SyncResend suppresses the addresses on Resend's own list. Its requests count towards the rate that all drains share.
func SyncResend(ctx context.Context, db *store.Store, api *resend.Sender, rate *float64) (result Synced, err error) {
	provider := queue.Provider{Channel: queue.Email}
	memory, err := db.Queue.Recall(ctx, provider)
	if err != nil {
		return result, err
	}
	pacer := pace.New(db.Queue.Pace(provider),
		pace.Config{Ceiling: rate, Advertised: memory.AdvertisedRate, Default: api.Limits().DefaultRate})
	for after := ""; ; {
		page, err := readSuppressionPage(ctx, api, pacer, after)
		if err != nil {
			return result, err
		}
		blocked := make([]store.Blocked, len(page.Entries))
		for i, entry := range page.Entries {
			blocked[i] = store.Blocked(entry)
		}
		added, err := db.SyncSuppressions(ctx, blocked)
		result = Synced{result.Listed + int64(len(blocked)), result.Added + added}
		if err != nil || page.Next == "" || page.Next == after {
			return result, err
		}
		after = page.Next
	}
}

// readSuppressionPage asks at the drains' pace, and asks again when it is throttled.
func readSuppressionPage(ctx context.Context, api *resend.Sender, pacer *pace.Pacer, after string) (page resend.SuppressionPage, err error) {
	const timeout = 2 * time.Minute
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		err = pacer.Wait(waiting)
		if errors.Is(err, pace.ErrNoTimeLeft) || errors.Is(waiting.Err(), context.DeadlineExceeded) {
			return page, problem.Failure.Errorf("Resend has no room for a request within %s", when.Period(timeout)).
				Then("the next run starts again")
		} else if err != nil {
			return page, err
		}
		if page, err = api.Suppressions(ctx, after); err != nil {
			return page, fmt.Errorf("cannot read Resend's list: %w", err)
		}
		if err = pacer.Learn(ctx, page.AdvertisedRate); err != nil || page.RetryAfter == 0 {
			return page, err
		}
		if err = pacer.Block(ctx, page.RetryAfter); err != nil {
			return page, err
		}
	}
}
