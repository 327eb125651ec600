package webhook

import (
	"slices"
	"strings"
	"time"

	"notifyctl/channels"
	"notifyctl/internal/textio"
)

// payload is the request's body. Users' endpoints read it, so its names never change.
type payload struct {
	Type      string `json:"type"`
	Timestamp string `json:"timestamp"`
	// Text is at the top, where a chat's incoming hook looks for it.
	Text string `json:"text"`
	Data data   `json:"data"`
}

type data struct {
	Tenant  string `json:"tenant"`
	Contact string `json:"contact"`
	Address string `json:"address"`
	Locale  string `json:"locale"`
	Subject string `json:"subject"`
	Body    string `json:"body"`
	URL     string `json:"url"`
}

func encodePayload(alert *channels.Alert) ([]byte, error) {
	lines := slices.DeleteFunc([]string{alert.Title, alert.Text, alert.Link}, func(line string) bool { return line == "" })
	return textio.JSON(payload{
		Type:      alert.Kind,
		Timestamp: alert.Created.UTC().Format(time.RFC3339),
		Text:      strings.Join(lines, "\n"),
		Data: data{
			Tenant: alert.Tenant, Contact: alert.Contact, Address: alert.Address, Locale: alert.Locale,
			Subject: alert.Subject, Body: alert.Body, URL: alert.Link,
		},
	})
}
