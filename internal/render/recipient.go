package render

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"notifyctl/internal/i18n"
	"notifyctl/internal/render/brand"
	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/tmpl"
)

// This file has what a template can ask of a message, as tmpl.Recipient.

// Field returns the value of a name at the top of the template.
func (m *message) Field(name string) tmpl.Value {
	if at, listed := slices.BinarySearch(m.values.Fields, name); listed && name != AppURLField {
		if at >= len(m.values.FieldValues) {
			return tmpl.Value{}
		}
		if slices.Contains(contactColumns, name) {
			return tmpl.Text(m.values.FieldValues[at])
		}
		return tmpl.Attribute(m.values.FieldValues[at])
	}
	switch name {
	case AppURLField:
		return tmpl.Text(m.frame.AppURL)
	case "url":
		return tmpl.Text(m.absolute(m.path))
	case "tenant":
		return tmpl.Text(m.frame.Brand.Name)
	case "unsubscribe_url":
		return tmpl.Text(m.frame.UnsubscribeURL)
	case "data":
		return m.decodedData()
	case "items":
		return m.digestItems()
	case "first_item", "last_item":
		return m.outerItem(name)
	case "count":
		return positive(m.values.Count)
	case "more":
		return positive(m.values.Count - len(m.values.Items))
	}
	return tmpl.Value{}
}

// positive makes zero a missing value, so that {{if .more}} is false for it.
func positive(n int) tmpl.Value {
	if n <= 0 {
		return tmpl.Value{}
	}
	return tmpl.Text(strconv.Itoa(n))
}

func (m *message) decodedData() tmpl.Value {
	if m.data.IsZero() {
		var err error
		if m.data, err = tmpl.JSON(m.values.Data); err != nil {
			limit.Abort(errors.New("the data is not valid JSON"))
		}
	}
	return m.data
}

// digestItems leaves each item's data as text, which is decoded only if the template looks into it.
func (m *message) digestItems() tmpl.Value {
	if m.items.IsZero() {
		items := make([]map[string]string, len(m.values.Items))
		for i, item := range m.values.Items {
			items[i] = m.itemFields(item)
		}
		m.items = tmpl.Records(items)
	}
	return m.items
}

// outerItem returns a digest's first_item or last_item.
func (m *message) outerItem(name string) tmpl.Value {
	items := m.values.Items
	switch {
	case len(items) == 0:
		return tmpl.Value{}
	case name == "first_item":
		return tmpl.Record(m.itemFields(items[0]))
	}
	return tmpl.Record(m.itemFields(*cmp.Or(m.values.Last, &items[len(items)-1])))
}

func (m *message) itemFields(item Item) map[string]string {
	return map[string]string{"subject": item.Subject, "url": m.absolute(item.URL), "data": string(bytes.TrimSpace(item.Data))}
}

func (m *message) language() string { return m.edition.language(m.values, m.frame) }

// Formats follow the mail's language. If that names no region, they follow the reader's, so that en-GB gets its own dates.
func (m *message) Formats() i18n.Formats {
	formats := i18n.Formats{Locale: m.language(), TimeZone: m.Field(tmpl.TimeZoneField).String(), TenantTimeZone: m.frame.TimeZone}
	for _, regional := range [...]string{m.values.Locale, m.frame.Brand.Locale} {
		if !strings.Contains(formats.Locale, "-") && i18n.SameLanguage(regional, formats.Locale) {
			formats.Locale = i18n.Canonical(regional)
		}
	}
	return formats
}

// Markdown converts a stranger's Markdown, within the limits of this mail.
func (m *message) Markdown(source string) (text, html string) {
	parts := m.untrusted.Convert(source, brand.Colors(m.frame.Brand.Color).Link)
	return parts.Text, parts.HTML
}
