package notifications

import (
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store"
)

const billingKinds = `app: billing
kinds:
  - key: invoice_due
    label: Invoice due
    description: A few days before the due date.
    recommended: [push, email]
  - key: receipt
    label: Receipt
    required: [email]
    meta: {icon: receipt}
`

func (s shop) syncKinds(yaml string) store.KindSync {
	s.T.Helper()
	return apptest.JSON[store.KindSync](s.App, "kind", "sync", s.Write("kinds.yaml", yaml))
}

func TestKindsThatLeaveTheFileLeaveTheListsButStillSend(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	apptest.Equal(t, "the first sync", s.syncKinds(billingKinds), store.KindSync{App: "billing", Active: 2})
	listed := strings.Split(s.OK("kind", "list", "--json"), "\n")
	apptest.Equal(t, "the second kind", listed[1],
		`{"id":"billing.receipt","app":"billing","label":"Receipt","description":"",`+
			`"required":["email"],"recommended":[],"meta":{"icon":"receipt"}}`)
	s.OK("preference", "set", "ada", "--kind", "billing.invoice_due", "--channels", "email")

	apptest.Equal(t, "the second sync", s.syncKinds("app: billing\nkinds: []"), store.KindSync{App: "billing", Deactivated: 2})
	s.expectRows("notify.kinds where app = 'billing'", 0)
	s.expectRows("notify.kinds where app = 'shop'", 4)
	s.expectRows("notify.preferences", 0)
	id := s.send("ada", "billing.receipt")
	s.drain()
	s.expect(id, "email sent")

	s.syncKinds(billingKinds)
	s.expectRows("notify.preferences where channels = '{email}'", 1)
}

func TestBadKindsFileChangesNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	before := s.OK("kind", "list", "--json")
	for entry, cause := range map[string]string{
		`{key: x, required: [sms]}`:                         `unknown channel "sms"`,
		`{key: x, recommended: [push, push]}`:               "listed twice",
		`{key: x, required: [email], recommended: [email]}`: "both required and recommended",
		`{key: receipt, required: [email]}`:                 "declared twice",
		`{key: a b, required: [email]}`:                     `key "a b"`,
		`{key: x, requierd: [email]}`:                       `line 4: unknown key "requierd"`,
	} {
		file := s.Write("kinds.yaml", "app: shop\nkinds:\n  - {key: receipt, label: Changed, required: [push]}\n  - "+entry)
		s.refuses(s.Run("kind", "sync", file), 2, "kinds.yaml", cause)
	}
	apptest.Equal(t, "the kinds", s.OK("kind", "list", "--json"), before)
}

func TestPreferencesAreSetListedAndReset(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.contact("ada", 0)
	s.OK("preference", "set", "ada", "--kind", pushOnly, "--channels", "email,push")
	s.OK("preference", "set", "ada", "--kind", pushFirst, "--channels", "")
	s.refuses(s.Run("preference", "set", "ada", "--kind", pushFirst, "--channels", "sms"), 2, `unknown channel "sms"`)
	s.refuses(s.Run("preference", "set", "ada", "--kind", "shop.typo", "--channels", "push"), 2, `unknown kind "shop.typo"`)
	s.refuses(s.Run("preference", "reset", "eve"), 2, `unknown contact "eve"`)
	apptest.Equal(t, "the list", s.OK("preference", "list", "ada", "--json"),
		`{"contact":"ada","kind":"shop.push_first","channels":[]}`+"\n"+
			`{"contact":"ada","kind":"shop.push_only","channels":["email","push"]}`+"\n")
	s.expect(s.send("ada", pushFirst), "push skipped preference_off")
	s.expect(s.send("ada", pushOnly), "email pending")

	s.OK("preference", "reset", "ada", "--kind", pushFirst)
	s.expect(s.send("ada", pushFirst), "email pending")
	s.expectRows("notify.preferences", 1)
	s.OK("preference", "reset", "ada")
	s.expectRows("notify.preferences", 0)
}
