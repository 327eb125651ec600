package notifications

import (
	"net/http"
	"testing"

	"notifyctl/internal/testkit/apptest"
)

// A change befalls a contact who has one browser and a notification for push, then e-mail.
// Its statement gets the contact's id and the browser's subscription.
var changes = map[string]struct {
	sql string
	// gone has the browser answer 410.
	gone bool
	want []string
}{
	"turned_off": {
		sql:  `notify.set_preference('default', contact, 'shop.push_first', '{}')`,
		want: []string{"push skipped preference_off", "email skipped preference_off"},
	},
	"prefers_mail": {
		sql:  `notify.set_preference('default', contact, 'shop.push_first', '{email}')`,
		want: []string{"push skipped preference_off", "email sent"},
	},
	"unsubscribed": {
		sql: `notify.set_unsubscribed('default', contact || '@example.org')`, gone: true,
		want: []string{"push failed", "email skipped unsubscribed"},
	},
	"signed_out": {
		sql:  `notify.push_unsubscribe('default', contact, browser ->> 'endpoint')`,
		want: []string{"push skipped subscription_retired", "email sent"},
	},
	"taken_over": {
		sql:  `notify.push_subscribe('default', 'newcomer', browser)`,
		want: []string{"push skipped subscription_retired", "email sent"},
	},
	"removed": {
		sql:  `notify.remove_contact('default', contact)`,
		want: []string{"push cancelled contact_removed", "email cancelled contact_removed"},
	},
}

// changeEveryone queues a notification for each change, and makes the changes in a transaction that it leaves open.
func changeEveryone(s shop) (ids map[string]int64, open session) {
	s.contact("newcomer", 0)
	ids, browsers := map[string]int64{}, map[string]string{}
	for contact, change := range changes {
		browser := s.contact(contact, 1)[0]
		if change.gone {
			browser.SetStatus(http.StatusGone)
		}
		ids[contact], browsers[contact] = s.send(contact, pushFirst), browser.JSON()
	}
	open = s.begin(`select notify.send(tenant => 'default', email => 'order@example.org', subject => 'Your order', key => 'order-1')`)
	for contact, change := range changes {
		open.do(`select `+change.sql+` from (select $1::text, $2::jsonb) given (contact, browser)`, contact, browsers[contact])
	}
	return ids, open
}

func TestChangesAfterEnqueueAreHeeded(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	ids, open := changeEveryone(s)
	open.do(`commit`)
	s.drain()
	for contact, change := range changes {
		s.expect(ids[contact], change.want...)
	}
	apptest.Equal(t, "pushes", s.push.Count(), 0)
	s.expectMailTo("order", "prefers_mail", "signed_out", "taken_over")
}

func TestOpenTransactionHoldsUpNoDrainAndRollingBackLosesNothing(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	ids, open := changeEveryone(s)
	s.drain()
	s.expect(ids["removed"], "push pending", "email deferred")
	s.expect(ids["taken_over"], "push sent", "email skipped fallback_not_needed")

	open.do(`rollback`)
	s.drain()
	for contact, change := range changes {
		if change.gone {
			s.expect(ids[contact], "push failed", "email sent")
		} else {
			s.expect(ids[contact], "push sent", "email skipped fallback_not_needed")
		}
	}
	s.expectMailTo("unsubscribed")
	s.expectStored(apptest.Contents, 0)
}

func TestExpiryAndSuppressionAfterEnqueue(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("late", 1)
	s.contact("bounced", 1)
	s.contact("lapsed", 1)
	late := s.sendByCLI("--contact", "late", "--kind", pushFirst, "--subject", "Now", "--expires", inHours(1)).ID
	bounced, lapsed := s.send("bounced", receipt), s.send("lapsed", pushFirst)
	s.Advance("2 hours")
	s.OK("suppression", "add", "Bounced@example.org")
	s.ExpireBrowsers(`contact = 'lapsed'`)

	s.drain()
	s.expect(late, "push skipped expired", "email skipped expired")
	s.expect(bounced, "email skipped suppressed", "push sent")
	s.expect(lapsed, "push skipped subscription_retired", "email sent")
	s.expectStored(apptest.Subscriptions, 2)
}
