package markup

import (
	"bufio"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"
	extensionast "github.com/yuin/goldmark/extension/ast"
	goldmarkhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"notifyctl/internal/printable"
	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/link"
)

// treeBuilder turns goldmark's tree into HTML's. No text passes through an HTML parser, so none can become a tag.
type treeBuilder struct {
	// text and source are the same, so that a node can share the one and goldmark can read the other.
	text   string
	source []byte
	meter  *limit.Meter
	inLink bool
}

var plainTags = map[ast.NodeKind]atom.Atom{
	ast.KindParagraph: atom.P, ast.KindBlockquote: atom.Blockquote, ast.KindListItem: atom.Li, ast.KindThematicBreak: atom.Hr,
	ast.KindCodeSpan: atom.Code, extensionast.KindStrikethrough: atom.Del,
	extensionast.KindTableHeader: atom.Tr, extensionast.KindTableRow: atom.Tr,
}

func (b treeBuilder) addChildren(parent *html.Node, from ast.Node, depth int) {
	if depth > limit.MaxUntrustedNesting {
		limit.Abort(limit.ErrTooIntricate)
	}
	for node := from.FirstChild(); node != nil; node = node.NextSibling() {
		b.add(parent, node, depth)
	}
}

func (b treeBuilder) add(parent *html.Node, node ast.Node, depth int) {
	switch node := node.(type) {
	case *ast.Text:
		b.addWords(parent, node)
		return
	case *ast.CodeBlock, *ast.FencedCodeBlock:
		addText(addElement(parent, atom.Pre), string(node.Lines().Value(b.source)))
		return
	case *ast.AutoLink:
		target := string(node.URL(b.source))
		if node.AutoLinkType == ast.AutoLinkEmail {
			target = "mailto:" + target
		}
		addText(b.addLink(parent, target), string(node.Label(b.source)))
		return
	case *ast.Link:
		parent, b.inLink = b.addLink(parent, unescape(string(node.Destination))), true
	case *ast.Image:
		// An image would tell its author when and where the mail was read, so it becomes a link.
		parent, b.inLink = b.addLink(parent, unescape(string(node.Destination))), true
	default:
		parent = addContainer(parent, node)
	}
	if parent.DataAtom == atom.A && !node.HasChildren() {
		addText(parent, attribute(parent, "href"))
	}
	b.addChildren(parent, node, depth+1)
}

// addContainer adds the element for a node, if it has one, and returns where the node's children go.
func addContainer(parent *html.Node, node ast.Node) *html.Node {
	switch node := node.(type) {
	case *ast.Heading:
		return addElement(parent, headingTags[node.Level-1])
	case *ast.Emphasis:
		return addElement(parent, [...]atom.Atom{atom.Em, atom.Strong}[node.Level-1])
	case *ast.List:
		if node.IsOrdered() {
			return addElement(parent, atom.Ol, html.Attribute{Key: "start", Val: strconv.Itoa(node.Start)})
		}
		return addElement(parent, atom.Ul)
	case *extensionast.Table:
		return addElement(addElement(parent, atom.Table), atom.Tbody)
	case *extensionast.TableCell:
		tag := atom.Td
		if node.Parent().Kind() == extensionast.KindTableHeader {
			tag = atom.Th
		}
		if node.Alignment == extensionast.AlignNone {
			return addElement(parent, tag)
		}
		return addElement(parent, tag, html.Attribute{Key: "align", Val: node.Alignment.String()})
	}
	if tag, ok := plainTags[node.Kind()]; ok {
		return addElement(parent, tag)
	}
	return parent
}

// addWords keeps every line end, as people expect of a comment.
func (b treeBuilder) addWords(parent *html.Node, words *ast.Text) {
	written := b.text[words.Segment.Start:words.Segment.Stop]
	if !words.IsRaw() {
		written = unescape(written)
	}
	addText(parent, written)
	if words.SoftLineBreak() || words.HardLineBreak() {
		addElement(parent, atom.Br)
	}
}

// addLink returns where the link's label goes. A link that is not allowed leaves only its label.
func (b treeBuilder) addLink(parent *html.Node, target string) *html.Node {
	// Many short references can repeat one long address.
	b.meter.Spend(workPerByte * len(target))
	target = link.Encode(target)
	if b.inLink || !link.IsWeb(target) && !HasPrefixFold(target, "mailto:") {
		return parent
	}
	return addElement(parent, atom.A, html.Attribute{Key: "href", Val: target})
}

func addElement(parent *html.Node, tag atom.Atom, attributes ...html.Attribute) *html.Node {
	child := element(tag, attributes...)
	parent.AppendChild(child)
	return child
}

func addText(parent *html.Node, text string) {
	if text != "" {
		parent.AppendChild(&html.Node{Type: html.TextNode, Data: text})
	}
}

// unescape resolves Markdown's backslashes and entities, which goldmark does only while it writes HTML.
func unescape(written string) string {
	if !strings.Contains(written, `\`) && !strings.Contains(written, "&") {
		return written
	}
	var escaped strings.Builder
	buffered := bufio.NewWriterSize(&escaped, len(written))
	goldmarkhtml.DefaultWriter.Write(buffered, []byte(written))
	buffered.Flush()
	return printable.Line(html.UnescapeString(escaped.String()))
}
