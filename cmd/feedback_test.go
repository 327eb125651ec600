package cmd_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/internal/testkit/readmail"
	"notifyctl/store"
)

func reportMail(partType, fields, headers string) string {
	return "From: MAILER-DAEMON@relay.example\nContent-Type: multipart/report; boundary=b\n\n--b\nContent-Type: message/" +
		partType + "\n\n" +
		fields + "\n\n--b\nContent-Type: text/rfc822-headers\n\n" + headers + "\n\n--b--\n"
}

func bounceMail(address, status, messageID string) string {
	return reportMail("delivery-status", "Final-Recipient: rfc822; "+address+"\nAction: failed\nStatus: "+status, "Message-ID: "+messageID)
}

func receive(a *apptest.App, mail string) string {
	a.T.Helper()
	result := a.Pipe(mail, "receive")
	apptest.Equal(a.T, "exit", result.Code, 0)
	return result.Stdout
}

func suppressed(a *apptest.App) (entries []string) {
	for _, s := range rows[store.Suppression](a, "suppression list") {
		entries = append(entries, s.Address+" "+s.Reason)
	}
	return entries
}

// mailed sends a batch to three members, and returns their mails.
func mailed(t *testing.T) (*apptest.App, map[string]readmail.Message) {
	a := install(t).With("NOTIFY_UNSUBSCRIBE_URL", "https://club.example/u/{token}")
	a.QueueBatch("default", 3)
	run(a, "drain")
	mails := map[string]readmail.Message{}
	for _, mail := range a.Mails() {
		mails[mail.To] = mail
	}
	return a, mails
}

func TestOnlyAReportOnARealDeliveryChangesAnything(t *testing.T) {
	a, mails := mailed(t)
	first := mails[member(1)].Header.Get("Message-ID")
	parts := strings.Split(first, "-")
	neighbours := parts[0] + "-2-" + parts[2] // what the first recipient can make of their own
	leavesUntouched(a, "reports that are forged, foreign or unreadable", func() {
		for _, mail := range []string{
			bounceMail(member(2), "5.1.1", first), bounceMail(member(1), "5.1.1", "<abc-1@club.example>"),
			bounceMail(member(1), "5.1.1", ""),
			bounceMail(member(2), "5.1.1", neighbours), bounceMail(member(2), "5.1.1", parts[0]+"-2@club.example>"),
			reportMail("feedback-report", "Feedback-Type: abuse", "To: "+member(2)+"\nMessage-ID: "+first),
			"Subject: unsubscribe " + strings.Repeat("A", 40) + "\n\n", "\x00\xff", "", strings.Repeat("x", 3<<20),
		} {
			apptest.Contains(t, receive(a, mail), "ignored 1")
		}
	})
	receive(a, bounceMail(member(2), "5.2.2", mails[member(2)].Header.Get("Message-ID")))
	receive(a, bounceMail(strings.ToUpper(member(1)), "5.1.1", first))
	apptest.Equal(t, "suppressed", suppressed(a), []string{member(1) + " bounced"})
	apptest.Equal(t, "bounced", get[shownBatch](a, "batch show 1").Bounced, 2)

	run(a, "suppression remove", member(1))
	receive(a, bounceMail(member(1), "5.1.1", first))
	apptest.Equal(t, "the same report again", suppressed(a), nil)
}

func TestAMaildirOfComplaintsAndUnsubscribes(t *testing.T) {
	a, mails := mailed(t)
	complaint, leaving := mails[member(1)].Header, mails[member(2)].Header
	_, token, _ := strings.Cut(strings.Trim(leaving.Get("List-Unsubscribe"), "<>"), "/u/")
	apptest.Must(t, os.MkdirAll(filepath.Join(a.Dir, "box", "new"), 0o700))
	a.Write("box/new/1", reportMail("feedback-report", "Feedback-Type: abuse",
		"To: redacted@isp.example\nMessage-ID: "+complaint.Get("Message-ID")+"\nList-Unsubscribe: "+complaint.Get("List-Unsubscribe")))
	a.Write("box/new/2", "Subject: unsubscribe "+token+"\n\n")
	a.Write("box/new/3", "Subject: Out of office\n\nBack on Monday.")
	apptest.Contains(t, run(a, "receive box"), "bounced 0, complained 1, unsubscribed 1, ignored 1")
	apptest.Contains(t, run(a, "receive box"), "complained 0, unsubscribed 0, ignored 0")
	apptest.Equal(t, "deliverable", selected(a, "--all"), []string{"u3"})

	apptest.Contains(t, run(a, "send --contact u1 --subject Receipt"), "Queued")
	run(a, "suppression add", member(1))
	apptest.Contains(t, run(a, "send --contact u1 --subject Receipt"), "will not be sent")
}

func TestBouncesGoToTheReturnAddressAndAreKnownByTheRelaysID(t *testing.T) {
	a := club(t, 1)
	relay := a.UseSMTP(fakesmtp.Config{})
	senders := make(chan string, 1)
	relay.SetHook(func(e fakesmtp.Event) fakesmtp.Action {
		if e.Step == fakesmtp.Dot {
			senders <- e.From
		}
		return fakesmtp.Action{}
	})
	run(a, "send --contact u1 --subject Hi")
	refused(a.With("NOTIFY_RETURN_ADDRESS", "bounces"), 1, "NOTIFY_RETURN_ADDRESS", "drain")
	run(a.With("NOTIFY_RETURN_ADDRESS", "bounces@club.example"), "drain")
	apptest.Equal(t, "envelope sender", <-senders, "bounces@club.example")

	a.SetProviderID("0100-relay") // as Amazon SES answers, before it replaces the Message-ID
	apptest.Contains(t, receive(a, bounceMail(member(1), "5.1.1", "<0100-relay@relay.example>")), "bounced 1")
}

func TestSyncReadsAllOfResendsListWithinItsLimit(t *testing.T) {
	a := install(t)
	resend := a.UseResend(fakeresend.Config{RateLimit: 3, Domains: map[string]string{}})
	a.QueueBatch("default", 2)
	run(a, "drain")
	for i, origin := range []string{"bounce", "complaint"} {
		resend.Suppress(resend.Mails()[i].To[0], origin, &resend.Mails()[i].ID)
	}
	for n := range 205 {
		resend.Suppress(fmt.Sprintf("Other%d@example.org", n), "manual", nil)
	}
	resend.Suppress("not an address", "manual", nil)
	apptest.Contains(t, run(a, "suppression sync"), "208 addresses; 207 newly")
	apptest.Equal(t, "results", get[shownBatch](a, "batch show 1").Results, store.Results{Bounced: 1, Complained: 1})
	for _, call := range resend.Calls() {
		apptest.Equal(t, "status", call.Status, http.StatusOK)
	}
	apptest.Contains(t, run(a, "suppression sync --rate 0"), "0 newly")

	a.UseResend(fakeresend.Config{})
	apptest.Contains(t, a.Exit(1, "suppression", "sync").Stderr, "full-access")
}

func TestMailThatResendReportsAsFailedCanBeRetried(t *testing.T) {
	a := install(t)
	resend := a.UseResend(fakeresend.Config{})
	a.QueueBatch("default", 1)
	run(a, "send --email ada@example.org --subject Receipt")
	run(a, "send --email bo@example.org --subject Other")
	run(a, "drain")
	for _, mail := range resend.Mails() {
		if mail.Subject != "Other" {
			a.RecordEvent(mail.ID, "failed", false, "reached_daily_quota")
		}
	}
	a.EndContentGrace()
	run(a, "drain")
	apptest.Equal(t, "texts that are kept", a.Count(apptest.Contents), 1)
	apptest.Equal(t, "batch", get[tally](a, "batch show 1"), tally{Status: "failed", Failed: 1})

	run(a, "delivery retry --since 1h --yes")
	run(a, "drain")
	again := resend.Mails()[3:]
	apptest.Equal(t, "sent again", len(again), 2)
	apptest.Contains(t, again[0].Subject+again[0].Text+again[1].Subject+again[1].Text, "Receipt", "Hello Member 1")
}
