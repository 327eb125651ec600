package cmd_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store"
)

func selected(a *apptest.App, flags string, where ...string) (ids []string) {
	a.T.Helper()
	for i := range where {
		where[i] = "--where=" + where[i]
	}
	for _, p := range rows[store.Addressee](a, "batch preview --list "+flags, where...) {
		if p.Verdict == "deliverable" {
			ids = append(ids, p.Contact)
		}
	}
	slices.Sort(ids)
	return ids
}

const people = `id,email,groups,plan,city,age,joined,phone
a,a@example.org,members,Pro,KÖLN,9,2026-01-31,555
b,b@example.org,members,pro,Berlin,18,2026-02-01T23:00:00Z,
c,c@example.org,members,free,köln,100,01.03.2026,
d,d@example.org,guests,,Potsdam,adult,2026-02-02,555
`

func TestWhereNarrowsTheAudience(t *testing.T) {
	a := install(t)
	importText(a, people, "")
	for where, want := range map[string]string{
		"plan=PRO": "ab", "plan!=pro": "cd", "city=Köln": "ac", "city in (berlin, Potsdam)": "bd", "plan notin (free)": "abd",
		"age>=18": "bc", "age>18": "c", "age<18.5": "ab", "age>-1": "abc", "joined<=2026-02-01": "ab", "joined>2026-02-01": "d",
		"phone": "ad", "!phone": "bc", "id=c": "c", "plan=pro&!phone": "b",
		"email&city&age&joined&age>10&plan!=free": "b", `plan="x' or true --"`: "",
	} {
		apptest.Equal(t, where, strings.Join(selected(a, "", strings.Split(where, "&")...), ""), want)
	}
	preview := get[store.Preview](a, "batch preview --where age>=18")
	apptest.Equal(t, "target and incomparable", [2]int64{preview.Target, preview.Incomparable}, [2]int64{2, 1})
	refused(a, 2, `no contact has the attribute "phnoe"`, "batch preview --where !phnoe")
	refused(a, 2, "at column 5", "batch preview --where age>old")
}

func TestWhereIsUnderTheFingerprintAndNeverWidensAFile(t *testing.T) {
	a := install(t)
	importText(a, people, "")
	a.Write("b.md", "---\nsubject: Hi\ngroups: [members]\nwhere: [\"age>=18\"]\n---\nHello")
	apptest.Equal(t, "a flag narrows the file", selected(a, "--file b.md", "city!=Berlin"), []string{"c"})
	refused(a, 2, "no audience", "batch preview --file", a.Write("none.md", "---\nsubject: Hi\ngroups: []\nwhere: [phone]\n---\nHello"))
	refused(a, 2, "line 3: where", "batch preview --file", a.Write("bad.md", "---\nsubject: Hi\nwhere: [city in (a, b)]\n---\nHello"))

	fingerprint := get[store.Preview](a, "batch preview --file b.md").Fingerprint
	run(a, "batch create --file b.md --where age<1000")
	refused(a, 3, "drifted", "batch finalize 1 --expect", fingerprint)
	run(a, "batch create --file b.md")
	apptest.Equal(t, "target", get[store.Batch](a, "batch finalize 2 --expect", fingerprint).Target, 2)
	run(a, "drain")
	apptest.Equal(t, "mail", slices.Sorted(slices.Values(recipientsOfMail(a))), []string{"b@example.org", "c@example.org"})
}

// admins makes three tenants. Ada administers all of them, and Bo two.
func admins(t *testing.T) *apptest.App {
	a := install(t)
	run(a, "tenant set platform --from-name Platform")
	importText(a, "id,email,name\nu1,ada@example.org,Ada\nu2,bo@example.org,Bo\n", "--tenant one --group admins")
	importText(a, "id,email,name\nu1,bo@example.org,Bo\nu2,ada@example.org,Ada\nu3,cy@example.org,Cy\n", "--tenant two --group admins")
	importText(a, "id,email,name,groups\nu1,ada@example.org,Ada,admins\nu2,di@example.org,Di,members\n", "--tenant three")
	a.Write("terms.md", "---\nsubject: New terms\ntenant: platform\nall_tenants: true\ngroups: [admins]\n---\nHello {{.name}}")
	return a
}

func TestABatchToAllTenantsReachesEachAddressOnce(t *testing.T) {
	a := admins(t)
	apptest.Contains(t, run(a, "batch render --file terms.md"), "Hello Ada")
	refused(a, 2, `no tenant has a group "admin"`, "batch preview --tenant platform --all-tenants --group admin")
	run(a, "batch create --file terms.md")
	run(a, "batch finalize 1 --expect-count 3")
	run(a, "drain")
	apptest.Equal(t, "mail", slices.Sorted(slices.Values(recipientsOfMail(a))), []string{"ada@example.org", "bo@example.org", "cy@example.org"})
	apptest.Equal(t, "sender", a.Mails()[0].From.Name, "Platform")

	run(a, "batch create --file terms.md")
	run(a, "batch finalize 2 --yes")
	apptest.Equal(t, "cancelled", get[tally](a, "batch cancel 2"), tally{Status: "cancelled", Skipped: 3, Cancelled: 3})
	run(a, "drain")
	apptest.Equal(t, "mails", len(a.Mails()), 3)
}

func TestAnOptOutInEitherTenantCounts(t *testing.T) {
	a := admins(t)
	run(a, "contact unsubscribe ada@example.org --tenant three")
	run(a, "contact unsubscribe bo@example.org --tenant platform")
	run(a, "batch create --file terms.md")
	run(a, "batch finalize 1 --expect-count 1")
	run(a, "contact unsubscribe cy@example.org --tenant two")
	run(a, "drain")
	apptest.Equal(t, "mails", len(a.Mails()), 0)
	apptest.Equal(t, "counts", get[tally](a, "batch show 1").Skipped, 6)
}

// asRole is the installation as a new role with an application's or a reader's rights.
func asRole(a *apptest.App, purpose string) *apptest.App {
	role := apptest.Value[string](a, `select current_database() || '_' || $1`, purpose)
	a.SQL(`create role ` + role + ` login password '` + role + `'`)
	a.T.Cleanup(func() { a.SQL(`drop owned by ` + role + `; drop role ` + role) })
	run(a, "migrate --"+purpose+"-role", role)
	return apptest.On(a.T, a.As(role).Env["DATABASE_URL"])
}

func TestAReaderPreviewsForAPullRequest(t *testing.T) {
	a := admins(t)
	reader := asRole(a, "reader")
	file := a.Write("b.md", "---\nsubject: 'A|b `c` @all'\ntenant: platform\nall_tenants: true\nwhere: [name!=Di]\n---\nHello {{.name}}")
	preview := run(reader, "batch preview --markdown --file", file)
	apptest.Contains(t, preview, "| deliverable | `3` |", "| Subject | `A\\|b 'c' @all` |", "| Fingerprint |")
	apptest.Lacks(t, preview, "example.org", "Ada")
	run(reader, "stats")
}

func TestAnApplicationWritesToAllMembers(t *testing.T) {
	a := club(t, 3)
	app := asRole(a, "app")
	run(a, "contact unsubscribe", member(3))
	apptest.Equal(t, "count", apptest.Value[int](app, `select notify.audience_count('default', '{members}')`), 2)

	const call = `select notify.broadcast('default', '{members}', subject => $1, body => '*{{.name}}*', key => 'k', expect_count => $2)`
	fails := func(cause string, args ...any) {
		if _, err := app.DB.Exec(context.Background(), call, args...); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	fails("expected 3 deliverable, found 2", "Hi", 3)
	fails("the subject is empty", " ", 2)
	batch := apptest.Value[int64](app, call, "Hi", 2)
	apptest.Equal(t, "the same call again", apptest.Value[int64](app, call, "Hi", 2), batch)
	fails("differs", "Other", 2)
	run(a, "drain")
	apptest.Equal(t, "mails", len(a.Mails()), 2)
	apptest.Contains(t, a.Mails()[0].Text, "*{{.name}}*")
	apptest.Equal(t, "status", apptest.Value[string](app, `select status || sent || skipped from notify.batch_status where id = $1`, batch),
		"completed21")
	apptest.Equal(t, "a late cancel", apptest.Value[bool](app, `select notify.cancel_batch($1)`, batch), false)

	later := apptest.Value[int64](app, `select notify.broadcast('default', '{members}', subject => 'Later', send_at => now() + '1h')`)
	apptest.Equal(t, "cancel", apptest.Value[bool](app, `select notify.cancel_batch($1)`, later), true)
	a.Advance("2 hours")
	run(a, "drain")
	apptest.Equal(t, "cancelled", get[tally](a, "batch show", id(later)), tally{Status: "cancelled", Skipped: 1, Cancelled: 2})
}

func TestABroadcastTakesItsKindsTemplateAndAttachments(t *testing.T) {
	a := club(t, 2)
	a.Write("event.md", "---\nsubject: '{{.data.title}} is on'\n---\nHello {{.name}}, see you at **{{.data.place}}**.")
	run(a, "kind sync", a.Write("kinds.yaml", "app: club\nkinds:\n  - {key: event, recommended: [email], template: event.md}\n"))
	const call = `select notify.broadcast('default', '{members}', kind => 'club.event', data => $1,
		attachments => array[notify.attachment('map.txt', 'North')])`
	if _, err := a.DB.Exec(context.Background(), call, `{"title": "Regatta"}`); err == nil || !strings.Contains(err.Error(), "data.place") {
		t.Errorf("got %v for data that lacks a field", err)
	}
	batch := apptest.Value[int64](a, call, `{"title": "Regatta", "place": "the pier"}`)
	apptest.Contains(t, run(a, "batch render --contact u2", id(batch)), "Hello Member 2, see you at", "the pier")
	run(a, "drain")
	apptest.Equal(t, "mails", len(a.Mails()), 2)
	apptest.Equal(t, "subject", a.Mails()[0].Subject, "Regatta is on")
	apptest.Equal(t, "attachments", len(a.Mails()[0].Attachments), 1)
	apptest.Contains(t, a.Mails()[0].Text, "Hello Member", "the pier")
}
