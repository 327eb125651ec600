package notifications

import (
	"path"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
)

func (c club) move(contact, address string) {
	c.T.Helper()
	c.SQL(`select notify.upsert_contact('default', $1, $2)`, contact, address)
}

func (c club) redeem(link string) {
	c.T.Helper()
	c.SQL(`select notify.unsubscribe($1)`, path.Base(link))
}

// audience is the verdict on each contact of a batch to all.
func (c club) audience(flags ...string) (verdicts []string) {
	c.T.Helper()
	type addressee struct{ Contact, Status string }
	for _, a := range apptest.List[addressee](c.App, append([]string{"batch", "preview", "--all", "--list"}, flags...)...) {
		verdicts = append(verdicts, a.Contact+" "+a.Status)
	}
	return verdicts
}

func TestAnOptOutFollowsThePersonUntilItIsLifted(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	c.redeem(c.link("club.comment"))
	c.move("ada", "")
	c.move("ada", "second@example.org")
	c.expectGets("reminder", "receipt", "batch")
	apptest.Contains(t, c.OK("contact", "show", "ada"), "club.comment")
	c.SQL(`select notify.set_preference('default', 'ada', 'club.comment', '{email}')`)
	c.expectGets("comment", "reminder", "receipt", "batch")

	c.OK("contact", "unsubscribe", "second@example.org")
	apptest.Contains(t, c.OK("contact", "import", c.Write("moved.csv", "id,email\nada,third@example.org\n")), "they stay unsubscribed")
	apptest.Contains(t, c.OK("contact", "list"), "unsubscribed")
	// The old address may be somebody else's by now.
	c.OK("contact", "resubscribe", "second@example.org")
	c.expectGets("receipt")
	c.OK("contact", "resubscribe", "third@example.org")
	c.expectGets("comment", "reminder", "receipt", "batch")
}

func TestAnOptOutThatMovesInTakesNobodyElsesMail(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	c.contact("bo", 0)
	c.OK("contact", "unsubscribe", "ada@example.org")
	c.move("ada", "bo@example.org")
	c.move("cy", "ada@example.org")
	sameItems(t, "the audience", c.audience(), []string{"ada unsubscribed", "bo deliverable", "cy unsubscribed"})

	c.OK("contact", "remove", "ada")
	c.expectStored(apptest.KeptOptOuts, 0)
}

func TestAComplaintFollowsThePersonAndABounceDoesNot(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	resend := c.UseResend(fakeresend.Config{})
	events := map[string][]string{"ada": {"complained"}, "bo": {"complained", "bounced"}, "cy": {"bounced"}, "di": {"move", "complained"}}
	for contact := range events {
		c.contact(contact, 0)
		c.send(contact, "club.comment")
	}
	c.drain()
	for _, mail := range resend.Mails() {
		contact := strings.TrimSuffix(mail.To[0], "@example.org")
		for _, event := range append(events[contact], "move") {
			if event == "move" {
				c.move(contact, contact+"@new.example")
			} else {
				c.RecordEvent(mail.ID, event, true, "")
			}
		}
	}
	sameItems(t, "the audience", c.audience(), []string{"ada unsubscribed", "bo unsubscribed", "cy deliverable", "di unsubscribed"})
}

func TestALinkFindsAPersonWhoHasMoved(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	c.link("club.reminder")
	c.move("ada", "second@example.org")
	c.redeem(c.OldToken("default", "club.reminder", "ada@example.org"))
	c.expectGets("comment", "receipt", "batch")

	links := map[string]string{}
	for _, mail := range c.Mails() {
		links[mail.Subject] = linkOf(mail)
	}
	c.move("ada", "third@example.org")
	c.AgeHistory("100 days")
	c.OK("prune", "--older-than", "30d", "--yes")
	c.expectRows("notify.deliveries", 0)
	c.redeem(links["comment"])
	c.expectGets("receipt", "batch")
	c.redeem(links["batch"])
	c.expectGets("receipt")
}

func TestALinkOutlivesItsTenant(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	comment, reminder := c.link("club.comment"), c.link("club.reminder")
	c.OK("tenant", "remove", "default", "--yes")
	c.redeem(comment)
	c.contact("ada", 0)
	c.expectGets("reminder", "receipt", "batch")

	c.OK("tenant", "remove", "default", "--yes")
	c.contact("ada", 0)
	c.redeem(reminder)
	c.expectGets("receipt", "batch")
}
