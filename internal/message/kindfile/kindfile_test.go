package kindfile

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"notifyctl/store"
)

func parse(t rapid.TB, text string) store.Declarations {
	t.Helper()
	file, err := Parse(strings.NewReader(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return file
}

func plain(text string) store.Translated { return store.Translated{{Text: text}} }

func TestFileIsReadHoweverItWasSaved(t *testing.T) {
	const text = `app: billing
kinds:
  - key: 404 # a number
    label: Café
    description: No
    recommended: [push, email]
  - key: receipt
    required:
      - email
    meta: {icon: receipt}
`
	want := store.Declarations{App: "billing", Kinds: []store.KindDeclaration{
		{Key: "404", Label: plain("Café"), Description: plain("No"),
			Recommended: []string{"push", "email"}, Meta: json.RawMessage(`null`)},
		{Key: "receipt", Label: plain(""), Description: plain(""), Required: []string{"email"}, Meta: json.RawMessage(`{"icon":"receipt"}`)},
	}}
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "---\n" + text + "---\n"} {
		if got := parse(t, saved); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v", saved, got)
		}
	}
}

func TestMetaIsKeptAsGiven(t *testing.T) {
	for given, want := range map[string]string{
		`{since: 2027-01-02, code: 007, mask: 0x1F}`: `{"code":"007","mask":"0x1F","since":"2027-01-02"}`,
		`{404: page, order: 3, share: 0.5}`:          `{"404":"page","order":3,"share":0.5}`,
		`[true, ~, "3", {a: [2027-01-02]}]`:          `[true,null,"3",{"a":["2027-01-02"]}]`,
		`{a: &base {n: 01}, b: {<<: *base, m: 2}}`:   `{"a":{"n":"01"},"b":{"m":2,"n":"01"}}`,
	} {
		if got := parse(t, "app: a\nkinds:\n  - key: k\n    meta: "+given).Kinds[0].Meta; string(got) != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}

func TestAnyTextSurvivesAsALabelAndInMeta(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringMatching(`\PC*`), rapid.StringMatching(`[0-9.:ex~-]{1,10}`)).Draw(t, "text")
		scalar, err := yaml.Marshal(text)
		if err != nil {
			t.Fatal(err)
		}
		kind := parse(t, "app: a\nkinds:\n- label: "+string(scalar)+"  meta:\n  - "+string(scalar)).Kinds[0]
		var meta []string
		if err := json.Unmarshal(kind.Meta, &meta); err != nil || kind.Label[0].Text != text || meta[0] != text {
			t.Errorf("got the label %q and the meta %s", kind.Label, kind.Meta)
		}
	})
}

func TestBadFileIsRefusedInPlainWords(t *testing.T) {
	const start = "app: a\nkinds:\n  - key: k\n"
	for text, want := range map[string]string{
		"":                                 "needs `app` and `kinds`",
		"app: a\nkinds:\n":                 "needs `app` and `kinds`",
		"kinds: []":                        "needs `app` and `kinds`",
		"- key: k":                         "line 1: expected `app` and `kinds`",
		"app: a\nkinds:\n  k: {}":          "line 3: expected a list of kinds",
		"app: a\nkinds: [k]":               "line 2: expected a kind",
		start + "    required: email":      "line 4: expected a list of channels",
		start + "    label: [new]":         "line 4: expected text",
		start + "    my label: x":          `line 4: unknown key "my label"`,
		start + "    key: again":           "line 4: mapping key \"key\" already defined",
		start + "    meta: {[a]: b}":       `line 4: the meta of "k"`,
		"app: a\nkinds:\n\t- key: k":       "indent with plain spaces",
		start + "---\n" + start:            "several YAML documents",
		start + strings.Repeat("#", 1<<20): "larger than",
	} {
		if _, err := Parse(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %v, want %q", text, err, want)
		}
	}
}
