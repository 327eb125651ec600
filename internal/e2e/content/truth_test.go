package content

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store"
)

// selected returns the ids of those who meet a condition, in order and joined.
func selected(a *apptest.App, where string) string {
	a.T.Helper()
	var ids []string
	for line := range strings.Lines(a.OK("batch", "preview", "--list", "--json", "--where", where)) {
		var person store.Addressee
		apptest.Must(a.T, json.Unmarshal([]byte(line), &person))
		ids = append(ids, person.Contact)
	}
	slices.Sort(ids)
	return strings.Join(ids, "")
}

func withAttributes(t *testing.T, attributes ...string) *apptest.App {
	t.Parallel()
	a := apptest.New(t)
	for i, value := range attributes {
		a.SQL(`select notify.upsert_contact('default', $1, $1 || '@example.org', 'No', $2)`, string(rune('a'+i)), `{"x": `+value+`}`)
	}
	return a
}

func TestWhereAndTemplatesAgreeOnWhatIsTrue(t *testing.T) {
	a := withAttributes(t, `true`, `"TRUE"`, `0.01`, `"Norway"`, `["no"]`, `"10.0"`,
		`false`, `"FALSE"`, `0`, `"0"`, `0.00`, `"NO"`, `"off"`, `"f"`, `"N"`, `[]`, `{}`, `null`, `""`)
	apptest.Equal(t, "true", selected(a, "x"), "abcdef")
	apptest.Equal(t, "false", selected(a, "!x"), "ghijklmnopqrs")
	apptest.Equal(t, "a name is no attribute", selected(a, "!name"), "")

	a.OK("batch", "create", "--file", a.Write("b.md", "---\nsubject: '{{if .x}}true{{else}}false{{end}}'\nall: true\n---\nHello"))
	a.OK("batch", "finalize", "1", "--yes")
	mails := drained(a)
	apptest.Equal(t, "mails", len(mails), 19)
	for address, mail := range mails {
		apptest.Equal(t, address, mail.Subject, fmt.Sprint(address < "g"))
	}
}

func TestWhereTestsAListByItsMembers(t *testing.T) {
	a := withAttributes(t, `["Admin", "editor"]`, `["editor", 7]`, `"[\"admin\"]"`, `[]`, `"admin"`, `"[draft"`, `null`, `"NO"`)
	for where, want := range map[string]string{
		"x=admin": "ace", "x!=admin": "bdfgh", "x in (7, no)": "bh", "x notin (editor, admin)": "dfgh", "x=[draft": "f",
		`x!=""`: "abcefh", `x=""`: "dg",
	} {
		apptest.Equal(t, where, selected(a, where), want)
	}
}
