package eml

import (
	"bytes"
	"maps"
	"mime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"notifyctl/channels"
)

func TestAttachmentsReadBackWhateverTheirNamesAndTypes(t *testing.T) {
	t.Parallel()
	types := rapid.SampledFrom([]string{"", "text/csv; a=", "image/png", "multipart/mixed"})
	file := rapid.Custom(func(t *rapid.T) channels.Attachment {
		return channels.Attachment{
			Name:      awkward().Draw(t, "name"),
			Type:      types.Draw(t, "type") + awkward().Draw(t, "more"),
			ContentID: rapid.SampledFrom([]string{"", "logo.png"}).Draw(t, "id"),
			Content:   rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.Just([]byte("\n--=_.abc-123--\n"))).Draw(t, "content"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		message := sample()
		m := message.Mail
		m.Text, m.Attachments = awkward().Draw(t, "text")+"\n--=_.abc-123\n", rapid.SliceOfN(file, 1, 3).Draw(t, "files")
		raw, read := roundTrip(t, message)
		checkLines(t, raw)
		if len(read.Attachments) != len(m.Attachments) || read.Text != strings.ReplaceAll(m.Text, "\r\n", "\n") || read.HTML != m.HTML {
			t.Fatalf("read %+v", read)
		}
		// Those that are shown in place come first.
		slices.SortStableFunc(m.Attachments, func(a, b channels.Attachment) int { return strings.Compare(b.ContentID, a.ContentID) })
		for i, got := range read.Attachments {
			sent := m.Attachments[i]
			if got.ContentID != sent.ContentID || !bytes.Equal(got.Content, sent.Content) || got.Name != FileName(sent) || !utf8.ValidString(got.Name) {
				t.Fatalf("%+v arrived as %+v", sent, got)
			}
		}
	})
}

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"Rechnung März 請求書.pdf":            "Rechnung März 請求書.pdf",
		`a"; filename="b.exe`:              `a"; filename="b.exe`,
		"a\r\nBcc: eve@example.org":        "a Bcc: eve@example.org",
		"=?utf-8?q?b.exe?=":                "=?utf-8?q?b.exe?=",
		"":                                 "attachment",
		strings.Repeat("é", 200) + ".xlsx": strings.Repeat("é", 125) + ".xlsx",
	} {
		message := sample()
		message.Mail.Attachments = []channels.Attachment{{Name: name}}
		raw, read := roundTrip(t, message)
		if read.Attachments[0].Name != want || strings.Contains(raw, "=?utf-8?q?") {
			t.Errorf("%q arrived as %q", name, read.Attachments[0].Name)
		}
		forOutlook, err := new(mime.WordDecoder).DecodeHeader(read.Attachments[0].Params["name"])
		if err != nil || forOutlook != want && !strings.Contains(name, "=?") {
			t.Errorf("%q arrived in its type as %q: %v", name, forOutlook, err)
		}
	}
}

func TestACalendarRepeatsItsMethod(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		file channels.Attachment
		want map[string]string
	}{
		{
			channels.Attachment{Name: "a.ICS", Content: []byte("BEGIN:VCALENDAR\r\nMETHOD:REQUEST\r\nEND:VCALENDAR\r\n")},
			map[string]string{"method": "REQUEST", "charset": "utf-8"},
		},
		{
			channels.Attachment{Name: "a", Type: "text/calendar; method=REQUEST", Content: []byte("BEGIN:VCALENDAR\nmethod:cancel\n")},
			map[string]string{"method": "CANCEL", "charset": "utf-8"},
		},
		{
			channels.Attachment{Name: "a.ics", Type: "text/calendar", Content: []byte("BEGIN:VCALENDAR\nSUMMARY:METHOD:X\n")},
			map[string]string{"charset": "utf-8"},
		},
	} {
		message := sample()
		message.Mail.Attachments, c.want["name"] = []channels.Attachment{c.file}, c.file.Name
		if _, read := roundTrip(t, message); read.Attachments[0].Type != "text/calendar" ||
			!maps.Equal(read.Attachments[0].Params, c.want) {
			t.Errorf("%s arrived as %+v", c.file.Content, read.Attachments[0])
		}
	}
}
