package compose

import (
	"context"
	"errors"
	"slices"

	"notifyctl/channels"
	"notifyctl/internal/message"
	"notifyctl/internal/render"
	"notifyctl/store/queue"
)

// Content is what one delivery says, for notifications and batches alike: a template, its values and any files.
type Content struct {
	Template    *render.Template
	Values      render.Values
	Attachments []message.Attachment
	// digestID is the delivery's id if this is a digest with its kind's own template. If that fails, the built-in list is used.
	digestID int64
	// digestAddress is a digest's from_address, which may be its items'.
	digestAddress string
}

// Content returns what a delivery says.
func (c *Composer) Content(ctx context.Context, claim *queue.Claim) (Content, error) {
	if claim.Lane.IsBatch() {
		batch, err := c.cache.batch(ctx, claim.Lane)
		if err != nil {
			return Content{}, err
		}
		content, err := c.withValues(ctx, claim, batch)
		content.Values = batch.call.Complete(content.Values)
		return content, err
	}
	if claim.IsDigest() {
		return c.digest(ctx, claim)
	}
	given, err := c.db.Content(ctx, claim)
	if err != nil {
		return Content{}, err
	}
	var content Content
	if claim.Template == 0 {
		content.Template = render.Plain(given.Text())
	} else {
		template, err := c.cache.template(ctx, claim.Template)
		if err != nil {
			return Content{}, err
		}
		if content, err = c.withValues(ctx, claim, template); err != nil {
			return Content{}, err
		}
		content.Template = content.Template.With(given.Text())
	}
	content.Values.Locale = claim.Locale
	content.Values = given.Complete(content.Values)
	content.Attachments = given.Attachments
	return content, nil
}

func (c *Composer) withValues(ctx context.Context, claim *queue.Claim, entry *compiled) (content Content, err error) {
	content = Content{Template: entry.template, Values: render.Values{Fields: entry.fields, Locale: claim.Locale}}
	content.Attachments = entry.attachments
	if len(entry.fields) > 0 {
		content.Values.FieldValues, err = c.db.FrozenValues(ctx, claim)
	}
	return content, err
}

// Detached returns messages without their attachments' bytes, for storing. Those are stored
// already, and stay for as long as the delivery is queued.
func Detached(messages []channels.Message) []channels.Message {
	if len(messages) != 1 || !messages[0].NeedsOwnRequest() {
		return messages
	}
	mail := *messages[0].Mail
	mail.Attachments = slices.Clone(mail.Attachments)
	for i := range mail.Attachments {
		mail.Attachments[i].Content = nil
	}
	return []channels.Message{{ID: messages[0].ID, Mail: &mail}}
}

// Reattach reverses Detached. Its error is a Fault, or else the database's.
func (c *Composer) Reattach(ctx context.Context, claim *queue.Claim, message channels.Message) error {
	if !message.NeedsOwnRequest() {
		return nil
	}
	content, err := c.Content(ctx, claim)
	if err != nil {
		return unreadableIsFault(err)
	}
	if len(content.Attachments) != len(message.Mail.Attachments) {
		return Fault{errors.New("the stored attachments are not the request's")}
	}
	for i, file := range content.Attachments {
		message.Mail.Attachments[i].Content = file.Content
	}
	return nil
}
