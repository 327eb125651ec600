package compose

import (
	"cmp"
	"context"
	"strings"

	"notifyctl/channels"
	"notifyctl/store/queue"
)

// The drain holds the mail of an address that a provider refuses, and must know that mail without
// composing it. So whatever comes to decide a mail's From address belongs in this file.

// fromAddress is the one rule for a mail's From address.
func (s Settings) fromAddress(identity queue.Identity) string {
	return cmp.Or(identity.FromAddress, s.From.Address)
}

// Sender returns the From address that Message gives a claim's mail, in lower case. It is empty for an alert.
func (c *Composer) Sender(ctx context.Context, claim *queue.Claim) (string, error) {
	if c.form != channels.AsMail {
		return "", nil
	}
	identity, err := c.cache.identity(ctx, claim.Tenant)
	return strings.ToLower(c.settings.fromAddress(identity)), err
}

// SoleSenders returns the Sender of each lane whose mail all has the same one. The drain passes over such a
// lane while its sender is refused, so a lane that may mix senders must be left out, and a batch never.
func (c *Composer) SoleSenders(ctx context.Context, heads []queue.Head) (map[queue.LaneID]string, error) {
	if c.form != channels.AsMail {
		return nil, nil
	}
	// The tenant alone decides the address, so any claim of a lane stands for all.
	claims := make([]*queue.Claim, len(heads))
	for i, head := range heads {
		claims[i] = &queue.Claim{Tenant: head.Tenant, Lane: head.Lane}
	}
	err := c.cache.loadIdentities(ctx, claims)
	senders := make(map[queue.LaneID]string, len(heads))
	for i := 0; i < len(claims) && err == nil; i++ {
		senders[claims[i].Lane], err = c.Sender(ctx, claims[i])
	}
	return senders, err
}
