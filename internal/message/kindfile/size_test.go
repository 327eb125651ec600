package kindfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFileThatMultipliesIsRefused(t *testing.T) {
	t.Parallel()
	const start = "app: a\nkinds:\n- key: k\n  meta: "
	nested, keys := "\n    l0: &l0 [x, x]\n", ""
	for i := range 40 {
		nested += fmt.Sprintf("    l%d: &l%[1]d [*l%d, *l%[2]d]\n", i+1, i)
	}
	for i := range maxKeys + 1 {
		keys += fmt.Sprintf("k%d: 1,", i)
	}
	for name, test := range map[string]struct{ source, want string }{
		"a long text, often":   {start + "[&a " + strings.Repeat("x", 100_000) + strings.Repeat(", *a", 20_000) + "]", "aliases"},
		"over many kinds":      {start + "&a " + strings.Repeat("x", 100_000) + strings.Repeat("\n- {key: k, label: *a}", 100), "aliases"},
		"aliases of aliases":   {start + nested, "aliases"},
		"an alias of itself":   {start + "&a [*a]", "aliases"},
		"in a second document": {"app: a\nkinds: []\n---\n" + start + nested, "aliases"},
		"very many keys":       {start + "{" + keys + "}", "1000 keys"},
		"very many entries":    {start + "{" + strings.Repeat("a,", 400_000) + "}", "100000 lines"},
	} {
		if _, err := Parse(strings.NewReader(test.source)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	file, err := Parse(strings.NewReader("app: a\nkinds:\n- {key: a, required: &mail [email]}\n- {key: b, required: *mail}"))
	if err != nil || file.Kinds[1].Required[0] != "email" {
		t.Errorf("an ordinary alias gives %+v, %v", file, err)
	}
}
