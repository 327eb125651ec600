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

func wantFile(t *testing.T, mails []readmail.Message, content []byte) {
	t.Helper()
	if len(mails) != 1 || len(mails[0].Attachments) != 1 {
		t.Fatalf("got %d mails, or no attachment", len(mails))
	}
	file := mails[0].Attachments[0]
	apptest.Equal(t, "file", fmt.Sprint(file.Name, " ", file.Type, " ", bytes.Equal(file.Content, content)), "Nº 42.pdf application/pdf true")
}

func TestTheLargestAttachmentArrivesOnceAndIsErased(t *testing.T) {
	content := randomBytes(message.MaxAttachedBytes)
	t.Parallel()
	t.Run("file", func(t *testing.T) {
		a := club(t)
		a.OK("send", "--contact", "u1", "--subject", "Invoice", "--attach", a.Write("Nº 42.pdf", string(content)))
		a.OK("drain")
		wantFile(t, a.Mails(), content)
		apptest.Equal(t, "bytes left", a.SecretBytes(), 0)
	})
	t.Run("SMTP", func(t *testing.T) {
		a := club(t)
		relay := a.UseSMTP(fakesmtp.Config{})
		a.SQL(sendFile, "Nº 42.pdf", content)
		a.OK("drain")
		apptest.Equal(t, "mails", relay.Count(), 1)
		mail, err := relay.Mails()[0].Parse()
		apptest.Equal(t, "error", err, nil)
		wantFile(t, []readmail.Message{mail}, content)
		apptest.Equal(t, "bytes left", a.SecretBytes(), 0)
	})
	t.Run("Resend loses its answer", func(t *testing.T) {
		a := club(t)
		resend := a.UseResend(fakeresend.Config{})
		resend.SetHook(fakeresend.Always(fakeresend.AcceptThenDrop))
		a.SQL(sendFile, "Nº 42.pdf", content)
		first := a.Start("drain")
		a.Until("the mail is accepted", func() bool { return resend.Count() > 0 })
		apptest.Equal(t, "kill", first.Kill(), nil)
		first.Wait()
		if stored := a.SecretBytes(); stored < len(content) || stored > len(content)+10_000 {
			t.Errorf("%d bytes are stored while the attempt is open", stored)
		}
		resend.SetHook(nil)
		a.OK("tenant", "set", "default", "--from-name", "Changed meanwhile")
		a.Advance("1h")
		a.OK("drain")

		calls := resend.Calls()
		apptest.Equal(t, "the replay", []any{len(calls) > 1, calls[len(calls)-1].Key,
			calls[len(calls)-1].Digest}, []any{true, calls[0].Key, calls[0].Digest})
		apptest.Equal(t, "mails", resend.Count(), 1)
		apptest.Equal(t, "bytes", bytes.Equal(resend.Mails()[0].Attachments[0].Content, content), true)
		apptest.Equal(t, "statuses", a.Statuses(), map[queue.Status]int{queue.Sent: 1})
		apptest.Equal(t, "bytes left", a.SecretBytes(), 0)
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
	apptest.Equal(t, "files", files, []string{"meet.ics text/calendarREQUEST 33",
		"empty application/octet-stream 0", "a.pdf image/png 1", "a.txt text/plain 2"})
}

func TestABadAttachmentIsRefusedByName(t *testing.T) {
	a := club(t)
	tooLarge := make([]byte, message.MaxAttachedBytes+1)
	refusedCall(a, `"big.pdf" takes the mail's attachments past the limit of 10 MiB`, sendFile, "big.pdf", tooLarge)
	refusedCall(a, fmt.Sprint(message.MaxAttachments, " attachments at most"), `select notify.send(contact => 'u1', subject => 's',
		attachments => array_fill(notify.attachment('a', ''), array[$1::integer]))`, message.MaxAttachments+1)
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
	apptest.Contains(t, a.Pipe(`{"contact": "u2", "subject": "s", "attachments": ["a.txt"]}`, "send", "--jsonl", "-").Stderr, "base64")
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
	apptest.Contains(t, preview, "agenda.pdf", "one request for each mail")
	apptest.Equal(t, "the same fingerprint", strings.Contains(preview, before), false)

	a.OK("batch", "create", "--file", file)
	a.OK("batch", "delete", "1", "--yes")
	apptest.Equal(t, "bytes of a deleted draft", a.SecretBytes(), 0)
	id := finalized(a, file)
	apptest.Equal(t, "copies", a.SecretBytes()/len(content), 1)
	apptest.Equal(t, "in clear", a.SecretsWith(apptest.Contents, content[:32]), 0)

	newKey := seal.NewKey()
	a.With("NOTIFY_SECRET_KEY", newKey+","+a.Env["NOTIFY_SECRET_KEY"]).OK("key", "rotate")
	a = a.With("NOTIFY_SECRET_KEY", newKey)
	a.Run("drain")
	a.Advance("1h")
	a.OK("batch", "render", id)
	a.OK("drain")
	apptest.Equal(t, "mails", resend.Count(), 3)
	for _, mail := range resend.Mails() {
		apptest.Equal(t, "bytes", bytes.Equal(mail.Attachments[0].Content, content), true)
	}
	apptest.Equal(t, "bytes left", a.SecretBytes(), 0)
}
