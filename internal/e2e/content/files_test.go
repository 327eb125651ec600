package content

import (
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
)

func TestAnImageIsShownInPlace(t *testing.T) {
	a := club(t)
	for _, name := range []string{"seat.png", "plan é.png", "terms.pdf"} {
		a.Write(name, "bytes of "+name)
	}
	a.Write("b.md", "---\nsubject: Ticket\ncontacts: [u1]\nattachments: [terms.pdf, seat.png, plan é.png]\n---\n"+
		"![Seat](cid:seat.png) ![Plan](<cid:plan é.png>) `<img src=\"cid:terms.pdf\">`")
	a.OK("batch", "create", "--file", "b.md")
	a.OK("batch", "finalize", "1", "--yes")
	mail := drained(a)["ada@example.org"]
	ids := map[string]string{}
	for _, file := range mail.Attachments {
		ids[file.Name] = file.ContentID
	}
	apptest.Equal(t, "ids", ids, map[string]string{"seat.png": "seat.png", "plan é.png": "file@3", "terms.pdf": ""})
	apptest.Contains(t, mail.HTML, `src="cid:seat.png"`, `src="cid:file@3"`)

	resend := a.UseResend(fakeresend.Config{})
	a.SQL(`select notify.send(contact => 'u2', subject => 'Ticket', html => '<img src=''cid:seat.png''>',
		attachments => array[notify.attachment('seat.png', 'a'), notify.attachment('terms.pdf', 'b')])`)
	a.OK("drain")
	files := resend.Mails()[0].Attachments
	apptest.Equal(t, "ids at Resend", [2]string{files[0].ContentID, files[1].ContentID}, [2]string{"seat.png", ""})
}

func TestABatchAndItsTranslationsHaveLayouts(t *testing.T) {
	a := club(t)
	a.Write("en.md", "{{.content}}\n\nYours, [Help](/help)")
	a.Write("de.html", "<html><body>{{.content}}<p>Gruß</p></body></html>")
	a.Write("b.de.md", "---\nsubject: Hallo\nlayout: de.html\n---\n**Hallo**")
	a.OK("batch", "create", "--file", a.Write("b.md", "---\nsubject: Hi\nall: true\nlayout: en.md\ntranslations: {de: b.de.md}\n---\nHi"))
	a.Write("en.md", "A later edit does not reach the batch. {{.content}}")
	a.OK("batch", "finalize", "1", "--yes")
	mails := drained(a)
	apptest.Contains(t, mails["ada@example.org"].Text[:45], "Hi\n\nYours, Help (https://app.test/help)\n")
	apptest.Contains(t, mails["zoe@example.org"].HTML, "<html><body><p><strong>Hallo</strong></p>\n<p>Gruß</p>", "Abmelden")

	for file, cause := range map[string]string{
		"layout: absent.md\n---\nHi":                  "layout: there is no file",
		"layout: b.de.md\n---\nHi":                    "a layout has no front matter",
		"layout: de.html\n---\n<html><body>Hi</body>": "cannot wrap this HTML",
		"where:\n  - ! locale\n---\nHi":               "conditions in quotes",
		"where: [\"name!=é\", ! locale]\n---\nHi":     "conditions in quotes",
	} {
		refusedCommand(a, cause, "batch", "create", "--file", a.Write("bad.md", "---\nsubject: Hi\nall: true\n"+file))
	}
}

func TestHalfACharacterInDataIsRefusedByName(t *testing.T) {
	a := club(t)
	line := func(text string) string {
		return a.Write("a.jsonl", `{"email": "a@example.org", "subject": "Hi", "data": {"a": "`+text+`"}}`)
	}
	refusedCommand(a, `line 1: the data holds \ude00`, "send", "--jsonl", line(`\ude00 cut`))
	refusedCommand(a, `holds \ud83d`, "send", "--email", "a@example.org", "--subject", "Hi", "--data", `{"a": "cut \ud83d"}`)
	a.OK("send", "--jsonl", line(`\ud83d\ude00 \\ud83d`))
}

func TestAnImportCountsTheLanguagesAndZonesThatItCannotUse(t *testing.T) {
	a := club(t)
	a.Write("people.csv", "email,Timezone,Language\na@example.org,Pacific Time,Klingon\nb@example.org,CET,German\n"+
		"c@example.org,europe/oslo,nb_NO\nd@example.org,,\n")
	apptest.Contains(t, a.OK("contact", "import", "people.csv", "--json"), `"unusable_locales":1`, `"unusable_time_zones":2`)
	apptest.Contains(t, a.OK("contact", "import", "people.csv"), "Unusable time zones")
}
