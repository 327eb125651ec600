package webhook

import (
	"context"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"notifyctl/channels"
	"notifyctl/internal/testkit/fakeendpoint"
)

const testSecret = "whsec_aHVudGVyMiBodW50ZXIyIGh1bnRlcjIh"

func newSender(t *testing.T, url, secret string) *Sender {
	t.Helper()
	sender, err := New(Config{Name: "sms", URL: url, Secret: secret})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sender.Close)
	return sender
}

func start(t *testing.T) (*fakeendpoint.Server, *Sender) {
	t.Helper()
	endpoint := fakeendpoint.Start()
	t.Cleanup(endpoint.Close)
	return endpoint, newSender(t, endpoint.URL, endpoint.Secret+"\n")
}

func request(id string) channels.Request {
	return channels.Request{Messages: []channels.Message{{ID: id, Alert: &channels.Alert{
		Tenant: "acme", Contact: "u17", Kind: "club.door_code", Locale: "de", Address: "+15550100",
		Title: "Your door code", Text: "Open the app", Subject: "Door code <Tür>", Body: "Hello Ann,\nthe code is 471100.",
		Link: "https://app.test/door?a=1&b=2", Created: time.Date(2027, 1, 2, 10, 0, 0, 5, time.FixedZone("", 3600)),
	}}}}
}

func TestTheEndpointGetsTheDocumentedBodyUnderOneID(t *testing.T) {
	t.Parallel()
	endpoint, sender := start(t)
	bare := request("id-1")
	bare.Messages[0].Alert.Text, bare.Messages[0].Alert.Link = "", ""
	for _, r := range []channels.Request{request("id-1"), bare} {
		if result := sender.Send(t.Context(), r); result.Outcome != channels.Accepted {
			t.Fatalf("%+v", result)
		}
	}
	const want = `{"type":"club.door_code","timestamp":"2027-01-02T09:00:00Z",` +
		`"text":"Your door code\nOpen the app\nhttps://app.test/door?a=1&b=2",` +
		`"data":{"tenant":"acme","contact":"u17","address":"+15550100","locale":"de","subject":"Door code <Tür>",` +
		`"body":"Hello Ann,\nthe code is 471100.","url":"https://app.test/door?a=1&b=2"}}`
	got := endpoint.Accepted()
	if string(got[0].Body) != want || got[0].ID != "id-1" || got[1].ID != "id-1" || got[1].Text != "Your door code" {
		t.Errorf("%s\n%+v", got[0].Body, got[1])
	}
}

func TestAnswersAreClassifiedAndScrubbed(t *testing.T) {
	t.Parallel()
	endpoint, sender := start(t)
	for want, statuses := range map[channels.Outcome][]int{
		channels.Accepted:    {200, 202},
		channels.Unavailable: {301, 307, 401, 403, 404},
		channels.Throttled:   {429},
		channels.Refused:     {408, 500, 503},
		channels.Rejected:    {400, 410, 422},
	} {
		for _, status := range statuses {
			endpoint.SetHook(func(r fakeendpoint.Request) fakeendpoint.Action {
				words := fmt.Sprintf("%s %s %s %s", path.Base(endpoint.URL), r.Data.Address, strings.SplitN(string(r.Body), `"body"`, 2)[1],
					endpoint.Secret)
				return fakeendpoint.Action{Status: status, RetryAfter: "7", Body: words}
			})
			before := len(endpoint.Requests())
			result := sender.Send(t.Context(), request("id-1"))
			if result.Outcome != want || result.Gone || len(endpoint.Requests()) != before+1 ||
				result.NamesContent != (status == 400 || status == 422) ||
				status == 429 && result.RetryAfter != 7*time.Second {
				t.Errorf("%d: %+v", status, result)
			}
			for _, secret := range []string{path.Base(endpoint.URL), endpoint.Secret, "5550100", "471100", "app.test"} {
				if strings.Contains(result.Reason, secret) {
					t.Errorf("%d: reason %q", status, result.Reason)
				}
			}
		}
	}
}

func TestOnlyARequestThatLeftIsUnknown(t *testing.T) {
	t.Parallel()
	endpoint, sender := start(t)
	check := func(result channels.Result, want channels.Outcome, requests int) {
		t.Helper()
		if result.Outcome != want || len(endpoint.Requests()) != requests || strings.Contains(result.Reason, "127.0.0.1") {
			t.Errorf("got %+v after %d requests, want %v", result, len(endpoint.Requests()), want)
		}
	}
	withdrawn := request("id-1")
	withdrawn.Proceed = func() bool { return false }
	check(sender.Send(t.Context(), withdrawn), channels.Withdrawn, 0)
	check(newSender(t, endpoint.URL, testSecret).Send(t.Context(), request("id-1")), channels.Unavailable, 0)
	// Nothing can listen on port 0.
	check(newSender(t, "http://127.0.0.1:0/hook", testSecret).Send(t.Context(), request("id-1")), channels.Unavailable, 0)

	// net/http repeats requests only on a connection that it has used before.
	check(sender.Send(t.Context(), request("id-1")), channels.Accepted, 1)
	endpoint.SetHook(fakeendpoint.Always(fakeendpoint.Action{Reset: true}))
	check(sender.Send(t.Context(), request("id-2")), channels.Unknown, 2)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	endpoint.SetHook(func(fakeendpoint.Request) fakeendpoint.Action { cancel(); return fakeendpoint.Action{Hang: true} })
	check(sender.Send(ctx, request("id-3")), channels.Unknown, 3)
}

func TestCheckConnectsAndPostsNothing(t *testing.T) {
	t.Parallel()
	endpoint, sender := start(t)
	if unchecked, err := sender.Check(t.Context()); err != nil || unchecked == "" || len(endpoint.Requests()) != 0 {
		t.Errorf("%q, %v", unchecked, err)
	}

	_, err := newSender(t, "http://127.0.0.1:0/hook", testSecret).Check(t.Context())
	if err == nil || !strings.HasPrefix(err.Error(), "NOTIFY_CHANNEL_SMS_URL") || strings.Contains(err.Error(), "127.0.0.1") {
		t.Error(err)
	}
}

func TestNewNamesTheSettingWithoutQuotingIt(t *testing.T) {
	t.Parallel()
	for config, want := range map[Config]string{
		{Secret: testSecret}:                                 "NOTIFY_CHANNEL_TEAM_CHAT_URL is not set",
		{URL: "hunter2.test/hook", Secret: testSecret}:       "NOTIFY_CHANNEL_TEAM_CHAT_URL is not an http",
		{URL: "https://a.test/hunter2%", Secret: testSecret}: "NOTIFY_CHANNEL_TEAM_CHAT_URL is not an http",
		{URL: "https://a.test/hunter2"}:                      "NOTIFY_CHANNEL_TEAM_CHAT_SECRET is not set",
		{URL: "https://a.test", Secret: "hunter2!"}:          "NOTIFY_CHANNEL_TEAM_CHAT_SECRET is not whsec_",
	} {
		config.Name = "team_chat"
		if _, err := New(config); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: %v", config, err)
		}
	}
}
