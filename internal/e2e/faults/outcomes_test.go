package faults

import (
	"testing"

	"notifyctl/drain"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/store/queue"
)

// faultFor is a hook that takes an action for one recipient only.
func faultFor(address string, step fakesmtp.Step, action fakesmtp.Action) func(fakesmtp.Event) fakesmtp.Action {
	return func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step == step && e.To == address {
			return action
		}
		return fakesmtp.Action{}
	}
}

func mailboxFull() fakesmtp.Action { return fakesmtp.Reply(452, "4.2.2 Mailbox full") }

func TestRejectionsNeverEndTheRun(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 30)
	relay.SetHook(fakesmtp.Always(fakesmtp.RcptTo, fakesmtp.UnknownUser()))
	apptest.Equal(t, "summary", runDrain(app), drain.Summary{Scanned: 30, Failed: 30})
}

func TestARefusedRecipientFailsAloneWithTheRelaysWords(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 3)
	relay.SetHook(faultFor(apptest.Address("club", 2), fakesmtp.RcptTo, fakesmtp.UnknownUser()))
	for range 3 {
		runDrain(app)
		app.Advance("1 hour")
	}
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 2, queue.Failed: 1})
	wantDeliveries(app, 1, `status = 'failed' and attempts = 1 and reason like '550 5.1.1%User unknown%'`)
	apptest.Contains(t, app.OK("suppression", "list"), apptest.Address("club", 2))
}

func TestADeliveryFailsAfterMaxAttempts(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 1)
	relay.SetHook(fakesmtp.Always(fakesmtp.Dot, mailboxFull()))
	app = app.With("NOTIFY_MAX_ATTEMPTS", "3")
	for range 2 {
		apptest.Equal(t, "summary", runDrain(app, "--limit", "1"), drain.Summary{Scanned: 1, Retried: 1})
		app.Advance("1 minute")
	}
	apptest.Equal(t, "summary", runDrain(app), drain.Summary{Scanned: 1, Failed: 1})
	wantDeliveries(app, 1, `status = 'failed' and attempts = 3 and reason like '452%'`)
}

func TestARunStaysOnlyForRetriesWithinFiveSeconds(t *testing.T) {
	app, relay := withRelay(t)
	app.QueueNotifications("club", 1)
	relay.SetHook(fakesmtp.Always(fakesmtp.RcptTo, mailboxFull()))
	// The back-off is 2 s and then 6 s.
	apptest.Equal(t, "summary", runDrain(app), drain.Summary{Scanned: 2, Retried: 2})
}

func TestAPassingFaultOfTheRelayLosesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		step    fakesmtp.Step
		action  fakesmtp.Action
		mail    string
		repeats int
	}{
		"421":                {fakesmtp.RcptTo, fakesmtp.Reply(421, "4.7.0 Slow down"), `attempts = 1 and not maybe_duplicate`, 0},
		"451 after the dot":  {fakesmtp.Dot, fakesmtp.Defer(), `attempts = 1 and not maybe_duplicate`, 0},
		"hang-up at RCPT":    {fakesmtp.RcptTo, fakesmtp.HangUp(), `attempts = 1 and not maybe_duplicate`, 0},
		"hang-up at the dot": {fakesmtp.Dot, fakesmtp.HangUp(), `attempts = 2 and maybe_duplicate`, 0},
		"death after saving": {fakesmtp.Dot, fakesmtp.DieAfterDot(), `attempts = 2 and maybe_duplicate`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			app, relay := withRelay(t)
			app.QueueNotifications("club", 1)
			relay.SetHook(fakesmtp.Sequence(c.step, c.action))
			app.Run("drain", "--limit", "1")
			drainToEnd(app)

			wantDeliveries(app, 1, `status = 'sent' and `+c.mail)
			apptest.Equal(t, "repeats", audit(app, atRelay(relay)), c.repeats)
			wantOneMessageIDEach(t, relay)
		})
	}
}

func TestARelayThatTiresOfConnectionsCostsNothing(t *testing.T) {
	app := unpaced(t)
	relay := app.UseSMTP(fakesmtp.Config{MailsPerConnection: 3, NoPipelining: true})
	app.QueueNotifications("club", 40)
	apptest.Equal(t, "summary", runDrain(app), drain.Summary{Scanned: 40, Sent: 40})
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 40})
}

func wantOneMessageIDEach(t *testing.T, relay *fakesmtp.Server) {
	t.Helper()
	ids := map[string]string{}
	for _, mail := range relay.Mails() {
		parsed, err := mail.Parse()
		apptest.Must(t, err)
		id := parsed.Header.Get("Message-ID")
		if earlier, repeat := ids[mail.To]; id == "" || repeat && id != earlier {
			t.Fatalf("%s got the Message-ID %q after %q", mail.To, id, earlier)
		}
		ids[mail.To] = id
	}
}
