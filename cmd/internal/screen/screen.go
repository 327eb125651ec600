// Package screen writes users' data so that it stays text: as aligned lines, or as JSON.
package screen

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strings"
	"text/tabwriter"

	"notifyctl/internal/printable"
	"notifyctl/internal/textio"
)

// A listing is aligned this many rows at a time, so that it streams.
const alignedRows = 1000

// JSON writes one value on one line.
func JSON[T any](w io.Writer, value T) error {
	line, err := textio.JSON(value)
	if err != nil {
		return err
	}
	// The encoder leaves DEL, C1 and the bidi controls raw. Their escapes mean the same to a parser.
	_, err = io.WriteString(w, printable.SpelledLines(string(line))+"\n")
	return err
}

// JSONLines writes each row on its own line.
func JSONLines[T any](w io.Writer, rows iter.Seq2[T, error]) error {
	buffered := bufio.NewWriter(w)
	defer buffered.Flush()
	for row, err := range rows {
		if err == nil {
			err = JSON(buffered, row)
		}
		if err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// JSONWithList writes an object, and as its last field a list that is never held whole. It takes one line unless it is indented.
func JSONWithList(w io.Writer, object json.RawMessage, field string, list iter.Seq2[json.RawMessage, error], indented bool) error {
	out := bufio.NewWriter(w)
	newLine := func(depth int) string {
		if !indented {
			return ""
		}
		return "\n" + strings.Repeat("  ", depth)
	}
	layOut := func(value json.RawMessage, depth int) string {
		var text bytes.Buffer
		// The database wrote the value, so it is valid.
		if indented {
			_ = json.Indent(&text, value, strings.Repeat("  ", depth), "  ")
		} else {
			_ = json.Compact(&text, value)
		}
		return printable.SpelledLines(text.String())
	}

	fmt.Fprintf(out, "%s,%s%q:[", strings.TrimSuffix(layOut(object, 0), newLine(0)+"}"), newLine(1), field)
	separator := ""
	for item, err := range list {
		if err != nil {
			return err
		}
		fmt.Fprint(out, separator, newLine(2), layOut(item, 2))
		separator = ","
	}
	fmt.Fprint(out, newLine(1), "]", newLine(0), "}\n")
	return out.Flush()
}

// Table aligns columns.
type Table struct {
	buffered *bufio.Writer
	aligner  *tabwriter.Writer
	rows     int
}

// NewTable starts a table. Flush ends it.
func NewTable(w io.Writer) *Table {
	buffered := bufio.NewWriter(w)
	return &Table{buffered: buffered, aligner: tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)}
}

// Row adds a row. An empty cell shows as a dash.
func (t *Table) Row(cells ...string) {
	for i, cell := range cells {
		end := "\t"
		if i == len(cells)-1 {
			end = "\n"
		}
		fmt.Fprint(t.aligner, cmp.Or(printable.SpelledLine(cell), "-"), end)
	}
	t.rows++
	if t.rows%alignedRows == 0 {
		t.aligner.Flush()
	}
}

// Field adds a name and its value, if there is one.
func (t *Table) Field(name, value string) {
	if value != "" {
		t.Row(name, value)
	}
}

// Flush writes what is left.
func (t *Table) Flush() error {
	t.aligner.Flush()
	return t.buffered.Flush()
}
