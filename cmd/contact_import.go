package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/contactfile"
	"notifyctl/internal/problem"
	"notifyctl/store"
)

// Changing this few addresses never needs --yes, even if they are all there is.
const harmlessAddressChanges = 10

type importOptions struct {
	store.ImportOptions
	path    string
	reading contactfile.Options
}

// importReport is an import's summary, with how the file's columns were read.
type importReport struct {
	store.Imported
	contactfile.Columns
}

// drasticChange is an import that the user must confirm.
type drasticChange string

func (d drasticChange) Error() string { return string(d) }

func (a *app) contactImport() *cobra.Command {
	var options importOptions
	command := a.command("import FILE", `Merge a CSV file or workbook of contacts, or standard input for -

		Columns are found by their values and usual names, and the others become attributes. People
		whom the file marks as opted out or as bounced are unsubscribed from this tenant. A bad row,
		or a column that may or may not be an opt-out, stops the whole import.`, `
		notifyctl contact import members.csv --group members
		notifyctl contact import export.csv --group members --sync --map email="Work address" --dry-run`,
		a.withTenant(func(ctx context.Context, db *store.Store, tenant string, args []string) error {
			if options.Sync && options.Group == "" {
				return problem.Input.Errorf("--sync needs --group").Then("name the group whose members the file lists")
			}
			options.Tenant, options.path = tenant, args[0]
			report, err := a.importFile(ctx, db, options, "")
			// The question comes after a rollback, so that no lock is held while a person thinks.
			if change, ok := errors.AsType[drasticChange](err); ok {
				if info, err := os.Stat(options.path); err != nil || !info.Mode().IsRegular() {
					return needsYes(string(change))
				}
				if err = a.confirm(string(change)); err == nil {
					report, err = a.importFile(ctx, db, options, change)
				}
			}
			if err != nil {
				return err
			}
			if change := drasticChangeOf(report.Imported, options.Group); options.DryRun && change != "" {
				a.note("The real import will ask, or need --yes: it would %s.", change)
			}
			return show(a, report, report.describe)
		}))
	flags := command.Flags()
	flags.Var(nonEmpty(&options.Group), "group", "also put everyone in this group")
	flags.Var(nonEmpty(&options.Kind), "kind", "the file's opt-outs are from this kind alone")
	flags.BoolVar(&options.Sync, "sync", false, "make the --group's members exactly the file's")
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the summary and what each column becomes, and change nothing")
	flags.BoolVar(&options.SkipInvalid, "skip-invalid", false, "leave out bad rows, and import the rest")
	flags.StringArrayVar(&options.reading.Keep, "keep", nil,
		"answer a question about this `column` with no: its doubtful values opt nobody out")
	flags.StringArrayVar(&options.reading.OptOut, "opt-out", nil, "unsubscribe those with this value, as `COLUMN=VALUE`")
	addReadingFlags(flags, &options.reading)
	return command
}

func addReadingFlags(flags *pflag.FlagSet, reading *contactfile.Options) {
	flags.StringArrayVar(&reading.Map, "map", nil, "read a field from a column, as `FIELD=COLUMN`")
	flags.StringArrayVar(&reading.Ignore, "ignore", nil, "neither read nor store this `column`")
	flags.StringVar(&reading.Encoding, "encoding", "", "a CSV file's encoding if it is not UTF-8, such as windows-1252")
}

// readContacts opens a contact file for load, behind a progress bar.
func readContacts[T any](
	a *app, path string, reading contactfile.Options, load func(*contactfile.Reader) (T, error),
) (result T, err error) {
	file, err := a.input(path)
	if err != nil {
		return result, err
	}
	defer file.Close()
	size := int64(-1)
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		// The bar stops short of full while the database merges what it has read.
		size = info.Size() * 3 / 2
	}
	bar := a.progress("importing", size, progressbar.OptionSetPredictTime(false))
	defer bar.Finish() //nolint:errcheck // The bar is decoration.

	rows, err := contactfile.Open(io.TeeReader(file, bar), reading)
	if err != nil {
		return result, problem.Input.Errorf("%s: %w", inputName(path), err)
	}
	defer rows.Close()
	if result, err = load(rows); problem.KindOf(err) == problem.Input {
		err = fmt.Errorf("%s: %w", inputName(path), err)
	}
	return result, err
}

func (a *app) importFile(ctx context.Context, db *store.Store, options importOptions, approved drasticChange) (importReport, error) {
	options.Approve = func(result store.Imported) error {
		if change := drasticChangeOf(result, options.Group); change != "" && change != approved && !a.yes {
			return change
		}
		return nil
	}
	return readContacts(a, options.path, options.reading, func(rows *contactfile.Reader) (importReport, error) {
		imported, err := db.Import(ctx, rows, options.ImportOptions)
		return importReport{imported, rows.Columns()}, err
	})
}

// drasticChangeOf describes an import that changes most addresses, which suggests that another tool's ids collide with ours,
// or that removes most of a group, which suggests a cut-off export. It is empty for any other.
func drasticChangeOf(r store.Imported, group string) drasticChange {
	var changes []string
	if known := r.Changed + r.Unchanged; r.AddressesChanged > harmlessAddressChanges && r.AddressesChanged*2 > known {
		changes = append(changes,
			fmt.Sprintf("change the address of %d of the %d contacts whose id is already known", r.AddressesChanged, known))
	}
	if r.Removed*2 > r.MembersBefore {
		changes = append(changes, fmt.Sprintf("remove %d of the %d members of group %s", r.Removed, r.MembersBefore, group))
	}
	return drasticChange(strings.Join(changes, ", and "))
}

func (r importReport) describe(t *screen.Table) {
	t.Field("Sheet", r.Sheet)
	t.Field("Ids", textIf(!r.ID, "the file has no id column, so each address is its contact's id"))
	t.Field("Added", number(r.Added))
	t.Field("  as duplicates", unlessZero(r.AddressesTaken, " (a contact with another id has the address; only an id column merges them)"))
	t.Field("Changed", number(r.Changed)+textIf(r.AddressesChanged > 0, " ("+counted(r.AddressesChanged, "address")+")"))
	t.Field("Unchanged", number(r.Unchanged))
	t.Field("Repeated", unlessZero(r.Repeated, " (merged into an earlier row)"))
	describeRejects(t, r.Rejects)
	t.Field("Joined groups", unlessZero(r.Joined, ""))
	t.Field("Left the group", unlessZero(r.Removed, ""))
	t.Field("Unsubscribed", unlessZero(r.Unsubscribed, " (they stay unsubscribed, whatever is imported)"))
	t.Field("Suppressed", unlessZero(r.Suppressed, " (they get no e-mail)"))
	t.Field("Unusable languages", unlessZero(r.UnusableLocales, " (the tenant's applies; write a tag such as sv or pt-BR)"))
	t.Field("Unusable time zones", unlessZero(r.UnusableTimeZones, " (the tenant's applies; write a name such as America/New_York)"))
	t.Field("Opt-outs read from", joined(r.OptOut))
	t.Field("Columns not stored", joined(r.Ignored))
	if r.DryRun {
		for _, column := range r.All {
			t.Field(fmt.Sprintf("Column %.40q", column.Header), column.Becomes)
		}
		t.Row("This was a dry run. Nothing changed.")
	}
}

func describeRejects(t *screen.Table, r store.Rejects) {
	t.Field("Skipped", unlessZero(r.Skipped, " (no id or address)"))
	t.Field("Invalid", unlessZero(r.Invalid, " (left out)"))
	for _, bad := range r.InvalidRows {
		t.Field("  line "+number(bad.Line), bad.Cause)
	}
}
