package smtp

import (
	"reflect"
	"testing"

	"notifyctl/channels"
)

var testEnvelope = envelope{from: "bounces@return.test", author: "Hello@club.test", to: "ann@x.test"}

func TestClassify(t *testing.T) {
	t.Parallel()
	var (
		gone        = channels.Result{Outcome: channels.Rejected, Gone: true}
		content     = channels.Result{Outcome: channels.Rejected, NamesContent: true}
		rejected    = channels.Result{Outcome: channels.Rejected}
		later       = channels.Result{Outcome: channels.TryLater}
		refused     = channels.Result{Outcome: channels.Refused}
		sender      = channels.Result{Outcome: channels.Refused, NamesSender: true}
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
		{atRcpt, 550, "5.1.1 The email account that you tried to reach does not exist.\n5.1.1 See https://help.test/sender-rate", gone},
		{atRcpt, 550, "5.1.1 <ann@x.test>: Empfänger unbekannt", gone},
		{atRcpt, 550, "sorry, no mailbox here by that name (#5.1.1)", gone},
		{atRcpt, 556, "5.1.10 Null MX", gone},
		{atRcpt, 501, "5.1.3 Bad recipient address syntax", gone},
		{atRcpt, 550, "5.2.1 The email account that you tried to reach is\n5.2.1 disabled", gone},

		{atRcpt, 550, "No such\nuser", rejected},
		{atRcpt, 552, "5.3.4 Nachricht zu groß", content},
		{atDot, 552, "Message size exceeds maximum permitted", content},
		{atDot, 550, "5.1.1 Unknown", rejected},
		{atDot, 554, "5.6.0 Malformed", content},

		{atRcpt, 450, "4.1.1 Address verification in progress", later},
		{atRcpt, 550, "4.1.1 The codes disagree", later},
		{atRcpt, 452, "4.2.2 Boîte pleine", later},
		{atRcpt, 450, "4.2.0 Greylisted", later},
		{atDot, 552, "5.2.2 No room", later},
		{atRcpt, 552, "5.2.2 Mailbox size limit exceeded", later},
		{atDot, 552, "Mailbox full", later},
		{atRcpt, 550, "5.2.1 The user you are trying to contact is receiving mail at a rate that\n5.2.1 prevents more", later},
		{atRcpt, 550, "5.2.1 El usuario recibe demasiado correo", later},

		{atRcpt, 550, "", refused},
		{atRcpt, 550, "Requested action not taken: mailbox unavailable", refused},
		{atRcpt, 553, "5.0.0 No", refused},
		{atRcpt, 550, "SMTP AUTH is required for message submission", refused},
		{atRcpt, 550, "Outgoing mail has been suspended", refused},
		{atRcpt, 550, "Konto gesperrt", refused},
		{atRcpt, 550, "<relay.club.example>: Helo command rejected: Host not found", refused},
		{atRcpt, 554, "5.7.1 <ann@x.test>: Relay access denied", refused},
		{atRcpt, 454, "4.7.1 <rate@x.test>: Relay access denied", refused},
		{atRcpt, 553, "5.1.2 Relaying\n5.1.2 denied", refused},
		{atRcpt, 421, "4.3.2 Shutting down", refused},
		{atRcpt, 421, "4.7.0 Try again later, closing connection", refused},
		{atData, 554, "5.5.1 No valid recipients", refused},
		{atDot, 554, "Message rejected: Sending paused", refused},
		{atDot, 554, "Account paused: your bounce rate is too high", refused},
		{atRcpt, 550, "5.2.1 Your account is suspended", refused},
		{atDot, 552, "Crédit épuisé", refused},
		{atDot, 554, "5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException", refused},
		{atDot, 554, "5.2.2 mailbox full; STOREDRV.Submission.Exception:QuotaExceededException", refused},
		{atDot, 550, "5.4.5 Daily user sending limit exceeded", refused},
		{atDot, 454, "Throttling failure: Daily message quota exceeded", refused},
		{atDot, 432, "4.3.2 STOREDRV.ClientSubmit; sender thread limit exceeded", refused},
		{atDot, 451, "4.6.0 The filter is down", refused},

		{atMail, 451, "4.3.0 Later", sender},
		{atMail, 550, "5.1.1 Who are you", sender},
		{atMail, 530, "5.7.0 Authentication required", sender},
		{atRcpt, 550, "5.1.1 Sender address\n5.1.1 rejected: User unknown", sender},
		{atRcpt, 550, "5.1.1 <bounces@return.test>: Absender unbekannt", sender},
		{atRcpt, 550, "Verification failed\nUnrouteable address\nSender verify failed", sender},
		{atRcpt, 553, "5.1.8 Domaine inconnu", sender},
		{atDot, 550, "Dominio sconosciuto: club.test.", sender},
		{atDot, 554, "Message rejected: hello@club.test failed the check", sender},

		{atDot, 550, "Too many requests", throttled},
		{atRcpt, 550, "5.7.1 Too\n5.7.1 many messages", throttled},
		{atMail, 450, "4.7.1 Error: too much mail from 192.0.2.1", throttled},
		{atDot, 454, "Throttling failure: Maximum sending rate exceeded", throttled},
		{atDot, 421, "4.7.28 Zu viel Post", throttled},

		{atAuth, 454, "4.7.0 Temporary authentication failure", unavailable},
		{atStartTLS, 454, "4.7.0 TLS not available", unavailable},
		{atGreeting, 421, "4.7.0 Too many connections", unavailable},
		{atGreeting, 554, "5.1.1 No service", unavailable},
	} {
		if got := classify(&failure{step: c.at, reply: reply{c.code, c.text}}, testEnvelope); !reflect.DeepEqual(got, c.want) {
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
		"Ok 0100018f-000000":              "0100018f-000000",
		"Ok and thanks":                   "",
	} {
		if got := string(queueID([]byte(words))); got != want {
			t.Errorf("%q: got %q, want %q", words, got, want)
		}
	}
}
