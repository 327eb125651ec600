package screen

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode"
)

const hostile = "Zoë\x1b[2J\u009b\u202e\x7f\r\n\t<&>"

func TestJSONIsOneHarmlessLineWithTheSameMeaning(t *testing.T) {
	var out strings.Builder
	var read string
	if err := errors.Join(JSON(&out, hostile), json.Unmarshal([]byte(out.String()), &read)); err != nil || read != hostile {
		t.Errorf("read back %q, %v", read, err)
	}
	if strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), steersTerminal) {
		t.Errorf("%q holds a control character", out.String())
	}
}

func TestAListingKeepsTheRowsBeforeItsError(t *testing.T) {
	var out strings.Builder
	lost := errors.New("connection lost")
	err := JSONLines(&out, func(yield func(int, error) bool) { _ = yield(1, nil) && yield(2, nil) && yield(0, lost) })
	if !errors.Is(err, lost) || out.String() != "1\n2\n" {
		t.Errorf("got %v and %q", err, out.String())
	}
}

func TestATableAlignsWhateverItsCellsHold(t *testing.T) {
	var out strings.Builder
	table := NewTable(&out)
	table.Row("Zoë", "")
	table.Field("Absent", "")
	table.Field("a\tb", "c")
	if err := table.Flush(); err != nil || out.String() != "Zoë       -\n"+`a\u0009b  c`+"\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestALongTableStreams(t *testing.T) {
	var out strings.Builder
	table := NewTable(&out)
	for range alignedRows {
		table.Row("u17", "ada@example.org")
	}
	if out.Len() == 0 {
		t.Error("nothing was written before Flush")
	}
}

func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || strings.ContainsRune("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069", r)
}
