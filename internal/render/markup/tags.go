package markup

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"notifyctl/internal/render/limit"
)

// The HTML that mail clients show, and in which a value can be kept as text.
var (
	allowedTags = strings.Fields(`a abbr b big blockquote br caption center cite code col colgroup dd del div dl dt em
		figcaption figure font h1 h2 h3 h4 h5 h6 hr i img ins kbd li mark ol p pre q s samp small span strike strong
		sub sup table tbody td tfoot th thead tr tt u ul`)
	allowedAttributes = strings.Fields(`align alt bgcolor border cellpadding cellspacing class color colspan dir face
		height href id lang name rel role rowspan scope size span src start style target title type valign width`)
)

// checkTags refuses HTML that a parser or a mail client would drop without a
// word, such as the <your name> of a half-filled form letter.
func checkTags(page string) error {
	tokenizer := html.NewTokenizer(strings.NewReader(page))
	for {
		kind := tokenizer.Next()
		raw := string(tokenizer.Raw())
		switch token := tokenizer.Token(); {
		case kind == html.ErrorToken && raw == "":
			return nil
		case kind == html.TextToken:
		case kind == html.CommentToken && strings.HasPrefix(raw, "<!--") && strings.HasSuffix(raw, "-->"):
		case kind == html.ErrorToken || kind == html.CommentToken || !isAllowed(token):
			opening, _, _ := strings.Cut(raw, "\n")
			return contentError{opening, `is not HTML that a mail can hold; remove it, or write \< to show it as text`}
		}
	}
}

func isAllowed(tag html.Token) bool {
	return slices.Contains(allowedTags, tag.Data) && !slices.ContainsFunc(tag.Attr, func(a html.Attribute) bool {
		return !slices.Contains(allowedAttributes, a.Key) && !isAnnotation(a.Key)
	})
}

// isAnnotation reports whether an attribute only describes its element, for a screen reader or a tool.
func isAnnotation(key string) bool {
	return strings.HasPrefix(key, "aria-") || strings.HasPrefix(key, "data-") || strings.Contains(key, ":")
}

// checkTagCount refuses a page whose tree would be too large. A parser opens each unclosed <b> again
// in every later paragraph, so that a few thousand tags can make millions of elements.
func checkTagCount(page string) {
	if tags := strings.Count(page, "<"); tags*tags < 4*limit.MaxElements {
		return
	}
	var m limit.Meter
	unclosed := map[atom.Atom]int{}
	reopened := 0
	tokenizer := html.NewTokenizer(strings.NewReader(page))
	for kind := tokenizer.Next(); kind != html.ErrorToken; kind = tokenizer.Next() {
		name, _ := tokenizer.TagName()
		tag := atom.Lookup(name)
		switch {
		case kind == html.EndTagToken && unclosed[tag] > 0:
			unclosed[tag]--
			reopened--
		case kind == html.EndTagToken || kind == html.TextToken:
		case isFormatting(tag):
			m.Count(1)
			unclosed[tag]++
			reopened++
		default:
			m.Count(1 + reopened)
		}
	}
}

func isFormatting(tag atom.Atom) bool {
	switch tag {
	case atom.B, atom.Big, atom.Code, atom.Em, atom.Font, atom.I, atom.Nobr, atom.S, atom.Small, atom.Strike, atom.Strong, atom.Tt, atom.U:
		return true
	default:
		return false
	}
}
