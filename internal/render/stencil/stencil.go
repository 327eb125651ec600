// Package stencil keeps recipients' values away from the parsers.
//
// While a body is parsed, a marker stands in for each value, and the parser's caller gives the marker the
// [Role] of the place where it ended up. [Cut] then turns the markers into the gaps of a [Stencil], which is
// filled for each recipient by copying its text and escaping each value for its role.
package stencil

import (
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"notifyctl/internal/printable"
	"notifyctl/internal/render/brand"
	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/link"
)

// A marker is MarkerPrefix, the number of the value's slot, and a role. To Markdown it is one word,
// and the leading digit keeps <{{.email}}> from looking like a tag.
const MarkerPrefix = "0zqfieldqz"

var markerPattern = regexp.MustCompile(MarkerPrefix + `([0-9]{1,7})([a-z])`)

// Role is where a value stands, which decides how it is escaped.
type Role byte

// The roles of a marker.
const (
	Text      Role = 't'
	Verbatim  Role = 'v' // in an attribute or <pre>, where a line break needs no <br>
	Style     Role = 's'
	URLPart   Role = 'p'
	Mailbox   Role = 'm' // the address of a mailto: link, which keeps its @
	LinkStart Role = 'l' // the start of a link, scheme and host included

	// These gaps take one of the brand's colours instead of a value, so that all tenants share a stencil.
	LinkColor   Role = 'c'
	FillColor   Role = 'f'
	OnFillColor Role = 'o'
)

// Marker returns the marker for a slot, in the role of text.
func Marker(slot int) string {
	return MarkerPrefix + strconv.Itoa(slot) + string(Text)
}

// ColorMarker returns the marker for one of the brand's colours.
func ColorMarker(color Role) string { return MarkerPrefix + "0" + string(color) }

// ReplaceMarkers puts replacement in place of every marker.
func ReplaceMarkers(text, replacement string) string {
	return markerPattern.ReplaceAllLiteralString(text, replacement)
}

// LeadingMarker returns the marker that text starts with, if any.
func LeadingMarker(text string) string {
	if first := markerPattern.FindStringIndex(text); first != nil && first[0] == 0 {
		return text[:first[1]]
	}
	return ""
}

// HasMarker reports whether text holds a marker.
func HasMarker(text string) bool { return strings.Contains(text, MarkerPrefix) }

// WithRole gives every marker in text that role.
func WithRole(text string, r Role) string {
	if !HasMarker(text) {
		return text
	}
	return markerPattern.ReplaceAllString(text, MarkerPrefix+"${1}"+string(r))
}

// Stencil is a rendered part with gaps for the values.
type Stencil struct {
	text string
	gaps []gap
}

type gap struct {
	offset, slot int32
	role         Role
}

func (g gap) takesValue() bool {
	return g.role != LinkColor && g.role != FillColor && g.role != OnFillColor
}

// Cut takes the markers out of a part. A marker whose slot is not in use was typed by the author, and stays.
func Cut(rendered string, inUse func(slot int) bool) Stencil {
	var text strings.Builder
	text.Grow(len(rendered))
	gaps := make([]gap, 0, strings.Count(rendered, MarkerPrefix))
	done := 0
	for _, match := range markerPattern.FindAllStringSubmatchIndex(rendered, -1) {
		slot, _ := strconv.Atoi(rendered[match[2]:match[3]])
		g := gap{offset: int32(text.Len() + match[0] - done), slot: int32(slot), role: Role(rendered[match[4]])}
		if g.takesValue() && !inUse(slot) {
			continue
		}
		text.WriteString(rendered[done:match[0]])
		gaps = append(gaps, g)
		done = match[1]
	}
	text.WriteString(rendered[done:])
	return Stencil{text.String(), gaps}
}

// Text returns the stencil with its gaps left empty.
func (s Stencil) Text() string { return s.text }

// Slots yields the slot and the role of each gap that takes a value.
func (s Stencil) Slots() iter.Seq2[int, Role] {
	return func(yield func(int, Role) bool) {
		for _, g := range s.gaps {
			if g.takesValue() && !yield(int(g.slot), g.role) {
				return
			}
		}
	}
}

// Size is roughly how many bytes of memory the stencil holds.
func (s Stencil) Size() int {
	const perGap = 12
	return len(s.text) + perGap*len(s.gaps)
}

// FilledSize estimates the length of the stencil with these values in it.
func (s Stencil) FilledSize(values []string) int {
	const roomToEscape = 16
	size := len(s.text)
	for _, g := range s.gaps {
		if g.takesValue() {
			size += len(values[g.slot])
		}
	}
	limit.CheckSize(size)
	return size + roomToEscape*len(s.gaps)
}

// WriteText fills the stencil of a mail's text part.
func (s Stencil) WriteText(out *strings.Builder, values []string) {
	done := int32(0)
	for _, g := range s.gaps {
		out.WriteString(s.text[done:g.offset])
		done = g.offset
		switch g.role {
		case LinkColor, FillColor, OnFillColor:
		case LinkStart:
			out.WriteString(link.Encode(values[g.slot]))
		case URLPart, Mailbox:
			link.WritePart(out, values[g.slot], g.role == Mailbox)
		default:
			out.WriteString(printable.Lines(values[g.slot]))
		}
		limit.CheckSize(out.Len())
	}
	out.WriteString(s.text[done:])
}

// WriteHTML fills the stencil of a mail's HTML part.
func (s Stencil) WriteHTML(out *strings.Builder, values []string, colors *brand.Palette) {
	done := int32(0)
	for _, g := range s.gaps {
		out.WriteString(s.text[done:g.offset])
		done = g.offset
		switch g.role {
		case LinkColor:
			out.WriteString(colors.Link)
		case FillColor:
			out.WriteString(colors.Fill)
		case OnFillColor:
			out.WriteString(colors.OnFill)
		case LinkStart:
			WriteEscaped(out, link.Encode(values[g.slot]), "")
		case URLPart, Mailbox:
			link.WritePart(out, values[g.slot], g.role == Mailbox)
		case Style:
			writeStyleValue(out, printable.Line(values[g.slot]))
		case Verbatim:
			WriteEscaped(out, printable.Lines(values[g.slot]), "\n")
		default:
			WriteEscaped(out, printable.Lines(values[g.slot]), LineBreak)
		}
		limit.CheckSize(out.Len())
	}
	out.WriteString(s.text[done:])
}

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

// writeStyleValue lets a colour, a length or a name through, and keeps anything else from being CSS or HTML.
func writeStyleValue(out *strings.Builder, value string) {
	for _, r := range value {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("#%.- ", r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(out, `\%06x`, r)
		}
	}
}
