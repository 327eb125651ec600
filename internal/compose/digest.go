package compose

import (
	"bytes"
	"context"
	"errors"
	"log/slog"

	"notifyctl/internal/render"
	"notifyctl/store/queue"
)

// digest returns the content of a digest. If cancelling has left it one item, that is the item's own.
func (c *Composer) digest(ctx context.Context, claim *queue.Claim) (Content, error) {
	address, err := c.contentAddress(ctx, claim)
	if err != nil {
		return Content{}, err
	}
	items, count, err := c.db.DigestItems(ctx, claim)
	if err != nil {
		return Content{}, err
	}
	if count == 1 {
		return c.Content(ctx, &items[0])
	}
	identity, err := c.cache.identity(ctx, claim.Tenant)
	if err != nil {
		return Content{}, err
	}
	digest := Content{Template: render.Digest()}
	if claim.Template != 0 {
		template, err := c.cache.template(ctx, claim.Template)
		if err != nil {
			return Content{}, err
		}
		if digest, err = c.withValues(ctx, claim, template); err != nil {
			return Content{}, err
		}
		digest.digestID = claim.ID
	}

	digest.digestAddress = address
	frame := c.settings.frame(identity)
	digest.Values.Count, digest.Values.Items = count, make([]render.Item, len(items))
	for i := range items {
		content, err := c.Content(ctx, &items[i])
		if err != nil {
			return Content{}, err
		}
		item, err := content.Template.Item(content.Values, frame)
		if err != nil {
			return Content{}, renderError(err)
		}
		// A copy lets go of the rest of the item's content, which may be a megabyte.
		item.Data = bytes.Clone(item.Data)
		digest.Values.Items[i] = item
		digest.Values.Locale = content.Values.Locale
	}
	if len(items) > queue.ListedItems {
		all := digest.Values.Items
		digest.Values.Items, digest.Values.Last = all[:queue.ListedItems], &all[queue.ListedItems]
	}
	return digest, nil
}

// renderAs renders content in one form. A digest that its kind's template cannot render goes as the built-in list:
// a stored template never changes, so failing would lose every item for the sake of one.
func renderAs[T any](
	form func(*render.Template, render.Values, render.Frame) (T, error), content Content, frame render.Frame, log *slog.Logger,
) (T, error) {
	rendered, err := form(content.Template, content.Values, frame)
	if err == nil || content.digestID == 0 || errors.Is(err, render.ErrNoAppURL) {
		return rendered, err
	}
	log.Warn("the digest_template cannot render these items, so they go as a plain list",
		"delivery", content.digestID, "reason", err.Error())
	return form(render.Digest(), content.Values, frame)
}
