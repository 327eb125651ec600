package markup

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"notifyctl/internal/render/stencil"
)

// Styles are inline because many mail clients drop style sheets, and few because
// each is repeated on every element of every mail.
const (
	monospace = "font-family:Menlo,Consolas,monospace;font-size:14px;"
	rule      = "1px solid #d9dde3"
)

// ButtonStyle is the CSS of a link that looks like a button.
// It pads with a border, which Outlook for Windows draws around a link while it ignores padding.
func ButtonStyle(fill, onFill string) string {
	return "display:inline-block;margin:8px 0;background:" + fill + ";border:solid " + fill + ";border-width:11px 24px;border-radius:6px;" +
		"color:" + onFill + ";font-weight:600;text-decoration:none;overflow-wrap:anywhere"
}

func isButton(anchor *html.Node) bool {
	return anchor.DataAtom == atom.A && strings.EqualFold(attribute(anchor, "title"), "button")
}

// styleOf returns an element's CSS. side is where lines start: left or right.
func styleOf(node *html.Node, side, linkColor string) string {
	switch node.DataAtom {
	case atom.H1:
		return "margin:20px 0 12px;font-size:26px;line-height:1.25"
	case atom.H2:
		return "margin:28px 0 8px;font-size:20px;line-height:1.3"
	case atom.H3, atom.H4, atom.H5, atom.H6:
		return "margin:24px 0 8px;font-size:16px"
	case atom.A:
		return "color:" + linkColor
	case atom.Ul, atom.Ol:
		return "padding-" + side + ":24px"
	case atom.Blockquote:
		return "margin:16px 0;padding:0 16px;border-" + side + ":3px solid #d9dde3;color:#555d68"
	case atom.Pre:
		return monospace + "padding:12px;background:#f4f5f7;white-space:pre-wrap"
	case atom.Code:
		return monospace + "background:#f4f5f7"
	case atom.Hr:
		return "margin:24px 0;border:0;border-top:" + rule
	case atom.Img:
		return "max-width:100%;height:auto;border:0"
	default:
		return ""
	}
}

func hasOwnColors(root *html.Node) bool {
	for node := range root.Descendants() {
		style := strings.ToLower(attribute(node, "style"))
		inAttribute := attribute(node, "color") != "" || attribute(node, "bgcolor") != ""
		if inAttribute || strings.Contains(style, "color") || strings.Contains(style, "background") {
			return true
		}
	}
	return false
}

func applyStyles(root *html.Node, rightToLeft bool, linkColor string) {
	side := "left"
	if rightToLeft {
		side = "right"
	}
	// A table gets a new parent, which must wait until the walk is over.
	var tables []*html.Node
	for node := range root.Descendants() {
		if isButton(node) {
			styleButton(node)
			continue
		}
		addStyle(node, styleOf(node, side, linkColor))
		// A table without a header is the author's own layout, such as a button.
		if node.DataAtom == atom.Table && hasHeader(tableRows(node)) {
			tables = append(tables, node)
		}
	}
	for _, table := range tables {
		styleTable(table, side)
	}
}

func styleButton(anchor *html.Node) {
	anchor.Attr = slices.DeleteFunc(anchor.Attr, func(a html.Attribute) bool { return a.Key == "title" })
	setDefault(anchor, "class", "b")
	addStyle(anchor, ButtonStyle(stencil.ColorMarker(stencil.FillColor), stencil.ColorMarker(stencil.OnFillColor)))
}

func styleTable(table *html.Node, side string) {
	addStyle(table, "border-collapse:collapse")
	setDefault(table, "width", "100%")
	setDefault(table, "cellpadding", "8")
	rows := tableRows(table)
	for _, heading := range rowCells(rows[0]) {
		setDefault(heading, "align", side)
	}
	for _, row := range rows {
		addStyle(row, "border-bottom:"+rule)
		// A word that is wider than this wraps, where it would push the next column off a phone's screen.
		widest := "max-width:44vw"
		for _, cell := range rowCells(row) {
			addStyle(cell, widest)
			widest = "max-width:36vw"
		}
	}
	// On a phone a wide table scrolls by itself, so that the rest of the mail is not shrunk to fit it.
	scroller := element(atom.Div, html.Attribute{Key: "style", Val: "margin:16px 0;overflow-x:auto"})
	table.Parent.InsertBefore(scroller, table)
	table.Parent.RemoveChild(table)
	scroller.AppendChild(table)
}

// addStyle puts style before the author's own style, which therefore wins.
func addStyle(node *html.Node, style string) {
	if style == "" {
		return
	}
	for i, a := range node.Attr {
		if a.Key == "style" {
			node.Attr[i].Val = style + ";" + a.Val
			return
		}
	}
	node.Attr = append(node.Attr, html.Attribute{Key: "style", Val: style})
}

// foldWidth leaves room for values within SMTP's 998 bytes a line, beyond which
// a part must be re-encoded.
const foldWidth = 700

// foldLines breaks long lines of HTML at spaces, except where that would show.
func foldLines(page string) string {
	var out strings.Builder
	out.Grow(len(page))
	openPre := 0
	for line := range strings.Lines(page) {
		openPre += strings.Count(line, "<pre")
		for rest := line; rest != ""; {
			head := rest
			rest = ""
			if openPre == 0 {
				head, rest = CutLongLine(head)
			}
			out.WriteString(head)
			if rest != "" {
				out.WriteByte('\n')
			}
		}
		openPre -= strings.Count(line, "</pre>")
	}
	return out.String()
}

// CutLongLine cuts line at the space nearest to foldWidth, if it is longer and has one.
func CutLongLine(line string) (head, rest string) {
	if len(line) <= foldWidth {
		return line, ""
	}
	space := strings.LastIndexByte(line[:foldWidth], ' ')
	if space < 0 {
		space = strings.IndexByte(line, ' ')
	}
	if space < 0 {
		return line, ""
	}
	return line[:space], line[space+1:]
}

var headingTags = []atom.Atom{atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6}

// anchorHeadings gives a heading that a link points to the name that GitHub would, in any script.
// It gets an anchor as well as an id, since Gmail drops ids.
func anchorHeadings(root *html.Node) {
	wanted := map[string]string{}
	var headings []*html.Node
	for node := range root.Descendants() {
		if fragment, ok := strings.CutPrefix(attribute(node, "href"), "#"); ok {
			name, _ := url.PathUnescape(fragment)
			wanted[slug(name)] = name
		}
		if slices.Contains(headingTags, node.DataAtom) {
			headings = append(headings, node)
		}
	}
	if len(wanted) == 0 {
		return
	}
	earlier := map[string]int{}
	for _, heading := range headings {
		title := slug(stencil.ReplaceMarkers(rawText(heading), ""))
		numbered := title
		if earlier[title] > 0 {
			numbered += "-" + strconv.Itoa(earlier[title])
		}
		earlier[title]++
		if name := wanted[numbered]; name != "" && !stencil.HasMarker(name) {
			setDefault(heading, "id", name)
			heading.InsertBefore(element(atom.A, html.Attribute{Key: "name", Val: name}), heading.FirstChild)
		}
	}
}

// slug keeps the words of a title, so that tools which differ about punctuation agree.
func slug(title string) string {
	words := strings.FieldsFunc(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark, unicode.White_Space) || r == '-' {
			return unicode.ToLower(r)
		}
		return -1
	}, title), func(r rune) bool { return r == '-' || unicode.IsSpace(r) })
	return strings.Join(words, "-")
}
