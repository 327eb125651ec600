package message

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"notifyctl/internal/render"
	"notifyctl/internal/render/tmpl"
)

// Template is a kind's template, with what the database needs to know to check a call.
type Template struct {
	Source render.Source `json:"source"`
	// Fields are the contact's fields that it uses, sorted.
	Fields []string `json:"fields"`
	Needs  []Need   `json:"needs"`
}

// Attributes are the fields that the template names and that a contact may lack. A nil template has none.
func (t *Template) Attributes() []string {
	if t == nil {
		return nil
	}
	// A template with dates reads the time zone without naming it.
	return slices.DeleteFunc(slices.Clone(t.Fields), func(field string) bool {
		return slices.Contains([]string{"id", "email", "name", tmpl.TimeZoneField}, field)
	})
}

// Need is a value that a call must give. It stands at Path in everything that the JSON path Within finds.
type Need struct {
	Field  string      `json:"field"`
	Within string      `json:"within"`
	Path   []string    `json:"path"`
	Form   render.Form `json:"form,omitempty"`
}

// NewTemplate checks the source of a kind's template.
func NewTemplate(source render.Source) (*Template, error) {
	compiled, err := render.CompileChecked(source)
	if err != nil {
		return nil, err
	}
	return describeTemplate(source, compiled), nil
}

// NewDigestTemplate checks the source of a digest's template. Its needs are those that each item's call must meet.
func NewDigestTemplate(source render.Source) (*Template, error) {
	compiled, err := render.CompileChecked(source)
	if err != nil {
		return nil, err
	}
	template := describeTemplate(source, compiled, render.DigestFields...)
	if len(template.Needs) > 0 {
		return nil, fmt.Errorf("a digest has no .%s of its own: use each item's, inside {{range .items}}", template.Needs[0].Field)
	}
	for _, need := range compiled.ItemNeeds() {
		template.Needs = append(template.Needs, storedNeed(need))
	}
	return template, nil
}

// describeTemplate takes ownFields, the fields that we fill in besides those of every message.
func describeTemplate(source render.Source, compiled *render.Template, ownFields ...string) *Template {
	template := &Template{Source: source, Fields: []string{}, Needs: []Need{}}
	for _, field := range compiled.Fields() {
		if !slices.Contains(render.MessageFields, field) && !slices.Contains(ownFields, field) {
			template.Fields = append(template.Fields, field)
		}
	}
	for _, need := range compiled.Needs() {
		switch {
		case need.Path[0] == "data":
			template.Needs = append(template.Needs, storedNeed(need))
		case need.String() == "url" && source.URL == "":
			template.Needs = append(template.Needs, storedNeed(render.Need{Path: need.Path}))
		}
	}
	return template
}

func storedNeed(need render.Need) Need {
	var within strings.Builder
	within.WriteString("$")
	rest := need.Path
	for slices.Contains(rest, tmpl.EachItem) {
		if rest[0] == tmpl.EachItem {
			within.WriteString("[*]")
		} else {
			// A string always has a form in JSON.
			key, _ := json.Marshal(rest[0])
			within.WriteString("." + string(key))
		}
		rest = rest[1:]
	}
	return Need{Field: need.String(), Within: within.String(), Path: rest, Form: need.Form}
}
