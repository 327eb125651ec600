package messagefile

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"notifyctl/internal/render"
)

func readTemplate(t *testing.T, frontMatter, german string) (render.Source, error) {
	t.Helper()
	folder := t.TempDir()
	for name, text := range map[string]string{"a.md": "---\n" + frontMatter + "\n---\nBody", "a.de.HTML": german} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return ReadTemplate(filepath.Join(folder, "a.md"), nil)
}

func TestATemplateIsReadWithItsTranslations(t *testing.T) {
	t.Parallel()
	got, err := readTemplate(t, "subject: S\npreheader: P\npush_title: T\nlocale: en\nurl: /a/{{.data.n}}\ntranslations: {no: a.de.HTML}",
		"---\nsubject: B\n---\n<p>Text</p>")
	want := render.Source{
		Subject: "S", Preheader: "P", PushTitle: "T", Locale: "en", URL: "/a/{{.data.n}}", Body: "Body",
		Translations: map[string]render.Source{"no": {Subject: "B", Body: "<p>Text</p>", HTML: true}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestATemplateIsRefusedByName(t *testing.T) {
	t.Parallel()
	for frontMatter, want := range map[string]string{
		"groups: [a]":                    `unknown key "groups"`,
		"translations: {fr: a.fr.md}":    "a.fr.md",
		"translations: [a.de.HTML]":      "one file for each language",
		"translations: {de: a, de: b}":   "one file for each language",
		"translations: {de: a.de.HTML}":  `a.de.HTML: line 2: unknown key "translations"`,
		"preheader: Number #1 this week": "quotes",
	} {
		_, err := readTemplate(t, frontMatter, "---\ntranslations: {en: a.md}\n---\nText")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", frontMatter, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{everyKey, "---\ntranslations: {de: &a b, fr: *a}\n---", "\xff\xfe-\x00", "---\n? [a]\n: b\n---\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse(strings.NewReader(text))
		if err == nil && (strings.ContainsAny(file.Body, "\r\x00") || strings.Contains(file.Subject, "\n")) {
			t.Errorf("accepted %+v", file)
		}
	})
}
