package markup

import (
	"slices"
	"strings"

	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	goldmarkhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/stencil"
)

// Markdown converts a body in Markdown. hardBreaks has the offsets of the line ends that must stay line ends.
// Both parts come from one HTML tree, so they agree on what is a link and where a line ends.
func Markdown(source []byte, hardBreaks map[int]bool, m *limit.Meter) (Parts, error) {
	root, err := parseMarkdown(source, hardBreaks, m)
	if err != nil {
		return Parts{}, err
	}
	if err := assignRoles(root, surroundings{}); err != nil {
		return Parts{}, err
	}
	converted := Parts{Text: plainText(root), OwnColors: hasOwnColors(root)}

	makeRoomForBlocks(root)
	applyStyles(root, IsRightToLeft(stencil.ReplaceMarkers(converted.Text, "")), stencil.ColorMarker(stencil.LinkColor))
	anchorHeadings(root)
	var page boundedBuffer
	if err := html.Render(&page, root); err != nil {
		return Parts{}, err
	}
	converted.HTML = foldLines(page.text.String())
	return converted, nil
}

// makeRoomForBlocks turns a paragraph with a formatted value into a <div>, since a <p> cannot hold the value's paragraphs.
func makeRoomForBlocks(root *html.Node) {
	for node := range root.Descendants() {
		if node.DataAtom == atom.P && stencil.HasRole(rawText(node), stencil.Formatted) {
			node.DataAtom, node.Data = atom.Div, atom.Div.String()
			addStyle(node, "margin:16px 0")
		}
	}
}

func parseMarkdown(source []byte, hardBreaks map[int]bool, m *limit.Meter) (*html.Node, error) {
	document := newParser(m, syntax{htmlAndFootnotes: true, bareLinks: true}).Parse(text.NewReader(source))
	keepHardBreaks(document, source, hardBreaks)
	var converted boundedBuffer
	if err := markdownRenderer.Render(&converted, source, document); err != nil {
		return nil, err
	}
	page := converted.text.String()
	if strings.Contains(string(source), "<") {
		page = anyOfficeTag.ReplaceAllString(page, "")
		if err := checkTags(page); err != nil {
			return nil, err
		}
		checkTagCount(page)
	}
	nodes, err := html.ParseFragment(strings.NewReader(page), element(atom.Div))
	root := &html.Node{Type: html.DocumentNode}
	for _, node := range nodes {
		root.AppendChild(node)
	}
	return root, err
}

// syntax is what a parser knows besides Markdown's own marks, tables and strikethrough.
type syntax struct{ htmlAndFootnotes, bareLinks bool }

// newParser builds goldmark's default parser from metered steps.
func newParser(m *limit.Meter, knows syntax) parser.Parser {
	open := &openHTML{}
	blocks := []parser.BlockParser{
		parser.NewSetextHeadingParser(),
		parser.NewThematicBreakParser(),
		parser.NewListParser(),
		parser.NewListItemParser(),
		indentedCode{parser.NewCodeBlockParser(), open},
		parser.NewATXHeadingParser(),
		parser.NewFencedCodeBlockParser(),
		parser.NewBlockquoteParser(),
	}
	inlines := []parser.InlineParser{parser.NewCodeSpanParser(), parser.NewAutoLinkParser()}
	if knows.htmlAndFootnotes {
		blocks = append(blocks, htmlBlocks{indentable{parser.NewHTMLBlockParser(), open}}, extension.NewFootnoteBlockParser())
		inlines = slices.Concat([]parser.InlineParser{officeTags{}}, inlines)
		inlines = append(inlines, extension.NewFootnoteParser(), parser.NewRawHTMLParser())
	}
	blocks = append(blocks, indentable{parser.NewParagraphParser(), open})
	inlines = append(inlines,
		parser.NewLinkParser(),
		spacelessEmphasis{parser.NewEmphasisParser()},
		spacelessEmphasis{doubleTilde{extension.NewStrikethroughParser()}})
	if knows.bareLinks {
		inlines = append(inlines,
			extension.NewLinkifyParser(extension.WithLinkifyURLRegexp(leadingWebURL), extension.WithLinkifyWWWRegexp(leadingWWW)))
	}

	built := parser.NewParser(
		parser.WithParagraphTransformers(
			util.Prioritized(meteredParagraphs{parser.LinkReferenceParagraphTransformer, m}, 0),
			util.Prioritized(extension.NewTableParagraphTransformer(), 1)),
		parser.WithASTTransformers(
			util.Prioritized(extension.NewTableASTTransformer(), 0),
			util.Prioritized(extension.NewFootnoteASTTransformer(), 1)))
	for priority, block := range blocks {
		built.AddOptions(parser.WithBlockParsers(util.Prioritized(meteredBlocks{block, m}, priority)))
	}
	for priority, inline := range inlines {
		built.AddOptions(parser.WithInlineParsers(util.Prioritized(meteredInlines{inline, m}, priority)))
	}
	return built
}

var markdownRenderer = renderer.NewRenderer(renderer.WithNodeRenderers(
	// The author's HTML passes through here, for checkTags and assignRoles to judge.
	util.Prioritized(goldmarkhtml.NewRenderer(
		goldmarkhtml.WithUnsafe(), goldmarkhtml.WithEastAsianLineBreaks(goldmarkhtml.EastAsianLineBreaksSimple)), 1),
	util.Prioritized(extension.NewTableHTMLRenderer(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), 0),
	util.Prioritized(extension.NewStrikethroughHTMLRenderer(), 0),
	util.Prioritized(extension.NewFootnoteHTMLRenderer(), 1),
	util.Prioritized(noBacklinks{}, 0),
))
