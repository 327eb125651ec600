package smtp

import (
	"reflect"
	"testing"

	"notifyctl/channels"
)

func TestClassify(t *testing.T) {
	t.Parallel()
	var (
		gone        = channels.Result{Outcome: channels.Rejected, Gone: true}
		rejected    = channels.Result{Outcome: channels.Rejected}
		later       = channels.Result{Outcome: channels.TryLater}
		setup       = channels.Result{Outcome: channels.TryLater, BlamesSetup: true}
		throttled   = channels.Result{Outcome: channels.Throttled}
		unavailable = channels.Result{Outcome: channels.Unavailable}
	)
	for _, c := range []struct {
		at   step
		code int
		text string
		want channels.Result
	}{
		{atRcpt, 550, "5.1.1 <sender@x.test>: Recipient address rejected: User unknown in relay recipient table", gone},
		{atRcpt, 556, "5.1.10 Null MX", gone},
		{atRcpt, 501, "5.1.3 Bad recipient address syntax", gone},
		{atRcpt, 550, "5.2.1 The account is suspended", gone},
		{atRcpt, 550, "No such user", rejected},
		{atRcpt, 553, "5.0.0 No", rejected},
		{atRcpt, 552, "5.3.4 Message size limit exceeded", rejected},
		{atDot, 550, "5.1.1 Unknown", rejected},
		{atDot, 554, "5.6.0 Malformed", rejected},
		{atDot, 554, "Transaction failed", rejected},
		{atRcpt, 450, "4.1.1 Address verification in progress", later},
		{atRcpt, 552, "5.2.2 No room", later},
		{atDot, 552, "Mailbox full", later},
		{atRcpt, 550, "5.7.1 Refused by policy", later},
		{atRcpt, 554, "No", later},
		{atData, 554, "5.5.1 No valid recipients", later},
		{atRcpt, 554, "5.7.1 <a@x.test>: Relay access denied", setup},
		{atRcpt, 454, "4.7.1 <rate@x.test>: Relay access denied", setup},
		{atRcpt, 550, "relay not permitted", setup},
		{atRcpt, 550, "5.1.1 <a@x.test>: Sender address rejected: User unknown", setup},
		{atRcpt, 553, "5.1.8 Domain of the sender does not exist", setup},
		{atRcpt, 530, "5.7.0 No", setup},
		{atDot, 554, "Message rejected: Email address is not verified.", setup},
		{atDot, 550, "5.4.5 Daily user sending limit exceeded", setup},
		{atRcpt, 421, "4.3.2 Shutting down", throttled},
		{atGreeting, 421, "4.7.0 Too many connections", throttled},
		{atDot, 454, "Throttling failure: Maximum sending rate exceeded", throttled},
		{atDot, 454, "Throttling failure: Daily message quota exceeded", unavailable},
		{atAuth, 454, "4.7.0 Temporary authentication failure", unavailable},
		{atGreeting, 421, "4.3.2 Service not available", unavailable},
		{atGreeting, 554, "No service", unavailable},
		{atMail, 451, "4.3.0 Later", unavailable},
	} {
		if got := classify(&failure{step: c.at, reply: reply{c.code, c.text}}); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%d %s at %s: got %+v, want %+v", c.code, c.text, c.at, got, c.want)
		}
	}
}

func TestQueueID(t *testing.T) {
	t.Parallel()
	for words, want := range map[string]string{
		"2.0.0 Ok: queued as 4F1C2A0B":    "4F1C2A0B",
		"OK id=1rXyZa-000123-AB and more": "1rXyZa-000123-AB",
		"Ok: queued as <ann@example.org>": "",
		"Ok 0100018f-000000":              "",
	} {
		if got := string(queueID([]byte(words))); got != want {
			t.Errorf("%q: got %q, want %q", words, got, want)
		}
	}
}
