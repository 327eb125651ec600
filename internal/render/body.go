package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Parsing takes up to a hundred times a body's size in memory, so those above this size take turns.
const largeBodyBytes = 16 << 10

var parsingLargeBody sync.Mutex

// body is the Markdown or the HTML document of one language, from which variants are made.
type body struct {
	source     string
	program    program
	slots      int
	isDocument bool
	// variants is shared by all of a template's languages.
	variants *variantCache
}

// variant is the body for one shape of trace, ready but for the values.
type variant struct {
	text, html stencil
	// links are the outputs that start a link.
	links       []linkStart
	rightToLeft bool
	// ownColors is set if the author chose colours, which a dark background could make unreadable.
	ownColors bool
	// ownUnsubscribe is set if the text shows .unsubscribe_url.
	ownUnsubscribe bool
	// err is why there is no such variant.
	err error
}

type linkStart struct {
	slot       int32
	expression *expression
}

// prepare returns the variant for a recipient, and the values for its slots.
func (b *body) prepare(s *scope) (*variant, []string, error) {
	t := trace{outputs: make([]string, b.slots)}
	t.follow(b.program, s, value{}, 0)

	v := b.variants.get(b, t.shape)
	if v.err != nil {
		return nil, nil, v.err
	}
	return v, t.outputs, v.checkLinks(t.outputs, s.frame)
}

func (b *body) variantFor(shape []byte) *variant {
	v, err := b.build(replay(shape), renderTime)
	if errors.Is(err, errTooSlow) {
		// A machine that was suspended must not fail everyone who shares this variant.
		v, err = b.build(replay(shape), renderTime)
	}
	if err != nil {
		return &variant{err: err}
	}
	return v
}

func (b *body) build(choose chooser, patience time.Duration) (v *variant, err error) {
	defer stopAtLimit(&err)
	source := b.unroll(choose)
	if len(source.text) > largeBodyBytes {
		parsingLargeBody.Lock()
		defer parsingLargeBody.Unlock()
	}
	convert := convertMarkdown
	if b.isDocument {
		convert = convertDocument
	}
	parts, err := convert(source, &meter{deadline: time.Now().Add(patience)})
	if err != nil {
		return nil, locate(err, b.source)
	}
	requireSize(len(parts.text) + len(parts.html))

	v = &variant{text: cutStencil(parts.text, source.outputs), html: cutStencil(parts.html, source.outputs)}
	v.rightToLeft, v.ownColors = isRightToLeft(v.text.text), parts.ownColors
	for _, g := range v.html.gaps {
		if g.role == roleWholeLink {
			v.links = append(v.links, linkStart{g.slot, source.outputs[g.slot]})
		}
	}
	v.ownUnsubscribe = slices.ContainsFunc(v.text.gaps, func(g gap) bool {
		return g.takesValue() && source.outputs[g.slot].isUnsubscribeURL()
	})
	return v, nil
}

// parts are a body's two forms, with markers in them.
type parts struct {
	text, html string
	ownColors  bool
}

func (v *variant) size() int {
	const overhead, perGap, perLink = 256, 12, 16
	return overhead + len(v.text.text) + len(v.html.text) + perGap*(len(v.text.gaps)+len(v.html.gaps)) + perLink*len(v.links)
}

func (e *expression) isUnsubscribeURL() bool {
	return e.operator == opField && e.path[0] == "unsubscribe_url"
}

// checkLinks refuses a value that would choose a link's scheme, unless that is the web's.
func (v *variant) checkLinks(outputs []string, frame Frame) error {
	for _, start := range v.links {
		link := strings.TrimSpace(outputs[start.slot])
		switch {
		case isWebLink(link):
		// A design that is shared with required mail has a dead link there, which is better than no mail.
		case start.expression.isUnsubscribeURL() && link == frame.UnsubscribeURL:
		case link == "":
			return fmt.Errorf("%s is a link, but is empty for this recipient; put the link inside an {{if}}", start.expression.source)
		default:
			return fmt.Errorf("%s is a link, but its value is not an http:// or https:// address", start.expression.source)
		}
	}
	return nil
}
