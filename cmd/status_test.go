package cmd_test

import (
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"notifyctl/internal/health"
	"notifyctl/internal/seal"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
)

// problems runs status or doctor, and expects it to find the installation unhealthy.
func problems(a *apptest.App, line string) string {
	a.T.Helper()
	report := apptest.Decode[health.Report](a, a.Exit(1, words(line, "--json")...).Stdout)[0]
	apptest.Equal(a.T, "healthy", report.Healthy, false)
	return strings.Join(report.Problems, "\n")
}

func TestDueWorkWithoutADrainIsUnhealthy(t *testing.T) {
	a := install(t)
	apptest.Equal(t, "when empty", get[health.Report](a, "status").Healthy, true)
	a.QueueBatch("default", 3)
	apptest.Contains(t, problems(a, "status"), "no drain has ever run")

	run(a, "drain --limit 1")
	a.Advance("3 hours")
	report := get[health.Report](a, "status")
	apptest.Equal(t, "a steadily draining batch", report.Due, 2)
	apptest.Equal(t, "hours waited", int(report.OldestDueSeconds/3600), 3)
	apptest.Contains(t, run(a, "status"), "healthy", "Tenant default", "running, 2 of 3 pending")

	a.SetLastDrain("2 hours")
	apptest.Contains(t, problems(a, "status"), "no drain has run for 2h")
}

func TestFutureAndPausedWorkIsHealthy(t *testing.T) {
	a := install(t)
	a.SQL(`select notify.send('acme', email => 'ada@example.org', subject => 'Later', send_at => now() + interval '3 hours')`)
	run(a, "batch pause", a.QueueBatch("acme", 1))
	a.QueueNotifications("held", 1)
	run(a, "tenant pause held")
	a.Advance("1 hour")
	report := get[health.Report](a, "status")
	apptest.Equal(t, "due", report.Due, 0)
	apptest.Equal(t, "paused tenants", report.PausedTenants, []string{"held"})
}

func TestANotificationMayWaitOnlySoLong(t *testing.T) {
	a := install(t)
	a.QueueNotifications("acme", 2)
	a.Advance("1 hour")
	run(a, "drain --limit 1")
	apptest.Contains(t, problems(a, "status"), "a notification of tenant acme has waited 1h")
	apptest.Equal(t, "with a longer --max-age", get[health.Report](a, "status --max-age 2h").Due, 1)
}

func TestStatusQuotesAnUnavailableProviderUntilItIsMended(t *testing.T) {
	a := install(t)
	resend := a.UseResend(fakeresend.Config{})
	resend.SetHook(fakeresend.Always(fakeresend.UnverifiedDomain))
	a.QueueNotifications("acme", 1)
	a.Exit(1, "drain")
	apptest.Contains(t, problems(a, "status"), "email is unavailable", "The domain is not verified")

	resend.SetHook(nil)
	a.Advance("1 minute")
	run(a, "drain")
	apptest.Contains(t, run(a, "status"), "healthy", "last error")
}

func TestAMailerThatRefusesEverythingIsUnhealthy(t *testing.T) {
	a := install(t).With("NOTIFY_RATE", "0")
	a.UseSMTP(fakesmtp.Config{}).SetHook(fakesmtp.Always(fakesmtp.RcptTo, fakesmtp.UnknownUser()))
	a.QueueNotifications("acme", 3)
	run(a, "drain --limit 3")
	apptest.Contains(t, problems(a, "status"), "all refused", "User unknown")
}

func TestABatchThatNoDrainMovesIsUnhealthy(t *testing.T) {
	a := install(t)
	a.QueueBatch("acme", 3)
	a.Advance("2 days")
	a.SetLastDrain("0") // Drains start, and die.
	apptest.Contains(t, problems(a, "status"), "email has had work due for 2d", "none has moved")
	run(a, "drain --limit 1")
	apptest.Contains(t, run(a, "status"), "healthy")
}

func TestPrometheusParsesTheMetrics(t *testing.T) {
	const tenant = `a "b" \c`
	a := install(t)
	a.SQL(`select notify.upsert_contact($1, 'u1', 'ada@example.org'), notify.send($1, 'u1', subject => 'Hi')`, tenant)
	run(a, "batch finalize --yes", a.Draft(tenant, "--all"))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(a.Exit(1, "status", "--prometheus").Stdout))
	apptest.Must(t, err)
	for name, want := range map[string]float64{"healthy": 0, "problems": 1, "due": 2, "tenant_due": 2, "batch_pending": 1} {
		apptest.Equal(t, name, families["notifyctl_"+name].GetMetric()[0].GetGauge().GetValue(), want)
	}
	apptest.Equal(t, "label", families["notifyctl_tenant_due"].GetMetric()[0].GetLabel()[0].GetValue(), tenant)
}

func TestDoctorNamesEachFaultAndSendsNothing(t *testing.T) {
	a := install(t)
	resend := a.UseResend(fakeresend.Config{})
	leavesUntouched(a, "doctor", func() { apptest.Lacks(t, run(a, "doctor"), "FAIL") })
	run(a, "send --email ada@example.org --subject Hi")

	found := problems(a.With(
		"NOTIFY_SECRET_KEY", seal.NewKey(), "RESEND_API_KEY", "re_wrong", "NOTIFY_LEASE", "long", "NOTIFY_APP_URL", "club.example",
		"NOTIFY_UNSUBSCRIBE_URL", "https://club.example/unsubscribe", "NOTIFY_VAPID_SUBJECT", "ops"), "doctor")
	apptest.Contains(t, found, "settings: invalid NOTIFY_LEASE", "key: ", "mailer: ", "app URL: ", "{token}", "push: NOTIFY_VAPID_SUBJECT")
	apptest.Lacks(t, found, "re_wrong")
	apptest.Equal(t, "sends", len(resend.Calls()), 0)

	down := a.With("DATABASE_URL", "postgres://127.0.0.1:1/app").Exit(1, "doctor").Stdout
	apptest.Contains(t, down, "cannot connect to PostgreSQL", "resend is ready")
	apptest.Lacks(t, down, "not in use")

	a.UseResend(fakeresend.Config{Domains: map[string]string{"club.example": "pending"}})
	apptest.Contains(t, problems(a, "doctor"), "club.example")
}

func TestDoctorMissesTheOriginThatQueuedMailNeeds(t *testing.T) {
	a := install(t)
	run(a, "send --email ada@example.org --subject Hi --url /orders/1")
	a.Exit(1, "drain")
	apptest.Contains(t, problems(a, "doctor"), "NOTIFY_APP_URL is not set, which holds up 1 message")
	run(a.With("NOTIFY_APP_URL", "https://app.test"), "doctor")
}
