package messagefile

import (
	"reflect"
	"strings"
	"testing"

	"notifyctl/internal/render/limit"

	"golang.org/x/text/encoding/unicode"
)

const everyKey = `---
tenant: acme
subject: Café closed
kind: club.notice
key: 2027-03-12
url: /news/12#hours
push_body: >
  Closed on
  Friday
groups: [members, 2027] # a comment
exclude_groups: alumni
contacts:
  - 007
  - 1e3
all: true
rest_of: 12
---

    indented

---
The end
`

func TestParseIsTheSameFromAnySystem(t *testing.T) {
	t.Parallel()
	want := File{
		Tenant: "acme", Subject: "Café closed", Kind: "club.notice", Key: "2027-03-12", URL: "/news/12#hours",
		PushBody: "Closed on Friday", Groups: []string{"members", "2027"}, ExcludeGroups: []string{"alumni"},
		Contacts: []string{"007", "1e3"}, All: true, RestOf: 12, Body: "    indented\n\n---\nThe end",
	}
	crlf := strings.ReplaceAll(everyKey, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, source := range map[string]string{
		"unix":            everyKey,
		"crlf":            crlf,
		"bom":             "\ufeff" + crlf,
		"utf-16le":        utf16(unicode.LittleEndian),
		"utf-16be":        utf16(unicode.BigEndian),
		"blank lines":     "\r\n \t\r\n" + crlf + "\r\n",
		"trailing spaces": strings.Replace(everyKey, "---\n", "--- \t\n", 2),
	} {
		got, err := Parse(strings.NewReader(source))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestParseAccepts(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]File{
		"":                                       {},
		"Hello\n\n---\nBye\n":                    {Body: "Hello\n\n---\nBye"},
		"---\n---\nHello":                        {Body: "Hello"},
		"---\n# nothing\n---\nHello":             {Body: "Hello"},
		"---\ngroups: []\n---":                   {},
		"---\nsubject: 'Invoice #42' # why\n---": {Subject: "Invoice #42"},
		"---\nsubject: C# at 10:30\n---":         {Subject: "C# at 10:30"},
		"---\nsubject: Hi {{.name}}\n---":        {Subject: "Hi {{.name}}"},
		"---\nsubject: >\n  Re: a #1\n---":       {Subject: "Re: a #1"},
		"---\nsubject: null\n---":                {Subject: "null"},
	} {
		got, err := Parse(strings.NewReader(source))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", source, got, err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	t.Parallel()
	front := func(lines string) string { return "---\n" + lines + "\n---\nBody" }
	for name, test := range map[string]struct {
		source string
		want   []string
	}{
		"unknown key":          {"\n" + front("subject: a\ngroup: b"), []string{"line 4", `"group"`, "exclude_groups"}},
		"repeated key":         {front("groups: a\ngroups: b"), []string{"line 3", "line 2", "exclude_groups"}},
		"unquoted template":    {front("subject: {{.name}}, it's here"), []string{"line 2", `subject: '{{.name}}, it''s here'`}},
		"unquoted colon":       {front("subject: Notice: closed"), []string{"line 2", "subject: 'Notice: closed'"}},
		"cut by a comment":     {front("subject: Invoice #42"), []string{"line 2", "subject: 'Invoice #42'"}},
		"all comment":          {front("subject: #1 fan"), []string{"line 2", "quotes"}},
		"cut on its next line": {front("subject: Your\n  invoice #42"), []string{"line 2", "quotes"}},
		"cut by a tag":         {front("subject: !important news"), []string{"line 2", "quotes"}},
		"key cut":              {front("key: week #4"), []string{"line 2", "quotes"}},
		"half quoted":          {front("tenant: a\nsubject: \"Hi\" she said"), []string{"front matter", "line", "quote"}},
		"not closed":           {"---\nsubject: a\n\nHello", []string{"line 1", "never closed"}},
		"closed by a rule":     {"---\nsubject: a\n\nHello\n\n---\nBye", []string{"front matter", "close it"}},
		"not opened":           {"subject: a\n---\nHello", []string{"line 1", "looks like front matter"}},
		"mistyped fence":       {"----\nsubject: a\n----\nHello", []string{"looks like front matter"}},
		"ended early":          {front("groups: a\n...\nexclude_groups: b"), []string{"key: value"}},
		"no space":             {front("subject:Hello"), []string{"line 2", "space after the colon"}},
		"two-line subject":     {front("subject: |\n  a\n  b"), []string{"line 2", "one line"}},
		"long subject":         {front("subject: " + strings.Repeat("é", 501)), []string{"501", "500"}},
		"list for text":        {front("tenant: [a]"), []string{"line 2", "tenant"}},
		"map for list":         {front("groups: {a: b}"), []string{"line 2", "list of names"}},
		"blank list":           {front("exclude_groups:"), []string{"line 2", "list of names"}},
		"bad all":              {front("all: maybe"), []string{"line 2", "true or false"}},
		"bad rest_of":          {front("rest_of: 0"), []string{"line 2", "rest_of"}},
		"latin-1":              {"a\r\nb\r\nCaf\xe9", []string{"line 3", "UTF-8"}},
		"latin-1 after a bom":  {"\ufeffa\nCaf\xe9", []string{"line 2", "UTF-8"}},
		"nul":                  {"a\nb\x00", []string{"line 2", "NUL"}},
		"too large":            {strings.Repeat("a", limit.MaxSourceBytes+1), []string{"512 KiB"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := Parse(strings.NewReader(test.source))
			for _, part := range test.want {
				if err == nil || !strings.Contains(err.Error(), part) {
					t.Errorf("error %q lacks %q", err, part)
				}
			}
		})
	}
}
