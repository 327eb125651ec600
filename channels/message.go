package channels

import (
	"net/mail"
	"time"
)

// Message is one delivery, fully composed. Either Mail or Push is set.
// Open attempts store messages by field name, so a rename changes the stored format.
type Message struct {
	// ID is the same on every try and unique across installations. It holds only
	// letters, digits and hyphens, at most 32. It becomes the Message-ID or the tag.
	ID   string
	Mail *Mail
	Push *Push
}

// Mail is an e-mail to one address.
type Mail struct {
	From mail.Address
	// To and ReplyTo are bare ASCII addresses. ReplyTo may be empty.
	To      string
	ReplyTo string
	Subject string
	// At least one of Text and HTML is set.
	Text string
	HTML string
	// UnsubscribeURL, when set, goes into the RFC 8058 headers.
	UnsubscribeURL string
}

// Push is a notification for one browser.
type Push struct {
	Subscription Subscription
	Title        string
	Body         string
	// Link is absolute.
	Link string
	TTL  time.Duration
	// Repeat is set when an earlier try may have arrived.
	Repeat bool
}

// Subscription is a browser's PushSubscription. All of it is secret.
type Subscription struct {
	Endpoint string `json:"endpoint"`
	P256dh   string `json:"p256dh"`
	Auth     string `json:"auth"`
}

// Size is roughly how many bytes the message adds to a request.
func (m Message) Size() int {
	if m.Mail == nil {
		return len(m.Push.Title) + len(m.Push.Body) + len(m.Push.Link)
	}
	return len(m.Mail.Subject) + len(m.Mail.Text) + len(m.Mail.HTML)
}
