package contactfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// attributeName makes a header usable in a template, as {{.name}}.
func attributeName(header string) string {
	name := snakeCase(header)
	if first, _ := utf8.DecodeRuneInString(name); unicode.IsDigit(first) {
		return "_" + name
	}
	return name
}

// takenNames hands out each attribute name once.
type takenNames map[string]bool

func newTakenNames() takenNames { return takenNames{"id": true, "email": true, "name": true} }

// claim returns the wanted names, numbering those already taken (phone_2). It
// serves the free ones first, so that a real "Phone 2" keeps its name.
func (taken takenNames) claim(wanted []string) []string {
	names := make([]string, len(wanted))
	for i, name := range wanted {
		if !taken[name] {
			names[i], taken[name] = name, true
		}
	}
	for i, name := range wanted {
		for n := 2; names[i] == ""; n++ {
			if numbered := name + "_" + strconv.Itoa(n); !taken[numbered] {
				names[i], taken[numbered] = numbered, true
			}
		}
	}
	return names
}

// appendAttribute adds a member to a JSON object that is still open.
func appendAttribute(object []byte, name, value string) []byte {
	if value == "" || isPasswordHash(value) {
		return object
	}
	if len(object) > len("{") {
		object = append(object, ',')
	}
	object = append(append(append(object, '"'), name...), `":`...)
	if needsEscaping(value) {
		quoted, _ := json.Marshal(value) // a string always marshals
		return append(object, quoted...)
	}
	return append(append(append(object, '"'), value...), '"')
}

func needsEscaping(value string) bool {
	for i := range len(value) {
		if b := value[i]; b < ' ' || b == '"' || b == '\\' {
			return true
		}
	}
	return false
}

const maxJSONDepth = 8

// unpacked holds the values of a JSON attributes column, such as listmonk's, as
// if each were a column: {"home": {"city": "Oslo"}} gives home_city.
type unpacked struct{ names, values []string }

func (u *unpacked) add(path string, value json.RawMessage, depth int) error {
	switch {
	case isPasswordHeader(path) || string(value) == "null":
		return nil
	case depth > maxJSONDepth || len(u.names) == maxColumns:
		return fmt.Errorf("the attributes have over %d values or %d levels; simplify them", maxColumns, maxJSONDepth)
	}
	members, text, err := decodeJSON(value)
	if err != nil {
		return errors.New("the attributes are not valid JSON; mend or empty them")
	}
	if strings.ContainsAny(text, "\x00\ufffd") {
		return errors.New("the attributes hold a NUL or a broken character; remove it")
	}
	if text != "" {
		name := attributeName(path)
		if name == "" {
			name = "attributes"
		}
		u.names, u.values = append(u.names, name), append(u.values, cleanText(text))
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if err := u.add(path+" "+key, members[key], depth+1); err != nil {
			return err
		}
	}
	return nil
}

// decodeJSON returns the members of an object or of a list that holds objects,
// and the text of anything else.
func decodeJSON(value json.RawMessage) (members map[string]json.RawMessage, text string, err error) {
	switch {
	case value[0] == '{':
		err = json.Unmarshal(value, &members)
	case value[0] == '[' && bytes.ContainsRune(value, '{'):
		var items []json.RawMessage
		err = json.Unmarshal(value, &items)
		members = map[string]json.RawMessage{}
		for i, item := range items {
			members[strconv.Itoa(i+1)] = item
		}
	case value[0] == '"':
		err = json.Unmarshal(value, &text)
	default:
		text = string(value)
	}
	return members, text, err
}
