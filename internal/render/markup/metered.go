package markup

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"notifyctl/internal/render/limit"
)

// This file wraps each step of goldmark's parser, so that it stops at the limits.

type meteredBlocks struct {
	parser.BlockParser
	meter *limit.Meter
}

func (p meteredBlocks) Open(parent ast.Node, reader text.Reader, context parser.Context) (ast.Node, parser.State) {
	p.meter.Tick()
	node, state := p.BlockParser.Open(parent, reader, context)
	if node != nil {
		p.meter.Count(1)
	}
	// A list and its item are two blocks.
	if len(context.OpenedBlocks()) > 2*limit.MaxNesting {
		limit.Abort(limit.ErrTooIntricate)
	}
	return node, state
}

func (p meteredBlocks) Continue(node ast.Node, reader text.Reader, context parser.Context) parser.State {
	p.meter.Tick()
	return p.BlockParser.Continue(node, reader, context)
}

type meteredInlines struct {
	parser.InlineParser
	meter *limit.Meter
}

func (p meteredInlines) Parse(parent ast.Node, block text.Reader, context parser.Context) ast.Node {
	p.meter.Tick()
	// From a mark such as [ or `, the parser may search the rest of the paragraph for the closing one.
	if _, position := block.Position(); util.IsPunct(block.Peek()) {
		lines := parent.Lines()
		p.meter.Spend(lines.At(lines.Len()-1).Stop - position.Start)
	}
	node := p.InlineParser.Parse(parent, block, context)
	if node != nil {
		p.meter.Count(1)
	}
	if mark, ok := node.(*parser.Delimiter); ok {
		mark.Processor = meteredMarks{mark.Processor, p.meter}
	}
	return node
}

func (p meteredInlines) CloseBlock(parent ast.Node, block text.Reader, context parser.Context) {
	if closer, ok := p.InlineParser.(parser.CloseBlocker); ok {
		closer.CloseBlock(parent, block, context)
	}
}

type meteredMarks struct {
	parser.DelimiterProcessor
	meter *limit.Meter
}

func (p meteredMarks) CanOpenCloser(opener, closer *parser.Delimiter) bool {
	p.meter.Tick()
	return p.DelimiterProcessor.CanOpenCloser(opener, closer)
}

// meteredParagraphs counts a paragraph's lines, and the cells that it would have as a table, in which short rows are padded.
type meteredParagraphs struct {
	parser.ParagraphTransformer
	meter *limit.Meter
}

func (p meteredParagraphs) Transform(node *ast.Paragraph, reader text.Reader, context parser.Context) {
	columns := 1
	for i := range node.Lines().Len() {
		segment := node.Lines().At(i)
		line := bytes.TrimSpace(segment.Value(reader.Source()))
		if len(bytes.Trim(line, "|-: \t")) == 0 {
			columns = max(columns, 1+bytes.Count(bytes.Trim(line, "|"), []byte("|")))
		}
	}
	p.meter.Count(columns*node.Lines().Len() - 1)
	// Taking a link's definition from the top of a paragraph moves all of its other lines.
	if first := node.Lines().At(0); bytes.Contains(first.Value(reader.Source()), []byte("]:")) {
		p.meter.Spend(4 * node.Lines().Len() * node.Lines().Len())
	}
	p.ParagraphTransformer.Transform(node, meteredReader{reader, p.meter}, context)
}

type meteredReader struct {
	text.Reader
	meter *limit.Meter
}

func (r meteredReader) Source() []byte {
	r.meter.Tick()
	return r.Reader.Source()
}

// boundedBuffer aborts when it is given more than a mail may hold.
type boundedBuffer struct{ text strings.Builder }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	limit.CheckSize(b.text.Len() + len(p))
	return b.text.Write(p)
}

// With these two, html.Render needs no buffer of its own.
func (b *boundedBuffer) WriteByte(c byte) error { return b.text.WriteByte(c) }

func (b *boundedBuffer) WriteString(text string) (int, error) {
	limit.CheckSize(b.text.Len() + len(text))
	return b.text.WriteString(text)
}
