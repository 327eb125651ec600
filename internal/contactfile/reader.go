// Package contactfile streams contacts from CSV files and workbooks, as spreadsheets, address books and
// mailing tools write them. A sample of the top shows where the table is and which column holds addresses.
// It acts on what is certain, and returns an error that asks about the rest.
// docs/contact-files.md has the rules.
package contactfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Options are the flags of the same names, which tell how to read a file.
type Options struct {
	Map, Ignore, Keep, OptOut []string
	// Encoding is that of a CSV file with no byte-order mark; the default is UTF-8.
	Encoding string
	// OnlyAddresses reads no other column, so that none can raise a question.
	OnlyAddresses bool
}

// Columns says what a file has, so that an import can leave the rest alone.
type Columns struct {
	ID          bool     `json:"has_id_column"`
	Email, Name bool     `json:"-"`
	Sheet       string   `json:"sheet,omitempty"` // of a workbook
	All         []Column `json:"columns"`

	OptOut     []string `json:"opt_out_columns"` // headers of columns that mark opt-outs or bounces
	Ignored    []string `json:"ignored_columns"` // headers of columns that are never read, such as passwords
	Attributes []string `json:"-"`               // snake_case names; a JSON attributes column can add more to a row

	// These count the rows so far whose value is stored, but picks no language or no time zone.
	UnusableLocales   int64 `json:"unusable_locales"`
	UnusableTimeZones int64 `json:"unusable_time_zones"`
}

// Column tells a person what becomes of a column.
type Column struct {
	Header  string `json:"column"`
	Becomes string `json:"becomes"`
}

// Row is one contact. The caller may keep it.
type Row struct {
	Line  int
	ID    string // the address, where the file gives no id
	Email string // not validated; empty for a contact without one
	Name  string // can come from "Name <address>" although Columns.Name is false

	Attributes        []byte // a JSON object of the non-empty values, all strings
	Groups            []string
	OptedOut, Bounced bool
}

// RowError is a bad row after which reading can go on.
type RowError struct {
	Line  int
	Cause string
}

func (e *RowError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Reader reads a contact file row by row.
type Reader struct {
	source  source
	layout  *layout
	skipped int
}

// Open finds the file's table and works out what its columns mean.
func Open(r io.Reader, options Options) (*Reader, error) {
	chosen, err := parseChoices(options)
	if err != nil {
		return nil, err
	}
	file := bufio.NewReader(r)
	open := openCSV
	if isWorkbook(file) {
		open = openWorkbook
	}
	rows, found, err := open(file, options.Encoding, chosen)
	if err != nil {
		return nil, err
	}
	layout, err := newLayout(found, chosen)
	if err == nil && options.OnlyAddresses {
		err = layout.keepOnlyAddresses()
	}
	if err != nil {
		rows.close()
		return nil, err
	}
	return &Reader{source: rows, layout: layout}, nil
}

// Close removes a workbook's temporary files.
func (r *Reader) Close() { r.source.close() }

// Columns says what the file has.
func (r *Reader) Columns() Columns { return r.layout.columns }

// Skipped counts the rows so far that had data, but named nobody.
func (r *Reader) Skipped() int { return r.skipped }

// Next returns the next contact, or a *RowError for a bad row. It ends with io.EOF, or with the
// questions that the file raised. After any error but those two, none of its rows can be trusted.
func (r *Reader) Next() (Row, error) {
	for {
		record, err := r.source.next()
		if errors.Is(err, io.EOF) {
			return Row{}, r.end()
		} else if err != nil {
			return Row{}, err
		}
		switch cells := record.filled(); {
		case record.swallowedRows(len(r.layout.headers), r.layout.email):
			return Row{}, record.unclosedQuote()
		case len(cells) == 0 || len(cells) == 1 && cells[0] == "```":
			continue // empty, or the end of a pasted code block
		case slices.EqualFunc(cells, r.layout.headers, strings.EqualFold):
			continue // joined files and paged reports repeat the header
		case r.startsAnotherTable(cells):
			return Row{}, fmt.Errorf("line %d: a second, different header; import each table as a file of its own", record.line)
		case slices.ContainsFunc(cells, isGarbled):
			return Row{}, &RowError{record.line, "a character was lost in a conversion and shows as \ufffd; retype it, or check --encoding"}
		}
		row, err := r.layout.row(record)
		if err != nil {
			return Row{}, &RowError{record.line, err.Error()}
		}
		if row.ID != "" {
			return row, nil
		}
		r.skipped++
	}
}

func (r *Reader) end() error {
	for _, column := range r.layout.allConsent {
		if err := column.question(); err != nil {
			return err
		}
	}
	return io.EOF
}

// startsAnotherTable reports whether a row is a second header. The rows below it would be read under the wrong one,
// and lose their opt-outs.
func (r *Reader) startsAnotherTable(cells []string) bool {
	if address := cell(cells, r.layout.email); address == "" || strings.Contains(address, "@") {
		return false
	}
	return slices.ContainsFunc(cells, func(text string) bool { return strings.EqualFold(text, r.layout.headers[r.layout.email]) }) &&
		!slices.ContainsFunc(cells, looksLikeAddress)
}

func isGarbled(text string) bool {
	return strings.Contains(text, "\ufffd") || strings.IndexByte(text, 0) >= 0
}
