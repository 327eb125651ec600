package faults

import (
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store/queue"
)

const outOfAttempts = `status = 'failed' and maybe_duplicate and reason like '%no attempts left'`

func TestAMailThatCrashesEveryRunFailsAfterMaxAttempts(t *testing.T) {
	app, relay := withRelay(t)
	app = app.With("NOTIFY_MAX_ATTEMPTS", "2")
	app.QueueNotifications("club", 1)
	for range 2 {
		leaving := holdAfter(app, relay, 0)
		process := app.Start("drain")
		leaving.await(app, process)
		kill(process)
		app.Advance("1 minute")
	}
	relay.SetHook(nil)
	apptest.Equal(t, "failed", runDrain(app).Failed, 1)
	wantDeliveries(app, 1, outOfAttempts+` and attempts = 2`)
	apptest.Equal(t, "mails", relay.Count(), 0)

	app.OK("delivery", "retry", "1")
	apptest.Equal(t, "sent on the operator's word", runDrain(app).Sent, 1)
}

func TestAGivenUpAttemptObeysMaxAttempts(t *testing.T) {
	app, resend := withResend(t)
	leaveOpen(app, resend)
	app.Advance("23 hours")
	runDrain(app, "--max-attempts", "1")
	wantOnce(app, atResend(resend), statuses{queue.Failed: 3})
	wantDeliveries(app, 3, outOfAttempts)
}
