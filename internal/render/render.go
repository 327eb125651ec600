// Package render turns what an author wrote into what a recipient reads.
//
// Every message takes one path: a [Template], the recipient's [Values] and the sender's [Frame] yield a
// [Mail] or an [Alert]. A batch or a kind's file is compiled into a template, and a notification's
// ready text is wrapped in one by [Plain].
//
// No value ever meets the parser of a body, and only {{markdown}} gives one to a parser of its own. A compiled body goes through these stages:
//
//  1. Package tmpl runs the ifs and ranges with one recipient's values. That gives the values to show,
//     and the branches that were taken.
//  2. It then writes out the body for those branches, with a marker where each value goes.
//  3. Package markup converts that Markdown or HTML into the two parts of a mail, and notes in each
//     marker what kind of place it ended up in.
//  4. Package stencil copies the parts with each value escaped for its place, and package layout
//     adds the page around them.
//
// Stages 2 and 3 run once for each choice of branches (body.go), so most mails cost only a copy.
// Every stage keeps to the bounds of package limit.
package render

import (
	"encoding/json"
	"errors"
)

// ErrNoAppURL means that a message has a path in the application, and its frame no origin to put before it. Unlike any
// other error from rendering, it is the set-up's fault and not the message's.
var ErrNoAppURL = errors.New("the message has a url, but the application's origin is not set")

// Text is a notification that comes ready. Nothing in it is a template: Body is plain text, and HTML
// is the application's own part.
type Text struct {
	Subject, Body, HTML, URL, PushTitle, PushBody string
	// Markdown is a body that a stranger wrote. It takes the place of Body and HTML, inside the tenant's frame.
	Markdown string
	Envelope
}

// Values are what differs from one recipient to the next.
type Values struct {
	// Fields are the sorted names of a contact's fields, and FieldValues run parallel to them. A field
	// that is not among them is empty.
	Fields, FieldValues []string
	// Data is the JSON object that the application passed, if any.
	Data json.RawMessage
	// Locale is the recipient's language, such as de-AT. It may be empty.
	Locale string
	// Items are the oldest of a digest's Count notifications.
	Items []Item
	Count int
	// Last is the newest of them. It may be left out if Items has them all.
	Last *Item
}

// Item is one notification in a digest. URL is a path in the application, or an absolute link.
type Item struct {
	Subject, URL string
	Data         json.RawMessage
	Envelope
}

// Frame is what a message's author does not write. Any field may be empty.
type Frame struct {
	Brand Brand
	// AppURL is an origin without a trailing slash.
	AppURL string
	// UnsubscribeURL is this recipient's link. Required mail has none.
	UnsubscribeURL string
	// TimeZone is the tenant's, for a recipient whose own is unknown.
	TimeZone string
}

// SampleFrame stands in for the settings, where a mail is rendered only to be looked at or to see that it can be.
var SampleFrame = Frame{AppURL: "https://app.example", UnsubscribeURL: "https://app.example/unsubscribe"}

// Brand is how a tenant's messages look. Any field may be empty.
type Brand struct {
	// Name is the sender's.
	Name string
	// Color is written #rrggbb.
	LogoURL, Color, Footer string
	// Locale is the language for a recipient whose own is unknown or has no translation.
	Locale string
}

// Mail is one recipient's e-mail. Its ReplyTo may be any text.
type Mail struct {
	Subject, Text, HTML string
	Envelope
}

// Alert is a message for a channel that has no layout, such as push or SMS.
type Alert struct {
	// Title and Text are fit for a lock screen. Text may be empty.
	Title, Text string
	// Subject and Body are the mail's, as plain text without a footer.
	Subject, Body string
	// Link is absolute, or empty if the message has no url.
	Link string
}
