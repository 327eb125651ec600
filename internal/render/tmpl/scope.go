package tmpl

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"notifyctl/internal/render/limit"
	"notifyctl/internal/textio"
)

// Value is what an expression evaluates to. The zero Value is a missing field.
type Value struct {
	text string
	// decoded is set instead of text for JSON's false, a list or an object.
	decoded any
}

// Text makes a value of text. A template may look into a text that is a JSON list or object, which is decoded only then.
func Text(text string) Value { return Value{text: text} }

// JSON decodes a value. No text at all is a missing value.
func JSON(text []byte) (Value, error) {
	decoded, err := decode(text)
	return Value{decoded: decoded}, err
}

// Records makes a list of objects whose fields are texts.
func Records(records []map[string]string) Value {
	list := make([]any, len(records))
	for i, record := range records {
		object := make(map[string]any, len(record))
		for name, text := range record {
			object[name] = text
		}
		list[i] = object
	}
	return Value{decoded: list}
}

// IsZero reports whether v is the zero Value.
func (v Value) IsZero() bool { return v.text == "" && v.decoded == nil }

func valueOf(decoded any) Value {
	switch decoded := decoded.(type) {
	case string:
		return Value{text: decoded}
	case json.Number:
		return Value{text: string(decoded)}
	case bool:
		if decoded {
			return boolean(true)
		}
	}
	return Value{decoded: decoded}
}

func boolean(isTrue bool) Value {
	if isTrue {
		return Value{text: "true"}
	}
	return Value{}
}

// isTrue is the rule for conditions. It is false for what is missing or empty, and for JSON's false.
func (v Value) isTrue() bool {
	switch decoded := v.decoded.(type) {
	case []any:
		return len(decoded) > 0
	case map[string]any:
		return len(decoded) > 0
	}
	return v.text != ""
}

// String is the value as a mail shows it.
func (v Value) String() string {
	if v.decoded == nil {
		return v.text
	}
	// Encoding cannot fail for a value that was decoded from JSON.
	encoded, _ := textio.JSON(v.decoded)
	return string(encoded)
}

// decode keeps numbers as they were written, so that 12.50 keeps its zero.
func decode(text []byte) (decoded any, err error) {
	if len(text) == 0 {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&decoded)
	return decoded, err
}

// Fields gives the values of the names at the top of a template, such as data in {{.data.total}}.
type Fields interface {
	Field(name string) Value
}

// Scope runs programs for one recipient. They share its limits, and it aborts when they pass one.
type Scope struct {
	Fields Fields

	// structured has the texts that were decoded as JSON, so that each is decoded once.
	structured   map[string]Value
	steps, bytes int
}

// evaluate takes dot, the current item of the innermost range.
func (s *Scope) evaluate(e *Expression, dot Value) Value {
	switch e.kind {
	case fieldExpression:
		return s.descend(s.Fields.Field(e.path[0]), e.path[1:])
	case itemExpression:
		return s.descend(dot, e.path)
	case callExpression:
		return e.function.run(call{s, e.arguments, dot})
	default:
		return Text(e.text)
	}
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
		v = valueOf(object[name])
	}
	return v
}

func (s *Scope) list(e *Expression, dot Value) []any {
	s.spend(0)
	v := s.structure(s.evaluate(e, dot))
	items, isList := v.decoded.([]any)
	if !isList && v.isTrue() {
		limit.Abort(fmt.Errorf("range needs a list, but %s is not one", e.Source))
	}
	return items
}

// structure decodes a text that is a JSON list or object, as a contact's attribute may be. Any other value is unchanged.
func (s *Scope) structure(v Value) Value {
	if !strings.HasPrefix(v.text, "[") && !strings.HasPrefix(v.text, "{") {
		return v
	}
	if known, ok := s.structured[v.text]; ok {
		return known
	}
	if s.structured == nil {
		s.structured = map[string]Value{}
	}
	s.structured[v.text] = v
	if decoded, err := decode([]byte(v.text)); err == nil {
		s.structured[v.text] = valueOf(decoded)
	}
	return s.structured[v.text]
}
