package notifications

import (
	"net/http"
	"path"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
)

// pathOf is the part of an endpoint that makes it a secret.
func pathOf(browser *fakepush.Browser) string { return path.Base(browser.Subscription.Endpoint) }

// quoting is a refusal that repeats all that the service was told.
func quoting(status int, browser *fakepush.Browser) fakepush.Action {
	return fakepush.Action{Status: status, RetryAfter: "60",
		Body: "no: secret-title, secret-push, " + browser.Subscription.Endpoint + " " + browser.Subscription.Auth}
}

func (s shop) expectNone(result apptest.Result, secrets ...string) {
	s.T.Helper()
	for _, secret := range append(secrets, s.Env["NOTIFY_SECRET_KEY"], "secret-") {
		if output := result.Stdout + result.Stderr; strings.Contains(output, secret) {
			s.T.Errorf("%q appears in %s", secret, output)
		}
	}
}

func TestLogsHoldNothingThatProvidersQuote(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			s := newPushShop(t).with("NOTIFY_LOG_FORMAT", format, "NOTIFY_LOG_LEVEL", "debug")
			relay := s.UseSMTP(fakesmtp.Config{Username: "club", Password: "secret-password"})
			relay.SetHook(fakesmtp.Always(fakesmtp.Dot,
				fakesmtp.Reply(554, "5.6.0 secret-subject for <margaret@example.org> from secret-password")))
			browsers := s.contact("margaret", 3)
			browsers[0].SetAction(quoting(http.StatusBadRequest, browsers[0]))
			browsers[1].SetAction(quoting(http.StatusServiceUnavailable, browsers[1]))
			browsers[2].SetAction(fakepush.Action{Reset: true})
			secrets := []string{"margaret@"}
			for _, browser := range browsers {
				secrets = append(secrets, pathOf(browser), browser.Subscription.Auth, browser.Subscription.P256dh)
			}
			s.SQL(`select notify.send(contact => 'margaret', kind => $1, subject => 'secret-subject', body => 'secret-body',
				push_title => 'secret-title', push_body => 'secret-push')`, receipt)

			drained := s.Exit(1, "drain", "--limit", "4")
			apptest.Equal(t, "refusals in the log", strings.Count(drained.Stderr, "not accepted"), 4)
			s.expectNone(drained, secrets...)
			s.expectNone(s.Run("status", "--json"), secrets...)
			s.expectNone(s.Run("doctor"), secrets...)
			s.expectNone(s.Exit(0, "delivery", "list", "--json"), secrets[1:]...)
			s.expectNone(s.Exit(0, "push", "list", "--json"), secrets...)
		})
	}
}

func TestErrorsAboutSettingsHoldNoCredential(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.UseResend(fakeresend.Config{})
	relay := s.With().UseSMTP(fakesmtp.Config{Username: "club", Password: "right"})
	_, relayHost, _ := strings.Cut(relay.URL, "@")
	_, databaseHost, _ := strings.Cut(s.Env["DATABASE_URL"], "@")
	s.QueueNotifications("default", 1)
	for i, bad := range [][]string{
		{"DATABASE_URL", "postgres://nobody:secret-password@" + databaseHost},
		{"DATABASE_URL", "postgres://nobody:secret-pass%word@" + databaseHost},
		{"DATABASE_URL", "postgres://nobody:secret-pass/word@" + databaseHost},
		{"DATABASE_URL", "host=127.0.0.1 password='secret-password"},
		{"NOTIFY_MAILER", "smtp://club:secret-password@" + relayHost},
		{"NOTIFY_MAILER", "smtp://club:secret-pass%word@" + relayHost},
		{"NOTIFY_MAILER", "smtp://club:secret-pass/word@" + relayHost},
		{"NOTIFY_MAILER", "smpt://club:secret-password@" + relayHost},
		{"RESEND_API_KEY", "secret-api-key"},
		{"RESEND_API_KEY", "secret-api\nkey"},
		{"RESEND_BASE_URL", "http://club:secret-pass%word@" + relayHost},
		{"NOTIFY_SECRET_KEY", s.Env["NOTIFY_SECRET_KEY"] + ",secret-old-key"},
		{"NOTIFY_ENV_FILE", s.Write("broken.env", `RESEND_API_KEY="secret-api-key`)},
	} {
		s.Advance("1 minute")
		format := []string{"text", "json"}[i%2]
		s.expectNone(s.with(bad...).Exit(1, "drain", "--limit", "1", "--log-level", "debug", "--log-format", format))
	}
}

func TestErrorsAboutInputDoNotQuoteItsSecrets(t *testing.T) {
	t.Parallel()
	s := newPushShop(t)
	s.contact("ada", 0)
	subscription := `{"endpoint": "` + s.push.URL + `/secret-endpoint", "keys": {"auth": "secret-auth"}`
	for input, command := range map[string][]string{
		subscription:                      {"push", "subscribe", "--contact", "ada"},
		subscription + `}`:                {"push", "subscribe", "--contact", "ada"},
		subscription + `, "a": "\u0000"}`: {"push", "subscribe", "--contact", "ada"},
		subscription + `, "a": "\ud800"}`: {"push", "subscribe", "--contact", "ada"},
		subscription + ` }`:               {"push", "unsubscribe", "--contact", "ada"},
		`{"privateKey": "secret-key"}`:    {"push", "key", "--import", "-"},
		`{"contact": "eve", "subject": "secret-subject", "body": "secret-body"}`: {"send", "--jsonl", "-"},
		`{"contact": "ada", "subject": "secret-subject", "body": secret-body}`:   {"send", "--jsonl", "-"},
	} {
		result := s.Pipe(input, command...)
		s.refuses(result, 2)
		s.expectNone(result)
	}
}
