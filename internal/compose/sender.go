package compose

import (
	"cmp"
	"context"
	"errors"
	"net/mail"
	"strings"

	"notifyctl/channels"
	"notifyctl/internal/render"
	"notifyctl/store/queue"
	"notifyctl/store/secrets"
)

// The drain holds the mail of an address that a provider refuses, and must know that mail without
// composing it. So whatever comes to decide a mail's From address belongs in this file.

// fromAddress is the one rule for a mail's From address. ofTemplate is the from_address of its front matter.
func (s Settings) fromAddress(identity queue.Identity, ofTemplate string) string {
	return cmp.Or(identity.FromAddress, ofTemplate, identity.SharedFromAddress, s.From.Address)
}

// heedsTemplates reports whether a template's address would be used for this tenant.
func (s Settings) heedsTemplates(identity queue.Identity) bool {
	const some = "@"
	return s.fromAddress(identity, some) == some
}

// UsualSender is the sender of a tenant's mail that names none.
func (s Settings) UsualSender(identity queue.Identity) mail.Address {
	return mail.Address{Name: s.frame(identity).Brand.Name, Address: s.fromAddress(identity, "")}
}

// Sender returns the From address that Message gives a claim's mail, in lower case. It is empty for an alert.
func (c *Composer) Sender(ctx context.Context, claim *queue.Claim) (string, error) {
	if c.form != channels.AsMail {
		return "", nil
	}
	identity, err := c.cache.identity(ctx, claim.Tenant)
	if err != nil {
		return "", err
	}
	ofTemplate := ""
	if claim.Obstacle.Next == "" && c.settings.heedsTemplates(identity) {
		ofTemplate, err = c.contentAddress(ctx, claim)
	}
	return strings.ToLower(c.settings.fromAddress(identity, ofTemplate)), err
}

// contentAddress returns the from_address of a claim's batch or template. A digest without one takes what its items agree on.
func (c *Composer) contentAddress(ctx context.Context, claim *queue.Claim) (string, error) {
	if claim.Lane.IsBatch() {
		return c.cache.batchAddress(ctx, claim.Lane)
	}
	if !claim.IsDigest() {
		return c.templateAddress(ctx, claim.Template)
	}
	first, last, count, err := c.db.OuterTemplates(ctx, claim)
	own, ownErr := c.templateAddress(ctx, claim.Template)
	ofFirst, firstErr := c.templateAddress(ctx, first)
	ofLast, lastErr := c.templateAddress(ctx, last)
	if own == "" || count == 1 {
		own = render.Agreed(ofFirst, ofLast)
	}
	return own, cmp.Or(err, ownErr, firstErr, lastErr)
}

// templateAddress is empty for a template that cannot be used. Its mail fails when it is composed.
func (c *Composer) templateAddress(ctx context.Context, id queue.TemplateID) (string, error) {
	if id == 0 {
		return "", nil
	}
	entry, err := c.cache.template(ctx, id)
	if _, isFault := errors.AsType[Fault](err); isFault || errors.Is(err, secrets.ErrUnreadable) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return entry.template.FromAddress(), nil
}

// SoleSenders returns the Sender of each lane whose mail all has the same one. The drain passes over such a
// lane while its sender is refused, so a lane that may mix senders must be left out, and a batch never.
func (c *Composer) SoleSenders(ctx context.Context, heads []queue.Head) (map[queue.LaneID]string, error) {
	if c.form != channels.AsMail {
		return nil, nil
	}
	claims := make([]*queue.Claim, len(heads))
	for i, head := range heads {
		claims[i] = &queue.Claim{Tenant: head.Tenant, Lane: head.Lane}
	}
	if err := c.Prepare(ctx, claims); err != nil {
		return nil, err
	}
	templatesDiffer, err := c.db.AnyTemplateHasSender(ctx)
	if err != nil {
		return nil, err
	}
	senders := make(map[queue.LaneID]string, len(heads))
	for _, claim := range claims {
		identity, err := c.cache.identity(ctx, claim.Tenant)
		if mayMix := templatesDiffer && !claim.Lane.IsBatch() && c.settings.heedsTemplates(identity); err == nil && !mayMix {
			senders[claim.Lane], err = c.Sender(ctx, claim)
		}
		if err != nil {
			return nil, err
		}
	}
	return senders, nil
}
