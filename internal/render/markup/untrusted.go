package markup

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"notifyctl/internal/printable"
	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/stencil"
)

// Untrusted converts the Markdown that strangers wrote, for one mail. All of that mail's values share its limits.
// The zero value is ready for use.
type Untrusted struct {
	meter limit.Meter
	bytes int
}

// conversion is a mail's first value, with its result and what that used up.
type conversion struct {
	source, linkColor string
	parts             Parts
	after             Untrusted
}

// latest spares the work for the next recipient of the same comment or announcement.
var latest atomic.Pointer[conversion]

// Convert returns both parts of a text, without markers. The text gets no HTML, images or buttons, and only links
// to the web and to addresses. Past a limit it is shown as it was typed. A single paragraph has no tag around it.
func (u *Untrusted) Convert(source, linkColor string) Parts {
	if *u != (Untrusted{}) {
		return u.convert(source, linkColor)
	}
	known := latest.Load()
	if known == nil || known.source != source || known.linkColor != linkColor {
		known = &conversion{source: source, linkColor: linkColor}
		known.parts = known.after.convert(source, linkColor)
		latest.Store(known)
	}
	*u = known.after
	return known.parts
}

func (u *Untrusted) convert(source, linkColor string) Parts {
	source = printable.Lines(source)
	if len(source) <= limit.MaxUntrustedSourceBytes {
		parts, err := u.format(source, linkColor)
		u.bytes += len(parts.Text) + len(parts.HTML)
		// A text that shows nothing, such as a lone "[a]: b", was not meant as Markdown.
		if err == nil && u.bytes <= limit.MaxUntrustedBytes && parts.Text != "" {
			return parts
		}
	}
	var escaped strings.Builder
	stencil.WriteEscaped(&escaped, source, stencil.LineBreak)
	return Parts{Text: source, HTML: escaped.String()}
}

// untrustedParser is kept for reuse, because building one costs as much as parsing a comment.
type untrustedParser struct {
	withBareLinks, withoutBareLinks parser.Parser
	meter                           limit.Meter
}

var untrustedParsers = sync.Pool{New: func() any {
	p := &untrustedParser{}
	p.withBareLinks, p.withoutBareLinks = newParser(&p.meter, syntax{bareLinks: true}), newParser(&p.meter, syntax{})
	return p
}}

// parse looks for bare links only where there can be one, since that stops at every space and adds a third to the time.
func (p *untrustedParser) parse(source string, reader text.Reader) ast.Node {
	if strings.Count(source, "://") > strings.Count(source, "](http") || strings.Contains(source, "www.") || strings.Contains(source, "@") {
		return p.withBareLinks.Parse(reader)
	}
	return p.withoutBareLinks.Parse(reader)
}

func (u *Untrusted) format(source string, linkColor string) (parts Parts, err error) {
	p := untrustedParsers.Get().(*untrustedParser)
	p.meter = u.meter
	p.meter.MaxWork = limit.MaxUntrustedWork
	defer func() {
		u.meter = p.meter
		untrustedParsers.Put(p)
		// Whatever a stranger's text does to the parser, the mail still goes.
		if cause := recover(); cause != nil {
			err = limit.ErrTooIntricate
		}
	}()
	p.meter.Count(1)
	p.meter.Spend(workPerByte * len(source))

	root := element(atom.Div)
	builder := treeBuilder{text: source, source: []byte(source), meter: &p.meter}
	builder.addChildren(root, p.parse(source, text.NewReader(builder.source)), 0)
	var plain textWriter
	plain.out.Grow(len(source) + len(source)/8)
	plain.children(root)
	parts.Text = LayOutTables(plain.out.String())
	p.meter.Spend(workPerByte * len(parts.Text))

	rightToLeft := IsRightToLeft(parts.Text)
	applyStyles(root, rightToLeft, linkColor)
	setDefault(root, "dir", "auto")
	if only := root.FirstChild; only != nil && only == root.LastChild && only.DataAtom == atom.P {
		root = only
		root.Type = html.DocumentNode
	}
	var page boundedBuffer
	page.text.Grow(2 * len(source))
	err = html.Render(&page, root)
	parts.HTML = foldLines(page.text.String())
	return parts, err
}

// workPerByte is for the passes that every byte goes through.
const workPerByte = 20
