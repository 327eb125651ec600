// Package letter turns what an author wrote into what a recipient reads: it
// parses batch files, compiles their templates and renders both parts of a mail.
package letter

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes    = 512 << 10
	maxSubjectRunes = 500
)

// File is a batch file: its front matter and its Markdown body.
type File struct {
	Tenant, Subject, Kind, Key, URL, PushBody string
	Groups, ExcludeGroups, Contacts           []string
	All                                       bool
	RestOf                                    int64
	// Body has LF line ends, and no blank lines before or after it.
	Body string
}

// unopenedFrontMatter matches keys whose opening --- is missing or mistyped.
var unopenedFrontMatter = regexp.MustCompile(`^(?:[-–—+ \t]+\n?)?(?:` + strings.Join(knownKeys(), "|") + `):(?:\s|$)`)

// ParseFile reads a batch file. The same text gives the same File whichever
// system saved it, so fingerprints agree between a laptop and CI.
func ParseFile(r io.Reader) (File, error) {
	lines, err := readLines(r)
	if err != nil {
		return File{}, err
	}
	first := slices.IndexFunc(lines, hasText)
	if first < 0 {
		return File{}, nil
	}
	if !isFence(strings.TrimSpace(lines[first])) {
		body := joinBody(lines)
		if unopenedFrontMatter.MatchString(body) {
			return File{}, fmt.Errorf("line %d: this looks like front matter; put a line with just --- above and below it", first+1)
		}
		return File{Body: body}, nil
	}
	lines[first] = ""
	closing := slices.IndexFunc(lines, isFence)
	if closing < 0 {
		return File{}, fmt.Errorf("line %d: the front matter is never closed; put a line with just --- between it and the body", first+1)
	}
	// The lines above stay, emptied, so that YAML counts lines as the editor does.
	clear(lines[:first])
	file, err := parseFrontMatter(lines[:closing])
	if err != nil {
		return File{}, err
	}
	file.Body = joinBody(lines[closing+1:])
	return file, nil
}

func readLines(r io.Reader) ([]string, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	content, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the file: %w", err)
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("the file is larger than %d KiB; link to long content instead", maxFileBytes>>10)
	}
	text := unixLineEnds(string(content))
	if err := checkEncoding(text); err != nil {
		return nil, err
	}
	return strings.Split(text, "\n"), nil
}

func checkEncoding(text string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			return fmt.Errorf("line %d: not valid UTF-8; save the text as UTF-8", number)
		}
		if strings.ContainsRune(line, 0) {
			return fmt.Errorf("line %d: holds a NUL byte; save it as plain text in UTF-8", number)
		}
	}
	return nil
}

func checkSubject(subject string) error {
	if strings.ContainsAny(subject, "\r\n") {
		return errors.New("the subject has a line break; keep it on one line")
	}
	if length := utf8.RuneCountInString(subject); length > maxSubjectRunes {
		return fmt.Errorf("the subject has %d characters; shorten it to %d at most", length, maxSubjectRunes)
	}
	return nil
}

func unixLineEnds(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

func hasText(text string) bool { return strings.TrimSpace(text) != "" }

func isFence(line string) bool { return strings.TrimRight(line, " \t") == "---" }

func joinBody(lines []string) string {
	first := slices.IndexFunc(lines, hasText)
	if first < 0 {
		return ""
	}
	return strings.TrimRight(strings.Join(lines[first:], "\n"), " \t\n")
}
