package tmpl

import (
	"bytes"
	"encoding/json"
	"strings"

	"notifyctl/internal/textio"
)

// Value is what an expression evaluates to. The zero Value is a missing field.
type Value struct {
	text string
	// decoded is set instead of text for JSON's false, a list or an object.
	decoded any
	// typed is set where text may spell a number, a flag or a list, and is not somebody's words.
	typed bool
	// html is set for the result of markdown, whose text is then its plain form.
	html string
}

// Text makes a value of text. A template may look into a text that is a JSON list or object, which is decoded only then.
func Text(text string) Value { return Value{text: text} }

// Attribute makes a value of a contact's attribute. Files hold only text, so there "no" and "0" are false.
func Attribute(text string) Value { return Value{text: text, typed: true} }

// JSON decodes a value. No text at all is a missing value.
func JSON(text []byte) (Value, error) {
	decoded, err := decode(text)
	return Value{decoded: decoded}, err
}

// Records makes a list of objects whose fields are texts.
func Records(records []map[string]string) Value {
	list := make([]any, len(records))
	for i, record := range records {
		list[i] = Record(record).decoded
	}
	return Value{decoded: list}
}

// Record makes an object whose fields are texts.
func Record(record map[string]string) Value {
	object := make(map[string]any, len(record))
	for name, text := range record {
		object[name] = text
	}
	return Value{decoded: object}
}

// IsZero reports whether v is the zero Value.
func (v Value) IsZero() bool { return v.text == "" && v.decoded == nil }

// part makes a value of a piece of v's decoded JSON. A part of an attribute is read as an attribute is.
func (v Value) part(decoded any) Value {
	switch decoded := decoded.(type) {
	case string:
		return Value{text: decoded, typed: v.typed}
	case json.Number:
		return Value{text: string(decoded), typed: true}
	case bool:
		if decoded {
			return boolean(true)
		}
	}
	return Value{decoded: decoded, typed: v.typed}
}

func boolean(isTrue bool) Value {
	if isTrue {
		return Value{text: "true"}
	}
	return Value{}
}

// isFilled reports whether there is something to show, which a 0 or a "no" is.
func (v Value) isFilled() bool {
	switch decoded := v.decoded.(type) {
	case []any:
		return len(decoded) > 0
	case map[string]any:
		return len(decoded) > 0
	}
	return v.text != ""
}

// isTrue is the rule for conditions. notify._is_true has the same rule for a batch's `where`.
func (v Value) isTrue() bool {
	return v.isFilled() && !(v.typed && spellsFalse(v.text))
}

func spellsFalse(text string) bool {
	for _, word := range [...]string{"false", "no", "off", "f", "n", "0", "[]", "{}"} {
		if len(text) == len(word) && strings.EqualFold(text, word) {
			return true
		}
	}
	fraction, isBelowOne := strings.CutPrefix(strings.TrimPrefix(text, "-"), "0.")
	return isBelowOne && fraction != "" && strings.Trim(fraction, "0") == ""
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
