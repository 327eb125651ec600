package markup

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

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
