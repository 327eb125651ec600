package tmpl

import (
	"fmt"
	"strings"

	"notifyctl/internal/i18n"
	"notifyctl/internal/render/limit"
)

// Recipient is what a program knows of the one for whom it runs.
type Recipient interface {
	// Field gives the value of a name at the top of a template, such as data in {{.data.total}}.
	Field(name string) Value
	Formats() i18n.Formats
	// Markdown converts a stranger's Markdown.
	Markdown(source string) (text, html string)
}

// Scope runs programs for one recipient. They share its limits, and it aborts when they pass one.
type Scope struct {
	Recipient Recipient

	// structured has the texts that were decoded as JSON, so that each is decoded once.
	structured   map[string]any
	steps, bytes int
}

// evaluate takes dot, the current item of the innermost range.
func (s *Scope) evaluate(e *Expression, dot Value) Value {
	switch e.kind {
	case fieldExpression:
		return s.descend(s.Recipient.Field(e.path[0]), e.path[1:])
	case itemExpression:
		return s.descend(dot, e.path)
	case callExpression:
		if e.function.run == nil {
			return boolean(s.holds(e, dot))
		}
		return e.function.run(call{s, e.arguments, dot})
	default:
		return e.literal
	}
}

// holds evaluates a condition.
func (s *Scope) holds(e *Expression, dot Value) bool {
	if e.kind == callExpression && e.function.holds != nil {
		return e.function.holds(call{s, e.arguments, dot})
	}
	return s.evaluate(e, dot).isTrue()
}

// spend counts one step, which writes so many bytes, towards the limits.
func (s *Scope) spend(bytes int) {
	s.bytes += bytes
	limit.CheckSize(s.bytes)
	s.spendSteps(1)
}

func (s *Scope) spendSteps(steps int) {
	s.steps += steps
	if s.steps > limit.MaxSteps {
		limit.Abort(limit.ErrTooIntricate)
	}
}

func (s *Scope) descend(v Value, path []string) Value {
	for _, name := range path {
		object, _ := s.structure(v).decoded.(map[string]any)
		v = v.part(object[name])
	}
	return v
}

func (s *Scope) list(e *Expression, dot Value) (list Value, items []any) {
	s.spend(0)
	list = s.structure(s.evaluate(e, dot))
	items, isList := list.decoded.([]any)
	if !isList && list.isTrue() {
		limit.Abort(fmt.Errorf("range needs a list, but %s is not one", e.Source))
	}
	return list, items
}

// structure decodes a text that is a JSON list or object, as a contact's attribute may be. Any other value is unchanged.
func (s *Scope) structure(v Value) Value {
	if !strings.HasPrefix(v.text, "[") && !strings.HasPrefix(v.text, "{") {
		return v
	}
	decoded, known := s.structured[v.text]
	if !known {
		if s.structured == nil {
			s.structured = map[string]any{}
		}
		// A text that is not JSON leaves nil.
		decoded, _ = decode([]byte(v.text))
		s.structured[v.text] = decoded
	}
	if decoded == nil {
		return v
	}
	return v.part(decoded)
}
