package i18n

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/language"
)

// Set has something in several languages, and finds the closest for a reader. It is safe for concurrent use.
type Set[T any] struct {
	byTag   map[string]T
	closest func(locale string) string
}

// NewSet takes a map whose keys are language tags.
func NewSet[T any](byTag map[string]T) Set[T] {
	tags := slices.Sorted(maps.Keys(byTag))
	return Set[T]{byTag, remembered(func(locale string) string { return closest(tags, locale) })}
}

// Pick tries each locale in turn, and returns the closest entry in the same language: zh-Hant for zh-TW, or pt-BR for pt.
func (s Set[T]) Pick(locales ...string) (found T, ok bool) {
	for _, locale := range locales {
		if locale == "" || len(s.byTag) == 0 {
			continue
		}
		if found, ok = s.byTag[s.closest(locale)]; ok {
			break
		}
	}
	return found, ok
}

// closest shows the matcher only the reader's own language, because it would offer Russian for Kazakh.
func closest(tags []string, locale string) string {
	var names []string
	var candidates []language.Tag
	for _, tag := range tags {
		if Canonical(tag) == Canonical(locale) {
			return tag
		}
		if SameLanguage(tag, locale) {
			names, candidates = append(names, tag), append(candidates, language.Make(tag))
		}
	}
	if len(names) == 0 {
		return ""
	}
	_, best, _ := language.NewMatcher(candidates).Match(language.Make(Canonical(locale)))
	return names[best]
}

// SameLanguage reports whether two locales differ at most in script and region.
func SameLanguage(a, b string) bool { return languageOf(a) != "" && languageOf(a) == languageOf(b) }

// languageOf gives one name to a language that has several, such as iw and he. It is empty for what is no locale.
var languageOf = remembered(func(locale string) string {
	code, _, _ := strings.Cut(Canonical(locale), "-")
	if base, confidence := language.All.Make(code).Base(); confidence == language.Exact {
		code = base.String()
	}
	if code == "nb" || code == "nn" {
		return "no"
	}
	return code
})

// remembered keeps the answers of a slow function. Its texts come from contacts, so it keeps only so many, and no long ones.
func remembered[T any](find func(string) T) func(string) T {
	const mostAnswers, longestText = 1000, 64
	var mutex sync.Mutex
	answers := map[string]T{}
	return func(text string) T {
		mutex.Lock()
		defer mutex.Unlock()
		answer, known := answers[text]
		if known {
			return answer
		}
		answer = find(text)
		if len(answers) == mostAnswers {
			clear(answers)
		}
		if len(text) <= longestText {
			answers[text] = answer
		}
		return answer
	}
}
