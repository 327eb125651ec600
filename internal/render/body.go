package render

import (
	"errors"
	"fmt"
	"slices"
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
	// program includes the layout, and ownSource does not.
	program   tmpl.Program
	ownSource string
	// wrapsMarkdown is set for a document that is an HTML layout around a Markdown body.
	isDocument, wrapsMarkdown bool
	mentionsUnsubscribe       bool
	// variants is shared by all of a template's languages.
	variants *variantCache
}

// variant is the body converted for one choice of branches. It lacks only the values.
type variant struct {
	text, html stencil.Stencil
	// links are the outputs that stand in a link.
	links       []linkPart
	needsAppURL bool
	rightToLeft bool
	// ownColors is set if the author chose colours, which a dark background could make unreadable.
	ownColors bool
	// err is why there is no such variant.
	err error
}

type linkPart struct {
	slot       int
	role       stencil.Role
	expression *tmpl.Expression
}

// form is what the value must be like.
func (p linkPart) form() Form {
	switch p.role {
	case stencil.LinkStart:
		return LinkForm
	case stencil.Path:
		return PathForm
	default:
		return PartForm
	}
}

// prepare returns the variant for a recipient, and the values for its slots.
func (b *body) prepare(s *tmpl.Scope, frame *Frame) (*variant, stencil.Filling, error) {
	trace := b.program.Trace(s)
	v := b.variants.get(b, trace.Shape)
	if v.err != nil {
		return nil, stencil.Filling{}, v.err
	}
	return v, stencil.Filling{Values: trace.Values, HTML: trace.HTML, AppURL: frame.AppURL}, v.checkLinks(trace.Values, frame)
}

func (b *body) variantFor(shape []byte) *variant {
	v, err := b.build(tmpl.Replay(shape), limit.RenderTime, nil)
	if errors.Is(err, limit.ErrTooSlow) {
		// The machine may have been suspended. Try again, since the error would fail everyone who shares this variant.
		v, err = b.build(tmpl.Replay(shape), limit.RenderTime, nil)
	}
	if err != nil {
		return &variant{err: err}
	}
	return v
}

var notation = tmpl.Notation{Marker: marker, IsHardBreak: markup.IsHardBreak}

func marker(slot int, output *tmpl.Expression) string {
	switch {
	case slices.Equal(output.Field(), []string{AppURLField}):
		return stencil.Origin
	case output.MakesHTML():
		return stencil.WithRole(stencil.Marker(slot), stencil.Formatted)
	}
	return stencil.Marker(slot)
}

// build makes a variant. check, which may be nil, can refuse its HTML.
func (b *body) build(choices tmpl.Choices, timeout time.Duration, check func(page string) error) (v *variant, err error) {
	defer limit.Recover(&err)
	source := b.program.Unroll(choices, notation)
	if len(source.Text) > largeBodyBytes {
		parsingLargeBody.Lock()
		defer parsingLargeBody.Unlock()
	}
	meter := &limit.Meter{Deadline: time.Now().Add(timeout)}
	var parts markup.Parts
	switch {
	case b.wrapsMarkdown:
		parts, err = markdownInDocument(source, meter)
	case b.isDocument:
		parts, err = markup.Document(source.Text, meter)
	default:
		parts, err = markup.Markdown(source.Text, source.HardBreaks, meter)
	}
	if err == nil && check != nil {
		err = check(parts.HTML)
	}
	if err != nil {
		return nil, markup.Locate(err, b.ownSource)
	}
	limit.CheckSize(len(parts.Text) + len(parts.HTML))
	return newVariant(parts, source.Outputs), nil
}

func newVariant(parts markup.Parts, outputs []*tmpl.Expression) *variant {
	inUse := func(slot int) bool { return slot < len(outputs) && outputs[slot] != nil }
	v := &variant{text: stencil.Cut(parts.Text, inUse), html: stencil.Cut(parts.HTML, inUse), ownColors: parts.OwnColors}
	v.rightToLeft = markup.IsRightToLeft(v.text.Text())
	v.needsAppURL = strings.Contains(parts.HTML, stencil.Origin)
	for slot, role := range v.html.Slots() {
		if role.IsInLink() {
			v.links = append(v.links, linkPart{slot, role, outputs[slot]})
		}
	}
	return v
}

func (v *variant) size() int {
	const overhead, perLink = 256, 24
	return overhead + v.text.Size() + v.html.Size() + perLink*len(v.links)
}

func isUnsubscribeURL(output *tmpl.Expression) bool {
	field := output.Field()
	return field != nil && field[0] == "unsubscribe_url"
}

// checkLinks refuses a value that would make a link lead nowhere, or somewhere else than the author meant.
func (v *variant) checkLinks(values []string, frame *Frame) error {
	needsAppURL := v.needsAppURL
	for _, part := range v.links {
		url := strings.TrimSpace(values[part.slot])
		switch form := part.form(); {
		case form == PartForm:
		case link.IsPath(url):
			needsAppURL = true
		case form == PathForm:
			return fmt.Errorf("%s follows {{.app_url}}, but its value does not start with one slash", part.expression.Source)
		case link.IsWeb(url):
		// Required mail has no unsubscribe link. A design that shows one gets a dead link, which is better than no mail.
		case isUnsubscribeURL(part.expression) && url == frame.UnsubscribeURL:
		case url == "":
			return fmt.Errorf("%s is a link, but is empty for this recipient; put the link inside an {{if}}", part.expression.Source)
		default:
			return fmt.Errorf("%s is a link, but its value is not an http:// or https:// address, nor a path with one leading slash",
				part.expression.Source)
		}
	}
	if needsAppURL && frame.AppURL == "" {
		return ErrNoAppURL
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
