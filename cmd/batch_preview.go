package cmd

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"notifyctl/channels"
	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/compose/preview"
	"notifyctl/internal/message"
	"notifyctl/internal/printable"
	"notifyctl/internal/problem"
	"notifyctl/store"
)

// previewReport is what `batch preview` prints.
type previewReport struct {
	Tenant  string `json:"tenant"`
	Subject string `json:"subject"`
	store.Preview
	UnsubscribeLink bool                   `json:"unsubscribe_link"`
	Attachments     []message.AttachedFile `json:"attachments,omitempty"`
	Unrenderable    *preview.Unrenderable  `json:"unrenderable,omitempty"`
}

func addExpectFlags(flags *pflag.FlagSet, expect *store.Expectation) {
	flags.Var(nonEmpty(&expect.Fingerprint), "expect", "exit 3 unless this is the `fingerprint`")
	flags.Var(countRange(&expect.Count), "expect-count", "exit 3 unless this many are deliverable")
}

func (a *app) batchPreview() *cobra.Command {
	var source specSource
	var expect store.Expectation
	var listed, markdown bool
	command := a.command("preview [ID]", `Count who a draft, a file or an audience would reach

		It writes nothing, and needs only DATABASE_URL.`, `
		notifyctl batch preview 7
		notifyctl batch preview --file closed.md --expect-count 450..550 --json
		notifyctl batch preview --group members --exclude-group alumni --list`,
		a.withSpec(&source, func(ctx context.Context, db *store.Store, spec message.Spec) error {
			report, err := a.countAudience(ctx, db, spec)
			if err != nil {
				return err
			}
			report.Unrenderable, err = busy(a, "rendering", func() (*preview.Unrenderable, error) {
				return preview.TryRecipients(ctx, db, spec)
			})
			if err != nil {
				return err
			}
			switch {
			case listed || a.csv:
				err = list(a, db.Addressees(ctx, spec), "CONTACT ADDRESS STATUS", func(p store.Addressee) []string {
					return []string{p.Contact, orEmpty(p.Address), p.Verdict}
				})
			case markdown:
				_, err = io.WriteString(a.stdout, report.markdown())
			default:
				err = show(a, report, report.describe)
			}
			return cmp.Or(err, refuseUnrenderable(report.Unrenderable), expect.Check(report.Preview))
		}))
	source.addFlags(command.Flags())
	addExpectFlags(command.Flags(), &expect)
	command.Flags().BoolVar(&listed, "list", false, "list every contact in place of the counts")
	command.Flags().BoolVar(&markdown, "markdown", false, "print the counts for a pull request, with nobody's address")
	command.MarkFlagsMutuallyExclusive("markdown", "list")
	return a.withCSV(command)
}

func refuseUnrenderable(failed *preview.Unrenderable) error {
	if failed == nil {
		return nil
	}
	return problem.Input.Errorf("the mail of %s cannot be rendered, first that of contact %q: %s",
		counted(failed.Count, "recipient"), failed.Contact, failed.Reason)
}

func (a *app) countAudience(ctx context.Context, db *store.Store, spec message.Spec) (previewReport, error) {
	counts, err := busy(a, "counting", func() (store.Preview, error) { return db.Preview(ctx, spec) })
	hasLink := counts.Optional && a.config.UnsubscribeURL.text != ""
	return previewReport{Tenant: spec.Tenant, Subject: spec.Subject, Preview: counts,
		UnsubscribeLink: hasLink, Attachments: spec.Attachments}, err
}

// eachLine calls line for each line of the report, apart from the sample and the fingerprint. Some values are empty.
func (p previewReport) eachLine(line func(name, value string)) {
	line("Tenant", p.Tenant)
	line("Subject", p.Subject)
	line("Target", number(p.Target)+textIf(p.Overlap > 0, fmt.Sprintf(" (overlap %d)", p.Overlap)))
	line("  deliverable", number(p.Deliverable))
	line("  no address", number(p.NoAddress))
	line("  duplicate address", number(p.DuplicateAddress))
	line("  suppressed", number(p.Suppressed))
	line("  unsubscribed", number(p.Unsubscribed))
	line("Left out", textIf(p.Uncertain > 0, uncertainNote(p.Uncertain)))
	if p.Incomparable > 0 {
		line("Incomparable", counted(p.Incomparable, "contact")+" left out: not the number or date that `where` needs")
	}
	for _, field := range slices.Sorted(maps.Keys(p.MissingFields)) {
		line("Without "+field, counted(p.MissingFields[field], "recipient"))
	}
	switch {
	case !p.Optional:
		line("Mail", "required: it also goes to those who unsubscribed, and has no unsubscribe link")
	case p.UnsubscribeLink:
		line("Mail", "optional, with an unsubscribe link")
	default:
		line("Mail", "optional, with a mailto: unsubscribe link (NOTIFY_UNSUBSCRIBE_URL is not set)")
	}
	for _, file := range p.Attachments {
		line("Attachment", fmt.Sprintf("%s, %s", file.Name, counted(file.Bytes, "byte")))
	}
	if len(p.Attachments) > 0 {
		line("Pace", "with attachments, Resend takes one request for each mail, in place of one for 100")
	}
}

func uncertainNote(people int64) string {
	return number(people) + " uncertain, whom the cancelled batch may have reached"
}

func (p previewReport) describe(t *screen.Table) {
	p.eachLine(t.Field)
	for i, person := range p.Sample {
		t.Row(either(i == 0, "Sample", " "), strings.TrimSpace(person.Name+" <"+cmp.Or(person.Email, person.ID)+">"))
	}
	t.Field("Fingerprint", p.Fingerprint)
}

// markdown puts each value in a code span, where it can neither link nor mention anyone.
func (p previewReport) markdown() string {
	var table strings.Builder
	table.WriteString("| Batch | Preview |\n|---|---|\n")
	inCell := strings.NewReplacer("`", "'", "|", `\|`)
	row := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&table, "| %s | `%s` |\n", strings.TrimSpace(name), inCell.Replace(printable.SpelledLine(value)))
		}
	}
	p.eachLine(row)
	row("Fingerprint", p.Fingerprint)
	return table.String() + "\n"
}

const testSendTimeout = time.Minute

func addRenderFlags(command *cobra.Command, source *specSource, contact *string) {
	source.addContentFlags(command.Flags())
	command.Flags().Var(nonEmpty(contact), "contact", "use the data of the contact with this `id` (default one of the audience)")
}

func (a *app) batchRender() *cobra.Command {
	source := specSource{toRender: true}
	var contact string
	var html bool
	command := a.command("render [ID]", "Print the mail as one contact would get it", `
		notifyctl batch render --file closed.md --contact u17
		notifyctl batch render 7 --html > closed.html`,
		a.withSpec(&source, func(ctx context.Context, db *store.Store, spec message.Spec) error {
			previewer, err := a.previewer(db)
			if err != nil {
				return err
			}
			mail, err := previewer.Batch(ctx, spec, contact)
			if err != nil {
				return err
			}
			return a.showMail(mail, html)
		}))
	addRenderFlags(command, &source, &contact)
	command.Flags().BoolVar(&html, "html", false, "print the HTML part in place of the text")
	return command
}

func (a *app) batchTest() *cobra.Command {
	source := specSource{toRender: true}
	var contact, to string
	command := a.command("test [ID]", `Send one copy to yourself, at once

		It does not go through the queue, and the batch stays as it is.`,
		"notifyctl batch test 7 --to me@example.org",
		a.withSpec(&source, func(ctx context.Context, db *store.Store, spec message.Spec) error {
			if source.stored != 0 && len(spec.Attachments) > 0 {
				if err := a.useKeys(ctx, db); err != nil {
					return err
				}
			}
			previewer, err := a.previewer(db)
			if err != nil {
				return err
			}
			mail, err := previewer.BatchTest(ctx, source.stored, spec, contact, to)
			if err != nil {
				return err
			}
			return a.sendTest(ctx, mail)
		}))
	addRenderFlags(command, &source, &contact)
	command.Flags().Var(address(&to), "to", "the address to send it to")
	cobra.CheckErr(command.MarkFlagRequired("to"))
	return command
}

func (a *app) sendTest(ctx context.Context, mail preview.Preview) error {
	mailer, err := a.mailer(a.config.Mailer, 1)
	if err != nil {
		return err
	}
	defer mailer.Close()
	ctx, cancel := context.WithTimeout(ctx, testSendTimeout)
	defer cancel()
	id := rand.Text()
	result := mailer.Send(ctx, channels.Request{Key: id, Messages: []channels.Message{{ID: id, Mail: mail.Mail}}}).For(0)
	if result.Outcome != channels.Accepted {
		return problem.Failure.Errorf("the test was not accepted (%s): %s", result.Outcome, result.Reason)
	}
	return say(a, map[string]string{"to": mail.To, "contact": mail.Contact, "provider_id": result.ProviderID},
		"Sent a test to %s%s.", mail.To, textIf(mail.Contact != "", ", with the data of contact "+mail.Contact))
}
