package compose

import (
	"bufio"
	"bytes"
	"encoding/json"
	"log/slog"
	"maps"
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"notifyctl/channels"
	"notifyctl/channels/eml"
	"notifyctl/channels/resend"
	"notifyctl/internal/render"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/readmail"
)

type failer interface {
	Fatalf(format string, args ...any)
}

// headerCheck sends values through a template's envelope, and has net/mail read what SMTP and Resend would carry.
type headerCheck struct {
	template *render.Template
	server   *fakeresend.Server
	sender   channels.Sender
}

func newHeaderCheck(t testing.TB) headerCheck {
	template, err := render.CompileChecked(render.Source{Subject: "Hi", Body: "Hi",
		Envelope: render.Envelope{FromName: "{{.data.name}}", ReplyTo: "{{.data.reply}}", Thread: "t{{.data.thread}}"}})
	if err != nil {
		t.Fatal(err)
	}
	server := fakeresend.Start(fakeresend.Config{})
	t.Cleanup(server.Close)
	sender, err := resend.New(resend.Config{APIKey: fakeresend.DefaultAPIKey, BaseURL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return headerCheck{template, server, sender}
}

func words(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

var threadHeader = regexp.MustCompile(`^<thread\.[0-9a-f]{32}@tasky\.example>$`)

func (c headerCheck) compose(t failer, name, reply, thread string) channels.Message {
	data, _ := json.Marshal(map[string]string{"name": name, "reply": reply, "thread": thread})
	settings := Settings{From: mail.Address{Address: "hello@tasky.example"}, Log: slog.New(slog.DiscardHandler)}
	composed, err := settings.Mail(Envelope{To: "ada@example.org"}, Content{Template: c.template, Values: render.Values{Data: data}})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return channels.Message{ID: "id", Mail: composed}
}

func wantSender(t failer, header, name string) {
	from, err := mail.ParseAddress(header)
	if err != nil || from.Address != "hello@tasky.example" {
		t.Fatalf("From: %q gives %v, %v", header, from, err)
	}
	// Each byte that is not UTF-8 becomes a replacement character, as in JSON.
	got, want := words(from.Name), words(string([]rune(name)))
	if kept, isCut := strings.CutSuffix(got, "…"); got != want && !(isCut && len(string([]rune(name))) > 256 && strings.HasPrefix(want, kept)) {
		t.Fatalf("the name %q was read as %q", want, got)
	}
}

func (c headerCheck) bySMTP(t failer, name, reply, thread string) {
	message := c.compose(t, name, reply, thread)
	if err := eml.Check(message); err != nil {
		t.Fatalf("%v", err)
	}
	var raw bytes.Buffer
	w := bufio.NewWriter(&raw)
	eml.Write(w, message, time.Now())
	_ = w.Flush()
	read, err := readmail.Parse(raw.Bytes())
	if err != nil {
		t.Fatalf("%v in %q", err, raw.String())
	}
	wantSender(t, read.Header.Get("From"), name)
	if header := read.Header.Get("Reply-To"); header != "" {
		given, _, _ := strings.Cut(words(reply), "@")
		if list, err := mail.ParseAddressList(header); err != nil || len(list) != 1 || !strings.HasPrefix(list[0].Address, given+"@") {
			t.Fatalf("reply_to %q was read as %v, %v", reply, list, err)
		}
	}
	if !threadHeader.MatchString(read.Header.Get("References")) {
		t.Fatalf("References: %q", read.Header.Get("References"))
	}
	delete(read.Header, "Reply-To")
	want := []string{"Auto-Submitted", "Content-Type", "Date", "From", "In-Reply-To", "Message-Id", "Mime-Version", "References", "Subject", "To"}
	if got := slices.Sorted(maps.Keys(read.Header)); !slices.Equal(got, want) || len(read.Header["To"]) != 1 {
		t.Fatalf("headers %v", read.Header)
	}
}

var awkwardTexts = []string{
	"Moreno, Ada", `"`, `\`, "\r\nBcc: eve@example.org", "\n\n", "\u2028", "\x00", "Ада Лавлейс", "山田", "عائشة", "🙂", "<eve@example.org>",
	"=?utf-8?q?Eve?=", "(", ":;", " ", "reply+AbC", "@", "example.org", "bücher.example", "a@example.org", "K", strings.Repeat("é", 100),
}

func TestDataInHeadersStaysText(t *testing.T) {
	t.Parallel()
	check := newHeaderCheck(t)
	text := rapid.Map(rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(awkwardTexts), rapid.StringN(0, 5, -1)), 0, 5),
		func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(rt *rapid.T) {
		name, reply, thread := text.Draw(rt, "name"), text.Draw(rt, "reply"), text.Draw(rt, "thread")
		check.bySMTP(rt, name, reply, thread)

		request := channels.Request{Messages: []channels.Message{check.compose(rt, name, reply, thread)}}
		if result := check.sender.Send(t.Context(), request).For(0); result.Outcome != channels.Accepted {
			rt.Fatalf("Resend: %+v", result)
		}
		mails := check.server.Mails()
		wantSender(rt, mails[len(mails)-1].From, name)
	})
}

func FuzzHeaders(f *testing.F) {
	for _, text := range awkwardTexts {
		f.Add(text, text, text)
	}
	check := newHeaderCheck(f)
	f.Fuzz(func(t *testing.T, name, reply, thread string) { check.bySMTP(t, name, reply, thread) })
}

func TestAListIDIsWellFormedForAnyKind(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for _, kind := range []string{"", "a.b", "a.b.", "a..b", "a.b..", "a." + strings.Repeat("k", 100)} {
		id := listID(7, kind, "news@example.org")
		if seen[id] || len(id) > 100 || slices.Contains(strings.Split(id, "."), "") || !strings.HasSuffix(id, "t7.example.org") {
			t.Errorf("kind %q has the List-Id %q", kind, id)
		}
		seen[id] = true
	}
}
