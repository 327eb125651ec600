package segment_test

import (
	"reflect"
	"strings"
	"testing"

	"notifyctl/internal/message/segment"
)

func TestConditions(t *testing.T) {
	t.Parallel()
	type values = []string
	for text, want := range map[string]segment.Condition{
		"plan=Pro":                {Attribute: "plan", Test: "in", Values: values{"pro"}},
		" city == New York (NY) ": {Attribute: "city", Test: "in", Values: values{"new york (ny)"}},
		"name!=O'Neil":            {Attribute: "name", Test: "notin", Values: values{"o'neil"}},
		`city in (KÖLN, "Halle, Saale")`: {Attribute: "city", Test: "in", Values: values{"köln", "halle, saale"},
			Capitals: "Ö", Smalls: "ö"},
		"plan NOT IN(a)":                     {Attribute: "plan", Test: "notin", Values: values{"a"}},
		"age>=-1.5":                          {Attribute: "age", Test: ">=", Values: values{"-1.5"}},
		"joined < 2027-02-28":                {Attribute: "joined", Test: "<", Values: values{"2027-02-28"}},
		"! phone":                            {Attribute: "phone", Test: "lacks"},
		"invited":                            {Attribute: "invited", Test: "has"},
		`note="x'); drop table contact; --"`: {Attribute: "note", Test: "in", Values: values{"x'); drop table contact; --"}},
	} {
		if got, err := segment.Parse([]string{text}); err != nil || !reflect.DeepEqual(got[0], want) {
			t.Errorf("%s: got %+v (%v), want %+v", text, got, err, want)
		}
	}
}

func TestAnErrorNamesThePlace(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                          "column 1, expected an attribute",
		"plan pro":                  "column 6, expected =",
		"plan=":                     "column 6, expected a value; `!plan`",
		"plan=a,b":                  "column 7, expected the end",
		"a=1 and b=2":               "column 10, expected the end",
		"!plan=pro":                 "column 6, expected the end",
		"größe in (S, M":            "column 15, expected a comma",
		"city in Berlin":            "column 9, expected a list",
		"city in (a,)":              "column 12, expected a value",
		"age=>18":                   "column 5, expected a value",
		"age > old":                 "column 7, expected a number",
		"joined>2027-02-30":         "column 8, expected a number",
		`city="Berlin`:              "column 6, expected a value",
		strings.Repeat("a", 70_000): "the limit is",
	} {
		if _, err := segment.Parse([]string{text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`city notin (KÖLN, "a, b")`, "!phone", "age >= 1.5", "a='"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		conditions, err := segment.Parse([]string{text})
		if err == nil && (conditions[0].Attribute == "" || len([]rune(conditions[0].Capitals)) != len([]rune(conditions[0].Smalls))) {
			t.Fatalf("got %+v", conditions)
		}
	})
}
