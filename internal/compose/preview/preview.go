// Package preview composes a mail for a person to look at, outside the queue: from a batch, from a kind's
// template, or from a stored delivery. It goes through the same code as the mail that a drain sends.
package preview

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"notifyctl/channels"
	"notifyctl/internal/compose"
	"notifyctl/internal/message"
	"notifyctl/internal/problem"
	"notifyctl/internal/render"
	"notifyctl/store"
)

// Previewer composes previews. It writes nothing to the database.
type Previewer struct {
	// DB may be nil for a template from a file, with no contact and no tenant.
	DB *store.Store
	// Settings need no Tokens.
	Settings compose.Settings
	// Note tells the user what may surprise them in a preview, such as an empty field.
	Note func(format string, args ...any)
}

// Preview is one mail.
type Preview struct {
	*channels.Mail
	// Contact is the id of the contact whose data is in it, if any.
	Contact string
	// HasOwnSender is set if its From is not the tenant's usual one.
	HasOwnSender bool
}

// Batch returns one contact's copy of a batch. Without a contact, it takes the first of the audience.
func (p Previewer) Batch(ctx context.Context, spec message.Spec, contact string) (Preview, error) {
	return p.batch(ctx, spec, contact, "", spec.Attached())
}

// BatchTest returns a copy that is fit to be sent to another address: it has the attachments, and a real
// unsubscribe link for that address. id is that of a stored batch, and 0 for one that was read from a file.
func (p Previewer) BatchTest(ctx context.Context, id int64, spec message.Spec, contact, to string) (Preview, error) {
	p, to, err := p.forTest(ctx, to)
	if err != nil {
		return Preview{}, err
	}
	files := spec.Attached()
	if id != 0 && len(files) > 0 {
		if files, err = p.DB.Queue.BatchAttachments(ctx, id); err != nil {
			return Preview{}, fmt.Errorf("the attachments, which are erased when a batch finishes: %w", err)
		}
	}
	return p.batch(ctx, spec, contact, to, files)
}

// forTest returns a previewer that makes real unsubscribe links, and the address in its normal form.
func (p Previewer) forTest(ctx context.Context, to string) (Previewer, string, error) {
	to, err := p.DB.Mailable(ctx, to)
	if err != nil {
		return p, "", err
	}
	ids, err := p.DB.Queue.MessageIDs(ctx)
	p.Settings.Tokens = ids.Tokens.For
	return p, to, err
}

func (p Previewer) batch(ctx context.Context, spec message.Spec, contact, to string, files []message.Attachment) (Preview, error) {
	selection := spec
	selection.Fields = nil
	if contact != "" {
		selection.Groups, selection.ExcludeGroups, selection.Where = nil, nil, nil
		selection.All, selection.AllTenants, selection.RestOf = false, false, 0
		selection.Contacts = []string{contact}
	}
	audience, err := p.DB.Preview(ctx, selection)
	if err != nil {
		return Preview{}, err
	}
	contactsTenant := spec.Tenant
	if contact == "" {
		if len(audience.Sample) == 0 {
			return Preview{}, problem.Input.Errorf("the audience has no deliverable contact to take data from").
				Then("name one with --contact")
		}
		contact = audience.Sample[0].ID
		if contactsTenant, err = p.DB.TenantOf(ctx, spec, audience.Sample[0]); err != nil {
			return Preview{}, err
		}
	}
	template, err := spec.Template()
	if err != nil {
		return Preview{}, err
	}
	address, values, err := p.contactValues(ctx, contactsTenant, contact, spec.Fields)
	if err != nil {
		return Preview{}, err
	}
	envelope := compose.Envelope{To: cmp.Or(to, address), Kind: spec.Kind, Optional: audience.Optional}
	content := compose.Content{Template: template, Values: spec.Call.Complete(values), Attachments: files}
	mail, err := p.mail(ctx, spec.Tenant, contact, envelope, content)
	if err != nil {
		return Preview{}, fmt.Errorf("contact %q: %w", contact, err)
	}
	return mail, nil
}

// Delivery returns the message of a delivery whose content is still stored. The store must have the keys.
func (p Previewer) Delivery(ctx context.Context, delivery store.Delivery) (preview Preview, err error) {
	claim, err := p.DB.Queue.Kept(ctx, delivery.ID)
	if err != nil {
		return Preview{}, err
	}
	composer, err := compose.New(ctx, p.DB.Queue, compose.Settings{}, channels.AsMail)
	if err != nil {
		return Preview{}, err
	}
	content, err := composer.Content(ctx, claim)
	if err != nil {
		return Preview{}, err
	}
	var envelope compose.Envelope
	if delivery.Address != nil {
		envelope.To = *delivery.Address
	}
	if delivery.Contact != nil {
		preview.Contact = *delivery.Contact
	}
	return p.mail(ctx, delivery.Tenant, preview.Contact, envelope, content)
}

// contactValues returns a contact's address and values. Without a contact, they are all empty.
func (p Previewer) contactValues(ctx context.Context, tenant, contact string, fields []string) (string, render.Values, error) {
	values := render.Values{Fields: fields}
	if contact == "" {
		return "", values, nil
	}
	found, err := p.DB.FieldValues(ctx, tenant, contact, append([]string{"email", "locale"}, fields...))
	if err != nil {
		return "", values, err
	}
	values.Locale, values.FieldValues = found[1], found[2:]
	for i, field := range fields {
		if values.FieldValues[i] == "" && field != render.TimeZoneField {
			p.Note("Contact %s has no value for .%s.", contact, field)
		}
	}
	return found[0], values, nil
}

// mail composes a mail in a tenant's name. Every preview ends here.
func (p Previewer) mail(ctx context.Context, tenant, contact string, envelope compose.Envelope, content compose.Content) (Preview, error) {
	if p.DB != nil {
		var err error
		if envelope.Identity, err = p.DB.Identity(ctx, tenant); err != nil {
			return Preview{}, err
		}
	}
	settings := p.Settings
	settings.AppURL = cmp.Or(settings.AppURL, render.SampleFrame.AppURL)
	if settings.Tokens == nil {
		// A real token would let whoever sees the preview unsubscribe the contact.
		settings.Tokens = func(message.Link) string { return "TOKEN" }
	}
	mail, err := settings.Mail(envelope, content)
	if err != nil {
		return Preview{}, problem.Input.Errorf("%w", err)
	}
	if p.Settings.AppURL == "" && envelope.Identity.AppURL == "" && strings.Contains(mail.Text, settings.AppURL) {
		p.Note("NOTIFY_APP_URL is not set, so %s stands in for it.", settings.AppURL)
	}
	return Preview{mail, contact, mail.From != settings.UsualSender(envelope.Identity)}, nil
}

// Unrenderable counts the recipients whose mail cannot be rendered, and names the first.
type Unrenderable struct {
	Count   int    `json:"count"`
	Contact string `json:"contact"`
	Reason  string `json:"reason"`
}

// TryRecipients renders a batch for each recipient whose values could make it fail. It returns nil if none fails.
func TryRecipients(ctx context.Context, db *store.Store, spec message.Spec) (failed *Unrenderable, err error) {
	if spec.Body == "" {
		return nil, nil
	}
	template, err := render.Compile(spec.Source())
	if err != nil {
		return nil, problem.Input.Errorf("%w", err)
	}
	for recipient, err := range db.ValuesAtRisk(ctx, spec, template.SafeValueBytes(spec.Fields)) {
		if err != nil {
			return nil, err
		}
		values := render.Values{Fields: spec.Fields, FieldValues: recipient.Values, Locale: recipient.Locale}
		_, err := template.Mail(values, render.SampleFrame)
		if err == nil {
			continue
		}
		if failed == nil {
			failed = &Unrenderable{Contact: recipient.Contact, Reason: err.Error()}
		}
		failed.Count++
	}
	return failed, nil
}
