package cmd_test

import (
	"fmt"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store"
)

type person struct {
	ID, Email, Name string
	Attributes      map[string]string
}

func importText(a *apptest.App, csv, flags string) store.Imported {
	a.T.Helper()
	return get[store.Imported](a, "contact import "+flags, a.Write("people.csv", csv))
}

func contactIDs(a *apptest.App, flags string) (ids []string) {
	a.T.Helper()
	for _, p := range rows[person](a, "contact list "+flags) {
		ids = append(ids, p.ID)
	}
	return ids
}

func TestABadFileChangesNothingAndNamesItsLine(t *testing.T) {
	a := club(t, 1)
	const good = "id,email,name,unsubscribed\nu1,new@example.org,Ada,yes\n"
	for content, cause := range map[string]string{
		good + "u2,bo@example.org / cy@example.org,Bo,no\n": "holds two addresses",
		good + "u2,bo@,Bo,no\n":                             `line 3: malformed address "bo@"`,
		good + "u1,other@example.org,Ada,no\n":              "line 3: id \"u1\" has another address on line 2",
		good + "u2,bo@example.org,Bo,no,surplus\n":          "line 3",
		good + "u2,bo@example.org,Zo\xeb,no\n":              "--encoding",
		good + "u2,bo@example.org,\"Bo,no\n":                "line 3",
		"PK\x03\x04\x14\x00":                                "CSV",
	} {
		refused(a, 2, cause, "contact import --group new", a.Write("bad.csv", content))
	}
	refused(a, 2, "line 3", "contact import --tenant new", a.Write("bad.csv", good+"u2,bo@,Bo,no\n"))
	refused(a, 2, "cannot read absent.csv", "contact import absent.csv")
	refused(a, 2, "--sync needs --group", "contact import bad.csv --sync")
}

func TestImportReadsMappedColumnsFromStandardInput(t *testing.T) {
	a := install(t)
	result := a.Pipe("Kontakt;Wer;Password\r\nzoe@example.org;Zo\xeb;hunter2\r\n",
		words("contact import - --map email=Kontakt --map name=Wer --encoding windows-1252")...)
	apptest.Equal(t, "exit", result.Code, 0)
	apptest.Contains(t, result.Stdout, "Columns not stored")
	apptest.Equal(t, "contacts", rows[person](a, "contact list"), []person{{"zoe@example.org", "zoe@example.org", "Zoë", map[string]string{}}})
	apptest.Lacks(t, a.Everything(), "hunter2")
}

func TestChangingMostAddressesNeedsYes(t *testing.T) {
	a := club(t, 12)
	moving := func(people int, domain string) string {
		var csv strings.Builder
		csv.WriteString("id,email\n")
		for n := 1; n <= people; n++ {
			fmt.Fprintf(&csv, "u%d,p%[1]d@%s\n", n, domain)
		}
		return csv.String()
	}
	apptest.Equal(t, "ten need none", importText(a, moving(10, "one.example"), "").AddressesChanged, 10)
	refused(a, 3, "change the address of 11", "contact import", a.Write("other.csv", moving(11, "two.example")))
	apptest.Equal(t, "with --yes", importText(a, moving(11, "two.example"), "--yes").AddressesChanged, 11)
}
