// Package stencil keeps recipients' values away from the parsers.
//
// While a body is parsed, a marker stands in for each value, and the parser's caller gives the marker the
// [Role] of the place where it ended up. [Cut] then turns the markers into the gaps of a [Stencil], which is
// filled for each recipient by copying its text and escaping each value for its role.
package stencil

import (
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A marker is MarkerPrefix, the number of the value's slot, and a role. To Markdown it is one word,
// and the leading digit keeps <{{.email}}> from looking like a tag.
const MarkerPrefix = "0zqfieldqz"

var markerPattern = regexp.MustCompile(MarkerPrefix + `([0-9]{1,7})([a-z])`)

// Origin stands in for the application's origin. To a parser it is the start of a web address.
const Origin = originScheme + "0zqoriginqz"

const originScheme = "https://"

// gapPattern finds a marker, or Origin without its scheme. Searching is much quicker because the two start alike.
var gapPattern = regexp.MustCompile(`0zq(?:fieldqz([0-9]{1,7})([a-z])|originqz)`)

// Role is where a value stands, which decides how it is escaped.
type Role byte

// The roles of a marker.
const (
	Text      Role = 't'
	Verbatim  Role = 'v' // in an attribute or <pre>, where a line break needs no <br>
	Style     Role = 's'
	URLPart   Role = 'p'
	Mailbox   Role = 'm' // the address of a mailto: link, which keeps its @
	LinkStart Role = 'l' // the start of a link: a whole address, or a path in the application
	Host      Role = 'h' // a whole host, which keeps its port
	Path      Role = 'r' // a path straight after Origin, which keeps its slashes
	Query     Role = 'q' // a whole query, which keeps its = and &
	Formatted Role = 'k' // text that shows its HTML form, if it has one

	// These gaps take one of the brand's colours instead of a value, so that all tenants share a stencil.
	LinkColor   Role = 'c'
	FillColor   Role = 'f'
	OnFillColor Role = 'o'

	// appOrigin is the gap that Origin leaves.
	appOrigin Role = 'a'
)

// IsInLink reports whether the role is that of a value in a URL.
func (r Role) IsInLink() bool {
	return slices.Contains([]Role{URLPart, Mailbox, LinkStart, Host, Path, Query}, r)
}

// Marker returns the marker for a slot, in the role of text.
func Marker(slot int) string {
	return MarkerPrefix + strconv.Itoa(slot) + string(Text)
}

// ColorMarker returns the marker for one of the brand's colours.
func ColorMarker(color Role) string { return MarkerPrefix + "0" + string(color) }

// ReplaceMarkers puts replacement in place of every marker.
func ReplaceMarkers(text, replacement string) string {
	return markerPattern.ReplaceAllLiteralString(strings.ReplaceAll(text, Origin, Marker(0)), replacement)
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

// HasRole reports whether text holds a marker in that role.
func HasRole(text string, r Role) bool {
	return slices.ContainsFunc(markerPattern.FindAllString(text, -1), func(marker string) bool { return Role(marker[len(marker)-1]) == r })
}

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
	return g.role != LinkColor && g.role != FillColor && g.role != OnFillColor && g.role != appOrigin
}

// Cut takes the markers out of a part. A marker whose slot is not in use was typed by the author, and stays.
func Cut(rendered string, inUse func(slot int) bool) Stencil {
	var text strings.Builder
	text.Grow(len(rendered))
	gaps := make([]gap, 0, strings.Count(rendered, MarkerPrefix))
	done := 0
	for _, match := range gapPattern.FindAllStringSubmatchIndex(rendered, -1) {
		g := gap{role: appOrigin}
		before := rendered[done:match[0]]
		if match[2] >= 0 {
			slot, _ := strconv.Atoi(rendered[match[2]:match[3]])
			g.slot, g.role = int32(slot), Role(rendered[match[4]])
		} else {
			before = strings.TrimSuffix(before, originScheme)
		}
		if g.takesValue() && !inUse(int(g.slot)) {
			continue
		}
		text.WriteString(before)
		g.offset = int32(text.Len())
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
