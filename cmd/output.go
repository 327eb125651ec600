package cmd

import (
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/printable"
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

// each yields rows that are already at hand, as a listing takes them.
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

// note tells a person something beside the result.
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
