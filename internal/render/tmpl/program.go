// Package tmpl is the template language: Go's template syntax, narrowed to fields, if, range and the
// functions in functions.go. It knows nothing of Markdown or HTML.
//
// A part without markup, such as a subject, is run by [Program.Text]. A body is run in two halves, so that
// no value meets a parser. [Program.Trace] finds a recipient's values and the branches that they take, and
// [Program.Unroll] writes the body for those branches with a marker in place of each value.
package tmpl

import (
	"encoding/binary"
	"slices"
	"strings"

	"notifyctl/internal/render/link"
)

// Program is a compiled subject, body or other part of a message. The zero Program writes nothing.
type Program struct {
	source string
	steps  []step
	// slots is the number of different outputs outside any range.
	slots int
}

// Source returns the text that the program was compiled from.
func (p *Program) Source() string { return p.source }

// IsEmpty reports whether the program has no text and no actions.
func (p *Program) IsEmpty() bool { return p.steps == nil }

type stepKind byte

const (
	textStep stepKind = iota
	outputStep
	ifStep
	rangeStep
)

type step struct {
	kind stepKind
	// text stands at offset in the source.
	text   string
	offset int
	// expression is an output's value, an if's condition or a range's list.
	expression      *Expression
	then, otherwise []step
	// slots is the number of different outputs in each turn of a range.
	slots int
}

type expressionKind byte

const (
	literalExpression expressionKind = iota
	fieldExpression                  // a path from the top, as in .data.total or $.name
	itemExpression                   // a path from the item of a range
	callExpression
)

// Expression is what stands between {{ and }}, or an argument within that.
type Expression struct {
	// Source is the expression with its braces, for errors. It is empty for an argument.
	Source string

	kind      expressionKind
	literal   Value
	path      []string
	function  *function
	arguments []*Expression
	// slot is where a trace keeps the value. Equal outputs in one range, or outside any, share a slot.
	slot int
}

// Field returns the path of a field that is named from the top, and nil for any other expression.
func (e *Expression) Field() []string {
	if e.kind != fieldExpression {
		return nil
	}
	return e.path
}

// MakesHTML reports whether the expression's value may be formatted, as that of markdown is.
func (e *Expression) MakesHTML() bool {
	return e.kind == callExpression && (e.function.makesHTML || slices.ContainsFunc(e.arguments, (*Expression).MakesHTML))
}

func (e *Expression) isPath() bool { return e.kind == fieldExpression || e.kind == itemExpression }

// Trace is the result of running a body for one recipient.
type Trace struct {
	// Shape records how often each if and range ran its first branch. Recipients with the same shape can share an unrolled body.
	Shape []byte
	// Values has the value for each slot: first the body's own, and then those of each turn of a range.
	Values []string
	// HTML has the formatted form of those values that have one.
	HTML map[int]string
}

// Trace runs the program without writing it.
func (p *Program) Trace(s *Scope) Trace {
	t := Trace{Values: make([]string, p.slots)}
	t.follow(p.steps, s, Value{}, 0)
	return t
}

// follow traces steps whose slots begin at first.
func (t *Trace) follow(steps []step, s *Scope, dot Value, first int) {
	for i := range steps {
		step := &steps[i]
		switch step.kind {
		case textStep:
			s.spend(len(step.text))
		case outputStep:
			t.keep(first+step.expression.slot, s.evaluate(step.expression, dot), s)
		case ifStep:
			s.spend(0)
			if s.holds(step.expression, dot) {
				t.Shape = append(t.Shape, 1)
				t.follow(step.then, s, dot, first)
			} else {
				t.Shape = append(t.Shape, 0)
				t.follow(step.otherwise, s, dot, first)
			}
		case rangeStep:
			list, items := s.list(step.expression, dot)
			t.Shape = binary.AppendUvarint(t.Shape, uint64(len(items)))
			for _, item := range items {
				s.spendSteps(1 + step.slots)
				own := len(t.Values)
				t.Values = append(t.Values, make([]string, step.slots)...)
				t.follow(step.then, s, list.part(item), own)
			}
			if len(items) == 0 {
				t.follow(step.otherwise, s, dot, first)
			}
		}
	}
}

func (t *Trace) keep(slot int, output Value, s *Scope) {
	t.Values[slot] = output.String()
	s.spend(len(t.Values[slot]))
	if output.html == "" {
		return
	}
	if t.HTML == nil {
		t.HTML = map[int]string{}
	}
	t.HTML[slot] = output.html
}

// write runs steps, and passes each value through escape.
func write(out *strings.Builder, steps []step, s *Scope, dot Value, escape func(*step, string)) {
	for i := range steps {
		step := &steps[i]
		switch step.kind {
		case textStep:
			s.spend(len(step.text))
			out.WriteString(step.text)
		case outputStep:
			output := s.evaluate(step.expression, dot).String()
			s.spend(len(output))
			escape(step, output)
		case ifStep:
			s.spend(0)
			if s.holds(step.expression, dot) {
				write(out, step.then, s, dot, escape)
			} else {
				write(out, step.otherwise, s, dot, escape)
			}
		case rangeStep:
			list, items := s.list(step.expression, dot)
			for _, item := range items {
				s.spend(0)
				write(out, step.then, s, list.part(item), escape)
			}
			if len(items) == 0 {
				write(out, step.otherwise, s, dot, escape)
			}
		}
	}
}

// Text runs a part that has no markup, such as a subject.
func (p *Program) Text(s *Scope) string {
	if len(p.steps) == 1 && p.steps[0].kind == textStep {
		return p.steps[0].text
	}
	var out strings.Builder
	write(&out, p.steps, s, Value{}, func(_ *step, output string) { out.WriteString(output) })
	return out.String()
}

// Path runs a url. A value at its start is a whole path and keeps its slashes, and one that is the whole query
// keeps its = and &. Any other value is percent-encoded.
func (p *Program) Path(s *Scope) string {
	var out strings.Builder
	write(&out, p.steps, s, Value{}, func(at *step, output string) {
		switch {
		case out.Len() == 0:
			out.WriteString(link.Encode(output))
		case at == &p.steps[len(p.steps)-1] && strings.IndexByte(out.String(), '?') == out.Len()-1:
			out.WriteString(link.EncodeQuery(output))
		default:
			link.WritePart(&out, output, false)
		}
	})
	return out.String()
}
