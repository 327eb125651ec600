package letter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

const (
	// maxCachedBytes holds about 600 variants of a 2 KB body.
	maxCachedBytes = 4 << 20
	// noSubject stands in when a contact lacks all that the subject is made of: providers refuse an empty one.
	noSubject = "(no subject)"
)

// Rendered is one recipient's mail.
type Rendered struct{ Subject, Text, HTML string }

// Template is a compiled subject and body. It is safe for concurrent use.
type Template struct {
	subject, body program
	bodySource    string
	fields        []string
	outputs       []*expression

	mutex       sync.RWMutex
	variants    map[choices]*variant
	cachedBytes int
}

// variant is the body for one combination of if branches, ready but for the values.
type variant struct{ text, html stencil }

// Compile checks a subject and a Markdown body, and prepares them for rendering.
func Compile(subject, body string) (*Template, error) {
	switch {
	case !hasText(subject):
		return nil, errors.New("the subject is empty; set subject in the front matter or pass --subject")
	case !hasText(body):
		return nil, errors.New("the body is empty; write the message below the front matter")
	case len(body) > maxFileBytes:
		return nil, fmt.Errorf("the body is larger than %d KiB; link to long content instead", maxFileBytes>>10)
	}
	err := checkSubject(subject)
	if err != nil {
		return nil, err
	}
	t := &Template{bodySource: unixLineEnds(body), variants: map[choices]*variant{}}
	var c compiler
	if t.subject, err = c.compile("subject", subject); err != nil {
		return nil, err
	}
	if t.body, err = c.compile("body", t.bodySource); err != nil {
		return nil, err
	}
	t.fields, t.outputs = c.fields(), c.outputs.list
	if err := t.renderBranches(); err != nil {
		return nil, err
	}
	return t, nil
}

// Fields returns the sorted, distinct names that the subject and body use.
func (t *Template) Fields() []string { return slices.Clone(t.fields) }

// Subject renders the subject alone, on one line. The values are as for Render.
func (t *Template) Subject(values []string) string {
	if len(t.subject) == 1 && t.subject[0].text != "" {
		return subjectLine(t.subject[0].text)
	}
	var out strings.Builder
	out.Grow(96)
	t.subject.writeText(&out, values)
	return subjectLine(out.String())
}

func subjectLine(subject string) string {
	if line := strings.TrimSpace(flatten(subject)); line != "" {
		return line
	}
	return noSubject
}

// Render makes one contact's mail. The values run parallel to Fields, with ""
// for what the contact lacks. An error never quotes a value, and trying again
// will not mend it.
func (t *Template) Render(values []string, footer Footer) (Rendered, error) {
	if len(values) != len(t.fields) {
		return Rendered{}, fmt.Errorf("got %d values for %d fields", len(values), len(t.fields))
	}
	body, err := t.variant(t.body.choose(values, choices{}))
	if err != nil {
		return Rendered{}, err
	}
	if err := body.html.checkLinks(values); err != nil {
		return Rendered{}, err
	}

	var text, page strings.Builder
	text.Grow(body.text.size(values) + footer.textSize())
	body.text.writeText(&text, values)
	footer.endText(&text)

	page.Grow(layoutSize + body.html.size(values) + footer.htmlSize())
	page.WriteString(layoutStart)
	body.html.writeHTML(&page, values)
	footer.endLayout(&page)

	return Rendered{Subject: t.Subject(values), Text: text.String(), HTML: page.String()}, nil
}

func (t *Template) variant(chosen choices) (*variant, error) {
	t.mutex.RLock()
	cached := t.variants[chosen]
	t.mutex.RUnlock()
	if cached != nil {
		return cached, nil
	}

	text, page, err := renderMarkdown(t.body.markdown(chosen))
	if err != nil {
		return nil, locate(err, t.bodySource)
	}
	built := &variant{text: cutStencil(text, t.outputs), html: cutStencil(page, t.outputs)}

	t.mutex.Lock()
	defer t.mutex.Unlock()
	size := len(text) + len(page) + stencilOverhead*(len(built.text)+len(built.html))
	if t.cachedBytes += size; t.cachedBytes > maxCachedBytes {
		clear(t.variants)
		t.cachedBytes = size
	}
	t.variants[chosen] = built
	return built, nil
}
