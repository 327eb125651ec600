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
)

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
	return slices.Concat(e.subject.Uses(), e.preheader.Uses(), e.url.Uses(), e.pushTitle.Uses(), e.pushBody.Uses(), e.body.program.Uses())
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
		if len(need.Path) > 2 && slices.Equal(need.Path[:3], []string{"items", tmpl.EachItem, "data"}) {
			needs = append(needs, Need{Path: need.Path[2:], Form: need.Form})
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
	if v, err := e.body.build(tmpl.OutsideConditions, limit.CheckTime); err == nil {
		for _, start := range v.links {
			forms[start.expression] = LinkForm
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
		} else if need.Form != AnyForm && (need.Form != FilledForm || needs[at].Form == AnyForm) {
			needs[at] = need
		}
	}
	return needs
}
