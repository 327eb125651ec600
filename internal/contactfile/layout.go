package contactfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// layout knows what each column means, and so turns cells into a Row.
type layout struct {
	header
	columns          Columns
	attributeColumns []int // in the order of columns.Attributes
	optOuts          []optOutColumn
}

func newLayout(h header, mapped mapping) *layout {
	l := &layout{header: h, columns: Columns{
		ID:     h.fields.has(fieldID),
		Email:  h.fields.has(fieldEmail),
		Name:   h.fields.has(fieldName) || h.fields.has(fieldFirstName) || h.fields.has(fieldLastName),
		Groups: h.fields.has(fieldGroups),
	}}
	var names []string
	for column, title := range h.cells {
		if isPasswordHeader(title) {
			l.columns.Ignored = append(l.columns.Ignored, title)
			continue
		}
		rule := l.optOutRule(column, mapped)
		if rule != notOptOut {
			l.optOuts = append(l.optOuts, optOutColumn{column, title, rule})
			l.columns.OptOut = append(l.columns.OptOut, title)
		}
		// A copy of an opt-out would go stale; a status is of use in itself.
		if name := l.attributeName(column); name != "" && (rule == notOptOut || rule.lenient()) {
			l.attributeColumns, names = append(l.attributeColumns, column), append(names, name)
		}
	}
	l.columns.Attributes = newTakenNames().claim(names)
	return l
}

func (l *layout) optOutRule(column int, mapped mapping) optOutRule {
	switch {
	case column == l.fields[fieldUnsubscribed]:
		return outWhenTrue
	case column == l.fields[fieldSubscribed]:
		return outWhenFalse
	case slices.Contains(l.fields[:], column):
		return notOptOut
	}
	rule := optOutRuleFor(l.cells[column])
	// "--map subscribed=" says that no column records consent. Refusals always count.
	if header, chosen := mapped[fieldSubscribed]; chosen && header == "" && (rule == outWhenFalse || rule == outWhenNo) {
		return outWhenNamed
	}
	return rule
}

// attributeName is "" for a column that Row has a field for.
func (l *layout) attributeName(column int) string {
	switch column {
	case l.fields[fieldFirstName]:
		return "first_name"
	case l.fields[fieldLastName]:
		return "last_name"
	case l.fields[fieldID], l.fields[fieldEmail], l.fields[fieldName], l.fields[fieldGroups], l.fields[fieldAttributes]:
		return ""
	}
	if name := attributeName(l.cells[column]); name != "" {
		return name
	}
	return "column_" + strconv.Itoa(column+1)
}

// cell is empty where the column is absent, or the row stops short of it.
func cell(cells []string, column int) string {
	if column == absent || column >= len(cells) {
		return ""
	}
	return cells[column]
}

// roundedNumber is what Excel leaves of a long numeric id: 1.23457E+11.
var roundedNumber = regexp.MustCompile(`^\d[.,]\d+E\+\d\d$`)

// row returns a Row without an ID for cells that name nobody.
func (l *layout) row(cells []string) (Row, error) {
	row := Row{ID: unwrapFormula(cell(cells, l.fields[fieldID]))}
	row.Name, row.Email = splitMailbox(cell(cells, l.fields[fieldEmail]))
	if strings.Contains(row.ID, "E+") && roundedNumber.MatchString(row.ID) {
		return Row{}, fmt.Errorf("a spreadsheet has rounded the id to %s; export that column as text", row.ID)
	}
	if row.ID == "" || l.fields[fieldID] == l.fields[fieldEmail] {
		row.ID = row.Email
	}
	if strings.EqualFold(row.ID, "total") && !strings.Contains(row.Email, "@") {
		return Row{}, nil // the sum under a spreadsheet's table
	}
	if err := l.checkWidth(cells, row.ID != ""); err != nil || row.ID == "" {
		return Row{}, err
	}
	if name := l.name(cells); name != "" {
		row.Name = name
	}
	row.Groups = splitGroups(cell(cells, l.fields[fieldGroups]))

	for _, column := range l.optOuts {
		if err := row.noteOptOut(column, cell(cells, column.index)); err != nil {
			return Row{}, err
		}
	}
	err := l.fillAttributes(&row, cells)
	return row, err
}

// checkWidth lets a row drop empty cells at its end, as some tools do, but not
// the address or an opt-out: that is how a cut-off file looks.
func (l *layout) checkWidth(cells []string, namesSomeone bool) error {
	if len(cells) > len(l.cells) && strings.Join(cells[len(l.cells):], "") != "" {
		return fmt.Errorf("more values than the header's %d columns; put quotes around a value that holds %q", len(l.cells), l.separator)
	}
	needed := l.fields[fieldEmail]
	if len(l.optOuts) > 0 {
		needed = max(needed, l.optOuts[len(l.optOuts)-1].index)
	}
	if len(cells) <= needed && (namesSomeone || strings.Contains(strings.Join(cells, ""), "@")) {
		return fmt.Errorf("the row ends before column %q; complete it, with %q between its values", l.cells[needed], l.separator)
	}
	return nil
}

func (l *layout) name(cells []string) string {
	name := cell(cells, l.fields[fieldName])
	if name == "" {
		name = strings.TrimSpace(cell(cells, l.fields[fieldFirstName]) + " " + cell(cells, l.fields[fieldLastName]))
	}
	return oneLine(name)
}

func (l *layout) fillAttributes(row *Row, cells []string) error {
	size := len("{}")
	for i, column := range l.attributeColumns {
		if value := cell(cells, column); value != "" {
			size += len(l.columns.Attributes[i]) + len(value) + len(`"":"",`)
		}
	}
	object := append(make([]byte, 0, size), '{')
	for i, column := range l.attributeColumns {
		object = appendAttribute(object, l.columns.Attributes[i], unwrapFormula(cell(cells, column)))
	}

	if packed := cell(cells, l.fields[fieldAttributes]); packed != "" {
		extra, err := l.unpack(packed)
		if err != nil {
			return err
		}
		for i, name := range extra.names {
			if rule := optOutRuleFor(name); rule != notOptOut {
				if err := row.noteOptOut(optOutColumn{header: name, rule: rule}, extra.values[i]); err != nil {
					return err
				}
			}
			object = appendAttribute(object, name, extra.values[i])
		}
	}
	row.Attributes = append(object, '}')
	return nil
}

// unpack names the values of the attributes column, clear of the other columns' names.
func (l *layout) unpack(packed string) (extra unpacked, err error) {
	if packed[0] != '{' && packed != "null" {
		extra = unpacked{names: []string{"attributes"}, values: []string{packed}}
	} else if err := extra.add("", []byte(packed), 0); err != nil {
		return unpacked{}, err
	}
	taken := newTakenNames()
	for _, name := range l.columns.Attributes {
		taken[name] = true
	}
	extra.names = taken.claim(extra.names)
	return extra, nil
}

func (row *Row) noteOptOut(column optOutColumn, value string) error {
	optedOut, err := column.optedOut(value)
	row.OptedOut = row.OptedOut || optedOut
	return err
}

func splitGroups(text string) []string {
	var groups []string
	for group := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' || r == ',' || r == '|' || r == '\n' }) {
		if group = strings.TrimSpace(group); group != "" && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups
}

// unwrapFormula undoes ="007", with which exports stop Excel from dropping zeros.
func unwrapFormula(value string) string {
	if inside, found := strings.CutPrefix(value, `="`); found && strings.Index(inside, `"`) == len(inside)-1 && inside != "" {
		return inside[:len(inside)-1]
	}
	return value
}
