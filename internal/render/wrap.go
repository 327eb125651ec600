package render

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/markup"
	"notifyctl/internal/render/stencil"
	"notifyctl/internal/render/tmpl"
)

// Layout is what an author puts around several bodies, each of which takes the place of its {{.content}}.
// One in Markdown stays inside our frame, and one in HTML replaces it. Its JSON is stored.
type Layout struct {
	Body string `json:"body"`
	HTML bool   `json:"html,omitempty"`
}

var contentField = regexp.MustCompile(`\{\{-?\s*\.content\s*-?\}\}`)

// markdownFence stands before and after a Markdown body in an HTML layout. No source holds a NUL of its own.
const markdownFence = "\x00"

// compileBody makes one program of a body and its layout.
func compileBody(source Source, variants *variantCache) (b body, err error) {
	b = body{ownSource: source.plainBody(), isDocument: source.HTML, variants: variants}
	// On its own first, so that an error has the author's line number.
	if b.program, err = tmpl.Compile("body", b.ownSource); err != nil {
		return b, err
	}
	if source.Layout != nil {
		before, after, err := source.Layout.halves()
		if err != nil {
			return b, err
		}
		switch {
		case !source.Layout.HTML:
			before, after = before+"\n\n", "\n\n"+after
		case !source.HTML:
			before, after = before+markdownFence+"\n", "\n"+markdownFence+after
			b.isDocument, b.wrapsMarkdown = true, true
		}
		if b.program, err = tmpl.Compile("body", before+b.ownSource+after); err != nil {
			return b, err
		}
	}
	b.mentionsUnsubscribe = slices.ContainsFunc(b.program.Uses(), func(use tmpl.Use) bool { return use.Path[0] == "unsubscribe_url" })
	return b, nil
}

// halves returns the layout's text before and after its content.
func (l *Layout) halves() (before, after string, err error) {
	text := Source{Body: l.Body, HTML: l.HTML}.plainBody()
	if _, err := tmpl.Compile("layout", text); err != nil {
		return "", "", err
	}
	halves := contentField.Split(text, -1)
	// The first half is whole only if no if or range is still open at its end.
	if _, err := tmpl.Compile("layout", halves[0]); err != nil || len(halves) != 2 {
		return "", "", errors.New("the layout must have {{.content}} once, outside any {{if}} or {{range}}")
	}
	return halves[0], halves[1], nil
}

// markdownInDocument converts a Markdown body and the HTML layout around it, each in its own way.
func markdownInDocument(source tmpl.Unrolled, meter *limit.Meter) (markup.Parts, error) {
	before, rest, _ := bytes.Cut(source.Text, []byte(markdownFence))
	content, after, _ := bytes.Cut(rest, []byte(markdownFence))
	hardBreaks := map[int]bool{}
	for offset := range source.HardBreaks {
		hardBreaks[offset-len(before)-len(markdownFence)] = true
	}
	inner, err := markup.Markdown(content, hardBreaks, meter)
	if err != nil {
		return inner, err
	}

	// The content's place is marked like a value in a slot that no output has. Its role changes unless it stands between tags.
	place := stencil.WithRole(stencil.Marker(len(source.Outputs)), stencil.Formatted)
	page, err := markup.Document(slices.Concat(before, []byte(place), after), meter)
	if err != nil {
		return page, err
	}
	above, below, isShown := strings.Cut(page.Text, place)
	if !isShown {
		return page, errors.New("the layout's {{.content}} must stand between the tags of its <body>, where it is shown")
	}
	page.Text = strings.Trim(strings.TrimSpace(above)+"\n\n"+inner.Text+"\n\n"+strings.TrimSpace(below), "\n")
	page.HTML = strings.Replace(page.HTML, place, inner.HTML, 1)
	return page, nil
}
