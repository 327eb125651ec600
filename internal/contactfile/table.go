package contactfile

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

const (
	maxColumns  = 500
	maxRowBytes = 64 << 10
	// headerSearchRows leaves room for a report's title, notes and blank lines.
	headerSearchRows = 50
	// sampleRows is how many rows are looked at to tell what the columns hold.
	sampleRows = 1000
)

var errRowTooLong = errors.New("longer than 64 KiB; shorten or remove its largest value")

// source yields the records below a header. A record's cells last until the next call.
type source interface {
	next() (record, error)
	close()
}

type record struct {
	line, lastLine int
	cells          []string // cleaned

	separator byte     // 0 in a workbook
	rawLines  []string // set if a quoted value spans lines
}

// filled is the record without its trailing empty cells.
func (r record) filled() []string {
	cells := r.cells
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// table is a header, with a sample of the rows around it. Its zero value says that none was found.
type table struct {
	sheet        string // of a workbook
	header       record
	above, below []record
	known        int // headers that we or the user have a use for
	addresses    int // rows below with an address under some header
}

func (t table) beats(other table) bool {
	merits := func(t table) []int { return []int{t.known, min(t.addresses, 1), len(t.header.cells)} }
	return slices.Compare(merits(t), merits(other)) > 0
}

// An address, also a mistyped one, shows that a row is no header.
var atSign = regexp.MustCompile(`\S@`)

// findTable picks the header from the rows above the data: the one with the most known names, or of those the widest.
func findTable(sample []record, chosen choices) (best table) {
	dataRows := 0
	for i, row := range sample[:min(len(sample), headerSearchRows)] {
		row.cells = row.filled()
		candidate := table{header: row, above: sample[:i], below: sample[i+1:], known: chosen.countKnown(row.cells)}
		switch {
		case matchKey(strings.Join(row.cells, "")) == "" || row.cells[0] == "```csv":
		case !slices.ContainsFunc(row.cells, atSign.MatchString):
			if candidate.known > best.known || dataRows == 0 && candidate.beats(best) {
				best = candidate
			}
		case best.header.cells == nil && len(row.cells) == 1 && looksLikeAddress(row.cells[0]):
			best = table{header: record{lastLine: row.line - 1, cells: []string{"email"}}, below: sample[i:]}
			dataRows++
		case best.header.cells == nil || best.holdsAddress(row):
			dataRows++
		}
		if dataRows > 1 || dataRows > 0 && best.known > 0 && i >= len(best.above)+1 {
			break
		}
	}
	for _, row := range best.below {
		if best.holdsAddress(row) {
			best.addresses++
		}
	}
	return best
}

func (t table) holdsAddress(row record) bool {
	return slices.ContainsFunc(row.cells[:min(len(row.cells), len(t.header.cells))], looksLikeAddress)
}

// count returns how many of a column's sampled cells are filled, and how many of those pass the test.
func (t table) count(column int, test func(string) bool) (filled, passed int) {
	for _, row := range t.below {
		if value := cell(row.cells, column); value != "" {
			filled++
			if test(value) {
				passed++
			}
		}
	}
	return filled, passed
}

const absent = -1

// cell is empty where the column is absent, or the row stops short of it.
func cell(cells []string, column int) string {
	if column == absent || column >= len(cells) {
		return ""
	}
	return cells[column]
}
