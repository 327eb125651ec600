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

func TestAnImportMergesAndAnEmptyCellClears(t *testing.T) {
	a := install(t)
	importText(a,
		"id,email,name,plan,city\nu1,Ada@Example.org,Ada,pro,Oslo\nu2,bo@example.org,Bo,free,Lund\nu3,cy@example.org,Cy,pro,\n", "")
	summary := importText(a, "id,email,plan\nu1,new@example.org,\nu2,,free\nu3,cy@example.org,pro\n,Di@example.org,pro\n,,pro\n", "")
	apptest.Equal(t, "summary", summary, store.Imported{Added: 1, Changed: 2, Unchanged: 1, AddressesChanged: 2,
		Rejects: store.Rejects{Skipped: 1, InvalidRows: []store.BadRow{}}})
	apptest.Equal(t, "contacts", rows[person](a, "contact list"), []person{
		{"di@example.org", "di@example.org", "", map[string]string{"plan": "pro"}},
		{"u1", "new@example.org", "Ada", map[string]string{"city": "Oslo"}},
		{"u2", "", "Bo", map[string]string{"plan": "free", "city": "Lund"}},
		{"u3", "cy@example.org", "Cy", map[string]string{"plan": "pro"}},
	})
}

func TestRepeatedRowsBecomeOneContact(t *testing.T) {
	a := install(t)
	summary := importText(a, "email,name,plan,groups,unsubscribed\nada@example.org,Ada,free,staff,yes\nADA@example.org,,pro,board,no\n", "")
	apptest.Equal(t, "added and repeated", [2]int64{summary.Added, summary.Repeated}, [2]int64{1, 1})
	ada := get[store.ContactDetail](a, "contact show ada@example.org")
	apptest.Equal(t, "name", ada.Name, "Ada")
	apptest.Equal(t, "groups", ada.Groups, []string{"board", "staff"})
	apptest.Equal(t, "unsubscribed", ada.Unsubscribed, true)
	apptest.Contains(t, string(ada.Attributes), `"plan":"pro"`)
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

func TestSkipInvalidImportsTheRestAndNamesWhatItLeft(t *testing.T) {
	a := install(t)
	summary := importText(a, "id,email\nu1,ada@example.org\nu2,bo@\nu3,cy@example.org,surplus\nu4,di@example.org\n", "--skip-invalid")
	apptest.Equal(t, "lines", [2]int{summary.InvalidRows[0].Line, summary.InvalidRows[1].Line}, [2]int{3, 4})
	apptest.Equal(t, "contacts", contactIDs(a, ""), []string{"u1", "u4"})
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

func TestSyncChangesOnlyItsGroupAndAsksBeforeHalvingIt(t *testing.T) {
	a := club(t, 4)
	run(a, "group add staff --contact u4")
	apptest.Equal(t, "removed", importText(a, "id\nu1\nu2\nu3\nu5\n", "--group members --sync").Removed, 1)
	apptest.Equal(t, "members", contactIDs(a, "--group members"), []string{"u1", "u2", "u3", "u5"})
	apptest.Equal(t, "staff", contactIDs(a, "--group staff"), []string{"u4"})

	const cutOff = "id\nu1\n"
	a.Write("cut.csv", cutOff)
	refused(a, 3, "remove 3 of the 4 members of group members; nothing changed; pass --yes",
		"contact import cut.csv --group members --sync")
	leavesUntouched(a, "a piped import and a dry run", func() {
		apptest.Equal(t, "piped", a.Pipe(cutOff, words("contact import - --group members --sync")...).Code, 3)
		dryRun := a.Exit(0, words("contact import cut.csv --group members --sync --dry-run")...)
		apptest.Contains(t, dryRun.Stdout+dryRun.Stderr, "Nothing changed", "need --yes")
	})
	run(a, "contact import cut.csv --group members --sync --yes")
	apptest.Equal(t, "members", contactIDs(a, "--group members"), []string{"u1"})
	apptest.Equal(t, "contacts", len(contactIDs(a, "")), 5)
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

func TestGroupsNestAndCyclesAreHarmless(t *testing.T) {
	a := club(t, 2)
	importText(a, "id,groups\nu2,board\nu3,board\n", "")
	run(a, "group add everyone --group members --group board")
	run(a, "group add board --group everyone --group board")
	apptest.Equal(t, "total", get[store.GroupDetail](a, "group show board").Total, 3)
	preview := get[store.Preview](a, "batch preview --group board")
	apptest.Equal(t, "target and overlap", [2]int64{preview.Target, preview.Overlap}, [2]int64{3, 1})

	refused(a, 2, `unknown contact "u9"`, "group add new --contact u1 --contact u9")
	refused(a, 2, `unknown group "bord"`, "group remove everyone --group members --group bord")
	refused(a, 2, `unknown group "bord"`, "contact list --group bord")
	refused(a, 3, "reaches 3 contacts", "group remove everyone")
	run(a, "group remove everyone --yes")
	run(a, "group remove board --contact u2")
	apptest.Equal(t, "board", contactIDs(a, "--group board"), []string{"u3"})
	apptest.Equal(t, "contacts", len(contactIDs(a, "")), 3)
}

func TestAQuestionAboutConsentChangesNothingUntilItIsAnswered(t *testing.T) {
	a := install(t)
	a.Write("list.csv", "email,status,IBAN\nada@example.org,active,NL00TEST01\nbo@example.org,inactive,NL00TEST02\n")
	apptest.Contains(t, refused(a, 2, `"inactive" in column "status"`, "contact import list.csv --skip-invalid --yes"), "--map",
		"--keep", "--ignore")
	leavesUntouched(a, "a dry run", func() {
		report := strings.Join(strings.Fields(run(a, "contact import list.csv --map subscribed=status --ignore iban --dry-run")), " ")
		apptest.Contains(t, report, `Column "email" email Column "status" opt-outs Column "IBAN" ignored`)
	})
	apptest.Equal(t, "unsubscribed", get[store.Imported](a, "contact import list.csv --map subscribed=status --ignore iban").Unsubscribed, 1)
	apptest.Lacks(t, a.Everything(), "NL00TEST")
}

func TestAHardBounceInAFileStopsRequiredMailToo(t *testing.T) {
	a := install(t)
	summary := importText(a, "id,Email Address,CLEAN_TIME\nu1,gone@example.org,2025-11-30 17:00:00\nu2,here@example.org,\n", "")
	apptest.Equal(t, "suppressed and unsubscribed", [2]int64{summary.Suppressed, summary.Unsubscribed}, [2]int64{1, 0})
	run(a, "send --contact u1 --subject Hi")
	run(a, "send --contact u2 --subject Hi")
	run(a, "drain")
	apptest.Equal(t, "mail", recipientsOfMail(a), []string{"here@example.org"})
}

func TestAnImportWithoutIDsSaysWhomItDuplicates(t *testing.T) {
	a := install(t)
	importText(a, "id,email\nu1,ada@example.org\nu2,ada@example.org\n,bo@example.org\n", "")
	apptest.Lacks(t, run(a, "contact import people.csv"), "no id column", "duplicates")
	const bare = "email\nAda@example.org\nbo@example.org\ncy@example.org\n"
	apptest.Contains(t, run(a, "contact import --dry-run", a.Write("bare.csv", bare)), "no id column", "1 (a contact with another id")
	apptest.Equal(t, "taken", importText(a, bare, "").AddressesTaken, 1)
}
