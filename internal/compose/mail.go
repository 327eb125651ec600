package compose

import (
	"cmp"
	"log/slog"
	"mime"
	"net/mail"
	"net/url"
	"path"
	"strings"

	"notifyctl/channels"
	"notifyctl/internal/message"
	"notifyctl/internal/render"
	"notifyctl/store/queue"
)

// Settings are the installation's part of every message.
type Settings struct {
	From mail.Address
	// AppURL is an origin without a trailing slash, and UnsubscribeURL holds {token}. Either may be empty.
	AppURL, UnsubscribeURL string
	// ReturnAddress is where bounces go, if not to the sender.
	ReturnAddress string
	Tokens        TokenMaker
	Log           *slog.Logger
}

// TokenMaker makes an unsubscribe link's token.
type TokenMaker func(message.Link) string

// Envelope is whom a mail is from and for.
type Envelope struct {
	Identity queue.Identity
	To, Kind string
	// ContactRef is 0 for a bare address.
	ContactRef int64
	Optional   bool
	// Delivery is its id in the log, and 0 for a preview.
	Delivery int64
}

func (s Settings) frame(identity queue.Identity) render.Frame {
	frame := render.Frame{Brand: identity.Brand, AppURL: cmp.Or(identity.AppURL, s.AppURL), TimeZone: identity.TimeZone}
	frame.Brand.Name = cmp.Or(frame.Brand.Name, s.From.Name)
	return frame
}

// Mail renders one mail, with the footer and headers that its envelope calls for.
func (s Settings) Mail(envelope Envelope, content Content) (*channels.Mail, error) {
	frame := s.frame(envelope.Identity)
	if envelope.Optional {
		frame.UnsubscribeURL = s.unsubscribeLink(envelope, content.Template.Locale(content.Values, frame))
	}
	rendered, err := renderAs((*render.Template).Mail, content, frame, s.Log)
	if err != nil {
		return nil, renderError(err)
	}
	from := s.fromAddress(envelope.Identity, cmp.Or(content.digestAddress, content.Template.FromAddress()))
	composed := &channels.Mail{
		From: mail.Address{Name: cmp.Or(rendered.FromName, frame.Brand.Name), Address: from}, NameIsData: rendered.FromName != "",
		To: envelope.To, ReplyTo: s.replyTo(envelope, rendered.ReplyTo), ThreadID: s.threadID(envelope.Identity.Tenant, rendered.Thread),
		Subject: rendered.Subject, Text: rendered.Text, HTML: rendered.HTML, UnsubscribeURL: frame.UnsubscribeURL, Automatic: true,
		Attachments: attachments(content.Attachments), ReturnPath: s.ReturnAddress,
	}
	showInPlace(composed)
	if envelope.Optional {
		composed.ListID = listID(envelope.Identity.ID, envelope.Kind, from)
	}
	return composed, nil
}

// unsubscribeLink returns the web link or, without NOTIFY_UNSUBSCRIBE_URL, a mailto: link to the address that `receive` reads.
func (s Settings) unsubscribeLink(envelope Envelope, locale string) string {
	token := s.Tokens(message.Link{
		Tenant: int32(envelope.Identity.ID), Kind: envelope.Kind, ContactRef: envelope.ContactRef, Locale: locale, Address: envelope.To,
	})
	if s.UnsubscribeURL != "" {
		return strings.ReplaceAll(s.UnsubscribeURL, "{token}", token)
	}
	return "mailto:" + url.PathEscape(cmp.Or(s.ReturnAddress, s.From.Address)) + "?subject=unsubscribe%20" + token
}

func attachments(files []message.Attachment) (attached []channels.Attachment) {
	for _, file := range files {
		// Drop the charset that comes with the type. The mailer works it out from the bytes.
		typeByName, _, _ := strings.Cut(mime.TypeByExtension(path.Ext(file.Name)), ";")
		attached = append(attached, channels.Attachment{Name: file.Name, Type: cmp.Or(file.Type, typeByName), Content: file.Content})
	}
	return attached
}
