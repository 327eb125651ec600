// Package kindfile reads the YAML file in which an application declares its kinds of notification.
package kindfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"notifyctl/internal/i18n"
	"notifyctl/internal/message"
	"notifyctl/internal/message/messagefile"
	"notifyctl/internal/render"
	"notifyctl/internal/textio"
	"notifyctl/internal/when"
	"notifyctl/store"
)

const maxBytes = 1 << 20

type document struct {
	App      string    `yaml:"app"`
	Layout   string    `yaml:"layout"`
	Channels []channel `yaml:"channels"`
	Kinds    []entry   `yaml:"kinds"`
}

type channel struct {
	Name    string `yaml:"name"`
	Address string `yaml:"address"`
}

type entry struct {
	Key         string    `yaml:"key"`
	Label       yaml.Node `yaml:"label"`
	Description yaml.Node `yaml:"description"`
	Listed      *bool     `yaml:"listed"`
	Required    []string  `yaml:"required"`
	Recommended []string  `yaml:"recommended"`
	Urgent      bool      `yaml:"urgent"`
	Template    string    `yaml:"template"`
	KeepContent bool      `yaml:"keep_content"`

	QuietHours     yaml.Node `yaml:"quiet_hours"`
	Digest         yaml.Node `yaml:"digest"`
	DigestTemplate string    `yaml:"digest_template"`
	// Meta is the application's own, of any shape.
	Meta yaml.Node `yaml:"meta"`
}

var (
	unknownField = regexp.MustCompile(`field (.+) not found in type \S+`)
	wrongShape   = regexp.MustCompile(`(?s)cannot unmarshal .* into (\S+)`)
	shapes       = map[string]string{
		"kindfile.document":  "`app` and `kinds`",
		"[]kindfile.entry":   "a list of kinds, each starting with `- key:`",
		"kindfile.entry":     "a kind, starting with `key:`",
		"[]kindfile.channel": "a list of channels, each starting with `- name:`",
		"kindfile.channel":   "a channel, such as {name: sms, address: phone}",
		"bool":               "true or false",
		"[]string":           "a list of channels, such as [push, email]",
		"string":             "text; put it in quotes if it starts with a bracket",
	}
)

// inPlainWords rewrites an error of the YAML library, which speaks of Go's types.
func inPlainWords(err error) error {
	mismatch, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		return fmt.Errorf("not valid YAML (%s): indent with plain spaces, and quote text that holds a colon or starts with a sign",
			strings.TrimPrefix(err.Error(), "yaml: "))
	}
	message := mismatch.Errors[0]
	if found := wrongShape.FindStringSubmatch(message); found != nil {
		return errors.New(strings.Replace(message, found[0], "expected "+shapes[found[1]], 1))
	}
	return errors.New(unknownField.ReplaceAllString(message, `unknown key "$1"`))
}

// Parse checks the file's shape. The rules on keys and channels are the database's.
func Parse(r io.Reader) (store.Declarations, error) {
	doc, err := decode(r)
	if err != nil {
		return store.Declarations{}, err
	}
	file := store.Declarations{App: doc.App, LayoutFile: doc.Layout, Kinds: make([]store.KindDeclaration, len(doc.Kinds))}
	for _, c := range doc.Channels {
		file.Channels = append(file.Channels, store.ChannelDeclaration(c))
	}
	for i, e := range doc.Kinds {
		if file.Kinds[i], err = e.declaration(); err != nil {
			return store.Declarations{}, err
		}
	}
	return file, nil
}

func decode(r io.Reader) (doc document, err error) {
	text, err := textio.Read(r, maxBytes)
	if err != nil {
		return doc, err
	}
	if err := checkExpansion(text); err != nil {
		return doc, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&doc); err != nil && !errors.Is(err, io.EOF) {
		return doc, inPlainWords(err)
	}
	var next *document
	if err := decoder.Decode(&next); next != nil || err != nil && !errors.Is(err, io.EOF) {
		return doc, errors.New("the file holds several YAML documents: keep one application in each file")
	}
	// A cut-off file must not deactivate every kind.
	if doc.App == "" || doc.Kinds == nil {
		return doc, errors.New("the file needs `app` and `kinds`; write `kinds: []` to deactivate them all")
	}
	return doc, nil
}

func (e entry) declaration() (kind store.KindDeclaration, err error) {
	kind = store.KindDeclaration{
		Key: e.Key, Required: e.Required, Recommended: e.Recommended,
		Urgent: e.Urgent, TemplateFile: e.Template, KeepContent: e.KeepContent, DigestTemplateFile: e.DigestTemplate,
	}
	if e.Listed != nil && !*e.Listed {
		kind.Listed = e.Listed
	}
	if kind.Label, err = translated("label", &e.Label); err != nil {
		return kind, err
	}
	if kind.Description, err = translated("description", &e.Description); err != nil {
		return kind, err
	}
	if kind.Meta, err = asJSON(&e.Meta); err != nil {
		return kind, fmt.Errorf("line %d: the meta of %q cannot be kept as JSON: check its keys", e.Meta.Line, e.Key)
	}
	if kind.QuietHours, err = parseValue("quiet_hours", &e.QuietHours, when.ParseWindow); err != nil {
		return kind, err
	}
	if kind.Digest, err = parseValue("digest", &e.Digest, when.ParseCadence); err != nil {
		return kind, err
	}
	if kind.Digest == nil && e.DigestTemplate != "" {
		return kind, fmt.Errorf("kind %s has a digest_template but no digest: say when it is sent, as in `digest: 10m`", e.Key)
	}
	return kind, nil
}

// translated reads a text, or one for each language.
func translated(key string, node *yaml.Node) (texts store.Translated, err error) {
	node = cmp.Or(node.Alias, node)
	if node.Kind != yaml.MappingNode {
		var text string
		if err := node.Decode(&text); err != nil {
			return nil, inPlainWords(err)
		}
		return store.Translated{{Text: text}}, nil
	}
	for pair := range slices.Chunk(node.Content, 2) {
		given := store.Translation{Locale: i18n.Canonical(pair[0].Value)}
		switch {
		case given.Locale == "":
			return nil, fmt.Errorf("line %d: %s: %.40q is not a language tag, such as de or pt-BR; quote text that starts with a bracket",
				pair[0].Line, key, pair[0].Value)
		case slices.ContainsFunc(texts, func(t store.Translation) bool { return t.Locale == given.Locale }):
			return nil, fmt.Errorf("line %d: %s: the language %s is given twice", pair[0].Line, key, given.Locale)
		case pair[1].Decode(&given.Text) != nil || strings.TrimSpace(given.Text) == "":
			return nil, fmt.Errorf("line %d: %s: expected text for the language %s; quote text that holds a comma", pair[0].Line, key, given.Locale)
		}
		texts = append(texts, given)
	}
	return texts, nil
}

// parseValue returns nil for a key that is absent or null.
func parseValue[T any](key string, node *yaml.Node, parse func(string) (T, error)) (*T, error) {
	if node.IsZero() || node.ShortTag() == "!!null" {
		return nil, nil
	}
	text := node.Value
	if node.Alias != nil {
		text = node.Alias.Value
	}
	value, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("line %d: %s %.40q: %w", node.Line, key, text, err)
	}
	return &value, nil
}

func asJSON(node *yaml.Node) (json.RawMessage, error) {
	keepAsWritten(node, false)
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// keepAsWritten makes text of what JSON cannot spell: a date, a number such as 007, and a key such as 404.
func keepAsWritten(node *yaml.Node, isKey bool) {
	if slices.Contains([]string{"!!int", "!!float", "!!timestamp"}, node.Tag) && (isKey || !json.Valid([]byte(node.Value))) {
		node.Tag = "!!str"
	}
	for i, child := range node.Content {
		keepAsWritten(child, node.Kind == yaml.MappingNode && i%2 == 0)
	}
}

// Many kinds may name one large file.
const maxTemplateBytes = 16 << 20

// ReadTemplates reads and checks the templates that the kinds file at path names.
func ReadTemplates(file store.Declarations, path string) (err error) {
	layout, err := messagefile.ReadLayout(path, file.LayoutFile)
	if err != nil {
		return err
	}
	total := 0
	read := func(name string, check func(render.Source) (*message.Template, error)) (*message.Template, error) {
		if name == "" {
			return nil, nil
		}
		name = messagefile.Beside(path, name)
		source, err := messagefile.ReadTemplate(name, layout)
		if err != nil {
			return nil, err
		}
		total += source.Size()
		template, err := check(source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return template, nil
	}
	for i := range file.Kinds {
		kind := &file.Kinds[i]
		kind.Template, err = read(kind.TemplateFile, message.NewTemplate)
		if err == nil {
			kind.DigestTemplate, err = read(kind.DigestTemplateFile, message.NewDigestTemplate)
		}
		if err != nil {
			return fmt.Errorf("kind %s: %w", kind.Key, err)
		}
		if total > maxTemplateBytes {
			return fmt.Errorf("the templates are larger than %d MiB together", maxTemplateBytes>>20)
		}
	}
	return nil
}
