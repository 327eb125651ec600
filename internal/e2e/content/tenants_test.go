package content

import (
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/store"
	"notifyctl/store/queue"
)

func TestATenantsIdentityIsCheckedAndCanBeCleared(t *testing.T) {
	a := club(t)
	for _, bad := range [][2]string{
		{"color", "red;background:url(x)"}, {"logo-url", "javascript:alert(1)"}, {"logo-url", `https://a.test/"><b>`},
		{"app-url", "https://a.test/path"}, {"app-url", "https://a.test@b.test"}, {"from-address", "a@a.test\nBcc: b@b.test"},
		{"from-name", "A\r\nBcc: b"}, {"footer", "\x1b[2J"}, {"locale", "German"}, {"time-zone", "Mars3"}, {"daily-limit", "-5"},
	} {
		a.Exit(2, "tenant", "set", "acme", "--"+bad[0], bad[1])
	}
	apptest.Equal(t, "tenants", a.Count(apptest.Tenants), 1)

	a.OK("tenant", "set", "acme", "--color", "#0F766e", "--time-zone", "europe/berlin", "--daily-limit", "500", "--footer", "a\nb")
	tenant := apptest.JSON[store.Tenant](a, "tenant", "set", "acme", "--footer", "")
	apptest.Equal(t, "settings", fmt.Sprint(*tenant.Color, " ", *tenant.TimeZone, " ",
		*tenant.DailyLimit, tenant.Footer), "#0F766e Europe/Berlin 500 <nil>")
	apptest.Equal(t, "limit", apptest.JSON[store.Tenant](a, "tenant", "set", "acme", "--daily-limit", "0").DailyLimit, nil)
}

func TestAnUnverifiedDomainHoldsOnlyItsTenant(t *testing.T) {
	t.Parallel()
	a := apptest.New(t)
	resend := a.UseResend(fakeresend.Config{})
	for n := range 20 {
		tenant := fmt.Sprint("shop", n)
		a.SQL(`select notify.set_tenant($1, from_address => 'post@' || $1 || '.example')`, tenant)
		a.QueueNotifications(tenant, 10)
	}
	resend.Unverify("shop7.example")
	a.Run("drain", "--rate", "1000")
	apptest.Equal(t, "statuses", a.Statuses(), map[queue.Status]int{queue.Sent: 190, queue.Pending: 10})
	apptest.Equal(t, "mails", resend.Count(), 190)
	status := a.Run("status")
	apptest.Contains(t, status.Stdout+status.Stderr, "shop7")

	resend.Unverify()
	a.Advance("1h")
	a.OK("drain", "--rate", "1000")
	apptest.Equal(t, "statuses once mended", a.Statuses(), map[queue.Status]int{queue.Sent: 200})
	apptest.Equal(t, "mails once mended", resend.Count(), 200)
	a.OK("status")
}

func TestATenantsZoneFollowsTheRuleForContacts(t *testing.T) {
	a := club(t)
	for _, zone := range []string{"CET", "UTC+2", "right/UTC", "Europe/Nowhere", " "} {
		refusedCall(a, "is not a name such as", `select notify.set_tenant('default', time_zone => $1)`, zone)
	}
	for _, zone := range []string{"Europe/Berlin", "UTC", ""} {
		a.SQL(`select notify.set_tenant('default', time_zone => $1)`, zone)
		apptest.Equal(t, "zone", a.TimeZone("default"), zone)
	}
}

func TestAMissingTenantGetsTheHintOfItsInterface(t *testing.T) {
	a := club(t)
	a.OK("tenant", "set", "acme")
	refusedCommand(a, "pass --tenant", "send", "--email", "ada@example.org", "--subject", "Hi")
	_, err := a.DB.Exec(t.Context(), `select notify.cancel(key => 'k')`)
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	apptest.Contains(t, refusal.Hint, "tenant =>")
}
