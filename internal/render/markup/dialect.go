package markup

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	extensionast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// This file holds the places where people mean something other than CommonMark says, and goldmark has no option.

// doubleTilde strikes through only with ~~, so that "9~12 and 14~18" stays as typed.
type doubleTilde struct{ parser.InlineParser }

func (p doubleTilde) Parse(parent ast.Node, block text.Reader, context parser.Context) ast.Node {
	line, _ := block.PeekLine()
	if !bytes.HasPrefix(line, []byte("~~")) {
		return nil
	}
	return p.InlineParser.Parse(parent, block, context)
}

// spacelessEmphasis lets ** stand beside punctuation in scripts that have no spaces, as in **注意：**金曜日.
type spacelessEmphasis struct{ parser.InlineParser }

func (p spacelessEmphasis) Parse(parent ast.Node, block text.Reader, context parser.Context) ast.Node {
	before := block.PrecendingCharacter()
	node := p.InlineParser.Parse(parent, block, context)
	mark, ok := node.(*parser.Delimiter)
	if !ok || mark.Char == '_' {
		return node
	}
	rest, _ := block.PeekLine()
	after, _ := utf8.DecodeRune(rest)
	if isSpaceless(before) || isSpaceless(after) {
		mark.CanOpen = len(rest) > 0 && !unicode.IsSpace(after)
		mark.CanClose = !unicode.IsSpace(before)
	}
	return mark
}

func isSpaceless(r rune) bool {
	const cjkPunctuation, lastCJKPunctuation, fullWidth, lastFullWidth = 0x3000, 0x303f, 0xff00, 0xffef
	return r > unicode.MaxLatin1 && (unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai) ||
		r >= cjkPunctuation && r <= lastCJKPunctuation || r >= fullWidth && r <= lastFullWidth)
}

// officeTag matches what Word leaves in pasted text, such as <o:p>.
const officeTag = `</?(?:[ovw]|st\d):\w+(?:\s[^<>]*)?/?>|<!\[(?:if [^\]]*|endif)\]>`

var (
	anyOfficeTag     = regexp.MustCompile(officeTag)
	leadingOfficeTag = regexp.MustCompile(`^(?:` + officeTag + `)`)
)

// officeTags drops Word's tags within a paragraph, where Markdown would show them as text.
type officeTags struct{}

func (officeTags) Trigger() []byte { return []byte{'<'} }

func (officeTags) Parse(_ ast.Node, block text.Reader, _ parser.Context) ast.Node {
	line, _ := block.PeekLine()
	tag := leadingOfficeTag.Find(line)
	if tag == nil {
		return nil
	}
	block.Advance(len(tag))
	return ast.NewString(nil)
}

// openHTML counts the author's HTML containers that are open. People indent within one, and mean no code block by it.
type openHTML struct{ depth int }

var containerTag = regexp.MustCompile(`(?i)<(/?)(?:table|div|center|blockquote|figure|[uod]l)[\s>]`)

// htmlBlocks keeps the count, and opens an indented block within a container.
type htmlBlocks struct {
	indentable
}

func (p htmlBlocks) Open(parent ast.Node, reader text.Reader, context parser.Context) (ast.Node, parser.State) {
	line, _ := reader.PeekLine()
	if p.html.depth > 0 && bytes.HasPrefix(util.TrimLeftSpace(line), []byte("<")) {
		reader.Advance(util.TrimLeftSpaceLength(line))
	}
	return p.BlockParser.Open(parent, reader, context)
}

func (p htmlBlocks) Close(node ast.Node, reader text.Reader, context parser.Context) {
	if block, ok := node.(*ast.HTMLBlock); ok && block.HTMLBlockType >= ast.HTMLBlockType6 {
		for _, tag := range containerTag.FindAllSubmatch(node.Lines().Value(reader.Source()), -1) {
			if len(tag[1]) == 0 {
				p.html.depth++
			} else if p.html.depth > 0 {
				p.html.depth--
			}
		}
	}
	p.BlockParser.Close(node, reader, context)
}

// indentable is a block that may be indented within a container.
type indentable struct {
	parser.BlockParser
	html *openHTML
}

func (p indentable) CanAcceptIndentedLine() bool { return p.html.depth > 0 }

// indentedCode is code only outside any container.
type indentedCode indentable

func (p indentedCode) CanAcceptIndentedLine() bool { return p.html.depth == 0 }

// noBacklinks leaves out the arrow after a footnote, which mail clients show as an emoji that leads nowhere.
type noBacklinks struct{}

func (noBacklinks) RegisterFuncs(registry renderer.NodeRendererFuncRegisterer) {
	registry.Register(extensionast.KindFootnoteBacklink, nil)
}

// keepHardBreaks turns these line ends into <br>. Markdown joins the other lines of a paragraph.
func keepHardBreaks(document ast.Node, source []byte, hardBreaks map[int]bool) {
	// The walk's function returns no error.
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if words, ok := node.(*ast.Text); ok && entering && words.SoftLineBreak() {
			lineEnd := words.Segment.Stop + bytes.IndexByte(source[words.Segment.Stop:], '\n')
			if hardBreaks[lineEnd] && !hasBreakTag(source, lineEnd) {
				words.SetHardLineBreak(true)
			}
		}
		return ast.WalkContinue, nil
	})
}

var breakTag = regexp.MustCompile(`(?i)<br ?/?>\s*\n|\n\s*<br ?/?>`)

// hasBreakTag reports whether the author has put a <br> at this line end already.
func hasBreakTag(source []byte, lineEnd int) bool {
	const reach = 8
	around := source[max(0, lineEnd-reach):min(len(source), lineEnd+reach)]
	return bytes.IndexByte(around, '<') >= 0 && breakTag.Match(around)
}

// narrowestWrap is the least width at which people wrap prose.
const narrowestWrap = 60

// IsHardBreak reports whether the author meant the line end at offset, as in a signature or an address.
// An editor that wraps prose ends a line only when the next word does not fit.
func IsHardBreak(source string, offset int) bool {
	const mostBytes = 4 * narrowestWrap
	line := source[max(0, offset-mostBytes):offset]
	line = line[strings.LastIndexByte(line, '\n')+1:]
	next := strings.TrimLeft(source[offset+1:min(len(source), offset+mostBytes)], " \t>")
	// Chinese and Japanese have no spaces, and wrap anywhere.
	end := strings.IndexFunc(next+" ", func(r rune) bool { return r == ' ' || r == '\n' || util.IsEastAsianWideRune(r) })
	return width(line)+1+width(next[:end]) < narrowestWrap
}
