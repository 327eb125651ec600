package contactfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxRowBytes = 64 << 10

// lines reads a file's lines as valid UTF-8, and can look ahead.
type lines struct {
	scanner *bufio.Scanner
	ahead   []string
	number  int   // of the line last returned
	err     error // what follows the lines ahead
}

func newLines(r io.Reader, encodingName string) (*lines, error) {
	// UTF-8 passes untouched: its decoder would hide bad bytes behind U+FFFD.
	var decoder transform.Transformer = transform.Nop
	if encodingName != "" {
		encoding, err := htmlindex.Get(encodingName)
		if err != nil {
			return nil, fmt.Errorf("unknown encoding %q; try utf-8, windows-1252, macintosh or utf-16le", encodingName)
		}
		if encoding != unicode.UTF8 {
			decoder = encoding.NewDecoder()
		}
	}

	source := bufio.NewReader(r)
	signature, err := source.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch string(signature) {
	case "PK\x03\x04", "\xd0\xcf\x11\xe0": // .xlsx, .ods and .numbers; .xls
		return nil, errors.New("this is a workbook or a zip archive; save it as CSV, or unpack it")
	}

	scanner := bufio.NewScanner(transform.NewReader(source, unicode.BOMOverride(decoder)))
	scanner.Buffer(nil, maxRowBytes+len("\r\n"))
	scanner.Split(scanLine)
	return &lines{scanner: scanner}, nil
}

// scanLine ends a line at LF, CRLF, or the lone CR of Excel for Mac.
func scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	for i, b := range data {
		switch {
		case b > '\r':
		case b == '\r' && i+1 == len(data) && !atEOF:
			return 0, nil, nil
		case b == '\r' && i+1 < len(data) && data[i+1] == '\n':
			return i + 2, data[:i], nil
		case b == '\r' || b == '\n':
			return i + 1, data[:i], nil
		}
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

func (l *lines) next() (string, error) {
	var line string
	if len(l.ahead) > 0 {
		line, l.ahead = l.ahead[0], l.ahead[1:]
	} else if line = l.scan(); l.err != nil {
		return "", l.err
	}
	l.number++
	return line, nil
}

// preview returns a reader of the next count lines that consumes none of them.
// A copy of it reads on independently.
func (l *lines) preview(count int) lines {
	for len(l.ahead) < count && l.err == nil {
		if line := l.scan(); l.err == nil {
			l.ahead = append(l.ahead, line)
		}
	}
	return lines{ahead: l.ahead, number: l.number, err: io.EOF}
}

// skipThrough drops previewed lines up to and including the numbered one.
func (l *lines) skipThrough(number int) {
	l.ahead, l.number = l.ahead[number-l.number:], number
}

// scan returns one more line from the file, or sets l.err for good.
func (l *lines) scan() string {
	if l.err != nil {
		return ""
	}
	number := l.number + len(l.ahead) + 1
	more := l.scanner.Scan()
	line := l.scanner.Text()
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong) || len(line) > maxRowBytes:
		l.err = fmt.Errorf("line %d: longer than 64 KiB; shorten or remove its largest value", number)
	case err != nil:
		l.err = fmt.Errorf("line %d: %w", number, err)
	case !more:
		l.err = io.EOF
	case strings.IndexByte(line, 0) >= 0:
		l.err = fmt.Errorf("line %d: holds a NUL byte; save the file as CSV UTF-8, or try --encoding utf-16le", number)
	case !utf8.ValidString(line):
		l.err = fmt.Errorf("line %d: not UTF-8; save the file as CSV UTF-8, or name its encoding, as in --encoding windows-1252", number)
	}
	// Files joined with cat keep their byte-order marks; DOS ends a file with Ctrl-Z.
	return strings.TrimSuffix(strings.TrimPrefix(line, "\ufeff"), "\x1a")
}
