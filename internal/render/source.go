package render

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"notifyctl/internal/printable"
	"notifyctl/internal/render/limit"
)

const maxSubjectRunes = 500

// Source is a template as its author wrote it. Its JSON is stored.
type Source struct {
	Subject   string `json:"subject"`
	Preheader string `json:"preheader,omitempty"`
	// URL is a path in the application. A translation without one takes the original's.
	URL       string `json:"url,omitempty"`
	PushTitle string `json:"push_title,omitempty"`
	PushBody  string `json:"push_body,omitempty"`
	// Body is Markdown or, if HTML is set, a whole document.
	Body string `json:"body"`
	HTML bool   `json:"html,omitempty"`
	// Layout is what this language's body is wrapped in, if anything.
	Layout *Layout `json:"layout,omitempty"`
	// Locale is the original's language, if its author says so.
	Locale       string            `json:"locale,omitempty"`
	Translations map[string]Source `json:"translations,omitempty"`
	// A translation takes from the original what its Envelope lacks.
	Envelope
	// FromAddress has no fields, so that data cannot forge it.
	FromAddress string `json:"from_address,omitempty"`
}

// Size counts the bytes of its text, in all languages.
func (s Source) Size() int {
	size := len(s.Subject) + len(s.Preheader) + len(s.URL) + len(s.PushTitle) + len(s.PushBody) + len(s.Body)
	if s.Layout != nil {
		size += len(s.Layout.Body)
	}
	for _, translation := range s.Translations {
		size += translation.Size()
	}
	return size
}

func (s Source) validate() error {
	switch {
	case !hasText(s.Subject):
		return errors.New("the subject is empty; set subject in the front matter, or pass --subject to a batch")
	case !hasText(s.Body):
		return errors.New("the body is empty; write the message below the front matter")
	case len(s.Body) > limit.MaxSourceBytes:
		return fmt.Errorf("the body is larger than %d KiB; link to long content instead", limit.MaxSourceBytes>>10)
	}
	if err := CheckEncoding(s.Subject); err != nil {
		return fmt.Errorf("subject %w", err)
	}
	if err := CheckEncoding(s.Body); err != nil {
		return fmt.Errorf("body %w", err)
	}
	return CheckSubject(s.Subject)
}

// fixedSpaceAfterMark matches the no-break space that a word processor, or Option and space, puts after a # or a bullet.
var fixedSpaceAfterMark = regexp.MustCompile(`(?m)^([ \t]*(?:#{1,6}|[-*+>]|\d+[.)]))\x{a0}`)

// plainBody returns the body without control characters, and with plain spaces after Markdown's marks.
func (s Source) plainBody() string {
	body := printable.Lines(s.Body)
	if !s.HTML && strings.Contains(body, "\u00a0") {
		body = fixedSpaceAfterMark.ReplaceAllString(body, "$1 ")
	}
	// Most bodies are unchanged, and then need no copy.
	if body == s.Body {
		return s.Body
	}
	return body
}

// CheckEncoding refuses what is not text, naming the line.
func CheckEncoding(text string) error {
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

// CheckSubject refuses a subject that is not one short line.
func CheckSubject(subject string) error {
	if strings.ContainsAny(subject, "\r\n") {
		return errors.New("the subject has a line break; keep it on one line")
	}
	if length := utf8.RuneCountInString(subject); length > maxSubjectRunes {
		return fmt.Errorf("the subject has %d characters; shorten it to %d at most", length, maxSubjectRunes)
	}
	return nil
}

func hasText(text string) bool { return strings.TrimSpace(text) != "" }
