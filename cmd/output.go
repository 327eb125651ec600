package cmd

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/compose/preview"
	"notifyctl/internal/printable"
	"notifyctl/internal/when"
	"notifyctl/store"
)

// show prints one result: as JSON, or through describe.
func show[T any](a *app, result T, describe func(*screen.Table)) error {
	if a.json {
		return screen.JSON(a.stdout, result)
	}
	table := screen.NewTable(a.stdout)
	describe(table)
	return table.Flush()
}

// say prints one result: as JSON, or as a sentence.
func say[T any](a *app, result T, format string, args ...any) error {
	return show(a, result, func(t *screen.Table) { t.Row(fmt.Sprintf(format, args...)) })
}

// list streams rows: as JSON lines, as CSV, or under a header.
func list[T any](a *app, rows iter.Seq2[T, error], header string, cells func(T) []string) error {
	switch {
	case a.json:
		return screen.JSONLines(a.stdout, rows)
	case a.csv:
		return screen.CSV(a.stdout, rows)
	}
	table := screen.NewTable(a.stdout)
	defer table.Flush()
	empty := true
	for row, err := range rows {
		if err != nil {
			return err
		}
		if empty {
			table.Row(strings.Fields(header)...)
			empty = false
		}
		table.Row(cells(row)...)
	}
	if empty {
		a.note("Nothing to list%s.", textIf(a.tenantFlag != "", " with --tenant "+a.tenantFlag))
	}
	return table.Flush()
}

// each turns a slice into the sequence that a listing takes.
func each[T any](rows []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}

// withCSV lets a listing be printed for a spreadsheet.
func (a *app) withCSV(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.csv, "csv", false, "print CSV that is safe to open in a spreadsheet")
	return command
}

// note prints a remark on stderr, unless the output is JSON.
func (a *app) note(format string, args ...any) {
	if !a.json {
		fmt.Fprintln(a.stderr, printable.SpelledLine(fmt.Sprintf(format, args...)))
	}
}

// checkOneFormat refuses two flags that each pick a format.
func checkOneFormat(command *cobra.Command, _ []string) error {
	var picked []string
	for _, format := range []string{"csv", "markdown", "prometheus", "json"} {
		if on, _ := command.Flags().GetBool(format); on {
			picked = append(picked, format)
		}
	}
	if len(picked) > 1 {
		return fmt.Errorf("give either --%s or --%s", picked[0], picked[1])
	}
	return nil
}

func (a *app) previewer(db *store.Store) (preview.Previewer, error) {
	settings, err := a.config.compose(a.log)
	return preview.Previewer{DB: db, Settings: settings, Note: a.note}, err
}

// showMail prints a mail's text part or, with html set, its HTML part.
func (a *app) showMail(mail preview.Preview, html bool) (err error) {
	var files []string
	for _, file := range mail.Attachments {
		files = append(files, file.Name)
	}
	switch {
	case a.json:
		return screen.JSON(a.stdout, struct {
			Contact     string   `json:"contact"`
			FromName    string   `json:"from_name"`
			FromAddress string   `json:"from_address"`
			ReplyTo     string   `json:"reply_to,omitempty"`
			To          string   `json:"to"`
			Subject     string   `json:"subject"`
			Text        string   `json:"text"`
			HTML        string   `json:"html"`
			Attachments []string `json:"attachments,omitempty"`
		}{mail.Contact, mail.From.Name, mail.From.Address, mail.ReplyTo, mail.To, mail.Subject, mail.Text, mail.HTML, files})
	case html:
		_, err = fmt.Fprint(a.stdout, printable.SpelledLines(mail.HTML))
		return err
	}
	sender := strings.TrimSpace(mail.From.Name + textIf(mail.From.Address != "", " <"+mail.From.Address+">"))
	people := textIf(mail.HasOwnSender, "From: "+printable.SpelledLine(sender)+"\n") +
		textIf(mail.ReplyTo != "", "Reply-To: "+mail.ReplyTo+"\n") +
		textIf(mail.To != "", "To: "+printable.SpelledLine(mail.To)+"\n")
	subject := printable.SpelledLine(mail.Subject)
	attached := textIf(len(files) > 0, "Attachments: "+printable.SpelledLine(joined(files))+"\n")
	_, err = fmt.Fprintf(a.stdout, "%sSubject: %s\n%s\n%s", people, subject, attached, printable.SpelledLines(mail.Text))
	return err
}

func number[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// counted writes "1 contact" and "2 contacts".
func counted[N int | int64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ry"):
		noun = strings.TrimSuffix(noun, "y") + "ies"
	case strings.HasSuffix(noun, "ch"), strings.HasSuffix(noun, "ss"):
		noun += "es"
	default:
		noun += "s"
	}
	return number(n) + " " + noun
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func moment(t *time.Time) string {
	if t == nil {
		return ""
	}
	return when.Time(*t)
}

func either(condition bool, ifSo, ifNot string) string {
	if condition {
		return ifSo
	}
	return ifNot
}

func textIf(condition bool, s string) string { return either(condition, s, "") }

// unlessZero is a count with its remark, or empty.
func unlessZero[N int | int64](n N, remark string) string { return textIf(n > 0, number(n)+remark) }

func joined(parts []string) string { return strings.Join(parts, ", ") }

// blocks draws a bar of which so many columns are filled.
func blocks(filled, width int64) string {
	return strings.Repeat("█", int(filled)) + strings.Repeat(" ", int(width-filled))
}
