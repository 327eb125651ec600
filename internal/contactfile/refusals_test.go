package contactfile_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"notifyctl/internal/contactfile"
)

func TestBadRowsAreNamedAndReadingGoesOn(t *testing.T) {
	t.Parallel()
	for row, cause := range map[string]string{
		"1,Roy, Inès,a@x.test,no":     "more values than",
		`1,"Bobby" Roy,a@x.test,no`:   "text follows a closing quote",
		"1,Inès":                      "ends before column",
		"1,Inès,a@x.test":             `ends before column "unsubscribed"`,
		"1;Inès;a@x.test;no":          "ends before column",
		"1,Inès,a@x.test,perhaps":     `"perhaps" in column "unsubscribed"`,
		"1,In\ufffds,a@x.test,no":     "a character was lost",
		"1.23457E+11,Inès,a@x.test,0": "rounded the id",
	} {
		got := read("id,name,email,unsubscribed\n" + row + "\n2,Kai \"K\" Berg,kai@x.test,no\n")
		if got.fatal != nil || len(got.badRows) != 1 || !strings.HasPrefix(got.badRows[0], "line 2: ") ||
			!strings.Contains(got.badRows[0], cause) {
			t.Errorf("%s: error %v, bad rows %q, want %q on line 2", row, got.fatal, got.badRows, cause)
		}
		got.wantPeople(t, `Kai "K" Berg <kai@x.test>`)
	}
}

func TestRefusedFiles(t *testing.T) {
	t.Parallel()
	type mapped = []string
	for name, test := range map[string]struct {
		file    string
		options contactfile.Options
		want    string
	}{
		"empty":             {file: "\ufeff\n", want: "the file is empty"},
		"xlsx":              {file: "PK\x03\x04\x14\x00", want: "as CSV"},
		"xls":               {file: "\xd0\xcf\x11\xe0\xa1", want: "as CSV"},
		"latin-1":           {file: "email,name\na@x.test,A\nb@x.test,In\xe8s\n", want: "line 3: not UTF-8"},
		"latin-1 header":    {file: "email,pr\xe9nom\n", want: "line 1: not UTF-8"},
		"latin-1 after bom": {file: "\ufeffemail,name\nb@x.test,In\xe8s\n", want: "line 2: not UTF-8"},
		"nul":               {file: "email\na@x.test\x00\n", want: "line 2: holds a NUL"},
		"no header":         {file: "a@x.test,Inès,Roy\n", want: "line 1: no header"},
		"unknown header":    {file: "Who,Town\nInès,Lyon\n", want: "--map email=COLUMN"},
		"two candidates":    {file: "Parent,Pupil\np@x.test,a@x.test\n", want: `"Parent" and "Pupil" both hold addresses`},
		"vcard":             {file: "BEGIN:VCARD\r\nVERSION:4.0\r\nEMAIL:a@x.test\r\nEND:VCARD\r\n", want: "this is a vCard"},
		"ignoring nothing":  {file: "email\na@x.test\n", options: contactfile.Options{Ignore: mapped{"IBAN"}}, want: `no column "IBAN"`},
		"late header":       {file: "a@x.test,A\nemail,name\nb@x.test,B\n", want: "line 1: an address comes before"},
		"second header": {file: "email,name\na@x.test,A\nemail,unsubscribed\nb@x.test,true\n",
			want: "line 3: a second, different header"},
		"second, reordered": {file: "name,email\nA,a@x.test\nemail,name\nb@x.test,B\n", want: "line 3: a second, different header"},
		"open quote":        {file: "email,name\na@x.test,\"A\nb@x.test,B\n", want: "line 2: a quote is not closed"},
		"quote reopened":    {file: "email,name\na@x.test,\"A\nb@x.test,\"B\"\n", want: "line 2: a quote is not closed"},
		"two stray quotes":  {file: "email,name\na@x.test,\"A\nb@x.test,B\nc@x.test,C\"\n", want: "line 2: a quote is not closed"},
		"stray, ids only":   {file: "id,name\n1,\"A\n2,B\"\n", want: "line 2: a quote is not closed"},
		"too many columns":  {file: "email" + strings.Repeat(",c", 500), want: "line 1: 501 columns"},
		"unknown encoding":  {options: contactfile.Options{Encoding: "klingon"}, want: `unknown encoding "klingon"`},
		"unknown field":     {options: contactfile.Options{Map: mapped{"emial=E"}}, want: `unknown field "emial"`},
		"mapped password":   {options: contactfile.Options{Map: mapped{"name=Password"}}, want: "never stored"},
		"mapped to nothing": {file: "email\na@x.test\n", options: contactfile.Options{Map: mapped{"name=Wer"}}, want: `no column "Wer"`},
	} {
		if got := readFrom(strings.NewReader(test.file), test.options); got.fatal == nil ||
			!strings.Contains(got.fatal.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, got.fatal, test.want)
		}
	}
}

func TestLimitsThemselvesAreAccepted(t *testing.T) {
	t.Parallel()
	const start = "a@x.test,"
	got := read("email" + strings.Repeat(",c", 499) + "\r\n" + start + strings.Repeat("x", 64<<10-len(start)) + "\r\n")
	got.mustBeClean(t).wantPeople(t, " <a@x.test>")
}

// endless repeats its text for ever.
type endless struct {
	text   string
	offset int
}

func (e *endless) Read(p []byte) (int, error) {
	for n := 0; n < len(p); {
		copied := copy(p[n:], e.text[e.offset:])
		n, e.offset = n+copied, (e.offset+copied)%len(e.text)
	}
	return len(p), nil
}

func TestEndlessRowIsRefused(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"x", "x\n"} {
		got := readFrom(io.MultiReader(strings.NewReader("email,name\na@x.test,\""), &endless{text: text}), contactfile.Options{})
		if got.fatal == nil || !strings.HasPrefix(got.fatal.Error(), "line 2: ") || !strings.Contains(got.fatal.Error(), "64 KiB") {
			t.Errorf("endless %q: got %v", text, got.fatal)
		}
	}
}

func TestReadFailureIsNotTheEndOfTheFile(t *testing.T) {
	t.Parallel()
	broken := io.MultiReader(strings.NewReader("email\na@x.test\nb@x.te"), iotest.ErrReader(io.ErrClosedPipe))
	got := readFrom(broken, contactfile.Options{})
	if !errors.Is(got.fatal, io.ErrClosedPipe) {
		t.Errorf("got %v", got.fatal)
	}
}
