package faults

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"notifyctl/drain"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeendpoint"
	"notifyctl/store/queue"
)

func TestALineBreakInASubjectAddsNoHeaderAndBlocksNobody(t *testing.T) {
	app, relay := withRelay(t)
	app.SQL(`select notify.send(tenant => 'club', email => 'ann@club.example', subject => $1)`, "Hello\r\nBcc: eve@other.example")
	app.QueueNotifications("club", 10)
	runDrain(app)

	wantOnce(app, atRelay(relay), statuses{queue.Sent: 11})
	mail, err := relay.Mails()[placeOf(relay, "ann@club.example")].Parse()
	apptest.Must(t, err)
	apptest.Equal(t, "Bcc", mail.Header.Get("Bcc"), "")
	apptest.Equal(t, "subject", mail.Subject, "Hello Bcc: eve@other.example")
}

func TestMailThatCannotBeComposedBlocksNobody(t *testing.T) {
	app, resend := withResend(t)
	app.SQL(`select notify.send(tenant => 'club', email => 'link@club.example', subject => 'Hello', url => '/orders/1')`)
	damaged := apptest.Value[int64](app, `select notify.send(tenant => 'club', email => 'damaged@club.example', subject => 'Hello')`)
	app.GarbleContent(damaged)
	app.QueueNotifications("club", 10)

	apptest.Contains(t, app.Exit(1, "drain").Stderr, "NOTIFY_APP_URL")
	wantOnce(app, atResend(resend), statuses{queue.Sent: 10, queue.Failed: 1, queue.Pending: 1})
	drainToEnd(app.With("NOTIFY_APP_URL", "https://app.club.example"))
	wantOnce(app, atResend(resend), statuses{queue.Sent: 11, queue.Failed: 1})
}

func TestABatchThatCannotBeDecodedBlocksNobody(t *testing.T) {
	app, resend := withResend(t)
	app.QueueBatch("deep", 3)
	// Version 2 accepted data of any depth, and Go decodes 10,000 levels.
	app.AddToSpecs(`{"call": {"data": {"list": ` + strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000) + `}}}`)
	app.QueueNotifications("club", 10)

	runDrain(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 10, queue.Failed: 3})
	wantDeliveries(app, 3, `reason like '%the stored batch cannot be read%'`)
}

// The culprit is the 23rd of 40 recipients, who have the deliveries 1 to 40.
const amongRecipients, culprit = 40, 23

func queueScheduled(app *apptest.App) {
	app.SQL(`select count(notify.send('club', email => format('u%s@club.example', lpad(n::text, 7, '0')), subject => 'Hello',
		send_at => now() + interval '1 hour')) from generate_series(1, $1::integer) n`, amongRecipients)
	app.Advance("1 hour")
}

func queueInABatch(app *apptest.App) { app.QueueBatch("club", amongRecipients) }

func viaResend(t *testing.T) (*apptest.App, func() []receipt) {
	app, resend := withResend(t)
	return app, func() []receipt { return atResend(resend) }
}

func viaRelay(t *testing.T) (*apptest.App, func() []receipt) {
	app, relay := withRelay(t)
	return app, func() []receipt { return atRelay(relay) }
}

func TestARowThatBreaksAStatementEndsAloneAndSaysWhy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		install  func(*testing.T) (*apptest.App, func() []receipt)
		queue    func(*apptest.App)
		write    apptest.Write
		sqlstate string
		status   queue.Status
	}{
		"promoted, with a bad value":     {viaResend, queueScheduled, apptest.Promotion, "22000", queue.Failed},
		"promoted, against a constraint": {viaRelay, queueScheduled, apptest.Promotion, "23514", queue.Failed},
		"claimed, past a limit":          {viaRelay, queueScheduled, apptest.Claim, "54000", queue.Failed},
		"recorded after Resend":          {viaResend, queueScheduled, apptest.Record, "22000", queue.Sent},
		"recorded after SMTP":            {viaRelay, queueScheduled, apptest.Record, "23514", queue.Sent},
		"a batch's, after Resend":        {viaResend, queueInABatch, apptest.Record, "23514", queue.Sent},
		"a batch's, after SMTP":          {viaRelay, queueInABatch, apptest.Record, "22000", queue.Sent},
	} {
		t.Run(name, func(t *testing.T) {
			app, receipts := c.install(t)
			c.queue(app)
			app.Refuse(c.write, apptest.Address("club", culprit), c.sqlstate)
			log := app.Exit(0, "drain", "--log-format", "json", "--concurrency", "20").Stderr

			if !regexp.MustCompile(fmt.Sprintf(`[:,\["]%d[,\]}"]`, culprit)).MatchString(log) {
				t.Errorf("the log does not name delivery %d:\n%s", culprit, log)
			}
			apptest.Contains(t, app.OK("delivery", "show", strconv.Itoa(culprit)), apptest.RefusalWords)
			wantDeliveries(app, 1, fmt.Sprintf(`id = %d and status = '%s'`, culprit, c.status))
			wantDeliveries(app, amongRecipients-1, fmt.Sprintf(`id <> %d and status = 'sent' and attempts = 1 and not maybe_duplicate`, culprit))

			app.Advance("1 day")
			apptest.Equal(t, "the next run", runDrain(app), drain.Summary{})
			apptest.Equal(t, "mails", len(receipts()), app.Statuses()[queue.Sent])
		})
	}
}

func TestADataErrorThatDoesNotRecurEndsNothing(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]apptest.Write{"promoted": apptest.Promotion, "recorded": apptest.Record} {
		t.Run(name, func(t *testing.T) {
			app, resend := withResend(t)
			queueScheduled(app)
			app.Refuse(write.Once(), apptest.Address("club", culprit), "22000")
			runDrain(app)
			apptest.Equal(t, "the error was raised", app.HasRefused(), true)
			wantOnce(app, atResend(resend), statuses{queue.Sent: amongRecipients})
			apptest.Lacks(t, app.OK("delivery", "show", strconv.Itoa(culprit)), apptest.RefusalWords)
		})
	}
}

func TestAFullDiskOrATimeoutEndsNothing(t *testing.T) {
	t.Parallel()
	for stage, write := range map[string]apptest.Write{"promoted": apptest.Promotion, "recorded": apptest.Record} {
		for _, sqlstate := range []string{"53100", "57014"} {
			t.Run(stage+" with "+sqlstate, func(t *testing.T) {
				app, resend := withResend(t)
				queueScheduled(app)
				mend := app.Refuse(write, apptest.Address("club", culprit), sqlstate)
				apptest.Equal(t, "exit code", runUntil(app, app.HasRefused).Code, 1)
				wantDeliveries(app, 1, fmt.Sprintf(`id = %d and finished_at is null`, culprit))

				mend()
				drainToEnd(app)
				wantOnce(app, atResend(resend), statuses{queue.Sent: amongRecipients})
			})
		}
	}
}

func TestADestinationOfOverAThousandBytesIsNoAddress(t *testing.T) {
	t.Parallel()
	for name, send := range map[string]string{
		"at once":   `select notify.send('club', 'u' || n, 'club.door_code', 'Door code') from generate_series(1, 5) n`,
		"scheduled": `select notify.send('club', 'u' || n, 'club.door_code', 'Door code', send_at => now() + '1 hour') from generate_series(1, 5) n`,
		"in a batch": `select notify.add_to_group('club', 'all', 'u' || n) from generate_series(1, 5) n;
			select notify.broadcast('club', '{all}', kind => 'club.door_code', subject => 'Door code')`,
	} {
		t.Run(name, func(t *testing.T) {
			app, sms := withPhones(t, 5)
			for contact, phone := range map[string]string{
				"u1": apptest.Incompressible(1000), "u2": apptest.Incompressible(3000), "u3": apptest.Incompressible(1001), "u4": strings.Repeat("é", 501),
			} {
				setPhone(app, contact, phone)
			}
			app.SQL(`select notify.upsert_contact('club', 'u2', '')`)
			app.SQL(send)
			app.Advance("1 hour")
			runDrain(app)
			app.Advance("1 hour")
			runDrain(app)

			var texted, mailed []string
			for _, request := range sms.Requests() {
				texted = append(texted, request.Data.Contact)
			}
			for _, mail := range app.Mails() {
				mailed = append(mailed, mail.To)
			}
			apptest.Equal(t, "by SMS", slices.Sorted(slices.Values(texted)), []string{"u1", "u5"})
			apptest.Equal(t, "by the fallback", slices.Sorted(slices.Values(mailed)), []string{"u3@club.example", "u4@club.example"})
			wantDeliveries(app, 0, `finished_at is null or contact = 'u2' and (status, reason) <> ('skipped', 'no_address')`)
		})
	}
}

func setPhone(app *apptest.App, contact, phone string) {
	app.T.Helper()
	app.SQL(`select notify.upsert_contact('club', $1, attributes => jsonb_build_object('phone', $2::text))`, contact, phone)
}

func TestARetryToADestinationThatHasGrownTooLongIsNoAddress(t *testing.T) {
	app, sms := withPhones(t, 1)
	app.UseEndpoint("chat")
	app.SQL(`select notify.send('club', 'u1', 'club.alarm', 'Door open')`)
	sms.SetHook(fakeendpoint.Always(fakeendpoint.Action{Status: http.StatusBadRequest}))
	runDrain(app)
	setPhone(app, "u1", apptest.Incompressible(3000))
	app.OK("delivery", "retry", "--channel", "sms", "--yes")
	runDrain(app)
	wantDeliveries(app, 1, `channel = 'sms' and status = 'skipped' and reason = 'no_address'`)
	apptest.Equal(t, "requests", len(sms.Requests()), 1)
}
