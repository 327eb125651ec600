package file

import (
	"bufio"
	"encoding/json"
	"fmt"
	"time"

	"notifyctl/channels"
	"notifyctl/channels/eml"
)

// encode leaves a mail's write errors for Flush to report.
func (s *Sender) encode(w *bufio.Writer, message channels.Message) error {
	if message.Alert != nil {
		return writeAlert(w, s.channel, message)
	}
	// A receiving server adds this header to show the envelope's sender.
	if path := message.Mail.ReturnPath; path != "" {
		fmt.Fprintf(w, "Return-Path: <%s>\r\n", path)
	}
	eml.Write(w, message, time.Now())
	return nil
}

// alertFile names its fields one by one, so that the Secret cannot get into a file.
type alertFile struct {
	ID         string    `json:"id"`
	Channel    string    `json:"channel"`
	Tenant     string    `json:"tenant"`
	Contact    string    `json:"contact"`
	Kind       string    `json:"kind"`
	Locale     string    `json:"locale"`
	Address    string    `json:"address"`
	Title      string    `json:"title"`
	Text       string    `json:"text"`
	Subject    string    `json:"subject"`
	Body       string    `json:"body"`
	URL        string    `json:"url"`
	Created    time.Time `json:"created_at"`
	TTLSeconds int64     `json:"ttl_seconds"`
	Prompt     bool      `json:"prompt"`
	Repeat     bool      `json:"repeat"`
}

func writeAlert(w *bufio.Writer, channel string, message channels.Message) error {
	a := message.Alert
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(alertFile{
		ID: message.ID, Channel: channel, Tenant: a.Tenant, Contact: a.Contact, Kind: a.Kind, Locale: a.Locale, Address: a.Address,
		Title: a.Title, Text: a.Text, Subject: a.Subject, Body: a.Body, URL: a.Link,
		Created: a.Created.UTC(), TTLSeconds: int64(a.TTL / time.Second), Prompt: a.Prompt, Repeat: a.Repeat,
	})
}
