package render

import (
	"slices"
	"strings"

	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/tmpl"
)

// Form is what a value must be like, beyond being there.
type Form string

// The forms that a template can ask for.
const (
	AnyForm  Form = ""
	ListForm Form = "list"
	LinkForm Form = "link"
	PathForm Form = "path"
	// FilledForm is for a part of the url, which leads nowhere if that is empty.
	FilledForm Form = "filled"
	// PartForm is for a part of any other link, which may be empty but not null.
	PartForm Form = "part"
)

// yieldsTo reports whether a field that is used in both forms must have the other.
func (f Form) yieldsTo(other Form) bool {
	return f == AnyForm || f == PartForm && other != AnyForm || other == ListForm || other == LinkForm || other == PathForm
}

// Need is a field that a template uses outside any if and or.
type Need struct {
	// Path starts at the top, as in data, lines, [], price.
	Path []string
	Form Form
}

// String writes the path as in data.lines[].price.
func (n Need) String() string {
	return strings.ReplaceAll(strings.Join(n.Path, "."), "."+tmpl.EachItem, tmpl.EachItem)
}

func (e *edition) uses() []tmpl.Use {
	return slices.Concat(e.subject.Uses(), e.preheader.Uses(), e.url.Uses(), e.pushTitle.Uses(), e.pushBody.Uses(),
		e.fromName.Uses(), e.replyTo.Uses(), e.thread.Uses(), e.body.program.Uses())
}

// Fields returns the sorted names that the template uses at the top, in any language.
// They include those of [MessageFields] and [DigestFields].
func (t *Template) Fields() []string {
	var names []string
	for _, e := range t.editions() {
		for _, use := range e.uses() {
			names = append(names, use.Path[0])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Needs returns the fields that the original must have, in the order of use.
func (t *Template) Needs() []Need { return t.original.needs() }

// ItemNeeds returns what a digest's template needs of each item's data. The paths start at the item.
func (t *Template) ItemNeeds() (needs []Need) {
	for _, need := range t.Needs() {
		for _, item := range [][]string{{"items", tmpl.EachItem}, {"first_item"}, {"last_item"}} {
			if len(need.Path) > len(item) && slices.Equal(need.Path[:len(item)], item) && need.Path[len(item)] == "data" {
				needs = append(needs, Need{Path: need.Path[len(item):], Form: need.Form})
			}
		}
	}
	return needs
}

func (e *edition) needs() []Need {
	forms := map[*tmpl.Expression]Form{}
	for _, use := range e.url.Uses() {
		forms[use.Expression] = FilledForm
	}
	if _, start := e.url.Start(); start != nil {
		forms[start] = PathForm
	}
	// CompileChecked reports the error of a body that cannot be built.
	if v, err := e.body.build(tmpl.OutsideConditions, limit.CheckTime, nil); err == nil {
		for _, part := range v.links {
			if forms[part.expression].yieldsTo(part.form()) {
				forms[part.expression] = part.form()
			}
		}
	}
	var needs []Need
	position := map[string]int{}
	for _, use := range e.uses() {
		if use.Optional {
			continue
		}
		need := Need{Path: use.Path, Form: forms[use.Expression]}
		if use.IsList {
			need.Form = ListForm
		}
		if at, seen := position[need.String()]; !seen {
			position[need.String()] = len(needs)
			needs = append(needs, need)
		} else if needs[at].Form.yieldsTo(need.Form) {
			needs[at] = need
		}
	}
	return needs
}
