package stencil

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"notifyctl/internal/printable"
	"notifyctl/internal/render/brand"
	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/link"
)

// Filling is what goes into one recipient's gaps.
type Filling struct {
	// Values has the text for each slot, and HTML the formatted form of those that have one.
	Values []string
	HTML   map[int]string
	AppURL string
}

// FilledSize estimates the length of the stencil with these values in it.
func (s Stencil) FilledSize(f *Filling) int {
	const roomToEscape = 16
	size := len(s.text)
	for _, g := range s.gaps {
		if g.takesValue() {
			size += max(len(f.Values[g.slot]), len(f.HTML[int(g.slot)]))
		}
	}
	limit.CheckSize(size)
	return size + roomToEscape*len(s.gaps)
}

// writeLink fills a gap that is a piece of a link, and reports whether it was one. Pieces that keep their & go through escape.
func (f *Filling) writeLink(out *strings.Builder, g gap, escape func(string) string) bool {
	switch g.role {
	case appOrigin:
		out.WriteString(escape(link.Encode(f.AppURL)))
	case LinkStart, Path:
		url := link.Encode(f.Values[g.slot])
		if g.role == LinkStart && link.IsPath(url) {
			url = link.Encode(f.AppURL) + url
		}
		out.WriteString(escape(url))
	case Query:
		out.WriteString(escape(link.EncodeQuery(f.Values[g.slot])))
	case Host:
		link.WriteHost(out, f.Values[g.slot])
	case URLPart, Mailbox:
		link.WritePart(out, f.Values[g.slot], g.role == Mailbox)
	default:
		return false
	}
	return true
}

// WriteText fills the stencil of a mail's text part.
func (s Stencil) WriteText(out *strings.Builder, f *Filling) {
	done := int32(0)
	// lineStart is the author's text from the start of the line to its first gap.
	lineStart := ""
	for i, g := range s.gaps {
		before := s.text[done:g.offset]
		out.WriteString(before)
		done = g.offset
		if lineEnd := strings.LastIndexByte(before, '\n'); lineEnd >= 0 || i == 0 {
			lineStart = before[lineEnd+1:]
		}
		if !f.writeLink(out, g, func(url string) string { return url }) && g.takesValue() {
			writeLines(out, printable.Lines(f.Values[g.slot]), lineStart)
		}
		limit.CheckSize(out.Len())
	}
	out.WriteString(s.text[done:])
}

// margin matches the quote marks, indentation and bullets that start a line of the text part.
var margin = regexp.MustCompile(`^(?:> | |- |[0-9]+\. )*`)

// writeLines keeps a value's later lines inside the quote or the list item in which it starts.
func writeLines(out *strings.Builder, value, lineStart string) {
	first, rest, hasMore := strings.Cut(value, "\n")
	out.WriteString(first)
	if !hasMore {
		return
	}
	prefix := strings.Map(func(r rune) rune {
		if r == '>' {
			return r
		}
		return ' '
	}, margin.FindString(lineStart))
	for line := range strings.SplitSeq(rest, "\n") {
		out.WriteByte('\n')
		if line == "" {
			out.WriteString(strings.TrimRight(prefix, " "))
		} else {
			out.WriteString(prefix)
			out.WriteString(line)
		}
		limit.CheckSize(out.Len())
	}
}

// WriteHTML fills the stencil of a mail's HTML part.
func (s Stencil) WriteHTML(out *strings.Builder, f *Filling, colors *brand.Palette) {
	done := int32(0)
	for _, g := range s.gaps {
		out.WriteString(s.text[done:g.offset])
		done = g.offset
		switch {
		case f.writeLink(out, g, escapeURL):
		case g.role == LinkColor:
			out.WriteString(colors.Link)
		case g.role == FillColor:
			out.WriteString(colors.Fill)
		case g.role == OnFillColor:
			out.WriteString(colors.OnFill)
		case g.role == Style:
			writeStyleValue(out, printable.Line(f.Values[g.slot]))
		case g.role == Verbatim:
			WriteEscaped(out, printable.Lines(f.Values[g.slot]), "\n")
		case g.role == Formatted && f.HTML[int(g.slot)] != "":
			out.WriteString(f.HTML[int(g.slot)])
		default:
			WriteEscaped(out, printable.Lines(f.Values[g.slot]), LineBreak)
		}
		limit.CheckSize(out.Len())
	}
	out.WriteString(s.text[done:])
}

// escapeURL makes an encoded URL safe in HTML. Encoding has left only its & to escape.
func escapeURL(url string) string { return strings.ReplaceAll(url, "&", "&amp;") }

// LineBreak is a line end in HTML.
const LineBreak = "<br>\n"

// htmlSpecial is a table because this test runs on every byte of a notification.
var htmlSpecial = [256]bool{'&': true, '<': true, '>': true, '"': true, '\n': true}

// WriteEscaped makes text safe between tags and in a double-quoted attribute. A line end becomes newline.
func WriteEscaped(out *strings.Builder, text, newline string) {
	done := 0
	for i := range len(text) {
		if !htmlSpecial[text[i]] {
			continue
		}
		out.WriteString(text[done:i])
		done = i + 1
		switch text[i] {
		case '&':
			out.WriteString("&amp;")
		case '<':
			out.WriteString("&lt;")
		case '>':
			out.WriteString("&gt;")
		case '"':
			out.WriteString("&quot;")
		default:
			out.WriteString(newline)
		}
	}
	out.WriteString(text[done:])
}

var colorFunction = regexp.MustCompile(`^(?i:rgba?|hsla?|hwb|(?:ok)?l(?:ab|ch))\([-\w.,%/ ]*\)$`)

// writeStyleValue lets a colour, a length or a list of names through, and keeps anything else from being CSS or HTML.
func writeStyleValue(out *strings.Builder, value string) {
	if strings.HasSuffix(value, ")") && colorFunction.MatchString(value) {
		out.WriteString(value)
		return
	}
	for _, r := range value {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("#%.,- ", r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(out, `\%06x`, r)
		}
	}
}
