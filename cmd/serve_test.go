package cmd_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/store"
	"notifyctl/store/queue"
)

type server struct {
	*apptest.Process
	t       *testing.T
	address string
}

func serve(t *testing.T, a *apptest.App) server {
	s := server{Process: a.Start("serve", "--listen", "127.0.0.1:0"), t: t}
	listening := regexp.MustCompile(`address=(\S+)\n`)
	a.Until("serve listens", func() bool { return listening.MatchString(s.Stderr()) })
	s.address = listening.FindStringSubmatch(s.Stderr())[1]
	return s
}

// ask expects a status, and returns the answer's body.
func (s server) ask(status int, method, path, body string, header http.Header) string {
	s.t.Helper()
	request, err := http.NewRequest(method, "http://"+s.address+path, strings.NewReader(body))
	var response *http.Response
	if err == nil {
		request.Header, request.Close = header, true
		response, err = http.DefaultTransport.RoundTrip(request)
	}
	if err != nil {
		s.t.Error(err)
		return ""
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		s.t.Errorf("%s %s: status %d, want %d: %s %v", method, path, response.StatusCode, status, answer, err)
	}
	return string(answer)
}

func (s server) webhook(status int, key string, signedAt time.Time, body string) {
	s.t.Helper()
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprintf(mac, "msg_1.%d.%s", signedAt.Unix(), body)
	s.ask(status, "POST", "/webhooks/resend", body, http.Header{
		"Svix-Id": {"msg_1"}, "Svix-Timestamp": {id(signedAt.Unix())},
		"Svix-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	})
}

func TestOnlyAPostToTheLinkUnsubscribes(t *testing.T) {
	a := install(t).With("NOTIFY_UNSUBSCRIBE_URL", unsubscribeURL)
	a.QueueBatch("default", 1)
	run(a, "drain")
	token := tokenOf(t, a.Mails()[0])
	link, s := "/unsubscribe/"+token, serve(t, a)

	leavesUntouched(a, "a scanner or a guess", func() {
		apptest.Contains(t, s.ask(200, "GET", link, "", http.Header{}), "<button", "Club")
		s.ask(200, "HEAD", link, "", http.Header{})
		s.ask(404, "POST", link+"AAAA", "", http.Header{})
	})
	s.ask(200, "POST", link, "List-Unsubscribe=One-Click", http.Header{})
	apptest.Equal(t, "unsubscribed", get[store.Contact](a, "contact show u1").Unsubscribed, true)
	leavesUntouched(a, "a second POST", func() { s.ask(200, "POST", link, "", http.Header{}) })

	s.ask(503, "POST", "/drain", "", http.Header{"Authorization": {"Bearer "}})
	s.webhook(503, "", time.Now(), "{}")
	refused(a, 1, "--listen", "serve --listen", s.address)
	apptest.Lacks(t, s.Stderr(), token, member(1))
}

func TestSignedWebhooksAreRecordedAndSuppress(t *testing.T) {
	const key = "the webhook key"
	a := install(t).With("RESEND_WEBHOOK_SECRET", "whsec_"+base64.StdEncoding.EncodeToString([]byte(key)))
	resend := a.UseResend(fakeresend.Config{})
	a.QueueBatch("default", 4)
	run(a, "drain")
	s, providerID := serve(t, a), map[string]string{}
	for _, mail := range resend.Mails() {
		providerID[mail.To[0]] = mail.ID
	}
	event := func(n int, kind, bounce string) string {
		return fmt.Sprintf(`{"type":"email.%s","created_at":"2026-01-01T10:00:00Z",`+
			`"data":{"email_id":%q,"bounce":{"type":%q,"message":"No such mailbox"}}}`,
			kind, providerID[member(n)], bounce)
	}
	leavesUntouched(a, "a forged or stale webhook", func() {
		s.webhook(401, "another key", time.Now(), event(1, "complained", ""))
		s.webhook(401, key, time.Now().Add(-time.Hour), event(1, "complained", ""))
	})
	for _, body := range []string{
		event(1, "delivered", ""), event(2, "bounced", "Transient"), event(3, "bounced", "Permanent"),
		event(4, "complained", ""), event(4, "delivered", ""),
	} {
		s.webhook(200, key, time.Now(), body)
	}
	apptest.Equal(t, "events", apptest.Column[string](a, `select provider_status from notify.deliveries order by address`),
		[]string{"delivered", "bounced", "bounced", "complained"})
	type suppressed struct{ Address, Reason string }
	apptest.Equal(t, "suppressions", rows[suppressed](a, "suppression list"), []suppressed{{member(3), "bounced"}, {member(4), "complained"}})
	apptest.Contains(t, run(a, "delivery show", id(rows[store.Delivery](a, "delivery list --contact u3")[0].ID)), "bounced: No such mailbox")

	run(a, "contact remove u1")
	s.webhook(200, key, time.Now(), strings.Replace(event(1, "complained", ""), `"bounce"`, `"to":["`+member(1)+`"],"bounce"`, 1))
	apptest.Equal(t, "a removed contact's complaint", rows[suppressed](a, "suppression list")[0], suppressed{member(1), "complained"})

	run(a, "suppression remove", member(3))
	leavesUntouched(a, "a repeated webhook", func() { s.webhook(200, key, time.Now(), event(3, "bounced", "Permanent")) })
}

func TestPostDrainNeedsTheSecretAndFinishesItsSendsAtShutdown(t *testing.T) {
	a := install(t).With("NOTIFY_CRON_SECRET", "s3cret")
	resend := a.UseResend(fakeresend.Config{})
	a.QueueNotifications("default", 2)
	s := serve(t, a)
	leavesUntouched(a, "a stranger", func() {
		s.ask(401, "POST", "/drain", "", http.Header{"Authorization": {"Bearer guess"}})
		s.ask(405, "GET", "/drain", "", http.Header{"Authorization": {"Bearer s3cret"}})
	})

	resend.SetHook(func(fakeresend.Request) fakeresend.Fault {
		if err := s.Signal(syscall.SIGTERM); err != nil {
			t.Error(err)
		}
		return fakeresend.None
	})
	apptest.Contains(t, s.ask(200, "POST", "/drain", "", http.Header{"Authorization": {"Bearer s3cret"}}), `"sent":2`)
	apptest.Equal(t, "exit", s.Wait().Code, 0)
	apptest.Equal(t, "deliveries", a.Statuses(), statuses{queue.Sent: 2})
}
