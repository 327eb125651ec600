package push

import (
	"context"
	"encoding/json"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"notifyctl/channels"
	"notifyctl/internal/testkit/fakepush"
)

const testSubject = "mailto:ops@example.org"

func newSender(t testing.TB, config Config) *Sender {
	t.Helper()
	config.Keys, config.Subject = generate(t), testSubject
	sender, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sender.Close)
	return sender
}

func start(t testing.TB, config fakepush.Config) (*fakepush.Server, *Sender) {
	t.Helper()
	service := fakepush.Start(config)
	t.Cleanup(service.Close)
	return service, newSender(t, Config{Allow: service.Allow, RootCAs: service.RootCAs, AppURL: "https://app.test"})
}

func request(subscription fakepush.Subscription) channels.Request {
	return channels.Request{Messages: []channels.Message{{ID: "id-12", Alert: &channels.Alert{
		Secret: []byte(subscription.JSON()), Title: "Invoice <42> is due", Text: "€ 12", Body: "never on a lock screen",
		Link: "https://app.test/i?a=1&b=2", TTL: time.Hour,
	}}}}
}

func TestABrowserReadsWhatWasSent(t *testing.T) {
	t.Parallel()
	service, sender := start(t, fakepush.Config{})
	browser := service.NewBrowser()
	repeat := request(browser.Subscription)
	repeat.Messages[0].Alert.Repeat, repeat.Messages[0].Alert.TTL = true, time.Millisecond
	for _, r := range []channels.Request{request(browser.Subscription), repeat} {
		if result := sender.Send(t.Context(), r); result.Outcome != channels.Accepted || result.ProviderID == "" {
			t.Fatalf("%+v", result)
		}
	}
	first, second := browser.Messages()[0], browser.Messages()[1]
	want := fakepush.Notification{Title: "Invoice <42> is due", Body: "€ 12", Navigate: "https://app.test/i?a=1&b=2", Tag: "id-12"}
	if first.Notification != want || first.TTL != 3600 || first.Topic != "" || !first.HTTP2 || first.Size != paddingStep ||
		first.VAPIDSubject != testSubject || first.VAPIDPublicKey != sender.keys.Public {
		t.Errorf("first: %+v", first)
	}
	if second.Notification != want || second.TTL != 1 || second.Topic == "" || second.Authorization != first.Authorization {
		t.Errorf("repeat: %+v", second)
	}
}

func TestAPromptPushIsUrgentAndOneWithoutALinkOpensTheApplication(t *testing.T) {
	t.Parallel()
	service, sender := start(t, fakepush.Config{})
	browser := service.NewBrowser()
	r := request(browser.Subscription)
	sender.Send(t.Context(), r)
	r.Messages[0].Alert.Prompt, r.Messages[0].Alert.Link = true, ""
	sender.Send(t.Context(), r)
	got := browser.Messages()
	if len(got) != 2 || got[0].Urgency != "" || got[1].Urgency != "high" || got[1].Navigate != "https://app.test/" {
		t.Errorf("%+v", got)
	}
}

func TestEachOriginGetsItsOwnToken(t *testing.T) {
	t.Parallel()
	service, sender := start(t, fakepush.Config{})
	subscription := service.NewBrowser().Subscription
	sender.Send(t.Context(), request(subscription))
	subscription.Endpoint = strings.Replace(subscription.Endpoint, "127.0.0.1", "localhost", 1)
	if result := sender.Send(t.Context(), request(subscription)); result.Outcome != channels.Accepted || service.Count() != 2 {
		t.Errorf("%+v", result)
	}
}

func TestRepliesAreClassifiedAndScrubbed(t *testing.T) {
	t.Parallel()
	service, sender := start(t, fakepush.Config{})
	for want, statuses := range map[channels.Outcome][]int{
		channels.Rejected: {307, 400, 401, 403, 404, 410, 413},
		channels.TryLater: {406, 429},
		channels.Refused:  {408, 500, 503},
	} {
		for _, status := range statuses {
			browser, before := service.NewBrowser(), service.Requests()
			endpoint := browser.Subscription.Endpoint
			token := endpoint[strings.LastIndexByte(endpoint, '/')+1:]
			words := "sorry: Invoice <42> is due " + endpoint + ` \/push\/` + token + strings.Repeat(" padding", 100_000)
			browser.SetAction(fakepush.Action{Status: status, RetryAfter: "7", Body: words})
			result := sender.Send(t.Context(), request(browser.Subscription))
			if result.Outcome != want || result.Gone != (status == 404 || status == 410) || result.NamesContent != (status == 413) ||
				(result.RetryAfter == 7*time.Second) != (want != channels.Rejected) || service.Requests() != before+1 {
				t.Errorf("%d: %+v", status, result)
			}
			if !strings.Contains(result.Reason, "sorry") || strings.Contains(result.Reason, token) ||
				strings.Contains(result.Reason, "Invoice") {
				t.Errorf("%d: reason %q", status, result.Reason)
			}
		}
	}
}

func TestOnlyARequestThatLeftIsUnknown(t *testing.T) {
	t.Parallel()
	service, sender := start(t, fakepush.Config{})
	browser := service.NewBrowser()
	check := func(result channels.Result, want channels.Outcome, requests int) {
		t.Helper()
		if result.Outcome != want || service.Requests() != requests || strings.Contains(result.Reason, "/push/") {
			t.Errorf("got %+v after %d requests, want %v", result, service.Requests(), want)
		}
	}
	withdrawn := request(browser.Subscription)
	withdrawn.Proceed = func() bool { return false }
	check(sender.Send(t.Context(), withdrawn), channels.Withdrawn, 0)

	distrustful := newSender(t, Config{Allow: service.Allow})
	check(distrustful.Send(t.Context(), request(browser.Subscription)), channels.Refused, 0)

	// Nothing can listen on port 0.
	unreachable := browser.Subscription
	unreachable.Endpoint = "https://127.0.0.1:0/push/secret"
	check(sender.Send(t.Context(), request(unreachable)), channels.Refused, 0)

	browser.SetAction(fakepush.Action{Reset: true, Keep: true})
	check(sender.Send(t.Context(), request(browser.Subscription)), channels.Unknown, 1)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	service.SetHook(func(*fakepush.Browser) fakepush.Action { cancel(); return fakepush.Action{Hang: true} })
	check(sender.Send(ctx, request(browser.Subscription)), channels.Unknown, 2)
}

func TestLoopbackIsNotDialledUnlessAllowed(t *testing.T) {
	t.Parallel()
	service, _ := start(t, fakepush.Config{})
	sender := newSender(t, Config{RootCAs: service.RootCAs})
	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
		subscription := service.NewBrowser().Subscription
		subscription.Endpoint = strings.Replace(subscription.Endpoint, "127.0.0.1", host, 1)
		result := sender.Send(t.Context(), request(subscription))
		if result.Outcome != channels.Rejected || result.Gone || !strings.Contains(result.Reason, "NOTIFY_PUSH_ALLOW") ||
			service.Requests() != 0 {
			t.Errorf("%s: %+v", host, result)
		}
	}
}

func TestGuardPermits(t *testing.T) {
	t.Parallel()
	g := newGuard([]netip.Prefix{netip.MustParsePrefix("10.9.0.0/16")})
	for target, want := range map[string]bool{
		"8.8.8.8:443": true, "[2600::1]:443": true, "10.9.1.1:8443": true, "[::ffff:10.9.1.1]:1": true,
		"8.8.8.8:80": false, "10.8.1.1:443": false, "127.0.0.1:443": false, "0.0.0.0:443": false,
		"169.254.1.1:443": false, "100.64.0.1:443": false, "192.168.1.1:443": false, "224.0.0.1:443": false,
		"[::1]:443": false, "[fd00::1]:443": false, "[fe80::1%eth0]:443": false,
		"[::ffff:192.168.1.1]:443": false, "[64:ff9b::a00:1]:443": false, "[2002:a00:1::]:443": false,
	} {
		if got := g.permits(netip.MustParseAddrPort(target)); got != want {
			t.Errorf("%s: got %v", target, got)
		}
	}
}

func TestUnusableSubscriptionsAreRejectedUnsent(t *testing.T) {
	t.Parallel()
	service, sender := start(t, fakepush.Config{})
	good := service.NewBrowser().Subscription
	for name, spoil := range map[string]func(*fakepush.Subscription){
		"http":       func(s *fakepush.Subscription) { s.Endpoint = strings.Replace(s.Endpoint, "https", "http", 1) },
		"login":      func(s *fakepush.Subscription) { s.Endpoint = strings.Replace(s.Endpoint, "//", "//me@", 1) },
		"unparsable": func(s *fakepush.Subscription) { s.Endpoint += "\n" },
		"short auth": func(s *fakepush.Subscription) { s.Auth = s.Auth[:16] },
		"off curve":  func(s *fakepush.Subscription) { s.P256dh = "B" + strings.Repeat("A", 86) },
		"revoked":    func(s *fakepush.Subscription) { s.Endpoint = "https://permanently-removed.invalid/push/x" },
	} {
		subscription := good
		spoil(&subscription)
		result := sender.Send(t.Context(), request(subscription))
		if result.Outcome != channels.Rejected || result.Gone != (name == "revoked") || strings.Contains(result.Reason, "/push/") ||
			service.Requests() != 0 {
			t.Errorf("%s: %+v", name, result)
		}
	}
}

func TestLongTextIsCutBetweenCharactersAndArrives(t *testing.T) {
	t.Parallel()
	service, sender := start(t, fakepush.Config{})
	browser := service.NewBrowser()
	characters := rapid.SampledFrom([]string{"a", "é", "e\u0301", "漢", "👩‍👩‍👧", `"`, "\n", "\x01", "\u2028", "<"})
	rapid.Check(t, func(rt *rapid.T) {
		r := request(browser.Subscription)
		p := r.Messages[0].Alert
		character := characters.Draw(rt, "character")
		p.Title = strings.Repeat(character, rapid.IntRange(1, 3000).Draw(rt, "title"))
		p.Text = strings.Repeat(character, rapid.IntRange(0, 3000).Draw(rt, "body"))
		p.Link += strings.Repeat("x", rapid.IntRange(0, 2000).Draw(rt, "link"))
		if result := sender.Send(t.Context(), r); result.Outcome != channels.Accepted {
			rt.Fatalf("%+v", result)
		}
		messages := browser.Messages()
		got := messages[len(messages)-1]
		if got.Navigate != p.Link || !json.Valid(got.Payload) {
			rt.Fatalf("payload %s", got.Payload)
		}
		for _, text := range [][2]string{{p.Title, got.Title}, {p.Text, got.Body}} {
			kept, wasCut := strings.CutSuffix(text[1], ellipsis)
			if wasCut && (kept == "" || strings.ReplaceAll(kept, character, "") != "") || !wasCut && kept != text[0] {
				rt.Fatalf("%q arrived as %q", text[0], text[1])
			}
		}
	})
}

func TestALinkIsNeverCut(t *testing.T) {
	t.Parallel()
	service, sender := start(t, fakepush.Config{})
	r := request(service.NewBrowser().Subscription)
	r.Messages[0].Alert.Link += strings.Repeat("x", maxPayloadBytes)
	if result := sender.Send(t.Context(), r); result.Outcome != channels.Rejected || service.Requests() != 0 {
		t.Errorf("%+v", result)
	}
}

func TestAServiceThatHangsIsPassedOver(t *testing.T) {
	t.Parallel()
	service, sender := start(t, fakepush.Config{})
	browser := service.NewBrowser()
	browser.SetAction(fakepush.Action{Hang: true})
	sender.client.Timeout = 10 * time.Millisecond
	for range silentAfter {
		sender.Send(t.Context(), request(browser.Subscription))
	}
	silent := sender.origins.get(strings.TrimPrefix(service.URL, "https://"))
	silent.enter(t.Context())
	silent.quietSince = time.Now().Add(-nextInLinePatience)
	r := request(browser.Subscription)
	r.Proceed = func() bool { t.Error("Proceed was asked"); return true }
	if result := sender.Send(t.Context(), r); result.Outcome != channels.Withdrawn || result.RetryAfter != comeBackAfter {
		t.Errorf("%+v", result)
	}
}

func BenchmarkSend(b *testing.B) {
	service, sender := start(b, fakepush.Config{Discard: true})
	r := request(service.NewBrowser().Subscription)
	var workers sync.WaitGroup
	for worker := range defaultConcurrency {
		workers.Go(func() {
			for n := worker; n < b.N; n += defaultConcurrency {
				if result := sender.Send(b.Context(), r); result.Outcome != channels.Accepted {
					b.Errorf("%+v", result)
				}
			}
		})
	}
	workers.Wait()
}
