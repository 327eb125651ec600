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
	if !isFence(strings.TrimSpace(lines[first])) {
		body := joinBody(lines)
		if unopenedFrontMatter.MatchString(body) {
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
	source := f.ownSource(path)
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
		source.Translations[locale] = translation.ownSource(translationPath)
		if source.Size() > maxTranslatedBytes {
			return source, fmt.Errorf("with its translations, it is larger than %d MiB", maxTranslatedBytes>>20)
		}
	}
	return source, nil
}

func (f File) ownSource(path string) render.Source {
	extension := strings.ToLower(filepath.Ext(path))
	start := strings.ToLower(f.Body[:min(len(f.Body), len("<!doctype"))])
	return render.Source{
		Subject: f.Subject, Preheader: f.Preheader, URL: f.URL, PushTitle: f.PushTitle, PushBody: f.PushBody,
		Body: f.Body, Locale: f.Locale,
		// Standard input has no name to go by.
		HTML: extension == ".html" || extension == ".htm" || start == "<!doctype" || strings.HasPrefix(start, "<html"),
	}
}

// ReadTemplate reads a kind's template with its translations.
func ReadTemplate(path string) (render.Source, error) {
	file, err := read(path, templateKeys)
	if err != nil {
		return render.Source{}, err
	}
	source, err := file.Source(path)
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
