package message

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"notifyctl/internal/message/segment"
	"notifyctl/internal/render"
)

// Spec is a batch's content and selection. Its JSON and the hash of that are stored. A new field
// must be left out when it is empty, or the hashes of older batches would change.
type Spec struct {
	Tenant        string   `json:"tenant"`
	Kind          string   `json:"kind,omitempty"`
	Subject       string   `json:"subject,omitempty"`
	Body          string   `json:"body,omitempty"`
	URL           string   `json:"url,omitempty"`
	PushBody      string   `json:"push_body,omitempty"`
	Groups        []string `json:"groups,omitempty"`
	ExcludeGroups []string `json:"exclude_groups,omitempty"`
	Contacts      []string `json:"contacts,omitempty"`
	All           bool     `json:"all,omitempty"`
	RestOf        int64    `json:"rest_of,omitempty"`
	// Fields are those that the subject and the body use, in the order of a recipient's values.
	Fields []string `json:"fields,omitempty"`

	Preheader    string                   `json:"preheader,omitempty"`
	PushTitle    string                   `json:"push_title,omitempty"`
	HTML         bool                     `json:"html,omitempty"`
	Layout       *render.Layout           `json:"layout,omitempty"`
	Locale       string                   `json:"locale,omitempty"`
	Translations map[string]render.Source `json:"translations,omitempty"`
	Attachments  []AttachedFile           `json:"attachments,omitempty"`
	Where        []segment.Condition      `json:"where,omitempty"`
	AllTenants   bool                     `json:"all_tenants,omitempty"`
	// Call is what notify.broadcast was given, and KindTemplate its kind's template as it was then, if that applies.
	Call         *Content       `json:"call,omitempty"`
	KindTemplate *render.Source `json:"kind_template,omitempty"`
	// FieldsInPush is set if URL or PushBody has fields. In a batch stored without it, braces there are text.
	FieldsInPush bool `json:"fields_in_push,omitempty"`
	render.Envelope
	FromAddress string `json:"from_address,omitempty"`
}

// Canonical returns the spec's JSON with its lists sorted, so that the order in a file makes no difference.
func (s Spec) Canonical() []byte {
	for _, names := range []*[]string{&s.Groups, &s.ExcludeGroups, &s.Contacts} {
		*names = slices.Compact(slices.Sorted(slices.Values(*names)))
	}
	s.Where = slices.SortedFunc(slices.Values(s.Where),
		func(a, b segment.Condition) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	encoded, err := json.Marshal(s)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Hash is the SHA-256 of the canonical JSON.
func (s Spec) Hash() []byte {
	sum := sha256.Sum256(s.Canonical())
	return sum[:]
}

// Source is the batch's content, for rendering.
func (s Spec) Source() render.Source {
	source := render.Source{
		Subject: s.Subject, Preheader: s.Preheader, URL: s.URL, PushTitle: s.PushTitle, PushBody: s.PushBody,
		Body: s.Body, HTML: s.HTML, Layout: s.Layout, Locale: s.Locale, Translations: s.Translations,
		Envelope: s.Envelope, FromAddress: s.FromAddress,
	}
	if !s.FieldsInPush {
		asText := strings.NewReplacer("{{", `{{"{{"}}`)
		source.URL, source.PushBody = asText.Replace(s.URL), asText.Replace(s.PushBody)
	}
	return source
}

// SetSource sets the batch's content.
func (s *Spec) SetSource(source render.Source) {
	s.Subject, s.Preheader, s.URL, s.PushTitle, s.PushBody = source.Subject, source.Preheader, source.URL, source.PushTitle, source.PushBody
	s.Body, s.HTML, s.Locale, s.Translations = source.Body, source.HTML, source.Locale, source.Translations
	s.Layout = source.Layout
	s.Envelope, s.FromAddress = source.Envelope, source.FromAddress
	s.FieldsInPush = strings.Contains(s.URL, "{{") || strings.Contains(s.PushBody, "{{")
}

// Template is the batch's content, ready for its recipients.
func (s Spec) Template() (*render.Template, error) {
	switch {
	case s.Call == nil:
		return render.Compile(s.Source())
	case s.KindTemplate == nil:
		return render.Plain(s.Call.Text()), nil
	}
	template, err := render.Compile(*s.KindTemplate)
	if err != nil {
		return nil, err
	}
	return template.With(s.Call.Text()), nil
}

// AttachedFile describes an attachment, so that the batch's fingerprint covers it. The bytes are stored apart, sealed.
type AttachedFile struct {
	Name   string `json:"name"`
	Bytes  int    `json:"bytes"`
	SHA256 string `json:"sha256"`
	// content is set while the batch is not stored yet.
	content []byte
}

// Attach adds a file to a batch that is not stored yet.
func (s *Spec) Attach(file Attachment) {
	hash := fmt.Sprintf("%x", sha256.Sum256(file.Content))
	s.Attachments = append(s.Attachments, AttachedFile{file.Name, len(file.Content), hash, file.Content})
}

// Attached returns the files that Attach added.
func (s Spec) Attached() (files []Attachment) {
	for _, file := range s.Attachments {
		files = append(files, Attachment{Name: file.Name, Content: file.content})
	}
	return files
}
