package render

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/link"
	"notifyctl/internal/render/markup"
	"notifyctl/internal/render/stencil"
	"notifyctl/internal/render/tmpl"
)

// Parsing takes up to a hundred times a body's size in memory, so those above this size take turns.
const largeBodyBytes = 16 << 10

var parsingLargeBody sync.Mutex

// body is the Markdown or the HTML document of one language, from which variants are made.
type body struct {
	program    tmpl.Program
	isDocument bool
	// variants is shared by all of a template's languages.
	variants *variantCache
}

// variant is the body converted for one choice of branches. It lacks only the values.
type variant struct {
	text, html stencil.Stencil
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
	slot       int
	expression *tmpl.Expression
}

// prepare returns the variant for a recipient, and the values for its slots.
func (b *body) prepare(s *tmpl.Scope, frame *Frame) (*variant, []string, error) {
	trace := b.program.Trace(s)
	v := b.variants.get(b, trace.Shape)
	if v.err != nil {
		return nil, nil, v.err
	}
	return v, trace.Values, v.checkLinks(trace.Values, frame)
}

func (b *body) variantFor(shape []byte) *variant {
	v, err := b.build(tmpl.Replay(shape), limit.RenderTime)
	if errors.Is(err, limit.ErrTooSlow) {
		// The machine may have been suspended. Try again, since the error would fail everyone who shares this variant.
		v, err = b.build(tmpl.Replay(shape), limit.RenderTime)
	}
	if err != nil {
		return &variant{err: err}
	}
	return v
}

func (b *body) build(choices tmpl.Choices, timeout time.Duration) (v *variant, err error) {
	defer limit.Recover(&err)
	source := b.program.Unroll(choices, markup.IsHardBreak)
	if len(source.Text) > largeBodyBytes {
		parsingLargeBody.Lock()
		defer parsingLargeBody.Unlock()
	}
	meter := &limit.Meter{Deadline: time.Now().Add(timeout)}
	var parts markup.Parts
	if b.isDocument {
		parts, err = markup.Document(source.Text, meter)
	} else {
		parts, err = markup.Markdown(source.Text, source.HardBreaks, meter)
	}
	if err != nil {
		return nil, markup.Locate(err, b.program.Source())
	}
	limit.CheckSize(len(parts.Text) + len(parts.HTML))
	return newVariant(parts, source.Outputs), nil
}

func newVariant(parts markup.Parts, outputs []*tmpl.Expression) *variant {
	inUse := func(slot int) bool { return slot < len(outputs) && outputs[slot] != nil }
	v := &variant{text: stencil.Cut(parts.Text, inUse), html: stencil.Cut(parts.HTML, inUse), ownColors: parts.OwnColors}
	v.rightToLeft = markup.IsRightToLeft(v.text.Text())
	for slot, role := range v.html.Slots() {
		if role == stencil.LinkStart {
			v.links = append(v.links, linkStart{slot, outputs[slot]})
		}
	}
	for slot := range v.text.Slots() {
		v.ownUnsubscribe = v.ownUnsubscribe || isUnsubscribeURL(outputs[slot])
	}
	return v
}

func (v *variant) size() int {
	const overhead, perLink = 256, 16
	return overhead + v.text.Size() + v.html.Size() + perLink*len(v.links)
}

func isUnsubscribeURL(output *tmpl.Expression) bool {
	field := output.Field()
	return field != nil && field[0] == "unsubscribe_url"
}

// checkLinks refuses a value that starts a link unless it is an http:// or https:// address.
func (v *variant) checkLinks(values []string, frame *Frame) error {
	for _, start := range v.links {
		url := strings.TrimSpace(values[start.slot])
		switch {
		case link.IsWeb(url):
		// Required mail has no unsubscribe link. A design that shows one gets a dead link, which is better than no mail.
		case isUnsubscribeURL(start.expression) && url == frame.UnsubscribeURL:
		case url == "":
			return fmt.Errorf("%s is a link, but is empty for this recipient; put the link inside an {{if}}", start.expression.Source)
		default:
			return fmt.Errorf("%s is a link, but its value is not an http:// or https:// address", start.expression.Source)
		}
	}
	return nil
}

// maxCachedBytes holds some 1,300 variants of a 2 KB body.
const maxCachedBytes = 8 << 20

// variantCache keeps the variants that a template's recipients have needed.
type variantCache struct {
	mutex sync.RWMutex
	kept  map[variantKey]*variant
	bytes atomic.Int64
}

type variantKey struct {
	body  *body
	shape string
}

func newVariantCache() *variantCache { return &variantCache{kept: map[variantKey]*variant{}} }

func (c *variantCache) get(b *body, shape []byte) *variant {
	c.mutex.RLock()
	v := c.kept[variantKey{b, string(shape)}]
	c.mutex.RUnlock()
	if v != nil {
		return v
	}

	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := variantKey{b, string(shape)}
	if c.kept[key] == nil {
		c.keep(key, b.variantFor(shape))
	}
	return c.kept[key]
}

// keep stores a variant, and drops others at random to make room. Dropping the oldest would miss every time
// when recipients cycle through slightly more variants than fit.
func (c *variantCache) keep(key variantKey, v *variant) {
	c.bytes.Add(int64(len(key.shape) + v.size()))
	for other, dropped := range c.kept {
		if c.bytes.Load() <= maxCachedBytes {
			break
		}
		c.bytes.Add(-int64(len(other.shape) + dropped.size()))
		delete(c.kept, other)
	}
	c.kept[key] = v
}
