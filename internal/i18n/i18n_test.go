package i18n

import (
	"reflect"
	"regexp"
	"slices"
	"testing"
)

func TestEveryLanguageHasEveryPhraseWithItsNames(t *testing.T) {
	t.Parallel()
	name := regexp.MustCompile(`\{\w+\}`)
	names := func(phrase string) []string { return slices.Sorted(slices.Values(name.FindAllString(phrase, -1))) }
	english := reflect.ValueOf(*For("en"))
	for _, language := range []string{"en", "de", "fr", "es", "it", "nl", "pt"} {
		if got := For(language).Language; got != language {
			t.Fatalf("%s gives %s", language, got)
		}
		for field, phrase := range reflect.ValueOf(*For(language)).Fields() {
			if phrase.String() == "" || !slices.Equal(names(phrase.String()), names(english.FieldByName(field.Name).String())) {
				t.Errorf("%s: %s is %q", language, field.Name, phrase)
			}
		}
	}
}

func TestTheFirstKnownLocaleWins(t *testing.T) {
	t.Parallel()
	for locales, want := range map[[2]string]string{
		{"de-AT", "fr"}: "de", {" PT_br.UTF-8", ""}: "pt", {"ja", "fr-CA"}: "fr", {"", "nl"}: "nl", {"German", `de"><`}: "en",
	} {
		if got := For(locales[:]...).Language; got != want {
			t.Errorf("%q gives %s, want %s", locales, got, want)
		}
	}
}
