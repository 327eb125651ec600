package contactfile_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"text/template"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestWhatACSVWriterWritesIsReadBack(t *testing.T) {
	t.Parallel()
	note := rapid.StringMatching(`([a-zé中"\\,;|]([a-zé中"\\,;|\t\n ]{0,12}[a-zé"])?)?`)
	rapid.Check(t, func(t *rapid.T) {
		notes := rapid.SliceOf(note).Draw(t, "notes")
		var file strings.Builder
		file.WriteString(rapid.SampledFrom([]string{"", "\ufeff", "Members, March\n\n"}).Draw(t, "top"))
		writer := csv.NewWriter(&file)
		writer.Comma = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "separator")
		writer.UseCRLF = rapid.Bool().Draw(t, "crlf")
		records := [][]string{{"Note", "E-mail"}}
		for i, note := range notes {
			records = append(records, []string{note, fmt.Sprintf("p%d@x.test", i)})
		}
		if err := writer.WriteAll(records); err != nil {
			t.Fatal(err)
		}

		got := read(file.String())
		if got.fatal != nil || len(got.rows) != len(notes) {
			t.Fatalf("%q gives %+v", file.String(), got)
		}
		for i, row := range got.rows {
			var attributes map[string]string
			if err := json.Unmarshal(row.Attributes, &attributes); err != nil || attributes["note"] != notes[i] ||
				row.Email != records[i+1][1] {
				t.Fatalf("wrote %q, read %s with %s (%v)", records[i+1], row.Email, row.Attributes, err)
			}
		}
	})
}

func TestStrayQuotesNeverLoseARowSilently(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 6).Draw(t, "rows")
		file := "name,email,note\n"
		for i := range count {
			file += fmt.Sprintf("Kai,p%d@x.test,tall\n", i)
		}
		for range rapid.IntRange(1, 4).Draw(t, "quotes") {
			var edges []int
			for at := len("name,email,note\n"); at < len(file); at++ {
				if strings.ContainsAny(file[at-1:at+1], ",\n") {
					edges = append(edges, at)
				}
			}
			at := rapid.SampledFrom(edges).Draw(t, "at")
			file = file[:at] + `"` + file[at:]
		}
		if got := read(file); got.fatal == nil && len(got.rows)+len(got.badRows) != count {
			t.Fatalf("%q gives %+v", file, got)
		}
	})
}

func TestAnyHeadersGiveDistinctTemplateFields(t *testing.T) {
	t.Parallel()
	header := rapid.OneOf(rapid.StringMatching(`[aAé中1 _(\-]{0,4}`), rapid.StringMatching(`[^\x00@\r\n\x{FFFD}]{0,6}`),
		rapid.Just("email"))
	rapid.Check(t, func(t *rapid.T) {
		headers := rapid.SliceOfN(header, 0, 12).Draw(t, "headers")
		top, row := "id,email,name", "1,a@x.test,A"
		for i, header := range append(headers, "end") {
			top, row = top+","+quote(header), row+fmt.Sprintf(",%d", i%2)
		}
		got := read(top + "\n" + row + "\n")
		if len(got.rows) != 1 {
			t.Fatalf("got %+v", got)
		}
		var attributes map[string]string
		if err := json.Unmarshal(got.rows[0].Attributes, &attributes); err != nil || len(attributes) != len(got.columns.Attributes) {
			t.Fatalf("%s for columns %q (%v)", got.rows[0].Attributes, got.columns.Attributes, err)
		}
		for name, value := range attributes {
			var rendered strings.Builder
			parsed, err := template.New("").Parse("{{." + name + "}}")
			if err != nil || parsed.Execute(&rendered, attributes) != nil || rendered.String() != value || name == "email" {
				t.Fatalf("{{.%s}} gives %q, want %q (%v)", name, rendered.String(), value, err)
			}
		}
	})
}

func TestAnyInputGivesRowsThatPostgreSQLCanStore(t *testing.T) {
	t.Parallel()
	piece := rapid.SampledFrom([]string{
		",", ",", ";", "\n", "\r", `"`, " ", "a@x.test", "mailto:%ff", "mailto:%00", "<", ">", "{", `{"a":[{}]}`, "=", "é", "\xe9", "\x00",
		"\u200b", "email", "yes",
	})
	rapid.Check(t, func(t *rapid.T) {
		top := rapid.SampledFrom([]string{"", "email,attributes,note\n", "id,name,email\n"}).Draw(t, "header")
		for _, row := range read(top + strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")).rows {
			text := row.ID + row.Email + row.Name + string(row.Attributes)
			if row.ID == "" || !json.Valid(row.Attributes) || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
				t.Fatalf("got %+v", row)
			}
		}
	})
}

func FuzzContactFile(f *testing.F) {
	for _, seed := range []string{
		"email,name,status\na@x.test,\"A, \"\"B\"\"\",active\r\nb@x.test,B,gone\n",
		"sep=;\nTitle \"\n\nid;attributes\n1;{\"a\":[{}]}\rTotal;",
		"\xff\xfea\x00@\x00x\x00.\x00t\x00", "A <mailto:a%40x.test>\n\"b\n@x.test", "Wer\tPhoto opt-out\na@x.test\t=\"1\"\n", "PK\x03\x04",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		for _, row := range read(file).rows {
			text := row.ID + row.Email + row.Name + string(row.Attributes) + strings.Join(row.Groups, "")
			if row.ID == "" || !json.Valid(row.Attributes) || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
				t.Fatalf("got %+v", row)
			}
		}
	})
}
