package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"notifyctl/internal/i18n"
	"notifyctl/internal/render/tmpl"
)

// Template is a message that is ready for its recipients. It is safe for concurrent use.
type Template struct {
	// given is the text that came with the call. It overrides the editions, and a plain template has nothing else.
	given Text
	// original is the file itself. byLocale has its translations, and itself if it names its language.
	original  *edition
	byLocale  map[string]*edition
	languages i18n.Set[*edition]
	// compiledBytes is roughly what the editions hold before they have any variants.
	compiledBytes int
	fromAddress   string
}

// edition is a template in one language.
type edition struct {
	// locale is as the author wrote it, and empty for an original that does not say.
	locale                                       string
	subject, preheader, url, pushTitle, pushBody tmpl.Program
	fromName, replyTo, thread                    tmpl.Program
	body                                         body
}

// Plain wraps a notification's ready text. It parses nothing.
func Plain(text Text) *Template { return &Template{given: text} }

// With returns the template with the subject, url, push text and envelope that text gives in place of its own.
func (t *Template) With(text Text) *Template {
	with := *t
	with.given = text
	return &with
}

// Compile reads a template's syntax, and leaves the rest until a recipient needs it.
// [CompileChecked] finds the remaining mistakes.
func Compile(source Source) (*Template, error) {
	variants := newVariantCache()
	original, err := compileEdition(source, variants)
	if err != nil {
		return nil, err
	}
	t := &Template{fromAddress: source.FromAddress, original: original, byLocale: map[string]*edition{}}
	if source.Locale != "" {
		if err := t.addEdition(original); err != nil {
			return nil, err
		}
	}
	for _, locale := range slices.Sorted(maps.Keys(source.Translations)) {
		translation := source.Translations[locale]
		translation.Locale, translation.URL = locale, cmp.Or(translation.URL, source.URL)
		translation.Envelope = translation.or(source.Envelope)
		translated, err := compileEdition(translation, variants)
		if err != nil {
			return nil, fmt.Errorf("translation %s: %w", locale, err)
		}
		if err := t.addEdition(translated); err != nil {
			return nil, err
		}
	}
	t.languages = i18n.NewSet(t.byLocale)
	for _, e := range t.editions() {
		const perEdition, perAction = 1024, 300
		body := e.body.program.Source()
		t.compiledBytes += perEdition + len(body) + perAction*strings.Count(body, "{{")
	}
	return t, nil
}

func (t *Template) addEdition(e *edition) error {
	tag := i18n.Canonical(e.locale)
	if tag == "" {
		return fmt.Errorf("%q is not a language tag; write one such as de or pt-BR", e.locale)
	}
	if t.byLocale[tag] != nil {
		return fmt.Errorf("the language %s is given twice", e.locale)
	}
	t.byLocale[tag] = e
	return nil
}

func compileEdition(source Source, variants *variantCache) (*edition, error) {
	if err := source.validate(); err != nil {
		return nil, err
	}
	e := &edition{locale: source.Locale}
	var err error
	for _, part := range []struct {
		name, source string
		program      *tmpl.Program
	}{
		{"subject", source.Subject, &e.subject},
		{"preheader", source.Preheader, &e.preheader},
		{"url", source.URL, &e.url},
		{"push_title", source.PushTitle, &e.pushTitle},
		{"push_body", source.PushBody, &e.pushBody},
		{"from_name", source.FromName, &e.fromName},
		{"reply_to", source.ReplyTo, &e.replyTo},
		{"thread", source.Thread, &e.thread},
	} {
		if *part.program, err = tmpl.Compile(part.name, part.source); err != nil {
			return nil, err
		}
	}
	e.body, err = compileBody(source, variants)
	return e, err
}

// Locale returns the language of a recipient's mail as [i18n.Canonical] writes it. It is empty if nothing names one.
func (t *Template) Locale(values Values, frame Frame) string {
	return t.editionFor(values, frame).language(values, frame)
}

// language is the one that the file names, or else the reader's. e is nil for a plain template.
func (e *edition) language(values Values, frame Frame) string {
	if e != nil && e.locale != "" {
		return i18n.Canonical(e.locale)
	}
	return cmp.Or(i18n.Canonical(values.Locale), i18n.Canonical(frame.Brand.Locale))
}

// editionFor is nil for a plain template.
func (t *Template) editionFor(values Values, frame Frame) *edition {
	if translation, ok := t.languages.Pick(values.Locale, frame.Brand.Locale); ok {
		return translation
	}
	return t.original
}

// editions returns the original, and then its translations.
func (t *Template) editions() []*edition {
	if t.original == nil {
		return nil
	}
	all := []*edition{t.original}
	for _, tag := range slices.Sorted(maps.Keys(t.byLocale)) {
		if t.byLocale[tag] != t.original {
			all = append(all, t.byLocale[tag])
		}
	}
	return all
}

// Size is roughly how many bytes the template holds. It grows, up to a bound, as recipients need other branches.
func (t *Template) Size() int {
	if t.original == nil {
		return len(t.given.Body) + len(t.given.HTML) + len(t.given.Markdown)
	}
	return t.compiledBytes + int(t.original.body.variants.bytes.Load())
}
