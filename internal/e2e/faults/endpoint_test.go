package faults

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeendpoint"
	"notifyctl/store"
	"notifyctl/store/queue"
)

const doorKinds = `app: club
channels:
  - {name: sms, address: phone}
  - {name: chat}
kinds:
  - {key: door_code, recommended: [sms, email]}
  - {key: alarm, required: [chat, sms]}
`

// withPhones has the contacts u1 to uN, each with a phone number and an address.
func withPhones(t *testing.T, people int) (*apptest.App, *fakeendpoint.Server) {
	app := unpaced(t)
	app.OK("kind", "sync", app.Write("kinds.yaml", doorKinds))
	app.SQL(`select notify.upsert_contact('club', 'u' || n, 'u' || n || '@club.example', 'Member',
		jsonb_build_object('phone', '+4930' || n, 'locale', 'de')) from generate_series(1, $1::integer) n`, people)
	return app, app.UseEndpoint("sms")
}

func sendDoorCodes(app *apptest.App) {
	app.SQL(`select notify.send('club', 'u' || n, 'club.door_code', 'Door code', 'It is 4711.', push_body => 'For tonight')
		from generate_series(1, $1::integer) n`, app.Count(apptest.Contacts))
}

func TestADeclaredChannelPostsWhatTheManualSays(t *testing.T) {
	app, sms := withPhones(t, 1)
	chat := app.UseEndpoint("chat")
	app.Env["NOTIFY_APP_URL"] = "https://app.club.example"
	app.SQL(`select notify.send('club', 'u1', 'club.alarm', 'Door open', 'Since ten.', '/door', push_body => 'Front door')`)
	runDrain(app)

	got := sms.Accepted()[0]
	apptest.Equal(t, "type", got.Type, "club.alarm")
	apptest.Equal(t, "text", got.Text, "Door open\nFront door\nhttps://app.club.example/door")
	apptest.Equal(t, "data", got.Data, fakeendpoint.Data{
		Tenant: "club", Contact: "u1", Address: "+49301", Locale: "de", Subject: "Door open", Body: "Since ten.", URL: "https://app.club.example/door",
	})
	apptest.Equal(t, "on a second channel, which needs no address", len(chat.Accepted()), 1)
	apptest.Contains(t, app.OK("status"), "Channel chat")
	apptest.Contains(t, app.OK("doctor"), "channel sms")
	apptest.Contains(t, app.OK("delivery", "list", "--channel", "sms"), "+49301")
	apptest.Contains(t, app.Exit(2, "delivery", "list", "--channel", "fax").Stderr, `unknown channel "fax"; the channels are email, push, `)
}

func TestABatchGoesByADeclaredChannel(t *testing.T) {
	app, sms := withPhones(t, 3)
	app.OK("batch", "finalize", app.Draft("club", "--all", "--kind", "club.door_code"), "--expect-count", "3")
	app.SQL(`select notify.upsert_contact('club', 'u2', attributes => '{"phone": null}')`)
	runDrain(app)
	apptest.Equal(t, "by SMS", len(sms.Accepted()), 2)
	apptest.Equal(t, "by e-mail", app.Mails()[0].To, "u2@club.example")
	apptest.Equal(t, "people reached", apptest.JSON[store.Batch](app, "batch", "show", "1").Sent, 3)
}

func TestEachAnswerOfAnEndpointHasItsOutcome(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		action   fakeendpoint.Action
		exitCode int
		sms      string
	}{
		"400":     {fakeendpoint.Action{Status: http.StatusBadRequest}, 0, `status = 'failed'`},
		"401":     {fakeendpoint.Action{Status: http.StatusUnauthorized}, 1, `status = 'pending' and attempts = 0`},
		"404":     {fakeendpoint.Action{Status: http.StatusNotFound}, 1, `status = 'pending' and attempts = 0`},
		"429":     {fakeendpoint.Action{Status: http.StatusTooManyRequests}, 0, `status = 'pending' and attempts = 0`},
		"503":     {fakeendpoint.Action{Status: http.StatusServiceUnavailable}, 1, `status = 'pending' and attempts = 0`},
		"silence": {fakeendpoint.Action{Reset: true}, 1, `status = 'pending' and attempts = 1 and maybe_duplicate`},
	} {
		t.Run(name, func(t *testing.T) {
			app, sms := withPhones(t, 1)
			sendDoorCodes(app)
			sms.SetHook(fakeendpoint.Always(c.action))
			tryOnce(app, c.exitCode, 1)
			wantDeliveries(app, 1, `channel = 'sms' and `+c.sms)

			sms.SetHook(nil)
			app.Advance("1 minute")
			runDrain(app)
			wantDeliveries(app, 1, `status = 'sent'`)
			for _, request := range sms.Requests() {
				apptest.Equal(t, "webhook-id", request.ID, sms.Requests()[0].ID)
			}
		})
	}
}

func TestAChannelWithoutItsSettingsLosesNothingAndFallsBack(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"NOTIFY_CHANNEL_SMS_URL", "NOTIFY_CHANNEL_SMS_SECRET"} {
		t.Run(setting, func(t *testing.T) {
			app, _ := withPhones(t, 1)
			sendDoorCodes(app)
			app = app.With(setting, "")
			apptest.Contains(t, app.Exit(1, "drain").Stderr, "sms is unavailable: "+setting+" is not set")
			apptest.Contains(t, app.Exit(1, "status").Stdout, setting)
			wantDeliveries(app, 1, `channel = 'sms' and status = 'pending' and attempts = 0`)

			app.Advance("5 minutes")
			app.Exit(1, "drain")
			apptest.Equal(t, "mails", len(app.Mails()), 1)
		})
	}
}

func TestKilledRunsRepeatToAnEndpointOnlyUnderTheSameID(t *testing.T) {
	const people, kills = 200, 3
	app, sms := withPhones(t, people)
	sendDoorCodes(app)
	for n := 1; n <= kills; n++ {
		process := app.With("NOTIFY_CHANNEL_SMS_RATE", crashRate).Start("drain")
		app.Until("the drain is under way", func() bool { return len(sms.Accepted()) > 40*n })
		crashAndLapse(app, process, "1 minute")
	}
	runDrain(app)

	ids := map[string]string{}
	for _, request := range sms.Accepted() {
		if earlier, isRepeat := ids[request.Data.Contact]; isRepeat {
			apptest.Equal(t, "a repeat's webhook-id", request.ID, earlier)
			wantDeliveries(app, 1, fmt.Sprintf(`contact = '%s' and maybe_duplicate`, request.Data.Contact))
		}
		ids[request.Data.Contact] = request.ID
	}
	apptest.Equal(t, "people reached", len(ids), people)
	wantStatuses(app, statuses{queue.Sent: people, queue.Skipped: people})
}

func TestABatchToAllTenantsNamesEachContactsOwnTenant(t *testing.T) {
	app, sms := withPhones(t, 0)
	app.SQL(`select notify.upsert_contact(tenant, 'u1', name || '@example.org', name, jsonb_build_object('phone', phone)),
			notify.add_to_group(tenant, 'admins', 'u1')
		from (values ('one', 'ann', '+4930-ann'), ('two', 'bob', '+4930-bob'), ('three', 'cy', null)) people (tenant, name, phone)`)
	file := app.Write("terms.md", "---\nsubject: For {{.name}}\ntenant: one\nall_tenants: true\ngroups: [admins]\nkind: club.door_code\n---\nHello")
	app.OK("batch", "create", "--file", file)
	app.OK("batch", "finalize", "1", "--expect-count", "3")
	const listed = `select distinct tenant || ' ' || contact from notify.deliveries order by 1`
	apptest.Equal(t, "while they wait", apptest.Column[string](app, listed), []string{"one u1", "three u1", "two u1"})
	runDrain(app)

	var requests []string
	for _, request := range sms.Accepted() {
		requests = append(requests, strings.Join([]string{request.Data.Tenant, request.Data.Contact, request.Data.Address, request.Data.Subject}, " "))
	}
	apptest.Equal(t, "requests", slices.Sorted(slices.Values(requests)), []string{"one u1 +4930-ann For ann", "two u1 +4930-bob For bob"})
	const sent = `select concat_ws(' ', tenant, contact, address) from notify.deliveries where status = 'sent' order by 1`
	apptest.Equal(t, "once sent", apptest.Column[string](app, sent), []string{"one u1 +4930-ann", "three u1 cy@example.org", "two u1 +4930-bob"})
}
