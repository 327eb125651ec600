package messagefile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"notifyctl/internal/render"
)

const maxTranslations, maxTranslatedBytes = 100, 4 << 20

// Source returns the message with its translations. The file was read from path, beside which they lie.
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

func read(path string, keys []string) (File, error) {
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
