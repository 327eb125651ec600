package markup

import (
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

	applyStyles(root, IsRightToLeft(stencil.ReplaceMarkers(converted.Text, "")))
	anchorHeadings(root)
	var page boundedBuffer
	if err := html.Render(&page, root); err != nil {
		return Parts{}, err
	}
	converted.HTML = foldLines(page.text.String())
	return converted, nil
}

func parseMarkdown(source []byte, hardBreaks map[int]bool, m *limit.Meter) (*html.Node, error) {
	document := newParser(m).Parse(text.NewReader(source))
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

// newParser builds goldmark's default parser from metered steps, and adds tables, footnotes, strikethrough and bare links.
func newParser(m *limit.Meter) parser.Parser {
	open := &openHTML{}
	var blocks, inlines []util.PrioritizedValue
	for priority, block := range []parser.BlockParser{
		parser.NewSetextHeadingParser(),
		parser.NewThematicBreakParser(),
		parser.NewListParser(),
		parser.NewListItemParser(),
		indentedCode{parser.NewCodeBlockParser(), open},
		parser.NewATXHeadingParser(),
		parser.NewFencedCodeBlockParser(),
		parser.NewBlockquoteParser(),
		htmlBlocks{indentable{parser.NewHTMLBlockParser(), open}},
		extension.NewFootnoteBlockParser(),
		indentable{parser.NewParagraphParser(), open},
	} {
		blocks = append(blocks, util.Prioritized(meteredBlocks{block, m}, priority))
	}
	for priority, inline := range []parser.InlineParser{
		parser.NewCodeSpanParser(),
		extension.NewFootnoteParser(),
		parser.NewLinkParser(),
		officeTags{},
		parser.NewAutoLinkParser(),
		parser.NewRawHTMLParser(),
		spacelessEmphasis{parser.NewEmphasisParser()},
		spacelessEmphasis{doubleTilde{extension.NewStrikethroughParser()}},
		extension.NewLinkifyParser(extension.WithLinkifyURLRegexp(leadingWebURL), extension.WithLinkifyWWWRegexp(leadingWWW)),
	} {
		inlines = append(inlines, util.Prioritized(meteredInlines{inline, m}, priority))
	}
	return parser.NewParser(
		parser.WithBlockParsers(blocks...),
		parser.WithInlineParsers(inlines...),
		parser.WithParagraphTransformers(
			util.Prioritized(meteredParagraphs{parser.LinkReferenceParagraphTransformer, m}, 0),
			util.Prioritized(extension.NewTableParagraphTransformer(), 1)),
		parser.WithASTTransformers(
			util.Prioritized(extension.NewTableASTTransformer(), 0),
			util.Prioritized(extension.NewFootnoteASTTransformer(), 1)))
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
