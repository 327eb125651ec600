package contactfile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
)

const (
	maxColumns = 500
	// headerSearchLines leaves room for a report's title, notes and blank lines.
	headerSearchLines = 50
)

// excelSeparatorLine is how a file tells Excel its separator: sep=;
var excelSeparatorLine = regexp.MustCompile(`(?i)^"?sep=([\t -~])"?[,;\t ]*$`)

type header struct {
	cells     []string
	fields    positions
	separator byte
	lastLine  int // data starts below it
	rawWidth  int // with trailing empty cells
}

// headerSearch looks at the top of a file under each possible separator.
type headerSearch struct {
	top        lines
	separators []byte
	mapped     mapping
}

// findHeader consumes the header and everything above it.
func findHeader(file *lines, mapped mapping) (header, error) {
	search := headerSearch{separators: []byte(",;\t|"), mapped: mapped}
	if first := file.preview(1).ahead; len(first) > 0 {
		if match := excelSeparatorLine.FindStringSubmatch(first[0]); match != nil {
			search.separators = []byte(match[1])
			file.skipThrough(1)
		}
	}
	search.top = file.preview(headerSearchLines)

	found, ok := search.namedHeader()
	if !ok {
		found, ok = search.addressList()
	}
	switch {
	case !ok && file.err != nil && !errors.Is(file.err, io.EOF):
		return header{}, file.err
	case !ok:
		return header{}, search.whyNoHeader()
	case len(found.cells) > maxColumns:
		return header{}, fmt.Errorf("line %d: %d columns, and the limit is %d; export fewer", found.lastLine, len(found.cells), maxColumns)
	}
	if err := search.checkNoAddressIsLost(found); err != nil {
		return header{}, err
	}
	file.skipThrough(found.lastLine)
	return found, nil
}

// rows yields the non-empty record that starts on each line, under each separator.
func (s headerSearch) rows() iter.Seq[*records] {
	return func(yield func(*records) bool) {
		for start := s.top; len(start.ahead) > 0; start.skipThrough(start.number + 1) {
			for _, separator := range s.separators {
				from := start
				row := &records{lines: &from, separator: separator}
				if row.read() == nil && len(row.filled()) > 0 && !yield(row) {
					return
				}
			}
		}
	}
}

func (s headerSearch) namedHeader() (best header, ok bool) {
	for row := range s.rows() {
		if slices.ContainsFunc(row.cells, looksLikeAddress) {
			if ok && looksLikeAddress(cell(row.cells, best.fields[fieldEmail])) {
				break // the data has begun
			}
			continue
		}
		candidate := header{row.filled(), locateFields(row.filled(), s.mapped), row.separator, row.lines.number, len(row.cells)}
		identifies := candidate.fields.has(fieldEmail) || candidate.fields.has(fieldID)
		if identifies && s.mapped.missing(candidate.fields) == "" && (!ok || candidate.beats(best)) {
			best, ok = candidate, true
		}
	}
	return best, ok
}

// beats prefers the right separator, and a real header to a title such as "E-mails".
func (h header) beats(earlier header) bool {
	more := h.fields.count() - earlier.fields.count()
	if h.lastLine == earlier.lastLine {
		return more > 0 || more == 0 && h.rawWidth > earlier.rawWidth
	}
	return more > 0 && h.fields.has(fieldEmail)
}

// addressList accepts a file with no header when it starts with a lone address.
func (s headerSearch) addressList() (header, bool) {
	firstLine := 0
	for row := range s.rows() {
		cells := row.filled()
		if firstLine == 0 && matchKey(strings.Join(cells, "")) != "" {
			firstLine = row.firstLine
		}
		if row.firstLine == firstLine && len(cells) == 1 && looksLikeAddress(cells[0]) {
			headers := []string{"email"}
			fields := locateFields(headers, s.mapped)
			return header{headers, fields, row.separator, firstLine - 1, 1}, fields.has(fieldEmail) && s.mapped.missing(fields) == ""
		}
	}
	return header{}, false
}

// checkNoAddressIsLost refuses a header that would pass over people: rows above
// it, or addresses in a column that was not recognised.
func (s headerSearch) checkNoAddressIsLost(h header) error {
	_, emailChosen := s.mapped[fieldEmail]
	for row := range s.rows() {
		column := slices.IndexFunc(row.cells, looksLikeAddress)
		if row.separator != h.separator || column < 0 {
			continue
		}
		if row.firstLine < h.lastLine && column == h.fields[fieldEmail] {
			return fmt.Errorf("line %d: an address comes before the header on line %d; move the header to the top", row.firstLine, h.lastLine)
		}
		if !h.fields.has(fieldEmail) && !emailChosen && column < len(h.cells) {
			return fmt.Errorf("line %d: column %q seems to hold addresses; add --map %q, or --map email= if it does not",
				row.firstLine, h.cells[column], "email="+h.cells[column])
		}
	}
	return nil
}

func (s headerSearch) whyNoHeader() error {
	if strings.TrimSpace(strings.Join(s.top.ahead, "")) == "" {
		return errors.New("the file is empty; it needs a header such as email,name and a row for each contact")
	}
	var seen positions
	for f := range fieldCount {
		seen[f] = absent
	}
	for row := range s.rows() {
		for f, column := range locateFields(row.filled(), s.mapped) {
			seen[f] = max(seen[f], column)
		}
	}
	if missing := s.mapped.missing(seen); missing != "" {
		return fmt.Errorf("--map: the file has no column %q; spell it as the header does", missing)
	}
	return fmt.Errorf("line %d: no header with an email or id column; add one, or name the column with --map email=COLUMN", s.top.number+1)
}
