package contactfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// layout knows what each column means, and so turns cells into a Row.
type layout struct {
	headers []string
	columns Columns
	chosen  choices

	id, email, name, firstName, infix, lastName, groups, jsonColumn, locale, timeZone int // columns, or absent

	attributeColumns []int // in the order of columns.Attributes
	consentColumns   []int
	consent          map[string]*consentColumn // for the values of the JSON column
	allConsent       []*consentColumn          // those of consentColumns, then those of consent
	lastNeeded       int                       // a row that ends before this column was cut off
	numberedIDs      bool
}

func newLayout(t table, chosen choices) (*layout, error) {
	headers := t.header.cells
	if len(headers) > maxColumns {
		return nil, fmt.Errorf("line %d: %d columns, and the limit is %d; export fewer", t.header.line, len(headers), maxColumns)
	}
	ignored := make([]bool, len(headers))
	for column, header := range headers {
		ignored[column] = isPasswordHeader(header) ||
			slices.ContainsFunc(chosen, func(c choice) bool { return c.use == useIgnore && c.names(header) })
	}
	at, err := locateFields(t, chosen, ignored)
	for _, c := range chosen {
		// --keep and --opt-out can also name a value inside the JSON column.
		inJSON := err == nil && at[useAttributes] != absent && (c.use == useKeep || c.use == useOptOut || mappedTopics[c.use] != aboutAnything)
		if headers != nil && c.column != "" && !inJSON && !slices.ContainsFunc(headers, c.names) {
			return nil, fmt.Errorf("the file has no column %q; spell it as the header does", c.column)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", max(t.header.line, 1), err)
	}
	for _, row := range t.above {
		if looksLikeAddress(cell(row.cells, at[useEmail])) {
			return nil, fmt.Errorf("line %d: an address comes before the header; move the header to the top", row.line)
		}
	}

	l := &layout{
		headers: headers, chosen: chosen, consent: map[string]*consentColumn{}, lastNeeded: at[useEmail],
		id: at[useID], email: at[useEmail], name: at[useName], groups: at[useGroups], jsonColumn: at[useAttributes], locale: at[useLocale],
		timeZone:  at[useTimeZone],
		firstName: at[useFirstName], infix: at[useInfix], lastName: at[useLastName],
	}
	ids, numbered := t.count(l.id, func(id string) bool { return strings.ContainsFunc(id, unicode.IsDigit) })
	l.numberedIDs = numbered*2 > ids
	l.columns = Columns{
		ID: l.id != absent, Email: l.email != absent, Name: max(l.name, l.firstName, l.lastName) != absent,
		Sheet: t.sheet, OptOut: []string{}, Ignored: []string{},
	}
	var names []string
	for column := range headers {
		if name := l.addColumn(column, at.fieldOf(column), ignored[column]); name != "" {
			l.attributeColumns = append(l.attributeColumns, column)
			names = append(names, name)
		}
	}
	l.columns.Attributes = distinct(names, nil)
	for i, column := range l.attributeColumns {
		described := &l.columns.All[column]
		described.Becomes = strings.TrimSuffix("attribute "+l.columns.Attributes[i]+", "+described.Becomes, ", ")
	}
	return l, nil
}

// addColumn returns the name of the attribute that the column becomes, if any.
func (l *layout) addColumn(column int, field use, ignored bool) (attribute string) {
	header, becomes := l.headers[column], ""
	switch {
	case ignored && field == "":
		l.columns.Ignored = append(l.columns.Ignored, header)
		becomes = "ignored"
	case field == useFirstName || field == useLastName:
		attribute, becomes = string(field), "part of the name"
	case field == useInfix:
		attribute, becomes = attributeName(header), "part of the name"
	case field == useLocale || field == useTimeZone:
		attribute = string(field)
	case field != "":
		becomes = string(field)
	default:
		consent := l.addConsentColumn(header)
		l.consentColumns = append(l.consentColumns, column)
		if consent.certain || consent.optOuts != nil {
			l.columns.OptOut = append(l.columns.OptOut, header)
			l.lastNeeded = max(l.lastNeeded, column)
			becomes = cmp.Or(map[topic]string{aboutBounce: "bounces"}[consent.topic], "opt-outs")
		}
		if !consent.isOnlyConsent() {
			attribute = cmp.Or(attributeName(header), "column_"+strconv.Itoa(column+1))
		}
	}
	l.columns.All = append(l.columns.All, Column{header, becomes})
	return attribute
}

// addConsentColumn starts reading a column for consent, as its header and the user's flags say.
func (l *layout) addConsentColumn(header string) *consentColumn {
	column := newConsentColumn(header)
	for _, c := range l.chosen {
		switch {
		// "--map subscribed=" says that no column records consent. Columns of opt-outs still count.
		case c.use == useSubscribed && c.column == "" && (column.topic == aboutOptIn || column.topic == aboutPreference):
			column.topic, column.answered = aboutStatus, true
		case !c.names(header):
		case c.use == useKeep:
			column.answered = true
		case c.use == useOptOut:
			column.answered, column.optOuts = true, append(column.optOuts, matchKey(c.value))
		case mappedTopics[c.use] != aboutAnything:
			column.topic, column.certain = mappedTopics[c.use], true
		}
	}
	l.allConsent = append(l.allConsent, column)
	return column
}

func (l *layout) keepOnlyAddresses() error {
	if l.email == absent {
		return errors.New("no column holds addresses; name it with --map email=COLUMN")
	}
	l.id, l.jsonColumn, l.lastNeeded = absent, absent, l.email
	l.consentColumns, l.attributeColumns = nil, nil
	return nil
}

var (
	passwordKey = regexp.MustCompile(
		`passw(or)?[dt]|pass(phrase|code|hash)|pwd?hash|kennwort|wachtwoord|motdepasse|contrasena|^(user|hashed)?pass$|^hash$|^salt$`)
	passwordWord  = regexp.MustCompile(`(^|_)(pwd?|senha|secret|api_?key|bcrypt)(_|$)`)
	passwordValue = regexp.MustCompile(
		`^(\$(2[abxy]?|argon2i?d?|scrypt|pbkdf2[-\w]*|wp|[156yPHS])\$|(pbkdf2|argon2|bcrypt|scrypt)[\w:]*\$|\{S?SHA\d*\})\S{20}`)
)

func isPasswordHeader(header string) bool {
	return passwordKey.MatchString(matchKey(header)) || passwordWord.MatchString(snakeCase(header))
}

// isPasswordHash catches the common formats in a column with an innocent name.
func isPasswordHash(value string) bool {
	const shortestHash = 26
	return len(value) >= shortestHash && passwordValue.MatchString(value)
}
