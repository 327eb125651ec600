package cmd

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/channels"
	"notifyctl/internal/compose"
	"notifyctl/internal/message"
	"notifyctl/internal/problem"
	"notifyctl/store"
)

const testSendTimeout = time.Minute

// specimen is one contact's copy of a batch, for render and test.
type specimen struct {
	source  specSource
	contact string
	// withFiles asks for the bytes of the attachments.
	withFiles bool
}

func (s *specimen) addFlags(command *cobra.Command) {
	s.source.toRender = true
	s.source.addContentFlags(command.Flags())
	command.Flags().Var(nonEmpty(&s.contact), "contact", "use the data of the contact with this `id` (default one of the audience)")
}

// mail renders the copy. It is addressed to the contact unless to is set.
func (s *specimen) mail(
	ctx context.Context, a *app, db *store.Store, spec message.Spec, to string, token compose.TokenMaker,
) (*channels.Mail, error) {
	if s.contact != "" {
		spec.Groups, spec.ExcludeGroups, spec.Where = nil, nil, nil
		spec.All, spec.AllTenants, spec.RestOf = false, false, 0
		spec.Contacts = []string{s.contact}
	}
	fields := spec.Fields
	spec.Fields = nil
	preview, err := db.Preview(ctx, spec)
	if err != nil {
		return nil, err
	}
	home := spec.Tenant
	if s.contact == "" {
		if len(preview.Sample) == 0 {
			return nil, problem.Input.Errorf("the audience has no deliverable contact to take data from").Then("name one with --contact")
		}
		s.contact = preview.Sample[0].ID
		if home, err = db.TenantOf(ctx, spec, preview.Sample[0]); err != nil {
			return nil, err
		}
	}
	content := compose.Content{Attachments: spec.Attached()}
	if s.source.stored != 0 && s.withFiles && len(spec.Attachments) > 0 {
		if err := a.useKeys(ctx, db); err != nil {
			return nil, err
		}
		if content.Attachments, err = db.Queue.BatchAttachments(ctx, s.source.stored); err != nil {
			return nil, fmt.Errorf("the attachments, which are erased when a batch finishes: %w", err)
		}
	}
	if content.Template, err = spec.Template(); err != nil {
		return nil, err
	}
	var address string
	if address, content.Values, err = a.contactValues(ctx, db, home, s.contact, fields); err != nil {
		return nil, err
	}
	content.Values = spec.Call.Complete(content.Values)
	envelope := compose.Envelope{To: cmp.Or(to, address), Kind: spec.Kind, Optional: preview.Optional}
	mail, err := a.composeMail(ctx, db, spec.Tenant, envelope, content, token)
	if err != nil {
		return nil, fmt.Errorf("contact %q: %w", s.contact, err)
	}
	return mail, nil
}

func (a *app) batchRender() *cobra.Command {
	var s specimen
	var html bool
	command := a.command("render [ID]", "Print the mail as one contact would get it", `
		notifyctl batch render --file closed.md --contact u17
		notifyctl batch render 7 --html > closed.html`,
		a.withSpec(&s.source, func(ctx context.Context, db *store.Store, spec message.Spec) error {
			mail, err := s.mail(ctx, a, db, spec, "", placeholderToken)
			if err != nil {
				return err
			}
			return a.showMail(mail, s.contact, html)
		}))
	s.addFlags(command)
	command.Flags().BoolVar(&html, "html", false, "print the HTML part in place of the text")
	return command
}

func (a *app) batchTest() *cobra.Command {
	s := specimen{withFiles: true}
	var to string
	command := a.command("test [ID]", `Send one copy to yourself, at once

		It does not go through the queue, and the batch stays as it is.`,
		"notifyctl batch test 7 --to me@example.org",
		a.withSpec(&s.source, func(ctx context.Context, db *store.Store, spec message.Spec) error {
			to, err := db.Mailable(ctx, to)
			if err != nil {
				return err
			}
			ids, err := db.Queue.MessageIDs(ctx)
			if err != nil {
				return err
			}
			mail, err := s.mail(ctx, a, db, spec, to, ids.Tokens.For)
			if err != nil {
				return err
			}
			providerID, err := a.sendNow(ctx, mail)
			if err != nil {
				return err
			}
			return say(a, map[string]string{"to": to, "contact": s.contact, "provider_id": providerID},
				"Sent a test to %s, with the data of contact %s.", to, s.contact)
		}))
	s.addFlags(command)
	command.Flags().Var(address(&to), "to", "the address to send it to")
	cobra.CheckErr(command.MarkFlagRequired("to"))
	return command
}

func (a *app) sendNow(ctx context.Context, mail *channels.Mail) (providerID string, err error) {
	mailer, err := a.mailer(a.config.Mailer, 1)
	if err != nil {
		return "", err
	}
	defer mailer.Close()
	ctx, cancel := context.WithTimeout(ctx, testSendTimeout)
	defer cancel()
	id := rand.Text()
	result := mailer.Send(ctx, channels.Request{Key: id, Messages: []channels.Message{{ID: id, Mail: mail}}}).For(0)
	if result.Outcome != channels.Accepted {
		return "", problem.Failure.Errorf("the test was not accepted (%s): %s", result.Outcome, result.Reason)
	}
	return result.ProviderID, nil
}
