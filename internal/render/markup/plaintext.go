package markup

import (
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/stencil"
)

// Gaps between two pieces of text. Where several are asked for, the widest wins.
const (
	noGap = iota
	spaceGap
	lineGap
	paragraphGap
)

// textWriter writes an HTML tree as plain text.
type textWriter struct {
	out strings.Builder
	gap int
}

func plainText(parent *html.Node) string {
	var w textWriter
	w.children(parent)
	return w.out.String()
}

func (w *textWriter) separate(gap int) { w.gap = max(w.gap, gap) }

func (w *textWriter) write(text string) {
	if text == "" {
		return
	}
	if w.out.Len() > 0 {
		w.out.WriteString([...]string{"", " ", "\n", "\n\n"}[w.gap])
	}
	w.gap = noGap
	limit.CheckSize(w.out.Len() + len(text))
	w.out.WriteString(text)
}

func (w *textWriter) block(text string, gap int) {
	w.separate(gap)
	w.write(text)
	w.separate(gap)
}

func (w *textWriter) children(parent *html.Node) {
	for node := range parent.ChildNodes() {
		if node.Type == html.TextNode {
			w.words(node.Data)
		} else if node.Type == html.ElementNode && !isHidden(node) {
			w.element(node)
		}
	}
}

func (w *textWriter) separated(parent *html.Node, gap int) {
	w.separate(gap)
	w.children(parent)
	w.separate(gap)
}

func (w *textWriter) words(text string) {
	// Designers hold cells open with spaces that do not collapse.
	if text != "" && strings.Trim(text, " \n\t\u00a0\u2007\u200a\u200b\u200c\u034f\ufeff") == "" {
		text = " "
	}
	start := 0
	for i := range len(text) {
		// One space between two words is copied with them.
		if isSpace(text[i]) && (text[i] != ' ' || i == start || i == len(text)-1 || isSpace(text[i+1])) {
			w.write(text[start:i])
			start = i + 1
			w.separate(spaceGap)
		}
	}
	w.write(text[start:])
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func (w *textWriter) element(node *html.Node) {
	switch node.DataAtom {
	case atom.Head, atom.Script, atom.Style, atom.Template, atom.Title:
	case atom.Br:
		w.gap = min(max(w.gap+1, lineGap), paragraphGap)
	case atom.Hr:
		w.block(strings.Repeat("-", 24), paragraphGap)
	case atom.A:
		w.link(node)
	case atom.Img:
		w.words(attribute(node, "alt"))
	case atom.Del, atom.S, atom.Strike:
		// Unmarked, a struck-out price would read as the real one.
		w.write("~" + plainText(node) + "~")
	case atom.Pre:
		w.block(indent(strings.Trim(rawText(node), "\n"), "    ", "    "), paragraphGap)
	case atom.Blockquote:
		w.block(indent(plainText(node), "> ", "> "), paragraphGap)
	case atom.Ul, atom.Ol:
		w.list(node)
	case atom.Table:
		w.table(node)
	case atom.P, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6, atom.Dl, atom.Figure:
		w.separated(node, paragraphGap)
	case atom.Div, atom.Center, atom.Li, atom.Tr, atom.Dt, atom.Dd, atom.Caption, atom.Figcaption,
		atom.Section, atom.Article, atom.Header, atom.Footer, atom.Main, atom.Address:
		w.separated(node, lineGap)
	case atom.Td, atom.Th:
		w.separated(node, spaceGap)
	default:
		w.children(node)
	}
}

func (w *textWriter) link(anchor *html.Node) {
	if attribute(anchor, "role") == "doc-noteref" {
		w.write("[" + rawText(anchor) + "]")
		return
	}
	start := w.out.Len()
	w.children(anchor)
	label, target := strings.TrimSpace(w.out.String()[start:]), strings.TrimSpace(attribute(anchor, "href"))
	switch {
	case target == "" || strings.HasPrefix(target, "#") || spellsOut(label, target):
	case label == "":
		w.block(target, spaceGap)
	case isButton(anchor):
		w.out.WriteString(": " + target)
	default:
		w.out.WriteString(" (" + target + ")")
	}
}

// spellsOut reports whether label already tells the reader the whole target.
func spellsOut(label, target string) bool {
	isAddress := HasPrefixFold(target, "mailto:") && !strings.Contains(target, "?")
	isOneValue := stencil.HasMarker(target) && stencil.LeadingMarker(target) == target
	if isAddress || isOneValue {
		target = stencil.WithRole(target, stencil.Text)
		label = stencil.WithRole(label, stencil.Text)
	}
	decoded, _ := url.PathUnescape(target)
	return label != "" && (label == target || label == decoded || "mailto:"+label == target || "http://"+label == target)
}

func (w *textWriter) list(list *html.Node) {
	gap := paragraphGap
	if list.Parent.DataAtom == atom.Li {
		gap = lineGap
	}
	number, err := strconv.Atoi(attribute(list, "start"))
	if err != nil {
		number = 1
	}
	w.separate(gap)
	for item := range list.ChildNodes() {
		bullet := "- "
		switch {
		case item.Type == html.TextNode:
			w.words(item.Data)
			continue
		case item.DataAtom != atom.Li:
			w.element(item)
			continue
		case list.DataAtom == atom.Ol:
			bullet = strconv.Itoa(number) + ". "
			number++
		}
		w.block(indent(plainText(item), bullet, strings.Repeat(" ", len(bullet))), lineGap)
	}
	w.separate(gap)
}

func indent(text, first, rest string) string {
	var out strings.Builder
	prefix := first
	for line := range strings.Lines(text) {
		if line == "\n" {
			prefix = strings.TrimRight(prefix, " ")
		}
		out.WriteString(prefix + line)
		limit.CheckSize(out.Len())
		prefix = rest
	}
	return out.String()
}
