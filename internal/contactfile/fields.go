package contactfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// use is what a column is for: a field of --map, or the name of another flag.
type use string

const (
	useID, useEmail, useName                  use = "id", "email", "name"
	useFirstName, useInfix, useLastName       use = "first_name", "infix", "last_name"
	useGroups, useAttributes                  use = "groups", "attributes"
	useLocale, useTimeZone                    use = "locale", "time_zone"
	useUnsubscribed, useSubscribed            use = "unsubscribed", "subscribed"
	useBounced, useIgnore, useKeep, useOptOut use = "bounced", "ignore", "keep", "opt-out"
)

// usualHeaders holds the match keys of each field's headers, best first. Those of the address
// only settle which of several columns with addresses is meant.
var usualHeaders = map[use]string{
	useID: "id contactid userid externalid",
	useEmail: "email emailaddress email1value email1 primaryemail primaryemailaddress contactemail subscriberemail useremail " +
		"memberemail customeremail youremail emails mail emailadresse emailadres adresseemail courriel correo epost workemail",
	useName:       "name fullname displayname contactname membername customername yourname naam",
	useFirstName:  "firstname givenname namefirst fname first forename vorname voornaam prenom nombre",
	useInfix:      "tussenvoegsel tussenvoegsels tussenv voorvoegsel voorvoegsels infix",
	useLastName:   "lastname familyname namelast surname lname last nachname achternaam nom apellido apellidos",
	useGroups:     "groups group",
	useAttributes: "attributes attribs",
	useLocale:     "locale language languagecode preferredlanguage lang sprache taal langue idioma lingua",
	useTimeZone:   "timezone tz zeitzone tijdzone fuseauhoraire zonahoraria fusoorario",
}

var (
	usualUse     = byKeyword(usualHeaders)
	mappedTopics = map[use]topic{useUnsubscribed: aboutOptOut, useSubscribed: aboutOptIn, useBounced: aboutBounce}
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
		case usualHeaders[field] == "" && mappedTopics[field] == aboutAnything:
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

// positions gives the column of each field that was looked for, or absent.
type positions map[use]int

// locateFields gives each field its column: the one that --map names, or else one found by its values or its header.
func locateFields(t table, chosen choices, ignored []bool) (positions, error) {
	headers, at, taken := t.header.cells, positions{}, slices.Clone(ignored)
	for _, c := range chosen {
		column := slices.Index(headers, c.column)
		if column == absent || c.column == "" {
			column = slices.IndexFunc(headers, c.names)
		}
		if usualHeaders[c.use] != "" {
			at[c.use] = column
		}
		if column != absent && c.use != useID { // the id may well be the address too
			taken[column] = true
		}
	}
	if _, chosen := at[useEmail]; !chosen {
		column, err := addressColumn(t, taken)
		if err != nil {
			return nil, err
		}
		at[useEmail] = column
	}
	for column := range headers {
		taken[column] = taken[column] || at.fieldOf(column) != ""
	}
	_, nameChosen := at[useName]
	for field := range usualHeaders {
		if _, chosen := at[field]; !chosen {
			at[field] = usualColumn(field, headers, taken)
		}
	}
	// Beside a German or Dutch first name, "Name" is the surname.
	pair := matchKey(cell(headers, at[useFirstName]) + cell(headers, at[useName]))
	if !nameChosen && at[useLastName] == absent && (pair == "vornamename" || pair == "voornaamnaam") {
		at[useLastName], at[useName] = at[useName], absent
	}
	if at[useEmail] == absent && at[useID] == absent {
		return nil, errNoTable
	}
	return at, nil
}

var errNoTable = errors.New("no header above a column of addresses or ids; add one, or name the column with --map email=COLUMN")

func (p positions) fieldOf(column int) (field use) {
	for other, position := range p {
		if position == column && (field == "" || other < field) {
			field = other
		}
	}
	return field
}

// usualColumn prefers a whole header to one with a suffix such as "(required)".
func usualColumn(field use, headers []string, taken []bool) int {
	for _, part := range []func(string) string{strings.TrimSpace, unbracketed} {
		for usual := range strings.FieldsSeq(usualHeaders[field]) {
			for column, header := range headers {
				if !taken[column] && matchKey(part(header)) == usual && !newConsentColumn(header).isOnlyConsent() {
					return column
				}
			}
		}
	}
	return absent
}

// addressColumn is the one that holds addresses. Of several, it is the one with the usual header,
// or the first of a numbered series. Otherwise it fails, since a guess could mail the wrong people.
func addressColumn(t table, taken []bool) (int, error) {
	var holders []int
	var series []string
	unlikely := slices.Clone(taken)
	for column, header := range t.header.cells {
		filled, addresses := t.count(column, looksLikeAddress)
		_, withAtSign := t.count(column, atSign.MatchString)
		unlikely[column] = taken[column] || filled > 0 && withAtSign == 0
		if !taken[column] && addresses > 0 && addresses*2 >= filled {
			holders = append(holders, column)
			series = append(series, strings.Join(strings.FieldsFunc(matchKey(header), unicode.IsDigit), ""))
		}
	}
	switch usual := usualColumn(useEmail, t.header.cells, unlikely); {
	case usual != absent:
		return usual, nil
	case len(holders) == 0:
		return usualColumn(useEmail, t.header.cells, taken), nil
	case len(slices.Compact(series)) == 1:
		return holders[0], nil
	}
	return absent, fmt.Errorf("columns %q and %q both hold addresses; name the one to write to, as in --map %q",
		t.header.cells[holders[0]], t.header.cells[holders[1]], "email="+t.header.cells[holders[0]])
}
