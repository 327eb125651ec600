package cmd

import (
	"context"
	"fmt"
	"strings"

	"notifyctl/channels"
	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/compose"
	"notifyctl/internal/printable"
	"notifyctl/internal/problem"
	"notifyctl/internal/render"
	"notifyctl/store"
)

// contactValues returns a contact's address and values. Without a contact, they are all empty.
func (a *app) contactValues(
	ctx context.Context, db *store.Store, tenant, contact string, fields []string,
) (address string, values render.Values, err error) {
	values.Fields = fields
	if contact == "" {
		return "", values, nil
	}
	found, err := db.FieldValues(ctx, tenant, contact, append([]string{"email", "locale"}, fields...))
	if err != nil {
		return "", values, err
	}
	address, values.Locale, values.FieldValues = found[0], found[1], found[2:]
	for i, field := range fields {
		if values.FieldValues[i] == "" {
			a.note("Contact %s has no value for .%s.", contact, field)
		}
	}
	return address, values, nil
}

// composeMail renders a mail as the drain would, in a tenant's name.
func (a *app) composeMail(
	ctx context.Context, db *store.Store, tenant string, envelope compose.Envelope, content compose.Content,
	token compose.TokenMaker,
) (*channels.Mail, error) {
	settings, err := a.config.compose(a.log)
	if err != nil {
		return nil, err
	}
	settings.Tokens = token
	if envelope.Identity, err = db.Identity(ctx, tenant); err != nil {
		return nil, err
	}
	if settings.AppURL == "" {
		settings.AppURL = trialFrame.AppURL
	}
	mail, err := settings.Mail(envelope, content)
	if err != nil {
		return nil, problem.Input.Errorf("%w", err)
	}
	if strings.Contains(mail.Text, trialFrame.AppURL) && a.config.AppURL.text == "" && envelope.Identity.AppURL == "" {
		a.note("NOTIFY_APP_URL is not set, so %s stands in for it.", trialFrame.AppURL)
	}
	return mail, nil
}

// showMail prints a mail's text part or, with html, the other.
func (a *app) showMail(mail *channels.Mail, contact string, html bool) (err error) {
	var files []string
	for _, file := range mail.Attachments {
		files = append(files, file.Name)
	}
	switch {
	case a.json:
		return screen.JSON(a.stdout, struct {
			Contact     string   `json:"contact"`
			To          string   `json:"to"`
			Subject     string   `json:"subject"`
			Text        string   `json:"text"`
			HTML        string   `json:"html"`
			Attachments []string `json:"attachments,omitempty"`
		}{contact, mail.To, mail.Subject, mail.Text, mail.HTML, files})
	case html:
		_, err = fmt.Fprint(a.stdout, printable.SpelledLines(mail.HTML))
		return err
	}
	to := textIf(mail.To != "", "To: "+printable.SpelledLine(mail.To)+"\n")
	subject := printable.SpelledLine(mail.Subject)
	attached := textIf(len(files) > 0, "Attachments: "+printable.SpelledLine(joined(files))+"\n")
	_, err = fmt.Fprintf(a.stdout, "%sSubject: %s\n%s\n%s", to, subject, attached, printable.SpelledLines(mail.Text))
	return err
}

// placeholderToken stands in for a real one, which would let whoever sees the output unsubscribe the contact.
func placeholderToken(int32, string, string) string { return "TOKEN" }
