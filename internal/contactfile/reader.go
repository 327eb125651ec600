// Package contactfile streams contacts from CSV files as spreadsheets, address
// books and mailing tools write them. Where a file is ambiguous it says so
// instead of guessing. docs/contact-files.md lists what it recognises.
package contactfile

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// Options holds what a file cannot say for itself.
type Options struct {
	// Map names the column of a field, such as "email". An empty column name
	// means that the file does not have that field.
	Map map[string]string
	// Encoding is that of a file with no byte-order mark; the default is UTF-8.
	Encoding string
}

// Columns says what a file has, so that an import can leave the rest alone.
type Columns struct {
	ID, Email, Name, Groups bool

	Attributes []string // snake_case names; a JSON attributes column can add more to a row
	Ignored    []string // headers of columns that are never read, such as passwords
	OptOut     []string // headers of columns that mark opt-outs
}

// Row is one contact. The caller may keep it.
type Row struct {
	Line  int
	ID    string // the address, where the file gives no id
	Email string // normalized but not validated; empty for a contact without one
	Name  string // can come from "Name <address>" although Columns.Name is false

	Attributes []byte // a JSON object of the non-empty values, all strings
	Groups     []string
	OptedOut   bool
}

// RowError is a bad row after which reading can go on.
type RowError struct {
	Line  int
	Cause string
}

func (e *RowError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Reader reads a contact file row by row, in constant memory.
type Reader struct {
	records records
	layout  *layout
	skipped int
}

// Open finds the file's header and works out what its columns mean.
func Open(r io.Reader, options Options) (*Reader, error) {
	mapped, err := parseMapping(options.Map)
	if err != nil {
		return nil, err
	}
	file, err := newLines(r, options.Encoding)
	if err != nil {
		return nil, err
	}
	found, err := findHeader(file, mapped)
	if err != nil {
		return nil, err
	}
	return &Reader{records: records{lines: file, separator: found.separator}, layout: newLayout(found, mapped)}, nil
}

// Columns says what the file has.
func (r *Reader) Columns() Columns { return r.layout.columns }

// Skipped counts the rows so far that had data, but neither id nor address.
func (r *Reader) Skipped() int { return r.skipped }

// Next returns the next contact, io.EOF at the end, or a *RowError for a bad
// row. After any other error the rest of the file cannot be trusted.
func (r *Reader) Next() (Row, error) {
	for {
		if err := r.records.read(); err != nil {
			return Row{}, err
		}
		if r.records.swallowedRows(len(r.layout.cells), r.layout.fields[fieldEmail]) {
			return Row{}, r.records.unclosedQuote()
		}
		cells, line := r.records.filled(), r.records.firstLine
		switch {
		case len(cells) == 0 || len(cells) == 1 && cells[0] == "```":
			continue // empty, or the end of a pasted code block
		case slices.EqualFunc(cells, r.layout.cells, strings.EqualFold):
			continue // joined files and paged reports repeat the header
		case r.startsAnotherTable(cells):
			return Row{}, fmt.Errorf("line %d: a second, different header; import each table as a file of its own", line)
		case slices.ContainsFunc(cells, isGarbled):
			return Row{}, &RowError{line, "a character was lost in a conversion and shows as \ufffd; retype it, or check --encoding"}
		}

		row, err := r.layout.row(r.records.cells)
		if err != nil {
			return Row{}, &RowError{line, err.Error()}
		}
		if row.ID != "" {
			row.Line = line
			return row, nil
		}
		r.skipped++
	}
}

// startsAnotherTable matters because the rows below would be read under the
// wrong header, and lose their opt-outs.
func (r *Reader) startsAnotherTable(cells []string) bool {
	column := r.layout.fields[fieldEmail]
	if address := cell(cells, column); address == "" || strings.Contains(address, "@") {
		return false
	}
	return slices.ContainsFunc(cells, func(text string) bool { return strings.EqualFold(text, r.layout.cells[column]) }) &&
		!slices.ContainsFunc(cells, looksLikeAddress)
}

func isGarbled(text string) bool { return strings.Contains(text, "\ufffd") }
