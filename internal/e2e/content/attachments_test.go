package content

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"notifyctl/internal/message"
	"notifyctl/internal/seal"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/internal/testkit/readmail"
	"notifyctl/store/queue"
)

const sendFile = `select notify.send(contact => 'u1', subject => 'Invoice', attachments => array[notify.attachment($1, $2)])`

func randomBytes(length int) []byte {
	content := make([]byte, length)
	rand.Read(content)
	return content
}

// secretBytes is what contents and open attempts take up.
func secretBytes(a *apptest.App) int {
	return apptest.Value[int](a, `select coalesce(sum(octet_length(secret)), 0)::integer
		from (select secret from notify.content union all select secret from notify.attempt) secrets`)
}

func wantFile(t *testing.T, mails []readmail.Message, content []byte) {
	t.Helper()
	if len(mails) != 1 || len(mails[0].Attachments) != 1 {
		t.Fatalf("got %d mails, or no attachment", len(mails))
	}
	file := mails[0].Attachments[0]
	equal(t, "file", fmt.Sprint(file.Name, " ", file.Type, " ", bytes.Equal(file.Content, content)), "Nº 42.pdf application/pdf true")
}

func TestTheLargestAttachmentArrivesOnceAndIsErased(t *testing.T) {
	content := randomBytes(message.MaxAttachedBytes)
	t.Parallel()
	t.Run("file", func(t *testing.T) {
		a := club(t)
		a.OK("send", "--contact", "u1", "--subject", "Invoice", "--attach", a.Write("Nº 42.pdf", string(content)))
		a.OK("drain")
		wantFile(t, a.Mails(), content)
		equal(t, "bytes left", secretBytes(a), 0)
	})
	t.Run("SMTP", func(t *testing.T) {
		a := club(t)
		relay := a.UseSMTP(fakesmtp.Config{})
		a.SQL(sendFile, "Nº 42.pdf", content)
		a.OK("drain")
		equal(t, "mails", relay.Count(), 1)
		mail, err := relay.Mails()[0].Parse()
		equal(t, "error", err, nil)
		wantFile(t, []readmail.Message{mail}, content)
		equal(t, "bytes left", secretBytes(a), 0)
	})
	t.Run("Resend loses its answer", func(t *testing.T) {
		a := club(t)
		resend := a.UseResend(fakeresend.Config{})
		resend.SetHook(fakeresend.Always(fakeresend.AcceptThenDrop))
		a.SQL(sendFile, "Nº 42.pdf", content)
		first := a.Start("drain")
		a.Until("the mail is accepted", func() bool { return resend.Count() > 0 })
		equal(t, "kill", first.Kill(), nil)
		first.Wait()
		if stored := secretBytes(a); stored < len(content) || stored > len(content)+10_000 {
			t.Errorf("%d bytes are stored while the attempt is open", stored)
		}
		resend.SetHook(nil)
		a.OK("tenant", "set", "default", "--from-name", "Changed meanwhile")
		a.Advance("1h")
		a.OK("drain")

		calls := resend.Calls()
		equal(t, "the replay", []any{len(calls) > 1, calls[len(calls)-1].Key,
			calls[len(calls)-1].Digest}, []any{true, calls[0].Key, calls[0].Digest})
		equal(t, "mails", resend.Count(), 1)
		equal(t, "bytes", bytes.Equal(resend.Mails()[0].Attachments[0].Content, content), true)
		equal(t, "statuses", a.Statuses(), map[queue.Status]int{queue.Sent: 1})
		equal(t, "bytes left", secretBytes(a), 0)
	})
}

func TestAnInvitationAndOtherFilesKeepTheirOrderAndTypes(t *testing.T) {
	a := club(t)
	a.SQL(`select notify.send(contact => 'u1', subject => 's', attachments => array[notify.attachment('meet.ics', $1),
		notify.attachment('empty', ''), notify.attachment('a.pdf', '\x00', 'image/png')])`, []byte("BEGIN:VCALENDAR\r\nMETHOD:REQUEST\r\n"))
	a.Pipe(`{"contact": "u2", "subject": "s", "attachments": [{"name": "a.txt", "content": "aGk="}]}`, "send", "--jsonl", "-")
	var files []string
	mails := drained(a)
	for _, file := range append(mails["ada@example.org"].Attachments, mails["bo@example.org"].Attachments...) {
		files = append(files, fmt.Sprintf("%s %s%s %d", file.Name, file.Type, file.Params["method"], len(file.Content)))
	}
	equal(t, "files", files, []string{"meet.ics text/calendarREQUEST 33",
		"empty application/octet-stream 0", "a.pdf image/png 1", "a.txt text/plain 2"})
}

func TestABadAttachmentIsRefusedByName(t *testing.T) {
	a := club(t)
	tooLarge := make([]byte, message.MaxAttachedBytes+1)
	refusedCall(a, `"big.pdf" takes the mail's attachments past the limit of 10 MiB`, sendFile, "big.pdf", tooLarge)
	refusedCall(a, `"a.pdf" has no content`, sendFile, "a.pdf", nil)
	refusedCall(a, "slash", sendFile, "../a.pdf", []byte("a"))
	refusedCall(a, "control character", sendFile, "a\r\nBcc: x", []byte("a"))
	refusedCall(a, "application/pdf",
		`select notify.send(contact => 'u1', subject => 's', attachments => array[notify.attachment('a', '', 'pdf')])`)

	a.Write("half.pdf", string(tooLarge[:len(tooLarge)/2+1]))
	refusedCommand(a, `"half.pdf" takes`, "send", "--contact", "u1", "--subject", "s", "--attach", "half.pdf", "--attach", "half.pdf")
	refusedCommand(a, "gone.pdf", "send", "--contact", "u1", "--subject", "s", "--attach", "gone.pdf")
	refusedCommand(a, "gone.pdf", "batch", "create", "--file", a.Write("b.md",
		"---\nsubject: s\nall: true\nattachments: [gone.pdf]\n---\nb"))
	contains(t, a.Pipe(`{"contact": "u2", "subject": "s", "attachments": ["a.txt"]}`, "send", "--jsonl", "-").Stderr, "base64")
}

func TestABatchStoresItsAttachmentOnce(t *testing.T) {
	a := club(t)
	resend := a.UseResend(fakeresend.Config{})
	resend.SetHook(fakeresend.Sequence(fakeresend.AcceptThenDrop))
	file := a.Write("meeting.md", "---\nsubject: s\nall: true\nattachments: [agenda.pdf]\n---\nHello {{.name}}")
	a.Write("agenda.pdf", "an earlier agenda")
	before := fingerprint(a, file)
	content := randomBytes(100_000)
	a.Write("agenda.pdf", string(content))
	preview := a.OK("batch", "preview", "--file", file)
	contains(t, preview, "agenda.pdf", "one request for each mail")
	equal(t, "the same fingerprint", strings.Contains(preview, before), false)

	a.OK("batch", "create", "--file", file)
	a.OK("batch", "delete", "1", "--yes")
	equal(t, "bytes of a deleted draft", secretBytes(a), 0)
	id := finalized(a, file)
	equal(t, "copies", secretBytes(a)/len(content), 1)
	equal(t, "in clear", apptest.Value[bool](a, `select position($1 in secret) > 0 from notify.content`, content[:32]), false)

	newKey := seal.NewKey()
	a.With("NOTIFY_SECRET_KEY", newKey+","+a.Env["NOTIFY_SECRET_KEY"]).OK("key", "rotate")
	a = a.With("NOTIFY_SECRET_KEY", newKey)
	a.Run("drain")
	a.Advance("1h")
	a.OK("batch", "render", id)
	a.OK("drain")
	equal(t, "mails", resend.Count(), 3)
	for _, mail := range resend.Mails() {
		equal(t, "bytes", bytes.Equal(mail.Attachments[0].Content, content), true)
	}
	equal(t, "bytes left", secretBytes(a), 0)
}
