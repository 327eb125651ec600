package contactfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/xuri/excelize/v2"
)

const (
	maxWorkbookBytes, maxUnpackedBytes = 128 << 20, 1 << 30
	// A larger sheet or string table is unpacked to a temporary file, and streamed from there.
	maxPartInMemory = 2 << 20
)

// sheetRows streams one sheet's cells as the spreadsheet shows them.
type sheetRows struct {
	book  *excelize.File
	rows  *excelize.Rows
	ahead []record
	line  int
}

func isWorkbook(file *bufio.Reader) bool {
	const xlsxOrODS, xls = "PK\x03\x04", "\xd0\xcf\x11\xe0"
	signature, _ := file.Peek(4)
	return string(signature) == xlsxOrODS || string(signature) == xls
}

// openWorkbook finds the first visible sheet with addresses, or else the first with a known header.
func openWorkbook(r io.Reader, encodingName string, chosen choices) (source, table, error) {
	if encodingName != "" {
		return nil, table{}, errors.New("a workbook has no encoding to name; leave out --encoding")
	}
	limited := &io.LimitedReader{R: r, N: maxWorkbookBytes}
	book, err := excelize.OpenReader(limited, excelize.Options{
		UnzipSizeLimit: maxUnpackedBytes, UnzipXMLSizeLimit: maxPartInMemory, ShortDatePattern: "yyyy-mm-dd",
	})
	if limited.N == 0 {
		return nil, table{}, errors.New("the workbook is larger than 128 MiB; save it as CSV")
	} else if err != nil || book.SheetCount == 0 {
		return nil, table{}, fmt.Errorf("not a workbook that can be read (%w); save it as .xlsx without a password, or as CSV",
			cmp.Or(err, errors.New("it has no sheets")))
	}
	best, bestTable := &sheetRows{book: book}, table{}
	for _, name := range book.GetSheetList() {
		if visible, _ := book.GetSheetVisible(name); !visible || bestTable.addresses > 0 {
			continue
		}
		sheet, sample, err := sampleSheet(book, name)
		if err != nil {
			return nil, table{}, errors.Join(fmt.Errorf("sheet %q: %w", name, err), book.Close())
		}
		found := findTable(sample, chosen)
		if found.addresses > 0 || found.known > 0 && bestTable.sheet == "" {
			found.sheet, sheet.ahead = name, found.below
			best, bestTable = sheet, found
		}
	}
	return best, bestTable, nil
}

func sampleSheet(book *excelize.File, name string) (sheet *sheetRows, sample []record, err error) {
	sheet = &sheetRows{book: book}
	sheet.rows, err = book.Rows(name)
	for err == nil && len(sample) < sampleRows {
		var row record
		if row, err = sheet.next(); err == nil {
			sample = append(sample, row)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return sheet, sample, err
}

func (s *sheetRows) close() { s.book.Close() }

func (s *sheetRows) next() (row record, err error) {
	if len(s.ahead) > 0 {
		row, s.ahead = s.ahead[0], s.ahead[1:]
		return row, nil
	}
	if !s.rows.Next() {
		return row, cmp.Or(s.rows.Error(), io.EOF)
	}
	s.line++
	row = record{line: s.line, lastLine: s.line}
	row.cells, err = s.rows.Columns()
	size := 0
	for i, text := range row.cells {
		row.cells[i] = cleanText(text)
		size += len(text)
	}
	if size > maxRowBytes {
		err = fmt.Errorf("line %d: %w", s.line, errRowTooLong)
	}
	return row, err
}
