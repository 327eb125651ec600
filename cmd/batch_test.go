package cmd_test

import (
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store"
	"notifyctl/store/queue"
)

func TestFinalizeRefusesAnAudienceThatDrifted(t *testing.T) {
	a := club(t, 3)
	a.Draft("default", "--group", "members")
	seen := get[store.Preview](a, "batch preview 1").Fingerprint
	refused(a, 3, "send batch 1 to 3 recipients", "batch finalize 1")

	a.SQL(`select notify.upsert_contact('default', 'u2', 'moved@example.org')`)
	refused(a, 3, "still 3 deliverable", "batch finalize 1 --yes --expect "+seen)
	a.SQL(`select notify.set_unsubscribed('default', 'moved@example.org')`)
	refused(a, 3, "went from 3 to 2", "batch finalize 1 --expect "+seen)
	refused(a, 3, "expected 3..5 deliverable, found 2", "batch finalize 1 --expect-count 3..5")
	a.SQL(`select notify.set_unsubscribed('default', $1), notify.set_unsubscribed('default', $2)`, member(1), member(3))
	refused(a, 3, "nobody to send to", "batch finalize 1 --yes")

	a.SQL(`select notify.upsert_contact('default', 'u2', $1)`, member(2))
	a.SQL(`select notify.set_unsubscribed('default', unnest($1::text[]), false)`, []string{member(1), member(2), member(3)})
	apptest.Equal(t, "as previewed again", get[tally](a, "batch finalize 1 --expect "+seen), tally{Status: "ready", Pending: 3})
}

func TestFinalizeFreezesRecipientsAndTheirData(t *testing.T) {
	a := install(t).With("NOTIFY_ACTOR", "ines")
	a.QueueBatch("default", 1)
	importText(a, "id,email,name\nu1,moved@example.org,Renamed\nu2,late@example.org,Late\n", "--group members")
	run(a, "drain")
	apptest.Equal(t, "recipients", recipientsOfMail(a), []string{"moved@example.org"})
	apptest.Contains(t, a.Mails()[0].Text, "Hello Member 1,")
	apptest.Contains(t, run(a, "batch show 1"), "completed", "by ines", "Started", "Finished")
}

func TestFourFinalizesAtOnceQueueOnce(t *testing.T) {
	a := club(t, 200)
	a.Draft("default", "--all")
	holder := a.Begin().LockRows(apptest.Batches)
	var finalizes []*apptest.Process
	for range 4 {
		finalizes = append(finalizes, a.Start("batch", "finalize", "1", "--expect-count", "200"))
	}
	a.Until("all four wait for the batch", func() bool { return a.WaitingForLocks() == 4 })
	holder.Rollback()

	queued := 0
	for _, finalize := range finalizes {
		result := finalize.Wait()
		apptest.Equal(t, "exit", result.Code, 0)
		queued += strings.Count(result.Stdout, "Queued batch")
	}
	apptest.Equal(t, "finalizes that queued", queued, 1)
	apptest.Equal(t, "deliveries", a.Statuses(), statuses{queue.Pending: 200})
}

func TestAPipelineWithAKeyIsSafeToRunAgain(t *testing.T) {
	a := club(t, 2)
	a.Write("b.md", "---\nkey: closed\nsubject: Hi\ngroups: [members]\n---\nHello")
	pipeline := func() {
		run(a, "batch finalize --expect-count 2", id(get[store.Batch](a, "batch create --file b.md").ID))
		run(a, "drain")
		apptest.Equal(t, "mails", len(a.Mails()), 2)
	}
	pipeline()
	a.Import("default", 3)
	pipeline()
	run(a, "prune --older-than 0s --yes")
	pipeline()
	refused(a, 3, "content or selection differs", "batch create --file b.md --subject Bye")
	refused(a, 3, "content or selection differs", "batch create --file b.md --all")
}

func TestAtMeansOneInstantWhateverTheZonesAround(t *testing.T) {
	a := club(t, 1).With("TZ", "America/Los_Angeles")
	a.SQL(`do $$ begin execute format('alter database %I set timezone = ''Asia/Tokyo''', current_database()); end $$`)
	a.Draft("default", "--all")
	const finalize = "batch finalize 1 --yes --at"
	refused(a, 2, "no zone", finalize, "2127-07-01 09:00")
	refused(a, 2, "skip that time", finalize, "2027-03-28 02:30 Europe/Amsterdam")
	refused(a, 2, "in the past", finalize, "2020-07-01 09:00 Europe/Amsterdam")

	apptest.Contains(t, run(a, finalize, "2127-07-01 09:00 Europe/Amsterdam"), "starting at 2127-07-01T07:00:00Z")
	apptest.Contains(t, run(a, "batch show 1 --json"), `"starts_at":"2127-07-01T07:00:00Z"`)
	apptest.Equal(t, "an early drain's output", run(a, "drain"), "")
	apptest.Equal(t, "deliveries", a.Statuses(), statuses{queue.Pending: 1})
}

func TestSpreadSpacesTheRecipientsEvenly(t *testing.T) {
	a := club(t, 4)
	a.Draft("default", "--all")
	start := *get[store.Batch](a, "batch finalize 1 --yes --spread 4h").StartsAt
	for i, delivery := range rows[store.Delivery](a, "batch recipients 1") {
		apptest.Equal(t, "delay", delivery.DueAt.Sub(start), time.Duration(i)*time.Hour)
	}
	a.Advance("90 minutes")
	run(a, "drain")
	apptest.Equal(t, "batch", get[tally](a, "batch show 1"), tally{Status: "running", Pending: 2, Sent: 2})
}

func TestAContactsDataArrivesAsText(t *testing.T) {
	const name = `R&D <b>[x](https://other.test)</b> {{.id}}`
	a := install(t)
	importText(a, "email,name\na+b@example.org,"+name+"\n", "")
	a.Write("b.md",
		"---\nsubject: For {{.name}}\nall: true\n---\nDear {{.name}}, see [x](https://club.example/b?m={{.email}}&n={{.name}}) now")
	run(a, "batch create --file b.md")
	run(a, "batch finalize 1 --yes")
	run(a, "drain")

	mail := a.Mails()[0]
	apptest.Equal(t, "subject", mail.Subject, "For "+name)
	apptest.Contains(t, mail.Text, "Dear "+name+",")
	apptest.Contains(t, html.UnescapeString(mail.HTML), "Dear "+name+",")
	apptest.Lacks(t, mail.HTML, "<b>", `href="https://other.test`)
	for _, part := range []string{mail.Text, html.UnescapeString(mail.HTML)} {
		link, err := url.Parse(regexp.MustCompile(`https://club\.example/b[^\s")]*`).FindString(part))
		apptest.Must(t, err)
		apptest.Equal(t, "query", link.Query(), url.Values{"m": {"a+b@example.org"}, "n": {name}})
	}
}

func TestEscapeCodesInDataNeverReachTheTerminal(t *testing.T) {
	const name = "Eve\x1b[2J\x1b]0;title\a\u009b1m\u202e\r"
	a := install(t)
	a.SQL(`select notify.upsert_contact('default', 'u1', 'eve@example.org', $1, jsonb_build_object('city', $1::text))`, name)
	a.Write("b.md", "---\nsubject: For {{.name}}\nall: true\n---\nHello {{.name}} of {{.city}}")
	for _, command := range []string{
		"contact list", "contact list --json", "contact show u1", "batch preview --file b.md", "batch render --file b.md",
		"batch render --file b.md --html",
	} {
		output := run(a, command)
		apptest.Contains(t, output, "Eve")
		apptest.Lacks(t, output, "\x1b", "\a", "\u009b", "\u202e", "\r")
	}
	apptest.Lacks(t, refused(a, 2, "unknown contact", "contact show", name), "\x1b", "\u009b", "\u202e")
	apptest.Equal(t, "the name in JSON", rows[person](a, "contact list")[0].Name, name)
}

func TestAFieldThatOnlyOtherContactsHaveIsNoTypo(t *testing.T) {
	a := install(t)
	importText(a, "id,email,first_name\nu1,ada@example.org,\nu2,,Bo\n", "")
	importText(a, "id,email,city\nu1,cy@example.org,Oslo\n", "--tenant other")
	a = a.With("NOTIFY_TENANT", "default")
	a.Write("b.md", "---\nsubject: Hi\nall: true\n---\nHello {{or .first_name \"there\"}}")
	reader := a.NewRole()
	run(a, "migrate --reader-role", reader)
	apptest.Equal(t, "without", get[store.Preview](a.As(reader), "batch preview --file b.md").MissingFields["first_name"], 1)
	run(a, "batch create --file b.md")
	run(a, "batch finalize 1 --yes")
	refused(a, 2, `no recipient has the field "city"`, "batch preview --file b.md --subject {{.city}}")
}
