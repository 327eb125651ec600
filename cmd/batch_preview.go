package cmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/message"
	"notifyctl/internal/printable"
	"notifyctl/store"
)

// previewReport is a preview with what the settings add to it.
type previewReport struct {
	Tenant  string `json:"tenant"`
	Subject string `json:"subject"`
	store.Preview
	UnsubscribeLink bool                   `json:"unsubscribe_link"`
	Attachments     []message.AttachedFile `json:"attachments,omitempty"`
	Unrenderable    *unrenderable          `json:"unrenderable,omitempty"`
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
			preview, err := a.preview(ctx, db, spec)
			if err != nil {
				return err
			}
			preview.Unrenderable, err = busy(a, "rendering", func() (*unrenderable, error) { return tryRecipients(ctx, db, spec) })
			if err != nil {
				return err
			}
			switch {
			case listed || a.csv:
				err = list(a, db.Addressees(ctx, spec), "CONTACT ADDRESS STATUS", func(p store.Addressee) []string {
					return []string{p.Contact, orEmpty(p.Address), p.Verdict}
				})
			case markdown:
				_, err = io.WriteString(a.stdout, preview.markdown())
			default:
				err = show(a, preview, preview.describe)
			}
			return cmp.Or(err, preview.Unrenderable.refusal(), expect.Check(preview.Preview))
		}))
	source.addFlags(command.Flags())
	addExpectFlags(command.Flags(), &expect)
	command.Flags().BoolVar(&listed, "list", false, "list every contact in place of the counts")
	command.Flags().BoolVar(&markdown, "markdown", false, "print the counts for a pull request, with nobody's address")
	command.MarkFlagsMutuallyExclusive("markdown", "list")
	return a.withCSV(command)
}

func (a *app) preview(ctx context.Context, db *store.Store, spec message.Spec) (previewReport, error) {
	preview, err := busy(a, "counting", func() (store.Preview, error) { return db.Preview(ctx, spec) })
	hasLink := preview.Optional && a.config.UnsubscribeURL.text != ""
	return previewReport{Tenant: spec.Tenant, Subject: spec.Subject, Preview: preview,
		UnsubscribeLink: hasLink, Attachments: spec.Attachments}, err
}

// eachLine gives all but the sample and the fingerprint. Some values are empty.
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
