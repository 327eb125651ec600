// Package messagefile reads the files in which people write messages: front matter, and then a body.
package messagefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"notifyctl/internal/printable"
	"notifyctl/internal/render"
	"notifyctl/internal/render/limit"
	"notifyctl/internal/textio"
)

// File is a batch's or a template's file: its front matter and its body.
type File struct {
	Subject, Preheader, URL, PushTitle, PushBody, Locale string
	render.Envelope
	FromAddress string
	// Layout names a file, or is "none".
	Layout string
	// Translations name a file for each language.
	Translations map[string]string

	// Only a batch has these.
	Tenant, Kind, Key                      string
	Attachments                            []string
	Groups, ExcludeGroups, Contacts, Where []string
	All, AllTenants                        bool
	// NamesAudience is set if Where comes with groups, contacts or all, even if they select nobody.
	NamesAudience bool
	RestOf        int64

	// Body has LF line ends, and no blank lines before or after it.
	Body string
}

// unopenedFrontMatter matches keys whose opening --- is missing or mistyped.
var unopenedFrontMatter = regexp.MustCompile(`^(?:[-–—+ \t]+\n?)?(?:` + joinNames(batchKeys, "|") + `):(?:\s|$)`)

// Parse reads a batch file. The same text gives the same File whichever
// system saved it, so fingerprints agree between a laptop and CI.
func Parse(r io.Reader) (File, error) { return parse(r, batchKeys) }

func parse(r io.Reader, keys []key) (File, error) {
	lines, err := readLines(r)
	if err != nil {
		return File{}, err
	}
	first := slices.IndexFunc(lines, hasText)
	if first < 0 {
		return File{}, nil
	}
	// A layout has no keys, so it may start with a rule.
	if keys == nil || !isFence(strings.TrimSpace(lines[first])) {
		body := joinBody(lines)
		if looksLikeFrontMatter := unopenedFrontMatter.MatchString(body); looksLikeFrontMatter && keys == nil {
			return File{}, errors.New("a layout has no front matter; remove it")
		} else if looksLikeFrontMatter {
			return File{}, fmt.Errorf("line %d: this looks like front matter; put a line with just --- above and below it", first+1)
		}
		return File{Body: body}, nil
	}
	lines[first] = ""
	closing := slices.IndexFunc(lines, isFence)
	if closing < 0 {
		return File{}, fmt.Errorf("line %d: the front matter is never closed; put a line with just --- between it and the body", first+1)
	}
	// The lines above stay, emptied, so that YAML counts lines as the editor does.
	clear(lines[:first])
	file, err := parseFrontMatter(lines[:closing], keys)
	if err != nil {
		return File{}, err
	}
	file.Body = joinBody(lines[closing+1:])
	return file, nil
}

func readLines(r io.Reader) ([]string, error) {
	content, err := textio.Read(r, limit.MaxSourceBytes)
	if err != nil {
		return nil, err
	}
	text := printable.UnixLineEnds(string(content))
	if err := render.CheckEncoding(text); err != nil {
		return nil, err
	}
	return strings.Split(text, "\n"), nil
}

func hasText(text string) bool { return strings.TrimSpace(text) != "" }

func isFence(line string) bool { return strings.TrimRight(line, " \t") == "---" }

func joinBody(lines []string) string {
	first := slices.IndexFunc(lines, hasText)
	if first < 0 {
		return ""
	}
	return strings.TrimRight(strings.Join(lines[first:], "\n"), " \t\n")
}

const maxTranslations, maxTranslatedBytes = 100, 4 << 20

// Source returns the message with its translations. path is where the file was read from, and their files are found beside it.
func (f File) Source(path string) (render.Source, error) {
	return f.source(path, nil)
}

// source takes the layout for a file that names none.
func (f File) source(path string, layout *render.Layout) (render.Source, error) {
	source, layout, err := f.ownSource(path, layout)
	if err != nil {
		return source, err
	}
	if len(f.Translations) > maxTranslations {
		return source, fmt.Errorf("there are over %d translations", maxTranslations)
	}
	for _, locale := range slices.Sorted(maps.Keys(f.Translations)) {
		translationPath := Beside(path, f.Translations[locale])
		translation, err := read(translationPath, translationKeys)
		if err != nil {
			return source, fmt.Errorf("translation %s: %w", locale, err)
		}
		if source.Translations == nil {
			source.Translations = map[string]render.Source{}
		}
		if source.Translations[locale], _, err = translation.ownSource(translationPath, layout); err != nil {
			return source, fmt.Errorf("translation %s: %w", locale, err)
		}
		if source.Size() > maxTranslatedBytes {
			return source, fmt.Errorf("with its translations, it is larger than %d MiB", maxTranslatedBytes>>20)
		}
	}
	return source, nil
}

// ownSource returns the file without its translations, and the layout that they inherit.
func (f File) ownSource(path string, inherited *render.Layout) (source render.Source, layout *render.Layout, err error) {
	source = render.Source{
		Subject: f.Subject, Preheader: f.Preheader, URL: f.URL, PushTitle: f.PushTitle, PushBody: f.PushBody,
		Body: f.Body, Locale: f.Locale, Envelope: f.Envelope, FromAddress: f.FromAddress, HTML: f.isHTML(path),
	}
	layout = inherited
	if f.Layout != "" {
		if layout, err = ReadLayout(path, f.Layout); err != nil {
			return source, nil, err
		}
	}
	switch {
	case layout == nil:
	case !source.HTML || layout.HTML && !documentTag.MatchString(f.Body):
		source.Layout = layout
	case f.Layout != "":
		err = errors.New("a layout cannot wrap this HTML; only an .html layout can, and only if the file has no <html> or <body> of its own")
	}
	return source, layout, err
}

var documentTag = regexp.MustCompile(`(?i)<(?:!doctype|html|body)[\s>]`)

func (f File) isHTML(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	// Standard input has no name to go by.
	start := strings.ToLower(f.Body[:min(len(f.Body), len("<!doctype"))])
	return extension == ".html" || extension == ".htm" || start == "<!doctype" || strings.HasPrefix(start, "<html")
}

// ReadLayout reads the layout that the file at path names. It returns nil for no name, and for "none".
func ReadLayout(path, name string) (*render.Layout, error) {
	if name == "" || name == "none" {
		return nil, nil
	}
	name = Beside(path, name)
	file, err := read(name, nil)
	if err != nil {
		return nil, fmt.Errorf("layout: %w", err)
	}
	return &render.Layout{Body: file.Body, HTML: file.isHTML(name)}, nil
}

// ReadTemplate reads a kind's template with its translations. layout is the kinds file's, and may be nil.
func ReadTemplate(path string, layout *render.Layout) (render.Source, error) {
	file, err := read(path, templateKeys)
	if err != nil {
		return render.Source{}, err
	}
	source, err := file.source(path, layout)
	if err != nil {
		return source, fmt.Errorf("%s: %w", path, err)
	}
	return source, nil
}

// Beside returns the path of a file that the file at path names.
func Beside(path, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(path), name)
}

func read(path string, keys []key) (File, error) {
	opened, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, fmt.Errorf("there is no file %s", path)
	} else if err != nil {
		return File{}, err
	}
	defer opened.Close()
	file, err := parse(opened, keys)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}
