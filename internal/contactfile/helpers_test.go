package contactfile_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/contactfile"
)

// outcome is everything that reading a file gives.
type outcome struct {
	columns contactfile.Columns
	rows    []contactfile.Row
	badRows []string
	skipped int
	fatal   error
}

func readFrom(file io.Reader, options contactfile.Options) (got outcome) {
	reader, err := contactfile.Open(file, options)
	if err != nil {
		return outcome{fatal: err}
	}
	defer reader.Close()
	got.columns = reader.Columns()
	for {
		row, err := reader.Next()
		got.skipped = reader.Skipped()
		if bad, ok := errors.AsType[*contactfile.RowError](err); ok {
			got.badRows = append(got.badRows, bad.Error())
			continue
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				got.fatal = err
			}
			return got
		}
		got.rows = append(got.rows, row)
	}
}

func read(file string) outcome { return readWith(file, contactfile.Options{}) }

func readWith(file string, options contactfile.Options) outcome {
	return readFrom(strings.NewReader(file), options)
}

func (o outcome) mustBeClean(t *testing.T) outcome {
	t.Helper()
	if o.fatal != nil || len(o.badRows) > 0 {
		t.Fatalf("error %v, bad rows %q", o.fatal, o.badRows)
	}
	return o
}

func (o outcome) wantPeople(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, row := range o.rows {
		got = append(got, fmt.Sprintf("%s <%s>", row.Name, row.Email))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
