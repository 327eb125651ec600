package messagefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"notifyctl/internal/message/segment"
	"notifyctl/internal/render"
)

// A key is one key of front matter. set reads its value into the file.
type key struct {
	name string
	set  func(f *File, value *yaml.Node) error
}

// newKey makes a key whose value is parsed into one field.
func newKey[T any](name string, parse func(name string, value *yaml.Node) (T, error), field func(*File) *T) key {
	return key{name, func(f *File, value *yaml.Node) (err error) {
		*field(f), err = parse(name, value)
		return err
	}}
}

// The keys that each sort of file may have.
var (
	translationKeys = []key{
		newKey("subject", subject, func(f *File) *string { return &f.Subject }),
		newKey("preheader", prose, func(f *File) *string { return &f.Preheader }),
		newKey("url", scalar, func(f *File) *string { return &f.URL }),
		newKey("push_title", prose, func(f *File) *string { return &f.PushTitle }),
		newKey("push_body", prose, func(f *File) *string { return &f.PushBody }),
		newKey("from_name", prose, func(f *File) *string { return &f.FromName }),
		newKey("reply_to", prose, func(f *File) *string { return &f.ReplyTo }),
		newKey("thread", prose, func(f *File) *string { return &f.Thread }),
		newKey("layout", scalar, func(f *File) *string { return &f.Layout }),
	}
	templateKeys = slices.Concat(translationKeys, []key{
		newKey("from_address", fixedAddress, func(f *File) *string { return &f.FromAddress }),
		newKey("locale", scalar, func(f *File) *string { return &f.Locale }),
		newKey("translations", filesByLanguage, func(f *File) *map[string]string { return &f.Translations }),
	})
	batchKeys = slices.Concat(templateKeys, []key{
		newKey("attachments", list, func(f *File) *[]string { return &f.Attachments }),
		newKey("tenant", scalar, func(f *File) *string { return &f.Tenant }),
		newKey("kind", scalar, func(f *File) *string { return &f.Kind }),
		newKey("key", prose, func(f *File) *string { return &f.Key }),
		newKey("groups", list, func(f *File) *[]string { return &f.Groups }),
		newKey("exclude_groups", list, func(f *File) *[]string { return &f.ExcludeGroups }),
		newKey("contacts", list, func(f *File) *[]string { return &f.Contacts }),
		newKey("all", boolean, func(f *File) *bool { return &f.All }),
		newKey("rest_of", batchID, func(f *File) *int64 { return &f.RestOf }),
		newKey("where", conditions, func(f *File) *[]string { return &f.Where }),
		newKey("all_tenants", boolean, func(f *File) *bool { return &f.AllTenants }),
	})
)

func joinNames(keys []key, separator string) string {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.name
	}
	return strings.Join(names, separator)
}

var (
	unquotedProse = regexp.MustCompile(`^\s*(subject|preheader|push_title|push_body|from_name|reply_to|thread|key)\s*:\s+([^\s"'|>].*?)\s*$`)
	// yamlSyntax matches what YAML would refuse in unquoted text or, worse, cut from it.
	yamlSyntax = regexp.MustCompile("^[{\\[!&*#@%`]|\\s#|:\\s|:$")
)

func parseFrontMatter(lines []string, keys []key) (File, error) {
	if err := checkQuoting(lines); err != nil {
		return File{}, err
	}
	entries, err := decodeEntries(strings.Join(lines, "\n"))
	if err != nil {
		return File{}, err
	}
	var file File
	firstLine := map[string]int{}
	for i := 0; i < len(entries); i += 2 {
		given, value := entries[i], entries[i+1]
		known := slices.IndexFunc(keys, func(k key) bool { return k.name == given.Value })
		if known < 0 {
			return File{}, fmt.Errorf("line %d: unknown key %.60q; the keys are %s", given.Line, given.Value, joinNames(keys, ", "))
		}
		if line, repeated := firstLine[given.Value]; repeated {
			return File{}, fmt.Errorf("line %d: %q is already set on line %d; give each key once (%s)",
				given.Line, given.Value, line, joinNames(keys, ", "))
		}
		firstLine[given.Value] = given.Line
		markLoneTags(value, lines)
		if err := keys[known].set(&file, value); err != nil {
			return File{}, fmt.Errorf("line %d: %w", given.Line, err)
		}
	}
	file.NamesAudience = file.Where != nil && firstLine["groups"]+firstLine["contacts"]+firstLine["all"] > 0
	return file, nil
}

// markLoneTags marks a value after a lone ! as tagged, so that it is refused. YAML drops that sign, and "! city" would select the opposite.
func markLoneTags(value *yaml.Node, lines []string) {
	if value.Line <= len(lines) {
		line := []rune(lines[value.Line-1])
		if value.Column <= len(line) && line[value.Column-1] == '!' {
			value.Style |= yaml.TaggedStyle
		}
	}
	for _, child := range value.Content {
		markLoneTags(child, lines)
	}
}

func checkQuoting(lines []string) error {
	for i, line := range lines {
		match := unquotedProse.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		key, text := match[1], match[2]
		if syntax := yamlSyntax.FindString(text); syntax != "" {
			return fmt.Errorf("line %d: %q has a meaning in YAML; put the text in quotes, as in %s: '%s'",
				i+1, strings.TrimSpace(syntax), key, strings.ReplaceAll(text, "'", "''"))
		}
	}
	return nil
}

// decodeEntries returns keys and values in turn.
func decodeEntries(source string) ([]*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(source))
	var document, rest yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("front matter: %s; write key: value lines, quote text that has punctuation, and close it with ---",
			strings.TrimPrefix(err.Error(), "yaml: "))
	}
	root := document.Content[0]
	if root.Kind != yaml.MappingNode || !errors.Is(decoder.Decode(&rest), io.EOF) {
		return nil, fmt.Errorf("line %d: the front matter must hold only key: value lines, with a space after the colon", root.Line)
	}
	return root.Content, nil
}

func subject(name string, value *yaml.Node) (string, error) {
	text, err := prose(name, value)
	return text, cmp.Or(err, render.CheckSubject(text))
}

func fixedAddress(name string, value *yaml.Node) (string, error) {
	text, err := scalar(name, value)
	if err != nil || text == "" {
		return "", err
	}
	if strings.Contains(text, "{{") {
		return "", fmt.Errorf("%s holds no fields, so that data cannot forge it; from_name and reply_to may", name)
	}
	address, ok := render.BareAddress(text)
	if !ok {
		return "", fmt.Errorf("%s %.80q is not a bare address; write one such as news@example.org, and the name in from_name", name, text)
	}
	return address, nil
}

func boolean(name string, value *yaml.Node) (truth bool, err error) {
	if value.Decode(&truth) != nil {
		return false, fmt.Errorf("%s must be true or false", name)
	}
	return truth, nil
}

func batchID(name string, value *yaml.Node) (int64, error) {
	id, err := strconv.ParseInt(value.Value, 10, 64)
	if err != nil || id <= 0 {
		return 0, fmt.Errorf("%s must be the id of a cancelled batch, such as 12", name)
	}
	return id, nil
}

func conditions(name string, value *yaml.Node) ([]string, error) {
	texts, err := list(name, value)
	if err != nil {
		return nil, fmt.Errorf(`%s must be a list of conditions in quotes, such as ["plan=pro", "!phone"]`, name)
	}
	_, err = segment.Parse(texts)
	return texts, err
}

// scalar returns the value as it was typed, so that the id 007 keeps its zeros.
func scalar(key string, value *yaml.Node) (string, error) {
	if value.Kind != yaml.ScalarNode || value.Anchor != "" || value.Style&yaml.TaggedStyle != 0 {
		return "", fmt.Errorf("%s must be plain text; put it in quotes", key)
	}
	if strings.ContainsRune(value.Value, 0) {
		return "", fmt.Errorf("%s holds a NUL character; remove it", key)
	}
	return strings.TrimSpace(value.Value), nil
}

// prose is a scalar in which # is more likely text than a comment.
func prose(key string, value *yaml.Node) (string, error) {
	if value.Style == 0 && value.LineComment != "" {
		return "", fmt.Errorf("%s would be cut at the #; put it in quotes", key)
	}
	return scalar(key, value)
}

func list(key string, value *yaml.Node) ([]string, error) {
	items := value.Content
	if value.Kind != yaml.SequenceNode {
		items = []*yaml.Node{value}
	}
	var names []string
	for _, item := range items {
		name, err := scalar(key, item)
		// An empty exclude_groups is more likely a slip than a wish to exclude nobody.
		if err != nil || name == "" {
			return nil, fmt.Errorf("%s must be a name or a list of names, such as [a, b] or []", key)
		}
		names = append(names, name)
	}
	return names, nil
}

func filesByLanguage(_ string, value *yaml.Node) (map[string]string, error) {
	errShape := errors.New("translations must name one file for each language, such as {de: news.de.md}")
	if value.Kind != yaml.MappingNode {
		return nil, errShape
	}
	files := map[string]string{}
	for pair := range slices.Chunk(value.Content, 2) {
		language := pair[0].Value
		file, err := scalar(language, pair[1])
		if err != nil || file == "" || files[language] != "" {
			return nil, errShape
		}
		files[language] = file
	}
	return files, nil
}
