package render

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/template"

	"golang.org/x/net/html/atom"
	"pgregory.net/rapid"

	"notifyctl/internal/render/limit"
)

func TestFields(t *testing.T) {
	t.Parallel()
	compiled := mustCompile(t, "{{.name}}", `{{if eq .plan "a"}}{{or .prénom .name}}{{else}}{{.email}}{{end}}`)
	if got, want := compiled.Fields(), []string{"email", "name", "plan", "prénom"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	mail, err := compiled.Mail(Values{Fields: []string{"age", "name"}, FieldValues: []string{"7", "Ada"}}, Frame{})
	if err != nil || mail.Subject != "Ada" {
		t.Errorf("got %q, %v", mail.Subject, err)
	}
}

func TestCompileRefuses(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		"{{range 5}}x{{end}}":                       "holds a list",
		"{{range $i, $x := .a}}x{{end}}":            "variables",
		"{{range .a}}{{break}}{{end}}":              "break is not supported",
		"{{range .a}}x{{else}}<form>{{end}}":        "<form>",
		"{{range .a}}{{if .b}}<form>{{end}}{{end}}": "<form>",
		"{{with .a}}x{{end}}":                       "with is not supported",
		`{{template "x"}}`:                          "template is not supported",
		`{{define "x"}}y{{end}}`:                    "define",
		`{{printf "%s" .a}}`:                        "printf is not a supported function",
		"{{.a | html}}":                             "pipes",
		"{{$a := .a}}":                              "variables",
		"{{.}}":                                     ". is not supported",
		"{{name}}":                                  "as .name",
		"{{eq .a .b}}":                              "only in a condition",
		"{{if eq .a}}x{{end}}":                      "two values",
		"{{if not .a .b}}x{{end}}":                  "one value",
		"{{if .a}}x":                                "has no {{end}}",
		"{{.a":                                      "unclosed",
		"caf\xe9":                                   "UTF-8",
		"Dear <your name>,":                         "<your name>",
		"<script>alert(1)</script>":                 "<script>",
		`<b onclick="x()">a</b>`:                    "onclick",
		"<!-- never closed":                         "<!--",
		"<div class=":                               "<div",
		`<a target="{{.c}}">a</a>`:                  "target attribute",
		"[x](bookings)":                             "not a full address",
		"[x](JavaScript:alert(1))":                  "do not work",
		"[x](java{{.a}}:alert(1))":                  "not a full address",
		"{{if .a}}{{else}}![x](logo.png){{end}}":    "not a full address",
		"{{if .a}}{{if .b}}<form>{{end}}{{end}}":    "<form>",
	} {
		t.Run(body, func(t *testing.T) {
			t.Parallel()
			_, err := checked(Source{Subject: "Subject", Body: "Hello\n\n" + body})
			wantError(t, err, "body line 3", want)
		})
	}
}

func TestCompileChecksLimits(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ subject, body, want string }{
		{" ", "Body", "subject is empty"},
		{"Subject", "\n", "body is empty"},
		{"a\r\nBcc: x", "Body", "one line"},
		{strings.Repeat("a", 501), "Body", "500"},
		{"{{name}}", "Body", "subject line 1"},
		{"Subject", strings.Repeat("a", limit.MaxSourceBytes+1), "512 KiB"},
		{"Subject", strings.Repeat("{{if .a}}", 300) + strings.Repeat("{{end}}", 300), "256 deep"},
		{"Subject", strings.Repeat("{{range .a.b}}", 100) + strings.Repeat("{{end}}", 100), "300 bytes"},
		{"Subject", strings.Repeat("{{.a}}", limit.MaxActions+1), "10000 fields"},
	} {
		_, err := checked(Source{Subject: test.subject, Body: test.body})
		wantError(t, err, test.want)
	}
}

func TestSubjectIsOneLine(t *testing.T) {
	t.Parallel()
	compiled := mustCompile(t, "{{.name}}", "Body")
	for value, want := range map[string]string{
		"Ada\r\nBcc: x@example.org": "Ada Bcc: x@example.org",
		"a\x1b[2Jb\u2028c\u0085d":   "a [2Jb c d",
		"":                          "(no subject)",
		strings.Repeat("é", 5000):   strings.Repeat("é", 998) + "…",
	} {
		wantEqual(t, "subject", mustRender(t, compiled, contact{"name": value}).Subject, want)
	}
}

func TestExpressionsAgreeWithGoTemplates(t *testing.T) {
	t.Parallel()
	operand := rapid.SampledFrom([]string{".a", ".b", ".c", `"x"`, `""`})
	var condition func(t *rapid.T, depth int) string
	condition = func(t *rapid.T, depth int) string {
		switch function := rapid.SampledFrom([]string{"", "eq", "ne", "not", "and", "or"}).Draw(t, "function"); {
		case depth == 0 || function == "":
			return operand.Draw(t, "operand")
		case function == "eq" || function == "ne":
			return fmt.Sprintf("(%s %s %s)", function, operand.Draw(t, "left"), operand.Draw(t, "right"))
		case function == "not":
			return "(not " + condition(t, depth-1) + ")"
		default:
			return fmt.Sprintf("(%s %s %s)", function, condition(t, depth-1), condition(t, depth-1))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		source := fmt.Sprintf(`A{{if %s}}B{{if %s}}C{{end}}{{else if %s}}D{{else}}E{{end}} {{- or .a .b "F"}}{{/* note */}}`,
			condition(t, 2), condition(t, 2), condition(t, 2))
		compiled := mustCompile(t, source, source)
		value := rapid.SampledFrom([]string{"", "x", "y"})
		for range 4 {
			to := contact{"a": value.Draw(t, "a"), "b": value.Draw(t, "b"), "c": value.Draw(t, "c")}
			var want strings.Builder
			if err := template.Must(template.New("").Parse(source)).Execute(&want, to); err != nil {
				t.Fatal(err)
			}
			mail := mustRender(t, compiled, to)
			wantEqual(t, "subject", mail.Subject, want.String())
			wantEqual(t, "text", mail.Text, want.String()+"\n")
			wantEqual(t, "html", visibleText(t, mail.HTML), want.String())
		}
	})
}

func TestNumbersAndBooleansCompareAsText(t *testing.T) {
	t.Parallel()
	const body = "{{if and (eq .year 2026 2027) (eq .paid true)}}yes{{else}}no{{end}}"
	wantEqual(t, "text", renderBody(t, body, contact{"year": "2027", "paid": "true"}).Text, "yes\n")
	wantEqual(t, "text", renderBody(t, body, contact{"year": "2027", "paid": "false"}).Text, "no\n")
}

func TestIfSpansBlocks(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]struct {
		tag           atom.Atom
		with, without int
	}{
		"a\n\n{{if .x}}\nb\n\nc\n{{end}}\n\nd":               {atom.P, 4, 2},
		"- a\n{{if .x}}\n- b\n{{end}}\n- c":                  {atom.Li, 3, 2},
		"- a\n  {{if .x}}\n- b\n  {{end}}\n- c":              {atom.P, 0, 0},
		"| h |\n|---|\n{{if .x}}\n| a |\n{{end}}\n| b |":     {atom.Tr, 3, 2},
		"| h |\n|---|\n{{if .x}}| a |{{end}}\n| b |":         {atom.Tr, 3, 2},
		"| h |\n|---|\n{{if .x -}}\n| a |\n{{end -}}\n| b |": {atom.Tr, 3, 2},
		"a {{if .x}}**{{end}}b{{if .x}}**{{end}}":            {atom.Strong, 1, 0},
	} {
		compiled := mustCompile(t, "Subject", body)
		with := len(elements(t, mustRender(t, compiled, contact{"x": "1"}).HTML, want.tag))
		without := len(elements(t, mustRender(t, compiled, nil).HTML, want.tag))
		if with != want.with || without != want.without {
			t.Errorf("%q: %d and %d <%s>, want %d and %d", body, with, without, want.tag, want.with, want.without)
		}
	}
}

func TestVariantsStayRightAndBoundedUnderConcurrency(t *testing.T) {
	t.Parallel()
	const bits = 8
	// Quotes grow fivefold in HTML, which fills the cache with little parsing.
	body := "```\n" + strings.Repeat(`"`, 6000) + "\n```\n"
	for bit := range bits {
		body += fmt.Sprintf("{{if .f%d}}1{{else}}0{{end}}", bit)
	}
	compiled := mustCompile(t, "Subject", body)
	var renderers sync.WaitGroup
	for first := range 4 {
		renderers.Go(func() {
			for number := first; number < 1<<bits; number += 4 {
				digits := fmt.Sprintf("%0*b", bits, number)
				to := contact{}
				for i, digit := range strings.Split(digits, "") {
					to[fmt.Sprint("f", i)] = strings.TrimPrefix(digit, "0")
				}
				if mail, err := compiled.Mail(to.values(), Frame{}); err != nil || !strings.HasSuffix(mail.Text, digits+"\n") {
					t.Errorf("variant %s is wrong: %v", digits, err)
				}
			}
		})
	}
	renderers.Wait()
	if held := len(compiled.original.body.variants.kept); compiled.Size() > maxCachedBytes+2*len(body) || held >= 1<<bits {
		t.Errorf("the cache holds %d variants in %d bytes", held, compiled.Size())
	}
}

func BenchmarkRender(b *testing.B) {
	compiled := noticeTemplate(b)
	values, frame := noticeReader().values(), clubFrame()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := compiled.Mail(values, frame); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCompile(b *testing.B) {
	body := noticeTemplate(b).original.body.program.Source()
	b.ReportAllocs()
	for b.Loop() {
		compiled, err := Compile(Source{Subject: "Subject", Body: body})
		if err != nil {
			b.Fatal(err)
		}
		mustRender(b, compiled, noticeReader())
	}
}
