package messagefile

import (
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

// The keys that each sort of file may have.
var (
	translationKeys = []string{"subject", "preheader", "url", "push_title", "push_body"}
	templateKeys    = slices.Concat(translationKeys, []string{"locale", "translations"})
	batchKeys       = slices.Concat(templateKeys, []string{
		"attachments", "tenant", "kind", "key", "groups", "exclude_groups", "contacts", "all", "rest_of", "where", "all_tenants",
	})
)

var (
	unquotedProse = regexp.MustCompile(`^\s*(subject|preheader|push_title|push_body|key)\s*:\s+([^\s"'|>].*?)\s*$`)
	// yamlSyntax matches what YAML would refuse in unquoted text or, worse, cut from it.
	yamlSyntax = regexp.MustCompile("^[{\\[!&*#@%`]|\\s#|:\\s|:$")
)

func parseFrontMatter(lines, keys []string) (File, error) {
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
		key, value := entries[i], entries[i+1]
		if !slices.Contains(keys, key.Value) {
			return File{}, fmt.Errorf("line %d: unknown key %.60q; the keys are %s", key.Line, key.Value, strings.Join(keys, ", "))
		}
		if line, repeated := firstLine[key.Value]; repeated {
			return File{}, fmt.Errorf("line %d: %q is already set on line %d; give each key once (%s)",
				key.Line, key.Value, line, strings.Join(keys, ", "))
		}
		firstLine[key.Value] = key.Line
		if err := file.set(key.Value, value); err != nil {
			return File{}, fmt.Errorf("line %d: %w", key.Line, err)
		}
	}
	file.NamesAudience = file.Where != nil && firstLine["groups"]+firstLine["contacts"]+firstLine["all"] > 0
	return file, nil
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

func (f *File) set(key string, value *yaml.Node) (err error) {
	switch key {
	case "tenant":
		f.Tenant, err = scalar(key, value)
	case "subject":
		if f.Subject, err = prose(key, value); err == nil {
			err = render.CheckSubject(f.Subject)
		}
	case "kind":
		f.Kind, err = scalar(key, value)
	case "key":
		f.Key, err = prose(key, value)
	case "url":
		f.URL, err = scalar(key, value)
	case "push_body":
		f.PushBody, err = prose(key, value)
	case "push_title":
		f.PushTitle, err = prose(key, value)
	case "preheader":
		f.Preheader, err = prose(key, value)
	case "locale":
		f.Locale, err = scalar(key, value)
	case "translations":
		f.Translations, err = filesByLanguage(value)
	case "attachments":
		f.Attachments, err = list(key, value)
	case "groups":
		f.Groups, err = list(key, value)
	case "exclude_groups":
		f.ExcludeGroups, err = list(key, value)
	case "contacts":
		f.Contacts, err = list(key, value)
	case "all":
		if value.Decode(&f.All) != nil {
			err = errors.New("all must be true or false")
		}
	case "all_tenants":
		if value.Decode(&f.AllTenants) != nil {
			err = errors.New("all_tenants must be true or false")
		}
	case "where":
		if f.Where, err = list(key, value); err != nil {
			return errors.New(`where must be a list of conditions in quotes, such as ["plan=pro", "!phone"]`)
		}
		_, err = segment.Parse(f.Where)
	case "rest_of":
		if f.RestOf, err = strconv.ParseInt(value.Value, 10, 64); err != nil || f.RestOf <= 0 {
			err = errors.New("rest_of must be the id of a cancelled batch, such as 12")
		}
	}
	return err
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

func filesByLanguage(value *yaml.Node) (map[string]string, error) {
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
