package apptest

import (
	"fmt"
	"reflect"
	"strings"
)

// Reporter is the part of a test that assertions need. A property test's *rapid.T has it too.
type Reporter interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Equal expects two values to be deeply equal.
func Equal[T any](t Reporter, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %.2000s, want %.2000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// Contains expects each of the parts in the text.
func Contains(t Reporter, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.4000s", part, text)
		}
	}
}

// Lacks expects none of the parts in the text.
func Lacks(t Reporter, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%.4000s", part, text)
		}
	}
}

// Must ends the test at an error.
func Must(t Reporter, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
