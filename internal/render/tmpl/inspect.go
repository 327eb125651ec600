package tmpl

import (
	"slices"
	"strings"
)

// EachItem is the step of a path that goes into every item of a list.
const EachItem = "[]"

// Use is a place where a program reads a field.
type Use struct {
	// Path starts at the top, as in data, lines, [], price.
	Path       []string
	Expression *Expression
	// Optional is set where the field may be missing: within an if or an or.
	Optional bool
	// IsList is set for the field of a range.
	IsList bool
}

// Uses returns the places where the program reads a field, in the order of the source.
func (p *Program) Uses() []Use { return appendUses(nil, p.steps, nil, false) }

// appendUses takes item, the path to the item of the innermost range.
func appendUses(uses []Use, steps []step, item []string, optional bool) []Use {
	for _, step := range steps {
		switch step.kind {
		case textStep:
		case outputStep:
			uses = step.expression.appendUses(uses, item, optional)
		case ifStep:
			uses = step.expression.appendUses(uses, item, true)
			uses = appendUses(uses, step.then, item, true)
		case rangeStep:
			list := step.expression.fullPath(item)
			uses = append(uses, Use{Path: list, Expression: step.expression, Optional: optional, IsList: true})
			uses = appendUses(uses, step.then, slices.Concat(list, []string{EachItem}), optional)
		}
		uses = appendUses(uses, step.otherwise, item, true)
	}
	return uses
}

func (e *Expression) appendUses(uses []Use, item []string, optional bool) []Use {
	if e.isPath() {
		uses = append(uses, Use{Path: e.fullPath(item), Expression: e, Optional: optional})
	}
	if e.kind == callExpression && e.function.needsTimeZone {
		uses = append(uses, Use{Path: []string{TimeZoneField}, Expression: e, Optional: true})
	}
	for _, argument := range e.arguments {
		uses = argument.appendUses(uses, item, optional || e.function.allowsMissing)
	}
	return uses
}

func (e *Expression) fullPath(item []string) []string {
	if e.kind == itemExpression {
		return slices.Concat(item, e.path)
	}
	return e.path
}

// Start returns the text or else the output that the program starts with. It returns neither for an if or a range.
func (p *Program) Start() (text string, output *Expression) {
	if len(p.steps) == 0 {
		return "", nil
	}
	if p.steps[0].kind == outputStep {
		return "", p.steps[0].expression
	}
	return p.steps[0].text, nil
}

// IsConstant reports whether the program is only text.
func (p *Program) IsConstant() bool {
	return !slices.ContainsFunc(p.steps, func(s step) bool { return s.kind != textStep })
}

// AllText returns the text of all branches, without the actions.
func (p *Program) AllText() string {
	var out strings.Builder
	writeAllText(&out, p.steps)
	return out.String()
}

func writeAllText(out *strings.Builder, steps []step) {
	for _, step := range steps {
		out.WriteString(step.text)
		writeAllText(out, step.then)
		writeAllText(out, step.otherwise)
	}
}
