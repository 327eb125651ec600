package notifications

import (
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
)

var (
	checkbox    = regexp.MustCompile(`type="checkbox" name="on" value="([^"]+)"([^>]*)>`)
	hiddenField = regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]+)"`)
)

// boxes lists a page's checkboxes, as in "club.comment checked".
func boxes(page string) (found []string) {
	for _, box := range checkbox.FindAllStringSubmatch(page, -1) {
		found = append(found, box[1]+box[2])
	}
	return found
}

// saving is what a browser posts from a page after a click on each of these checkboxes, and one on Save.
func saving(page string, clicked ...string) string {
	form := url.Values{"do": {"save"}}
	for _, field := range hiddenField.FindAllStringSubmatch(page, -1) {
		form.Add(field[1], html.UnescapeString(field[2]))
	}
	for _, box := range checkbox.FindAllStringSubmatch(page, -1) {
		if !strings.Contains(box[2], "disabled") && strings.Contains(box[2], "checked") != slices.Contains(clicked, box[1]) {
			form.Add("on", box[1])
		}
	}
	return form.Encode()
}

// toggle opens a link, clicks on checkboxes and saves. It returns the page that follows.
func (c club) toggle(link string, clicked ...string) string {
	c.T.Helper()
	return c.page(link, saving(c.page(link, ""), clicked...))
}

func (c club) expectBoxes(page string, want ...string) {
	c.T.Helper()
	apptest.Equal(c.T, "the checkboxes", boxes(page), want)
}

func TestEachCheckboxChangesItsOwnMailAlone(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	link := c.link("club.comment")
	c.SQL(`select notify.set_preference('default', 'ada', 'club.reminder', '{}')`)
	saved := c.toggle(link, "club.comment", "club.reminder", "rest")
	apptest.Contains(t, saved, "Your choices are saved")
	c.expectBoxes(saved, "club.comment", "club.reminder checked", "rest")
	c.expectGets("reminder", "receipt")

	apptest.Contains(t, c.page(link, "do=stop-all"), "no more optional e-mail")
	c.expectBoxes(c.toggle(link, "rest"), "club.comment", "club.reminder", "rest checked")
	c.expectGets("receipt", "batch")
}

func TestAnOldTabUndoesNoLaterChoice(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	link := c.link("club.comment")
	old := c.page(link, "")
	c.page(link, "do=unsubscribe")
	c.expectBoxes(c.page(link, saving(old, "club.reminder")), "club.comment", "club.reminder", "rest checked")
	c.page(link, "do=stop-all")
	c.expectBoxes(c.page(link, saving(old)+"&was_off=%00&on=%00&was_off=club.typo&on=club.typo"), "club.comment", "club.reminder", "rest")
}

func TestThePageSaysWhyMailCannotBeChanged(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	comment, reminder := c.link("club.comment"), c.link("club.reminder")
	c.declare("key: comment, required: [email]", "key: reminder, recommended: [push]", "key: ping, recommended: [push, email]")
	shown := c.page(comment, "List-Unsubscribe=One-Click")
	c.expectBoxes(shown, "club.comment checked disabled", "club.ping checked", "rest checked")
	apptest.Contains(t, shown, "cannot be turned off", "only if you cannot be reached another way")
	apptest.Lacks(t, shown, "no more", "You are unsubscribed")
	shown = c.page(reminder, "")
	c.expectBoxes(shown, "club.reminder disabled", "club.ping checked", "rest checked")
	apptest.Contains(t, shown, "no longer sent by e-mail")

	c.OK("suppression", "add", "ada@example.org", "--reason", "complained")
	shown = c.page(comment, "")
	c.expectBoxes(shown, "club.comment checked disabled", "club.ping disabled", "rest disabled")
	apptest.Contains(t, shown, "This address is blocked")
}

func TestThePageIsThatOfTheLinksOwnContact(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	link := c.link("club.comment")
	c.move("twin", "ada@example.org")
	c.send("twin", "club.comment")
	c.drain()
	c.SQL(`select notify.set_preference('default', 'ada', 'club.comment', '{}')`)
	c.AgeHistory("100 days")
	c.OK("prune", "--yes")
	for _, link := range []string{link, strings.Replace(c.Env["NOTIFY_UNSUBSCRIBE_URL"], "{token}", c.OldToken("default", "", "ada@example.org"), 1)} {
		shown := c.page(link, "")
		c.expectBoxes(shown, "club.comment", "club.reminder checked", "rest checked")
		apptest.Lacks(t, shown, "no more") // The twin's mail to that address goes on.
	}
}

func TestAfterAMoveALinkStopsMailButNeitherShowsNorResumesIt(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	link := c.link("club.comment")
	old := c.toggle(link, "club.reminder")
	c.move("ada", "second@example.org")
	shown := c.page(link, saving(old, "club.reminder"))
	c.expectBoxes(shown)
	apptest.Contains(t, shown, "not show or resume", "Stop “Comments” e-mail")
	apptest.Contains(t, c.page(link, "do=unsubscribe"), "no more “Comments” e-mail")
	apptest.Equal(t, "the page, opened again", c.page(link, ""), shown)
	c.expectGets("receipt", "batch")
}

func TestThePageSaysWhoseMailItCovers(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	c.SQL(`select notify.send('acme', email => 'ada@example.org', kind => 'club.comment', subject => 'Hi')`)
	c.drain()
	link := linkOf(c.Mails()[0])
	apptest.Contains(t, c.page(link, "do=stop-all"), "no more optional e-mail from Club (acme).", "do not cover other accounts")
	c.OK("tenant", "set", "acme", "--from-name", "Acme")
	apptest.Lacks(t, c.page(link, ""), "(acme)", "do not cover")

	c.OK("tenant", "set", "default", "--shared", "--from-name", "Tasky")
	shown := c.page(link, "")
	c.expectBoxes(shown, "club.comment", "club.reminder", "rest")
	apptest.Contains(t, shown, "Stop “Comments” e-mail from Tasky?", "off only for the workspace")
	c.expectBoxes(c.toggle(link, "club.comment"), "club.comment checked", "club.reminder", "rest")

	c.OK("tenant", "remove", "acme", "--yes")
	apptest.Contains(t, c.page(link+".", "do=unsubscribe"), "no more “Comments” e-mail from Tasky.")
	c.expectGets("reminder", "receipt", "batch")
}

func TestThePageSpeaksTheMailsLanguageAndSettingsTheContacts(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	c.declare("key: comment, label: {en: Comments, de: Kommentare, zh-Hans: 评论, zh-Hant: 評論, no: Kommentarer, pt-BR: Comentários}, "+
		"description: {en: Answers, de: Antworten}, recommended: [email], meta: {icon: bubble}", "key: reminder, listed: false, recommended: [email]")
	link := c.link("club.comment")
	c.expectBoxes(c.page(link, ""), "club.comment checked", "rest checked")
	c.expectBoxes(c.page(c.link("club.reminder"), ""), "club.comment checked", "club.reminder checked", "rest checked")
	c.OK("tenant", "set", "default", "--locale", "nl")
	apptest.Contains(t, c.page(link, ""), `lang="nl"`, "‘Comments’")

	c.SQL(`select notify.send(email => 'bo@example.org', kind => 'club.comment', subject => 'Hallo', locale => 'de-AT')`)
	c.drain()
	apptest.Contains(t, c.page(linkOf(c.Mails()[2]), ""), `lang="de"`, "E-Mails „Kommentare“ von Club abbestellen?", "Antworten")

	for locale, want := range map[string]string{
		"de_AT": "Kommentare Antworten", "zh-TW": "評論 Answers", "zh": "评论 Answers", "nb": "Kommentarer Answers",
		"pt": "Comentários Answers", "kk": "Comments Answers",
	} {
		c.SQL(`select notify.upsert_contact('default', 'ada', attributes => jsonb_build_object('locale', $1::text))`, locale)
		apptest.Equal(t, locale, apptest.Value[string](c.App, `select concat_ws(' ', label, description, meta ->> 'icon')
			from notify.settings('default', 'ada') where kind = 'club.comment'`), want+" bubble")
	}
	c.expectRows("notify.kinds where label = 'Comments' and description = 'Answers'", 1)
	for label, cause := range map[string]string{"{German: a}": "not a language tag", "{de: a, DE: b}": "twice", "{de: [a]}": "expected text"} {
		c.refuses(c.Run("kind", "sync", c.Write("bad.yaml", "{app: club, kinds: [{key: a, recommended: [email], label: "+label+"}]}")), 2, cause)
	}
}
