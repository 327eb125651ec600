package resend

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"reflect"
	"strings"
	"testing"
	"time"

	"notifyctl/channels"
	"notifyctl/internal/testkit/fakeresend"
)

func newSender(t *testing.T, baseURL string) *Sender {
	t.Helper()
	sender, err := New(Config{APIKey: fakeresend.DefaultAPIKey + "\n", BaseURL: baseURL, From: mail.Address{Address: "club@Example.org"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sender.Close)
	return sender
}

func start(t *testing.T, config fakeresend.Config) (*fakeresend.Server, *Sender) {
	t.Helper()
	server := fakeresend.Start(config)
	t.Cleanup(server.Close)
	return server, newSender(t, server.URL)
}

func request(key string, size int) channels.Request {
	r := channels.Request{Key: key}
	for i := range size {
		r.Messages = append(r.Messages, channels.Message{ID: fmt.Sprint("id-", i), Mail: &channels.Mail{
			From: mail.Address{Name: `Café "R&D", Inc`, Address: "club@example.org"}, To: fmt.Sprintf("user%d@example.net", i),
			ReplyTo: "desk@example.org", Subject: "Your test\nresults", Text: "text", HTML: "<p>html</p>",
			UnsubscribeURL: "https://example.org/u/1",
		}})
	}
	return r
}

func TestABatchArrivesWholeAndItsReplayIsDropped(t *testing.T) {
	t.Parallel()
	server, sender := start(t, fakeresend.Config{RateLimit: 10})
	first := sender.Send(t.Context(), request("key", 100))
	replay := newSender(t, server.URL+"/").Send(t.Context(), request("key", 100))
	mails := server.Mails()
	if first.Outcome != channels.Accepted || first.AdvertisedRate != 10 || len(mails) != 100 ||
		!reflect.DeepEqual(first.Each, replay.Each) {
		t.Fatalf("%d mails; first %+v; replay %+v", len(mails), first, replay)
	}
	m := mails[37]
	from, err := mail.ParseAddress(m.From)
	if err != nil || from.Name != `Café "R&D", Inc` || m.ID != first.For(37).ProviderID || m.To[0] != "user37@example.net" ||
		m.Subject != "Your test results" || m.ReplyTo != "desk@example.org" || m.Text != "text" || m.HTML != "<p>html</p>" ||
		m.Headers["List-Unsubscribe"] != "<https://example.org/u/1>" || m.Headers["List-Unsubscribe-Post"] != "List-Unsubscribe=One-Click" {
		t.Errorf("%+v, %v", m, err)
	}
	if changed := sender.Send(t.Context(), request("key", 99)); changed.Replay != channels.ReplayUseless {
		t.Errorf("another payload under the key gave %+v", changed)
	}
}

func TestFaults(t *testing.T) {
	t.Parallel()
	type verdict struct {
		outcome     channels.Outcome
		replay      channels.ReplayAdvice
		retryAfter  time.Duration
		namesSender bool
	}
	unknown, unavailable := verdict{outcome: channels.Unknown}, verdict{outcome: channels.Unavailable}
	maybeCached := verdict{outcome: channels.Unknown, replay: channels.ReplayMayBeCached}
	for fault, want := range map[fakeresend.Fault]verdict{
		fakeresend.Drop: unknown, fakeresend.AcceptThenDrop: unknown, fakeresend.AcceptThen504: unknown, fakeresend.Error503: unknown,
		fakeresend.Truncated200: unknown, fakeresend.Empty200: unknown, fakeresend.ConflictConcurrent: unknown,
		fakeresend.Error500: maybeCached, fakeresend.AcceptThen500: maybeCached,
		fakeresend.QuotaSpent: unavailable, fakeresend.BadKey: unavailable, fakeresend.Redirect: unavailable,
		fakeresend.ConflictPayload:  {outcome: channels.Unknown, replay: channels.ReplayUseless},
		fakeresend.RateLimited:      {outcome: channels.Throttled, retryAfter: time.Second},
		fakeresend.InvalidFrom:      {outcome: channels.Refused, namesSender: true},
		fakeresend.UnverifiedDomain: {outcome: channels.Refused, namesSender: true},
	} {
		t.Run(fmt.Sprint(fault), func(t *testing.T) {
			t.Parallel()
			server, sender := start(t, fakeresend.Config{})
			// net/http repeats requests only on a connection that it has used before.
			server.SetHook(fakeresend.Sequence(fakeresend.None, fault))
			sender.Send(t.Context(), request("warm-up", 1))
			result := sender.Send(t.Context(), request("key", 2))
			if got := (verdict{result.Outcome, result.Replay, result.RetryAfter, result.NamesSender}); got != want || result.Reason == "" {
				t.Errorf("got %+v, want %+v", result, want)
			}
			if calls := len(server.Calls()); calls != 2 {
				t.Errorf("%d calls for two sends", calls)
			}
			if replay := sender.Send(t.Context(), request("key", 2)); replay.Outcome != channels.Accepted || server.Count() != 3 {
				t.Errorf("the replay gave %+v, and %d mails in all", replay, server.Count())
			}
		})
	}
}

func TestACached500NeedsAFreshKey(t *testing.T) {
	t.Parallel()
	server, sender := start(t, fakeresend.Config{})
	server.SetHook(fakeresend.Sequence(fakeresend.Error500Cached))
	for range 2 {
		if result := sender.Send(t.Context(), request("old", 1)); result.Replay != channels.ReplayMayBeCached {
			t.Errorf("%+v", result)
		}
	}
	if result := sender.Send(t.Context(), request("fresh", 1)); result.Outcome != channels.Accepted || server.Count() != 1 {
		t.Errorf("%+v", result)
	}
}

func TestARefusedRecipientIsFoundByAPartialRequest(t *testing.T) {
	t.Parallel()
	server, sender := start(t, fakeresend.Config{})
	server.Refuse("user1@example.net")
	if result := sender.Send(t.Context(), request("whole", 3)); result.Outcome != channels.Refused || !result.TryPartial ||
		server.Count() != 0 {
		t.Errorf("%+v", result)
	}
	partial := request("partial", 3)
	partial.Partial = true
	result := sender.Send(t.Context(), partial)
	mails := server.Mails()
	if len(mails) != 2 || result.For(0).ProviderID != mails[0].ID || result.For(2).ProviderID != mails[1].ID ||
		result.For(1).Outcome != channels.Rejected || result.For(1).Gone || result.For(1).Reason == "" {
		t.Errorf("%+v", result)
	}
	if replay := sender.Send(t.Context(), partial); !reflect.DeepEqual(replay, result) || server.Count() != 2 {
		t.Errorf("the replay gave %+v", replay)
	}
}

func TestAPartialRequestThatIsRefusedWholeIsNotWorthRepeating(t *testing.T) {
	t.Parallel()
	server, sender := start(t, fakeresend.Config{NoPermissive: true})
	server.Refuse("user1@example.net")
	partial := request("key", 3)
	partial.Partial = true
	if result := sender.Send(t.Context(), partial); result.Outcome != channels.Refused || result.TryPartial {
		t.Errorf("%+v", result)
	}
}

func TestAnUnverifiedDomainIsTheSendersUntilMended(t *testing.T) {
	t.Parallel()
	server, sender := start(t, fakeresend.Config{})
	server.Unverify("example.org")
	if result := sender.Send(t.Context(), request("key", 2)); result.Outcome != channels.Refused || !result.NamesSender ||
		server.Count() != 0 {
		t.Errorf("%+v", result)
	}
	server.Unverify("other.test")
	if result := sender.Send(t.Context(), request("key", 2)); result.Outcome != channels.Accepted {
		t.Errorf("%+v", result)
	}
}

func TestARejectionOfWhatAMailSaysIsToldFromOneOfItsRecipient(t *testing.T) {
	t.Parallel()
	for body, namesContent := range map[string]bool{
		`{"name": "validation_error", "message": "Invalid 'subject' field."}`:    true,
		`{"name": "invalid_attachment", "message": "This type is not allowed."}`: true,
		`{"name": "validation_error", "message": "Invalid 'to' field."}`:         false,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusUnprocessableEntity)
			fmt.Fprint(w, body)
		}))
		sender := newSender(t, server.URL)
		alone, shared := sender.Send(t.Context(), request("key", 1)), sender.Send(t.Context(), request("key", 2))
		server.Close()
		if alone.Outcome != channels.Rejected || alone.NamesContent != namesContent {
			t.Errorf("%s, for one mail: got %+v", body, alone)
		}
		if shared.Outcome != channels.Refused || shared.NamesContent || shared.TryPartial == namesContent {
			t.Errorf("%s, for two mails: got %+v", body, shared)
		}
	}
}

func TestRefusalsAreToldApartByTheirWordsAndScrubbed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status  int
		message string
		want    channels.Outcome
	}{
		{422, "Invalid `emails[0].to` field: user0@example.net", channels.Rejected},
		{422, "Invalid `reply_to` field. It needs to follow the format", channels.Refused},
		{422, "The subject 'Your test results' is not allowed", channels.Refused},
		{400, "Something about the message", channels.Refused},
		{413, "Too large", channels.Refused},
		{400, "API key is invalid: " + fakeresend.DefaultAPIKey, channels.Unavailable},
		{403, "You can only send testing emails to user0@example.net", channels.Refused},
		{403, "This API key is not authorized to send emails from example.org", channels.Refused},
		{403, "This API key is suspended", channels.Unavailable},
		{403, "Rate limit exceeded", channels.Throttled},
		{422, "Invalid `to` field: quota.rate@example.net", channels.Rejected},
		{404, "Not found", channels.Unavailable},
		{204, "", channels.Unknown},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprintf(w, `{"name":"validation_error","message":%q}`, c.message)
		}))
		result := newSender(t, server.URL).Send(t.Context(), request("key", 1))
		server.Close()
		leaks := strings.Contains(result.Reason, "user0") || strings.Contains(result.Reason, "results") ||
			strings.Contains(result.Reason, "re_fake")
		if result.Outcome != c.want || leaks {
			t.Errorf("%d %s: got %+v, want %v", c.status, c.message, result, c.want)
		}
	}
}

func TestAFailureBeforeAnythingIsWrittenIsUnavailable(t *testing.T) {
	t.Parallel()
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	// Nothing can listen on port 0.
	for _, url := range []string{untrusted.URL, "http://127.0.0.1:0"} {
		if result := newSender(t, url).Send(t.Context(), request("key", 1)); result.Outcome != channels.Unavailable {
			t.Errorf("%s: %+v", url, result)
		}
	}
}

func TestGivingUpIsUnknownOnlyOnceTheRequestHasLeft(t *testing.T) {
	t.Parallel()
	server, sender := start(t, fakeresend.Config{})
	withdrawn := request("key", 1)
	withdrawn.Proceed = func() bool { return false }
	if result := sender.Send(t.Context(), withdrawn); result.Outcome != channels.Withdrawn || len(server.Calls()) != 0 {
		t.Errorf("%+v", result)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server.SetHook(func(fakeresend.Request) fakeresend.Fault { cancel(); return fakeresend.Hang })
	if result := sender.Send(ctx, request("key", 1)); result.Outcome != channels.Unknown {
		t.Errorf("%+v", result)
	}
}

func TestCheck(t *testing.T) {
	t.Parallel()
	many := map[string]string{"example.org": "verified"}
	for i := range 150 {
		many[fmt.Sprintf("a%d.test", i)] = "pending"
	}
	for name, c := range map[string]struct {
		config fakeresend.Config
		want   string
	}{
		"send-only key":  {fakeresend.Config{}, "may only send<nil>"},
		"on second page": {fakeresend.Config{Domains: many}, "<nil>"},
		"unverified":     {fakeresend.Config{Domains: map[string]string{"example.org": "pending"}}, "not verified"},
		"missing":        {fakeresend.Config{Domains: map[string]string{"other.test": "verified"}}, "not in this Resend account"},
		"wrong key":      {fakeresend.Config{APIKey: "another"}, "API key is invalid"},
	} {
		server, sender := start(t, c.config)
		if unchecked, err := sender.Check(t.Context()); !strings.Contains(fmt.Sprint(unchecked, err), c.want) || len(server.Calls()) != 0 {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

func TestNewRefusesBadSettingsWithoutQuotingThem(t *testing.T) {
	t.Parallel()
	for _, config := range []Config{{}, {APIKey: "hunter2 x"}, {APIKey: "k", BaseURL: "localhost:1"}, {APIKey: "k",
		BaseURL: "http://u:hunter2@%"}} {
		if _, err := New(config); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: %v", config, err)
		}
	}
}
