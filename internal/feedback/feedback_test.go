package feedback_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"notifyctl/internal/feedback"
)

const (
	token = "AbCdEfGhIjKlMnOpQrStUvWxYz-_0123456789"
	// sent is the mail that comes back. Its text reads like a report, and must not be taken for one.
	sent = "From: Club <hello@club.example>\nTo: ada@example.org\nMessage-ID: <h1k2-42@club.example>\n" +
		"List-Unsubscribe: <https://club.example/u/" + token + ">\n\n" +
		"Final-Recipient: rfc822; other@example.org\nAction: failed\nStatus: 5.1.1\n\n550 5.1.1 user unknown\n"
	daemon = "From: Mail Delivery <MAILER-DAEMON@relay.example>\nDate: Mon, 4 Jan 2027 10:00:00 +0000\n"
)

func report(from, prose, partType, fields string) string {
	return from + "Content-Type: multipart/report; boundary=b\n\n--b\nContent-Type: text/plain; charset=iso-2022-jp\n\n" + prose +
		"\n\n--b\nContent-Type: " + partType + "\n\n" + fields + "\n\n--b\nContent-Type: message/rfc822\n\n" + sent + "\n--b--\n"
}

func dsn(action, status, diagnostic string) string {
	return report(daemon, "It did not arrive.", "message/delivery-status", "Reporting-MTA: dns; relay.example\n\n"+
		"Final-Recipient: rfc822; ada@example.org\nAction: "+action+"\nStatus: "+status+"\nDiagnostic-Code: smtp; "+diagnostic)
}

func plain(subject, words string) string {
	return daemon + "X-Failed-Recipients: ada@example.org\nSubject: " + subject + "\n\nThese addresses failed:\n\n  ada@example.org\n    " +
		words + "\n\n--- A copy follows ---\n\n" + sent
}

func verdict(mail string) string {
	r := feedback.Parse([]byte(mail))
	switch {
	case r.Type == feedback.Nothing || r.Type == feedback.Unsubscribe:
		return string(r.Type)
	case len(r.Recipients) != 1 || !slices.Contains(r.Recipients[0].Addresses, "ada@example.org") ||
		!slices.Contains(r.References, "h1k2-42"):
		return "about something else"
	case r.Recipients[0].Dead:
		return "dead"
	}
	return string(r.Type)
}

var mails = map[string][]string{
	"dead": {
		dsn("failed", "5.1.1", "550 5.1.1 <ada@example.org>: Recipient address\n    rejected: User unknown"),
		dsn("failed", "5.0.0 (permanent failure)", "5.1.0 - Unknown address error 550-'5.1.1 gone' (delivery attempts: 0)"),
		dsn("Failed", "5.1.10", "550 5.1.10 RESOLVER.ADR.RecipientNotFound"),
		dsn("failed", "5.4.1", "550 5.4.1 ada@example.org: Recipient address rejected: Access denied"),
		dsn("failed", "4.0.0", "DNS Error: lookup of example.org responded with code NXDOMAIN"),
		dsn("failed", "5.2.1", "550-5.2.1 This account is\n 550 5.2.1 disabled"),
		dsn("failed", "5.0.0", "550 No such user at 10.4.2.2"),
		report(daemon, "ada@example.org\n  Unrouteable address", "message/delivery-status",
			"Action: failed\nFinal-Recipient: rfc822;home@example.net\nOriginal-Recipient: rfc822;ada@example.org\nStatus: 5.0.0"),
		plain("Mail delivery failed", "host mx.example.org [192.0.2.1]: 550 5.1.1 nobody here"),
		plain("Mail delivery failed", "Unrouteable address"),
		"From MAILER-DAEMON  Mon Jan  4 10:00:00 2027\r\n" + strings.ReplaceAll(dsn("failed", "5.1.1", "550 no"), "\n", "\r\n"),
		strings.Replace(dsn("failed", "5.1.1", "550 no"), "boundary=b", "boundary=lost", 1),
		strings.TrimSuffix(dsn("failed", "5.1.1", "550 no"), "unknown\n\n--b--\n"),
	},
	"bounced": {
		dsn("failed", "5.2.2", "552 5.2.2 Over quota"),
		dsn("failed", "5.0.0", "5.1.0 - Unknown address error 550-'5.7.1 Go away'"),
		dsn("failed", "5.1.1", "550 5.1.1 <hello@club.example>: Sender address rejected: User unknown"),
		dsn("failed", "5.2.1", "550 5.2.1 This user is receiving mail too quickly"),
		dsn("failed", "5.2.1", "550 5.2.1 Your account has been suspended for sending"),
		dsn("failed", "5.2.1", "550 5.2.1 Outbound mail disabled"),
		dsn("failed", "5.0.0", "535 Unknown username or bad password"),
		dsn("failed", "4.1.1", "450 4.1.1 User unknown"),
		dsn("failed", "4.0.0", "450 User unknown"),
		dsn("failed", "5.0.0", "550 Rejected by 5.1.1.9"),
		dsn("failed", "5.0.0", "550 <relay.club.example>: Helo command rejected: Host not found"),
		plain("Mail delivery failed", "550 Your host is on a blocklist"),
		plain("Mail delivery failed", "retry timeout exceeded"),
	},
	"complained": {
		report("From: fbl@isp.example\n", "A complaint.", "message/feedback-report", "Feedback-Type: abuse\nVersion: 1"),
		"From: staff@isp.example\nSubject: complaint about message\nContent-Type: multipart/mixed; boundary=b\n\n--b\n" +
			"Content-Type: message/rfc822\n\nX-HmXmrOriginalRecipient: ada@example.org\n" + sent + "--b--\n",
	},
	"unsubscribe": {
		"From: ada@example.org\nSubject: Unsubscribe\n " + token + "\n\n",
		"From: ada@example.org\nSubject: =?utf-8?q?unsubscribe_" + strings.ReplaceAll(token, "_", "=5F") +
			"?=\n\nSent by my mail program\n",
		"From: ada@example.org\nSubject: unsubscribe " + token + "\nAuto-Submitted: auto-replied\nX-Apple-Unsubscribe: true\n\nPressed.\n",
	},
	"nothing": {
		"", "\x00\xff", "Subject\n\n", sent,
		dsn("delayed", "4.4.1", "550 5.1.1 as if"), dsn("delivered", "2.0.0", "250 Ok"),
		plain("Warning: message delayed 24 hours", "host unknown"),
		report(daemon, "It failed, ada@example.org.", "message/feedback-report", "Feedback-Type: auth-failure"),
		report("From: fbl@isp.example\n", "", "message/feedback-report", "Feedback-Type: not-spam"),
		"From: ada@example.org\nAuto-Submitted: auto-replied\nIn-Reply-To: <h1k2-42@club.example>\n\n" +
			"ada@example.org: user unknown, it failed",
		"From: ada@example.org\nAuto-Submitted: auto-replied\nSubject: Automatic reply: unsubscribe " + token + "\n\n",
		"From: ada@example.org\nSubject: Re: Closed\n\nThanks!\n> mailto:hello@club.example?subject=unsubscribe%20" + token,
	},
}

func TestWhatAMailReports(t *testing.T) {
	t.Parallel()
	for want, samples := range mails {
		for _, mail := range samples {
			if got := verdict(mail); got != want {
				t.Errorf("got %s, want %s, for:\n%.600s", got, want, mail)
			}
		}
	}
}

func TestTokens(t *testing.T) {
	t.Parallel()
	for _, mail := range slices.Concat(mails["unsubscribe"], mails["complained"]) {
		if got := feedback.Parse([]byte(mail)).Token; got != token {
			t.Errorf("got %q from:\n%s", got, mail)
		}
	}
}

func TestATokenIsReadWholeWhateverItBeginsOrEndsWith(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		drawn := rapid.StringMatching(`[-_a0][-_A-Za-z0-9]{26,80}[-_a0]`).Draw(t, "token")
		for _, mail := range []string{mails["unsubscribe"][0], mails["complained"][0]} {
			if got := feedback.Parse([]byte(strings.ReplaceAll(mail, token, drawn))).Token; got != drawn {
				t.Errorf("got %q from:\n%s", got, mail)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, samples := range mails {
		f.Add([]byte(samples[0]))
	}
	f.Fuzz(func(t *testing.T, mail []byte) {
		r := feedback.Parse(mail)
		if (r.Type == feedback.Bounced || r.Type == feedback.Complained) != (len(r.Recipients) > 0) {
			t.Fatalf("got %+v", r)
		}
	})
}
