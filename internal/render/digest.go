package render

import (
	"cmp"
	"encoding/json"
	"strconv"
	"sync"

	"notifyctl/internal/i18n"
	"notifyctl/internal/render/tmpl"
)

// Digest returns the template for a digest whose kind has none: the items' subjects, as links.
var Digest = sync.OnceValue(func() *Template {
	source := digestSource(i18n.For())
	source.Translations = map[string]Source{}
	for language, phrases := range i18n.All() {
		source.Translations[language] = digestSource(phrases)
	}
	template, err := Compile(source)
	if err != nil {
		panic(err)
	}
	return template
})

func digestSource(phrases *i18n.Words) Source {
	subject := i18n.Fill(phrases.DigestSubject, "count", "{{.count}}")
	return Source{Subject: subject, Body: "## " + subject + `

{{range .items}}
- {{if .url}}[{{.subject}}]({{.url}}){{else}}{{.subject}}{{end}}
{{end}}

{{if .more}}` + i18n.Fill(phrases.DigestMore, "count", "{{.more}}") + "{{end}}"}
}

// SampleItems makes up a few items for showing a digest's template. Without data, they get some that meets its needs.
func (t *Template) SampleItems(url string, data json.RawMessage) []Item {
	if data == nil {
		var sample any
		for _, need := range t.ItemNeeds() {
			sample = withSample(sample, need.Path[1:], need)
		}
		// Maps, lists and strings always have a form in JSON.
		data, _ = json.Marshal(sample)
	}
	items := make([]Item, 3)
	for i := range items {
		number := strconv.Itoa(i + 1)
		items[i] = Item{Subject: "Sample item " + number, URL: cmp.Or(url, "/sample/"+number), Data: data}
	}
	return items
}

// withSample returns a piece of decoded JSON that also has a value at path.
func withSample(decoded any, path []string, need Need) any {
	switch {
	case len(path) > 0 && path[0] == tmpl.EachItem:
		list, _ := decoded.([]any)
		if len(list) == 0 {
			list = []any{nil}
		}
		return []any{withSample(list[0], path[1:], need)}
	case len(path) > 0:
		object, isObject := decoded.(map[string]any)
		if !isObject {
			object = map[string]any{}
		}
		object[path[0]] = withSample(object[path[0]], path[1:], need)
		return object
	case decoded != nil:
		return decoded
	case need.Form == ListForm:
		return []any{}
	case need.Form == LinkForm:
		return "https://example.org/"
	case need.Form == PathForm:
		return "/sample"
	}
	return "(" + need.String() + ")"
}
