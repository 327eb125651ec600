package faults

import (
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

func TestStatusNoticesABatchThatStandsWhileOtherMailMoves(t *testing.T) {
	app, _ := withRelay(t)
	app.QueueBatch("club", 5)
	app.Advance("3 hours")
	app.QueueNotifications("club", 3)
	runDrain(app, "--per-tenant", "3")
	apptest.Contains(t, app.Exit(1, "status").Stdout, "the batches of tenant club have work due")
	runDrain(app, "--per-tenant", "3")
	app.OK("status")
}

// withBills has the kind club.bill, whose template takes a link that no call is checked for.
func withBills(t *testing.T) (*apptest.App, *fakesmtp.Server) {
	app, relay := withRelay(t)
	app.Write("bill.md", "---\nsubject: Your bill\n---\n{{if .data.link}}[Pay]({{.data.link}}){{end}}\n")
	app.OK("kind", "sync", app.Write("kinds.yaml", "app: club\nkinds: [{key: bill, required: [email], template: bill.md}]"))
	return app, relay
}

// drainBills sends bills, and then other mail, which shows that the mailer works.
func drainBills(app *apptest.App, bills int, domain, link string) {
	app.T.Helper()
	app.SQL(`select notify.send('club', email => gen_random_uuid() || '@' || $2, kind => 'club.bill', data => jsonb_build_object('link', $3::text))
		from generate_series(1, $1::integer)`, bills, domain, link)
	app.QueueNotifications("club", 1)
	runDrain(app, "--concurrency", "1")
}

func answerDomain(domain string, step fakesmtp.Step, action fakesmtp.Action) func(fakesmtp.Event) fakesmtp.Action {
	return func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step == step && strings.HasSuffix(e.To, "@"+domain) {
			return action
		}
		return fakesmtp.Action{}
	}
}

func TestAKindWhoseLastFiveMessagesFailedIsUnhealthyUntilOneIsSent(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]struct{ domain, link string }{
		"they cannot be rendered":  {"club.example", "Delft"},
		"their content is refused": {"strict.example", "https://pay.example"},
	} {
		t.Run(name, func(t *testing.T) {
			app, relay := withBills(t)
			relay.SetHook(answerDomain("strict.example", fakesmtp.Dot, fakesmtp.Reply(554, "5.6.0 Malformed")))
			drainBills(app, 4, bad.domain, bad.link)
			app.OK("status")
			drainBills(app, 1, bad.domain, bad.link)
			wantStatuses(app, statuses{queue.Failed: 5, queue.Sent: 2})
			apptest.Contains(t, app.Exit(1, "status").Stdout, "club.bill")

			drainBills(app, 1, "club.example", "https://pay.example")
			app.OK("status")
			drainBills(app, 4, bad.domain, bad.link)
			app.OK("status")
		})
	}
}

func TestAKindWhoseRecipientsAreUnknownIsHealthy(t *testing.T) {
	app, relay := withBills(t)
	relay.SetHook(answerDomain("dead.example", fakesmtp.RcptTo, fakesmtp.UnknownUser()))
	drainBills(app, 6, "dead.example", "https://pay.example")
	wantStatuses(app, statuses{queue.Failed: 6, queue.Sent: 1})
	app.OK("status")
}
