package contactfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"notifyctl/internal/i18n"
)

var (
	// roundedNumber is what Excel leaves of a long numeric id: 1.23457E+11.
	roundedNumber = regexp.MustCompile(`^\d[.,]\d+E\+\d\d$`)
	sumLabel      = regexp.MustCompile(`^(sub|grand|gesamt|zwischen)?(totale?|totaal|sum|summe|somme|suma|gesamt)\d*$`)
	languageCodes = byKeyword(map[string]string{
		"en": "english englisch", "de": "german deutsch", "fr": "french francais", "es": "spanish espanol",
		"it": "italian italiano", "nl": "dutch nederlands", "pt": "portuguese portugues", //nolint:misspell // In Portuguese.
	})
)

// row returns a Row without an ID for a record that names nobody.
func (l *layout) row(r record) (Row, error) {
	cells := r.cells
	row := Row{Line: r.line, ID: unwrapFormula(cell(cells, l.id))}
	row.Name, row.Email = splitMailbox(cell(cells, l.email))
	row.Name = cmp.Or(l.fullName(cells), row.Name)
	if strings.Contains(row.ID, "E+") && roundedNumber.MatchString(row.ID) {
		return Row{}, fmt.Errorf("a spreadsheet has rounded the id to %s; export that column as text", row.ID)
	}
	if row.ID == "" || l.id == l.email {
		row.ID = row.Email
	}
	if l.isTotalsRow(row) {
		return Row{}, nil
	}
	if err := l.checkWidth(r, row.ID != ""); err != nil || row.ID == "" {
		return Row{}, err
	}
	row.Groups = splitGroups(cell(cells, l.groups))
	for i, column := range l.consentColumns {
		if err := l.allConsent[i].note(&row, cell(cells, column)); err != nil {
			return Row{}, err
		}
	}
	err := l.fillAttributes(&row, cells)
	return row, err
}

// isTotalsRow recognises the totals under a spreadsheet's table. That row has a label such as Total,
// or a word where the other ids are numbers, and nothing else of a person.
func (l *layout) isTotalsRow(row Row) bool {
	if strings.Contains(row.Email, "@") {
		return false
	}
	return sumLabel.MatchString(matchKey(row.ID)) ||
		l.numberedIDs && l.email != absent && row.Name+row.Email == "" && !strings.ContainsFunc(row.ID, unicode.IsDigit)
}

// checkWidth lets a line drop empty cells at its end, as some tools do, but not the address or an
// opt-out: that is how a cut-off file looks.
func (l *layout) checkWidth(r record, namesSomeone bool) error {
	switch {
	case r.separator == 0:
	case len(r.filled()) > len(l.headers):
		return fmt.Errorf("more values than the header's %d columns; put quotes around a value that holds %q", len(l.headers), r.separator)
	case len(r.cells) <= l.lastNeeded && (namesSomeone || strings.Contains(strings.Join(r.cells, ""), "@")):
		return fmt.Errorf("the row ends before column %q; complete it, with %q between its values", l.headers[l.lastNeeded], r.separator)
	}
	return nil
}

func (l *layout) fullName(cells []string) string {
	name, last := cell(cells, l.name), cell(cells, l.lastName)
	// Beside a surname and no first name, "Name" may be the first name.
	if name == "" || l.firstName == absent && !strings.Contains(name, last) {
		name = cmp.Or(name, cell(cells, l.firstName)) + " " + cell(cells, l.infix) + " " + last
	}
	return oneLine(strings.TrimSpace(name))
}

func (l *layout) fillAttributes(row *Row, cells []string) error {
	object := append(make([]byte, 0, 2+24*len(l.attributeColumns)), '{')
	for i, column := range l.attributeColumns {
		value := unwrapFormula(cell(cells, column))
		if column == l.locale {
			value = cmp.Or(languageCodes[matchKey(value)], strings.ReplaceAll(value, "_", "-"))
		}
		l.countUnusable(column, value)
		object = appendAttribute(object, l.columns.Attributes[i], value)
	}
	if jsonColumn := cell(cells, l.jsonColumn); jsonColumn != "" {
		var extra unpacked
		if jsonColumn[0] != '{' && jsonColumn != "null" {
			extra = unpacked{names: []string{"attributes"}, values: []string{jsonColumn}}
		} else if err := extra.add("", []byte(jsonColumn), 0); err != nil {
			return err
		}
		for i, name := range distinct(extra.names, l.columns.Attributes) {
			if l.consent[extra.names[i]] == nil {
				l.consent[extra.names[i]] = l.addConsentColumn(extra.names[i])
			}
			if err := l.consent[extra.names[i]].note(row, extra.values[i]); err != nil {
				return err
			}
			object = appendAttribute(object, name, extra.values[i])
		}
	}
	row.Attributes = append(object, '}')
	return nil
}

func (l *layout) countUnusable(column int, value string) {
	switch {
	case value == "":
	case column == l.locale && i18n.Canonical(value) == "":
		l.columns.UnusableLocales++
	case column == l.timeZone && i18n.Zone(value) == nil:
		l.columns.UnusableTimeZones++
	}
}

func splitGroups(text string) (groups []string) {
	for group := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' || r == ',' || r == '|' || r == '\n' }) {
		group = strings.TrimSpace(group)
		if group != "" && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups
}

// unwrapFormula undoes ="007", with which exports stop Excel from dropping zeros.
func unwrapFormula(value string) string {
	rest, opened := strings.CutPrefix(value, `="`)
	inside, closed := strings.CutSuffix(rest, `"`)
	if opened && closed && !strings.Contains(inside, `"`) {
		return inside
	}
	return value
}
