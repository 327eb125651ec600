package markup

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"notifyctl/internal/render/stencil"
)

const (
	// maxTableWidth is what a plain-text reader shows without wrapping.
	maxTableWidth = 76
	columnGap     = "  "
)

func tableRows(table *html.Node) []*html.Node {
	var rows []*html.Node
	for section := range table.ChildNodes() {
		for row := range section.ChildNodes() {
			if row.DataAtom == atom.Tr {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

func rowCells(row *html.Node) []*html.Node {
	return slices.DeleteFunc(slices.Collect(row.ChildNodes()), func(node *html.Node) bool {
		return node.DataAtom != atom.Td && node.DataAtom != atom.Th
	})
}

func hasHeader(rows []*html.Node) bool {
	if len(rows) == 0 {
		return false
	}
	cells := rowCells(rows[0])
	return len(cells) > 0 && !slices.ContainsFunc(cells, func(cell *html.Node) bool { return cell.DataAtom != atom.Th })
}

// table writes data in columns where those will line up, and otherwise as one
// "heading: value" record a row. A table without a header is only layout.
func (w *textWriter) table(table *html.Node) {
	rows := tableRows(table)
	if !hasHeader(rows) || len(rows) == 1 {
		w.separated(table, paragraphGap)
		return
	}
	for child := range table.ChildNodes() {
		if child.DataAtom == atom.Caption {
			w.separated(child, paragraphGap)
		}
	}
	grid := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range rowCells(row) {
			grid[i] = append(grid[i], plainText(cell))
		}
	}
	if widths := columnWidths(grid); widths != nil {
		w.block(columns(grid, widths, rowCells(rows[0])), paragraphGap)
		return
	}
	for _, row := range grid[1:] {
		w.block(record(grid[0], row), paragraphGap)
	}
}

// columnWidths is nil when the grid cannot be written in columns. A value's width
// is not known yet, so it may stand only in the last one.
func columnWidths(grid [][]string) []int {
	widths := make([]int, len(grid[0]))
	for _, row := range grid {
		if len(row) != len(widths) {
			return nil
		}
		for i, cell := range row {
			if strings.Contains(cell, "\n") || stencil.HasMarker(cell) && i < len(row)-1 {
				return nil
			}
			widths[i] = max(widths[i], width(cell))
		}
	}
	total := len(columnGap) * (len(widths) - 1)
	for _, columns := range widths {
		total += columns
	}
	if total > maxTableWidth {
		return nil
	}
	return widths
}

func columns(grid [][]string, widths []int, headings []*html.Node) string {
	rules := make([]string, len(widths))
	alignRight := make([]bool, len(widths))
	for i := range widths {
		rules[i] = strings.Repeat("-", widths[i])
		alignRight[i] = attribute(headings[i], "align") == "right" &&
			!slices.ContainsFunc(grid, func(row []string) bool { return stencil.HasMarker(row[i]) })
	}
	var lines []string
	for _, row := range slices.Concat(grid[:1], [][]string{rules}, grid[1:]) {
		padded := make([]string, len(row))
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-width(cell))
			padded[i] = cell + padding
			if alignRight[i] {
				padded[i] = padding + cell
			}
		}
		lines = append(lines, strings.TrimRight(strings.Join(padded, columnGap), " "))
	}
	return strings.Join(lines, "\n")
}

func record(headings, row []string) string {
	var lines []string
	for i, cell := range row {
		switch {
		case cell == "":
		case i < len(headings) && headings[i] != "":
			lines = append(lines, indent(cell, headings[i]+": ", "  "))
		default:
			lines = append(lines, cell)
		}
	}
	return strings.Join(lines, "\n")
}

// width counts the columns that text takes. It skips uniseg's slow tables for ASCII.
func width(text string) int {
	if strings.ContainsFunc(text, func(r rune) bool { return r > '~' }) {
		return uniseg.StringWidth(text)
	}
	return len(text)
}
