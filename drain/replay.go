package drain

import (
	"context"
	"time"

	"notifyctl/channels"
	"notifyctl/store/queue"
)

const (
	// A key is abandoned this long before the provider forgets it.
	keyMargin = time.Hour
	// An open attempt is replayed for this long although some of its mails were paused, cancelled or opted out of.
	openAttemptGrace = 10 * time.Minute
)

// claimReplay takes over an open attempt, to go again with the same key and messages, or gives it up.
func (c *claimer) claimReplay(ctx context.Context) (claimed bool, err error) {
	if !c.work.replays {
		return false, nil
	}
	open, err := c.db.TakeReplay(ctx, c.scope.replays, c.allowance.leftForReplay())
	if open == nil || err != nil {
		c.work.replays = false
		return false, err
	}
	claims := make([]*queue.Claim, len(open.Members))
	for i := range claims {
		claims[i] = &open.Members[i]
	}
	c.allowance.spend(len(claims))
	req := &request{attempt: &open.Attempt, messages: unpackMessages(open.Payload), outOfTurn: true, partial: open.Partial}
	if req.deliveries, err = c.admit(ctx, claims, false); err != nil {
		return false, err
	}
	if reason := whyAbandon(open, len(req.messages), c.limits); reason != "" {
		c.settler.abandon(req, reason)
		return true, nil
	}
	// The stored messages go again, whatever their tenants' addresses are by now.
	for i, message := range req.messages {
		req.deliveries[i].sender = message.Sender()
	}
	if open.KeyScope != "" && open.KeyScope != c.limits.KeyScope {
		const why = "it is replayed under another account's key, which may not know of the first request"
		if err := c.db.DoubtAttempt(ctx, c.provider, open.Key, why); err != nil {
			return false, err
		}
	}
	c.backlog.addParts(req)
	return true, nil
}

// whyAbandon returns why an open attempt must not be replayed, or "".
func whyAbandon(open *queue.Replay, readable int, limits channels.Limits) string {
	switch {
	case !open.AnyFree:
		return "the outcome is unknown, and none of the request may be sent any more"
	case limits.KeyLifetime == 0:
		return "the mailer changed while the outcome was unknown"
	case open.Age >= limits.KeyLifetime-keyMargin:
		return "the outcome was still unknown when the idempotency key ran out"
	case !open.AllFree && open.Age >= openAttemptGrace:
		return "the outcome is unknown, and the request holds mail that may no longer be sent"
	case readable != len(open.Members):
		return "the outcome is unknown, and the stored request cannot be read"
	}
	return ""
}
