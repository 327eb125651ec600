package contactfile

import (
	"fmt"
	"slices"
	"strings"
)

// choice is what a flag says of a column. A field with no column is one that the file does not have.
type choice struct {
	use           use
	column, value string
}

type choices []choice

func parseChoices(options Options) (chosen choices, err error) {
	for _, mapping := range options.Map {
		name, column, ok := strings.Cut(mapping, "=")
		field := use(snakeCase(name))
		switch {
		case !ok:
			return nil, fmt.Errorf(`--map %q is not FIELD=COLUMN; write it as --map email="Work address"`, mapping)
		case usualHeaders[field] == "" && mappedSenses[field] == anyText:
			return nil, fmt.Errorf("--map: unknown field %q; use one of id, email, name, first_name, infix, last_name, groups, "+
				"attributes, locale, time_zone, unsubscribed, subscribed and bounced", name)
		case isPasswordHeader(column):
			return nil, fmt.Errorf("--map: %q holds passwords, which are never stored; name another column", column)
		}
		chosen = append(chosen, choice{use: field, column: cleanText(column)})
	}
	for _, optOut := range options.OptOut {
		column, value, _ := strings.Cut(optOut, "=")
		if column == "" || value == "" {
			return nil, fmt.Errorf("--opt-out %q is not COLUMN=VALUE; write it as --opt-out Status=resigned", optOut)
		}
		chosen = append(chosen, choice{useOptOut, cleanText(column), value})
	}
	for flag, columns := range map[use][]string{useIgnore: options.Ignore, useKeep: options.Keep} {
		for _, column := range columns {
			chosen = append(chosen, choice{use: flag, column: cleanText(column)})
		}
	}
	return chosen, nil
}

func (c choice) names(header string) bool {
	return c.column != "" && (c.column == header || matchKey(header) != "" && matchKey(c.column) == matchKey(header))
}

func (c choices) countKnown(headers []string) (known int) {
	for _, header := range headers {
		if usualUse[matchKey(unbracketed(header))] != "" || slices.ContainsFunc(c, func(c choice) bool { return c.names(header) }) {
			known++
		}
	}
	return known
}
