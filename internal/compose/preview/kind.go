package preview

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"notifyctl/internal/compose"
	"notifyctl/internal/message"
	"notifyctl/internal/problem"
	"notifyctl/internal/render"
	"notifyctl/internal/render/tmpl"
	"notifyctl/store"
)

// Call is a call of notify.send to preview. Tenant and Contact may be empty.
type Call struct {
	Tenant, Kind, Contact string
	message.Content
	// AsDigest asks for the kind's digest, with sample items that each have the call's data.
	AsDigest bool
	// FromFile, if set, stands in for the kind's synced template.
	FromFile *store.KindTemplate
}

// Kind returns the mail that a kind's template makes of a call.
func (p Previewer) Kind(ctx context.Context, call Call) (Preview, error) {
	return p.kind(ctx, call, "")
}

// KindTest returns a copy that is fit to be sent to another address, with a real unsubscribe link for that address.
func (p Previewer) KindTest(ctx context.Context, call Call, to string) (Preview, error) {
	p, to, err := p.forTest(ctx, to)
	if err != nil {
		return Preview{}, err
	}
	return p.kind(ctx, call, to)
}

func (p Previewer) kind(ctx context.Context, call Call, to string) (Preview, error) {
	var stored store.KindTemplate
	var err error
	if call.FromFile != nil {
		stored = *call.FromFile
	} else if stored, err = p.DB.KindTemplate(ctx, call.Kind, call.AsDigest, call.Content); err != nil {
		return Preview{}, err
	}
	template, err := render.Compile(stored.Source)
	if err == nil && call.FromFile != nil {
		err = checkData(template, stored.IsDigest, call.Data)
	}
	if err != nil {
		return Preview{}, err
	}
	address, values, err := p.contactValues(ctx, call.Tenant, call.Contact, stored.Fields)
	if err != nil {
		return Preview{}, err
	}
	content := compose.Content{Template: template.With(call.Text()), Values: call.Complete(values)}
	if stored.IsDigest {
		items := template.SampleItems(call.URL, call.Data)
		content.Template, content.Values.Data = template, nil
		content.Values.Items, content.Values.Count = items, len(items)
	}
	envelope := compose.Envelope{To: cmp.Or(to, address), Kind: call.Kind, Optional: stored.Optional}
	return p.mail(ctx, call.Tenant, call.Contact, envelope, content)
}

// checkData refuses data that lacks a field, for a template that the database cannot check it against.
func checkData(template *render.Template, isDigest bool, data json.RawMessage) error {
	needs := template.Needs()
	if isDigest && data != nil {
		needs = template.ItemNeeds()
	}
	var object map[string]any
	if data != nil && json.Unmarshal(data, &object) != nil {
		return problem.Input.Errorf("data must be a JSON object")
	}
	for _, need := range needs {
		if need.Path[0] == "data" && lacks(object, need.Path[1:]) {
			return problem.Input.Errorf("the template needs %s, which is missing", need).Then("give it with --data")
		}
	}
	return nil
}

// lacks reports whether a piece of decoded JSON has no value at path.
func lacks(decoded any, path []string) bool {
	if len(path) == 0 {
		return false
	}
	if path[0] == tmpl.EachItem {
		list, _ := decoded.([]any)
		return slices.ContainsFunc(list, func(item any) bool { return lacks(item, path[1:]) })
	}
	object, _ := decoded.(map[string]any)
	value, isThere := object[path[0]]
	return !isThere || lacks(value, path[1:])
}
