package channels

import (
	"net/mail"
	"strings"
	"time"
)

// Form is the shape of message that a channel carries.
type Form int

// The forms, each with its field in Message.
const (
	AsMail Form = iota
	AsAlert
)

// Message is one delivery, fully composed. Either Mail or Alert is set.
// Open attempts store messages by field name, so a rename changes the stored format.
type Message struct {
	// ID is the same on every try and unique across installations. It holds only
	// letters, digits and hyphens, at most 32. It becomes the Message-ID or the tag.
	ID    string
	Mail  *Mail
	Alert *Alert
}

// Mail is an e-mail to one address. An empty field adds nothing to a request, so that an open
// attempt from before the field existed is replayed with the same bytes.
type Mail struct {
	From mail.Address
	// To, ReplyTo and ReturnPath are bare ASCII addresses. ReturnPath is where bounces go, if not to From.
	To, ReplyTo, ReturnPath string
	Subject                 string
	// At least one of Text and HTML is set.
	Text, HTML string
	// UnsubscribeURL goes into List-Unsubscribe, with RFC 8058's one-click header unless it is a mailto: link.
	UnsubscribeURL string
	// ListID names the list that optional mail belongs to (RFC 2919), without the angle brackets.
	ListID string
	// ThreadID is the Message-ID, without the angle brackets, that all mails of a conversation answer. No mail has it.
	ThreadID string
	// NameIsData is set if the sender's name comes from the message, so that a stranger may have chosen it.
	NameIsData bool
	// Automatic asks for no out-of-office replies (RFC 3834).
	Automatic   bool
	Attachments []Attachment
}

// Attachment is a file in a mail. Mails may share its Content, which nobody changes.
type Attachment struct {
	Name, Type string
	Content    []byte
	// ContentID is set for a file that the HTML shows in place, as cid:ContentID. It holds only letters, digits and "-_.@".
	ContentID string `json:",omitempty"`
}

// Alert is a short message, for a lock screen, a phone or a chat.
type Alert struct {
	Tenant, Contact, Kind, Locale string
	// Address is the destination, on a channel that has addresses.
	Address string
	// Secret is the destination where that is sealed: a browser's PushSubscription JSON.
	Secret []byte
	// Title and Text are what a lock screen may show.
	Title, Text string
	// Subject and Body are the whole message in plain text. Body must never reach a lock screen.
	Subject, Body string
	// Link is absolute, or empty.
	Link string
	// Created is when the message was queued, and TTL how long it is still worth delivering.
	Created time.Time
	TTL     time.Duration
	// Prompt is set when the message should wake a dozing device: it is urgent, or a fallback waits on it.
	Prompt bool
	// Repeat is set when an earlier try may have arrived.
	Repeat bool
}

// Sender is a mail's From address in lower case, and empty for an alert.
func (m Message) Sender() string {
	if m.Mail == nil {
		return ""
	}
	return strings.ToLower(m.Mail.From.Address)
}

// Size is roughly how many bytes the message adds to a request.
func (m Message) Size() int {
	if m.Mail == nil {
		return len(m.Alert.Title) + len(m.Alert.Text) + len(m.Alert.Body) + len(m.Alert.Link)
	}
	size := len(m.Mail.Subject) + len(m.Mail.Text) + len(m.Mail.HTML)
	for _, attachment := range m.Mail.Attachments {
		size += len(attachment.Content)
	}
	return size
}

// NeedsOwnRequest reports whether the message cannot share a request with others.
func (m Message) NeedsOwnRequest() bool { return m.Mail != nil && len(m.Mail.Attachments) > 0 }
