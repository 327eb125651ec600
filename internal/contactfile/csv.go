package contactfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const sampleBytes = 256 << 10

// excelSeparatorLine is how a file tells Excel its separator: sep=;
var excelSeparatorLine = regexp.MustCompile(`(?i)^"?sep=([\t -~])"?[,;\t ]*[\r\n]`)

// openCSV reads the top of the file under each separator, and goes on with the one that gives the best table.
func openCSV(r io.Reader, encodingName string, chosen choices) (source, table, error) {
	encoding, err := htmlindex.Get(cmp.Or(encodingName, "utf-8"))
	if err != nil {
		return nil, table{}, fmt.Errorf("unknown encoding %q; try utf-8, windows-1252, macintosh or utf-16le", encodingName)
	}
	var decoder transform.Transformer = encoding.NewDecoder()
	if encoding == unicode.UTF8 {
		decoder = transform.Nop // its decoder would hide bad bytes behind U+FFFD
	}
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(decoder)), sampleBytes)
	top, err := text.Peek(sampleBytes)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, table{}, err
	case len(bytes.TrimSpace(top)) == 0:
		return nil, table{}, errors.New("the file is empty; it needs a header such as email,name and a row for each contact")
	case bytes.HasPrefix(bytes.TrimSpace(top), []byte("BEGIN:VCARD")):
		return nil, table{}, errors.New("this is a vCard file; export the address book as CSV")
	}
	if end := bytes.LastIndexAny(top, "\r\n"); len(top) == sampleBytes && end > len(top)-maxRowBytes {
		top = top[:end] // not in the middle of a character
	}
	separators, skipped := []byte(",;\t|"), 0
	if match := excelSeparatorLine.FindSubmatch(top); match != nil {
		separators, skipped = match[1], 1
	}

	var best table
	var unreadable error
	rows := newCSVRows(text, separators[0])
	for _, separator := range separators {
		sample, err := sampleCSV(top, separator, skipped)
		unreadable = cmp.Or(unreadable, err)
		if found := findTable(sample, chosen); found.beats(best) {
			best, rows.separator = found, separator
		}
	}
	if unreadable != nil && best.addresses == 0 {
		return nil, table{}, unreadable
	}
	return rows, best, rows.skipThrough(best.header.lastLine)
}

// sampleCSV splits the top of a file into records. It skips a line with unbalanced quotes, such as a title,
// and stops at one that is not text.
func sampleCSV(top []byte, separator byte, skipped int) (sample []record, notText error) {
	rows := newCSVRows(bytes.NewReader(top), separator)
	err := rows.skipThrough(skipped)
	for err == nil && len(sample) < sampleRows {
		var row record
		if row, err = rows.next(); err == nil {
			row.cells = slices.Clone(row.cells)
			sample = append(sample, row)
		} else if rows.failure == nil && !errors.Is(err, io.EOF) && row.line < headerSearchRows {
			rows = newCSVRows(bytes.NewReader(top), separator)
			err = rows.skipThrough(row.line)
		}
	}
	return sample, rows.failure
}

// csvRows splits lines into cells. encoding/csv would not do: it has no limit on a row, and either
// refuses O"Brien or lets an open quote swallow the file.
type csvRows struct {
	lines     *bufio.Scanner
	separator byte
	line      int   // the number of the line last read
	failure   error // why that line is not text
	row       record
	size      int
}

func newCSVRows(r io.Reader, separator byte) *csvRows {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxRowBytes+len("\r\n"))
	lines.Split(scanLine)
	return &csvRows{lines: lines, separator: separator}
}

// scanLine ends a line at LF, CRLF, or the lone CR of Excel for Mac.
func scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	if end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func (r *csvRows) nextLine() (string, error) {
	more := r.lines.Scan()
	line := r.lines.Text()
	r.failure = r.lines.Err()
	switch {
	case errors.Is(r.failure, bufio.ErrTooLong) || len(line) > maxRowBytes:
		r.failure = errRowTooLong
	case r.failure != nil:
	case !more:
		return "", io.EOF
	case strings.IndexByte(line, 0) >= 0:
		r.failure = errors.New("holds a NUL byte; save the file as CSV UTF-8, or try --encoding utf-16le")
	case !utf8.ValidString(line):
		r.failure = errors.New("not UTF-8; save the file as CSV UTF-8, or name its encoding, as in --encoding windows-1252")
	}
	r.line++
	if r.failure != nil {
		r.failure = fmt.Errorf("line %d: %w", r.line, r.failure)
	}
	// Files joined with cat keep their byte-order marks; DOS ends a file with Ctrl-Z.
	return strings.TrimSuffix(strings.TrimPrefix(line, "\ufeff"), "\x1a"), r.failure
}

func (r *csvRows) close() {}

func (r *csvRows) skipThrough(line int) (err error) {
	for r.line < line && err == nil {
		_, err = r.nextLine()
	}
	return err
}

func (r *csvRows) next() (record, error) {
	rest, err := r.nextLine()
	r.row, r.size = record{line: r.line, cells: r.row.cells[:0], separator: r.separator}, len(rest)
	firstLine, separator := rest, string(r.separator)
	for more := true; more && err == nil; {
		var cell string
		if start := strings.TrimLeft(rest, " "); strings.HasPrefix(start, `"`) {
			cell, rest, more, err = r.cutQuoted(start[1:])
		} else {
			cell, rest, more = strings.Cut(rest, separator)
		}
		r.row.cells = append(r.row.cells, cleanText(cell))
	}
	r.row.lastLine = r.line
	if r.row.rawLines != nil {
		r.row.rawLines = append(r.row.rawLines, firstLine)
	}
	return r.row, err
}

// cutQuoted reads up to the closing quote, which may be on a later line, and on to the separator.
func (r *csvRows) cutQuoted(text string) (cell, rest string, more bool, err error) {
	var earlier strings.Builder
	part, after, closed := strings.Cut(text, `"`)
	for ; !closed || strings.HasPrefix(after, `"`); part, after, closed = strings.Cut(text, `"`) {
		earlier.WriteString(part)
		if closed {
			earlier.WriteByte('"')
			text = after[1:]
			continue
		}
		earlier.WriteByte('\n')
		if text, err = r.continuation(); err != nil {
			return "", "", false, err
		}
	}
	cell = earlier.String() + part
	after, rest, more = strings.Cut(after, string(r.separator))
	after = cleanText(after)
	switch {
	case after == "":
	case r.row.rawLines != nil:
		err = r.row.unclosedQuote()
	case after[0] == '<': // "Moreno, Ada" <ada@example.org>
		cell += " " + after
	default:
		err = &RowError{r.row.line, "text follows a closing quote; quote the whole value and double the quotes inside it"}
	}
	return cell, rest, more, err
}

func (r *csvRows) continuation() (string, error) {
	line, err := r.nextLine()
	if errors.Is(err, io.EOF) {
		return "", r.row.unclosedQuote()
	}
	r.size += 1 + len(line)
	if r.size > maxRowBytes {
		return "", fmt.Errorf("line %d: a quoted value runs past 64 KiB; close its quote or shorten it", r.row.line)
	}
	r.row.rawLines = append(r.row.rawLines, line)
	return line, err
}

// unclosedQuote stops the whole import. As a RowError it could be skipped, and with it all the rows inside the quote.
func (r record) unclosedQuote() error {
	return fmt.Errorf("line %d: a quote is not closed, and would swallow the rows below; close or remove it", r.line)
}

// swallowedRows reports whether two stray quotes have made one valid record of several rows: one of
// its lines, taken alone, would be somebody else's row.
func (r record) swallowedRows(width, addressColumn int) bool {
	wholeRows := 0
	for _, line := range r.rawLines {
		cells := strings.Split(strings.ReplaceAll(line, `"`, ""), string(r.separator))
		if len(cells) < width {
			continue
		}
		wholeRows++
		if address := cleanText(cell(cells, addressColumn)); address != cell(r.cells, addressColumn) && looksLikeAddress(address) {
			return true
		}
	}
	return addressColumn == absent && wholeRows > 1
}
