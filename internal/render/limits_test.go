package render

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"notifyctl/internal/render/limit"
)

func repeated(format string, times int) string {
	var out strings.Builder
	for i := range times {
		fmt.Fprintf(&out, format, i)
	}
	return out.String()
}

func multiplyingBodies() map[string]string {
	times := strings.Repeat
	return map[string]string{
		"a long link, often":     "[a]: https://a.test/" + times("x", 25_000) + "\n\n" + times("[a] ", 20_000),
		"nested lists":           times("- ", 1000) + "a",
		"a table of empty cells": times("|a", 700) + "\n" + times("|-", 700) + "\n" + times("a\n", 700),
		"a long heading, often":  "|" + times("x", 100_000) + "|\n|-|\n" + times("|a|\n", 100),
		"very many paragraphs":   times("a\n\n", limit.MaxElements+1),
		"tags that never close":  "<p>" + repeated("<b id=%d>", 400) + times("<p>a", 5000),
		"deeply quoted lines":    times("<blockquote>", 40) + "<pre>" + times("a\n", 50_000),
	}
}

func slowBodies() map[string]string {
	times := strings.Repeat
	return map[string]string{
		"unclosed links":             times("[a](", 120_000),
		"unmatched emphasis":         times("*a_ ", 24_000),
		"a long body under many ifs": repeated("{{if .f%d}}x{{end}}\n\n", 4000) + times("Some words. ", 20_000),
	}
}

func TestABodyThatMultipliesIsRefused(t *testing.T) {
	t.Parallel()
	for name, body := range multiplyingBodies() {
		_, err := checked(Source{Subject: "Subject", Body: body})
		if !errors.Is(err, limit.ErrTooLarge) && !errors.Is(err, limit.ErrTooIntricate) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestASlowBodyIsStoppedAtTheDeadline(t *testing.T) {
	t.Parallel()
	for name, body := range slowBodies() {
		template, err := Compile(Source{Subject: "Subject", Body: body})
		if err == nil {
			err = template.check(time.Now().Add(20 * time.Millisecond))
		}
		if !errors.Is(err, limit.ErrTooSlow) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestValuesThatMultiplyFailThatMailAlone(t *testing.T) {
	t.Parallel()
	list := func(length int) Values { return data(`{"l": [` + strings.Repeat("1,", length) + `1]}`) }
	for body, test := range map[string]struct {
		values Values
		want   error
	}{
		strings.Repeat("{{.v}}", 800):                                   {contact{"v": strings.Repeat("x", 100_000)}.values(), limit.ErrTooLarge},
		strings.Repeat("{{.v}}", 8):                                     {contact{"v": strings.Repeat(`"`, 100_000)}.values(), limit.ErrTooLarge},
		"a{{range .data.l}}{{range $.data.l}}{{end}}{{end}}":            {list(1000), limit.ErrTooIntricate},
		"{{range .data.l}}" + strings.Repeat("word ", 2000) + "{{end}}": {list(1000), limit.ErrTooLarge},
	} {
		template := mustCompile(t, "Subject", body)
		if _, err := template.Mail(test.values, Frame{}); !errors.Is(err, test.want) {
			t.Errorf("%.40s: got %v", body, err)
		}
		mustMail(t, template, list(1), Frame{})
	}
	if _, err := Plain(Text{Body: strings.Repeat("http://a ", 58_000)}).Mail(Values{}, Frame{}); !errors.Is(err, limit.ErrTooLarge) {
		t.Errorf("a body of links: got %v", err)
	}
}

func longOrdinaryBodies() map[string]string {
	const paragraph = "Some **bold** words, and [a link](https://club.example/a_b).\n\n"
	return map[string]string{
		"the largest file": strings.Repeat(paragraph, limit.MaxSourceBytes/len(paragraph)),
		"a table of 500 rows": "|a|b|c|d|\n|-|-|-|-|\n" +
			strings.Repeat("| **Friday** | 09:00 | [Book](https://club.example/b) | Room 4 |\n", 500),
		"60 KB of HTML": strings.Repeat(`<p style="margin:0;padding:4px">Some <b>words</b> of text</p>`, 1000),
	}
}

func TestLongOrdinaryContentIsWithinTheLimits(t *testing.T) {
	t.Parallel()
	for _, body := range longOrdinaryBodies() {
		mustCompile(t, "Subject", body)
	}
	mustMail(t, Plain(Text{Body: strings.Repeat("a", 512<<10), HTML: strings.Repeat("a", 1<<20)}), Values{}, clubFrame())
}

// BenchmarkLimits shows the time and memory that a body at or past a limit takes.
func BenchmarkLimits(b *testing.B) {
	for _, bodies := range []map[string]string{multiplyingBodies(), slowBodies(), longOrdinaryBodies()} {
		for name, body := range bodies {
			b.Run(name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					_, _ = CompileChecked(Source{Subject: "Subject", Body: body})
				}
			})
		}
	}
}
