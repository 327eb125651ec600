package contactfile

import (
	"cmp"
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

// distinct returns the wanted names, numbering those that are in use (phone_2). It assigns the free
// names first, so that a real "Phone 2" keeps its name.
func distinct(wanted, inUse []string) []string {
	taken := map[string]bool{"id": true, "email": true, "name": true}
	for _, name := range inUse {
		taken[name] = true
	}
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

// appendAttribute adds a member to a JSON object that is still open. json.Marshal for every value would slow the reading by a quarter.
func appendAttribute(object []byte, name, value string) []byte {
	if value == "" || isPasswordHash(value) {
		return object
	}
	if len(object) > len("{") {
		object = append(object, ',')
	}
	object = append(append(append(object, '"'), name...), `":`...)
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		quoted, _ := json.Marshal(value) // a string always marshals
		return append(object, quoted...)
	}
	return append(append(append(object, '"'), value...), '"')
}

const maxJSONDepth = 8

// unpacked holds the values of a JSON attributes column, such as listmonk's, as
// if each were a column: {"home": {"city": "Oslo"}} gives home_city.
type unpacked struct{ names, values []string }

func (u *unpacked) add(path string, value json.RawMessage, depth int) error {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	text := string(value)
	switch {
	case isPasswordHeader(path) || text == "null":
		return nil
	case depth > maxJSONDepth || len(u.names) == maxColumns:
		return fmt.Errorf("the attributes have over %d values or %d levels; simplify them", maxColumns, maxJSONDepth)
	case json.Unmarshal(value, &members) == nil:
	case strings.Contains(text, "{") && json.Unmarshal(value, &items) == nil:
		members = map[string]json.RawMessage{}
		for i, item := range items {
			members[strconv.Itoa(i+1)] = item
		}
	case depth == 0 || text[0] == '"' && json.Unmarshal(value, &text) != nil || isGarbled(text):
		return errors.New("the attributes are not valid JSON, or hold a broken character; mend or empty them")
	default:
		u.names, u.values = append(u.names, cmp.Or(attributeName(path), "attributes")), append(u.values, cleanText(text))
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if err := u.add(path+" "+key, members[key], depth+1); err != nil {
			return err
		}
	}
	return nil
}
