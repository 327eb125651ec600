package markup

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"notifyctl/internal/render/limit"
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

// A value's width is not known until it is filled in. So a table with values stays in the text between these
// characters, which no value can hold, for [LayOutTables]. Its first line has an r for each column that is aligned right.
const tableStart, tableEnd, rowSeparator, cellSeparator = "\x02", "\x03", "\x1e", "\x1f"

// grid is the text of a table's cells. Its first row has the headings.
type grid struct {
	rows [][]string
	// sides has an l or an r for each column.
	sides string
}

// table writes a table of data. One without a header is only layout.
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
	g := grid{rows: make([][]string, len(rows))}
	for _, heading := range rowCells(rows[0]) {
		if attribute(heading, "align") == "right" {
			g.sides += "r"
		} else {
			g.sides += "l"
		}
	}
	lines := []string{g.sides}
	for i, row := range rows {
		for _, cell := range rowCells(row) {
			g.rows[i] = append(g.rows[i], plainText(cell))
		}
		lines = append(lines, strings.Join(g.rows[i], cellSeparator))
	}
	if later := strings.Join(lines, rowSeparator); stencil.HasMarker(later) && !isIndented(table) {
		w.block(tableStart+later+tableEnd, paragraphGap)
	} else {
		w.block(g.String(), paragraphGap)
	}
}

// isIndented reports whether something is put before each of a node's lines, which needs those lines now.
func isIndented(node *html.Node) bool {
	for outer := range node.Ancestors() {
		if outer.DataAtom == atom.Li || outer.DataAtom == atom.Blockquote || outer.DataAtom == atom.Table && hasHeader(tableRows(outer)) {
			return true
		}
	}
	return false
}

// LayOutTables finishes the tables of a text part whose values are filled in.
func LayOutTables(text string) string {
	if !strings.Contains(text, tableStart) {
		return text
	}
	var out strings.Builder
	for text != "" {
		var before, table string
		before, text, _ = strings.Cut(text, tableStart)
		table, text, _ = strings.Cut(text, tableEnd)
		lines := strings.Split(table, rowSeparator)
		g := grid{sides: lines[0]}
		for _, line := range lines[1:] {
			g.rows = append(g.rows, strings.Split(line, cellSeparator))
		}
		out.WriteString(before)
		out.WriteString(g.String())
		limit.CheckSize(out.Len())
	}
	return out.String()
}

// String writes columns where those will line up, and otherwise one record a row.
func (g grid) String() string {
	if len(g.rows) == 0 {
		return ""
	}
	if widths := g.columnWidths(); widths != nil {
		return g.columns(widths)
	}
	var w textWriter
	for _, row := range g.rows[1:] {
		// Two columns are a name and its value, as in an invoice.
		if len(row) == 2 && row[0] != "" && row[1] != "" {
			w.block(indent(row[1], row[0]+": ", "  "), lineGap)
		} else {
			w.block(record(g.rows[0], row), paragraphGap)
		}
	}
	return w.out.String()
}

// columnWidths is nil when the grid cannot be written in columns.
func (g grid) columnWidths() []int {
	widths := make([]int, len(g.sides))
	for _, row := range g.rows {
		if len(row) != len(widths) {
			return nil
		}
		for i, cell := range row {
			if strings.Contains(cell, "\n") || stencil.HasMarker(cell) {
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

func (g grid) columns(widths []int) string {
	rules := make([]string, len(widths))
	for i := range widths {
		rules[i] = strings.Repeat("-", widths[i])
	}
	var lines []string
	for _, row := range slices.Concat(g.rows[:1], [][]string{rules}, g.rows[1:]) {
		padded := make([]string, len(row))
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-width(cell))
			padded[i] = cell + padding
			if g.sides[i] == 'r' {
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
