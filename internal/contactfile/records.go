package contactfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// records splits lines into cells. encoding/csv would not do: it has no limit
// on a row, and either refuses O"Brien or lets an open quote swallow the file.
type records struct {
	lines     *lines
	separator byte

	// The record last read. Both slices are reused.
	firstLine int
	cells     []string // cleaned
	rawLines  []string
	size      int
}

func (r *records) read() error {
	rest, err := r.lines.next()
	if err != nil {
		return err
	}
	r.firstLine, r.size = r.lines.number, len(rest)
	r.cells, r.rawLines = r.cells[:0], append(r.rawLines[:0], rest)
	for more := true; more; {
		var cell string
		if start := strings.TrimLeft(rest, " "); strings.HasPrefix(start, `"`) {
			if cell, rest, more, err = r.cutQuoted(start[1:]); err != nil {
				return err
			}
		} else {
			cell, rest, more = r.cut(rest)
		}
		r.cells = append(r.cells, cleanText(cell))
	}
	return nil
}

func (r *records) cut(text string) (cell, rest string, more bool) {
	if i := strings.IndexByte(text, r.separator); i >= 0 {
		return text[:i], text[i+1:], true
	}
	return text, "", false
}

func (r *records) cutQuoted(text string) (cell, rest string, more bool, err error) {
	cell, rest, err = r.unquote(text)
	if err != nil {
		return "", "", false, err
	}
	after, rest, more := r.cut(rest)
	switch after = cleanText(after); {
	case after == "":
		return cell, rest, more, nil
	case len(r.rawLines) > 1:
		return "", "", false, r.unclosedQuote()
	case after[0] == '<': // "Moreno, Ada" <ada@example.org>
		return cell + " " + after, rest, more, nil
	}
	return "", "", false, &RowError{r.firstLine, "text follows a closing quote; quote the whole value and double the quotes inside it"}
}

// unquote reads up to the closing quote, which may be on a later line.
func (r *records) unquote(text string) (cell, rest string, err error) {
	var earlier strings.Builder
	for {
		part, after, found := strings.Cut(text, `"`)
		switch {
		case !found:
			earlier.WriteString(part)
			earlier.WriteByte('\n')
			if text, err = r.continuation(); err != nil {
				return "", "", err
			}
		case strings.HasPrefix(after, `"`):
			earlier.WriteString(part)
			earlier.WriteByte('"')
			text = after[1:]
		default:
			return earlier.String() + part, after, nil
		}
	}
}

func (r *records) continuation() (string, error) {
	line, err := r.lines.next()
	if errors.Is(err, io.EOF) {
		return "", r.unclosedQuote()
	}
	if r.size += 1 + len(line); r.size > maxRowBytes {
		return "", fmt.Errorf("line %d: a quoted value runs past 64 KiB; close its quote or shorten it", r.firstLine)
	}
	r.rawLines = append(r.rawLines, line)
	return line, err
}

// unclosedQuote is not a RowError: skipping the row would skip those inside it.
func (r *records) unclosedQuote() error {
	return fmt.Errorf("line %d: a quote is not closed, and would swallow the rows below; close or remove it", r.firstLine)
}

// swallowedRows reports whether two stray quotes have made one valid record of
// several rows: one of its lines, taken alone, would be somebody else's row.
func (r *records) swallowedRows(width, addressColumn int) bool {
	if len(r.rawLines) == 1 {
		return false
	}
	_, own := splitMailbox(cell(r.cells, addressColumn))
	wholeRows := 0
	for _, line := range r.rawLines {
		cells := strings.Split(strings.ReplaceAll(line, `"`, ""), string(r.separator))
		if len(cells) < width {
			continue
		}
		wholeRows++
		if _, address := splitMailbox(cleanText(cell(cells, addressColumn))); address != own && looksLikeAddress(address) {
			return true
		}
	}
	return addressColumn == absent && wholeRows > 1
}

// filled is the record without its trailing empty cells.
func (r *records) filled() []string {
	cells := r.cells
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
