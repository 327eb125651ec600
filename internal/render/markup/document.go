package markup

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/link"
	"notifyctl/internal/render/stencil"
)

// Document converts a body that is a whole HTML document. Only a tag that holds a marker or a path
// in the application is written anew. The rest, with the comments that Outlook obeys, stays byte for byte.
func Document(source []byte, m *limit.Meter) (Parts, error) {
	var page strings.Builder
	if err := writeWithRoles(&page, string(source), m); err != nil {
		return Parts{}, err
	}
	document, err := parsePage(page.String())
	if err != nil {
		return Parts{}, err
	}
	return Parts{Text: plainText(document), HTML: page.String()}, nil
}

func parsePage(page string) (*html.Node, error) {
	checkTagCount(page)
	document, err := html.ParseWithOptions(strings.NewReader(page), html.ParseOptionEnableScripting(false))
	if err == nil {
		markHidden(document)
	}
	return document, err
}

func writeWithRoles(out *strings.Builder, page string, m *limit.Meter) error {
	tokenizer := html.NewTokenizer(strings.NewReader(page))
	// opened is the start tag just before this token. The content of some tags, such as <style>, is not HTML.
	var opened atom.Atom
	for {
		m.Tick()
		kind := tokenizer.Next()
		raw := string(tokenizer.Raw())
		token := tokenizer.Token()
		var err error
		isWholeComment := kind == html.CommentToken && strings.HasPrefix(raw, "<!--") && strings.Count(raw, "<!--") == 1
		switch {
		case isWholeComment && (stencil.HasMarker(raw) || isForOutlook(token)):
			out.WriteString("<!--")
			err = writeWithRoles(out, raw[len("<!--"):], m)
		case !stencil.HasMarker(raw) && !slices.ContainsFunc(token.Attr, isPathAttribute):
			out.WriteString(raw)
		case kind == html.TextToken:
			err = writeTextWithRoles(out, raw, opened)
		case kind == html.StartTagToken || kind == html.SelfClosingTagToken:
			err = writeTagWithRoles(out, raw, token)
		default:
			err = contentError{raw, "has a field where no value can stand"}
		}
		if err != nil || kind == html.ErrorToken {
			return err
		}
		opened = 0
		if kind == html.StartTagToken || kind == html.SelfClosingTagToken {
			opened = token.DataAtom
		}
		if opened == atom.Noscript {
			tokenizer.NextIsNotRawText()
		}
	}
}

// unfinishedMarkup matches what a value could complete to a tag or an entity.
var unfinishedMarkup = regexp.MustCompile(`(?:<[/!]?\w*|&#?\w*)` + stencil.MarkerPrefix)

func writeTextWithRoles(out *strings.Builder, text string, parent atom.Atom) error {
	switch parent {
	case atom.Script, atom.Iframe, atom.Noembed, atom.Noframes, atom.Plaintext, atom.Xmp:
		return contentError{"<" + parent.String(), "has a field where no value can stand"}
	case atom.Style:
		if strings.Contains(text, "<") {
			return contentError{"<style", "has a field beside a <, which a value could complete to a tag"}
		}
		out.WriteString(stencil.WithRole(text, stencil.Style))
		return nil
	case atom.Title, atom.Textarea, atom.Pre:
		text = stencil.WithRole(text, stencil.Verbatim)
	}
	text = bareURL.ReplaceAllStringFunc(text, func(found string) string {
		url := link.TrimPunctuation(found)
		return withURLRoles(url) + found[len(url):]
	})
	out.WriteString(unfinishedMarkup.ReplaceAllStringFunc(text, html.EscapeString))
	return nil
}

// isForOutlook reports whether a token is a conditional comment, whose HTML is shown by Outlook for Windows.
func isForOutlook(token html.Token) bool {
	return token.Type == html.CommentToken && strings.HasPrefix(token.Data, "[if") && !strings.Contains(token.Data, "<!--")
}

func isPathAttribute(a html.Attribute) bool {
	return isLinkAttribute(a) && link.IsPath(strings.TrimSpace(a.Val))
}

func writeTagWithRoles(out *strings.Builder, raw string, tag html.Token) (err error) {
	if stencil.HasMarker(tag.Data) || slices.ContainsFunc(tag.Attr, func(a html.Attribute) bool { return stencil.HasMarker(a.Key) }) {
		return contentError{raw, "has a field where no value can stand"}
	}
	for i, a := range tag.Attr {
		if !stencil.HasMarker(a.Val) && !isPathAttribute(a) {
			continue
		}
		if tag.Attr[i].Val, err = withAttributeRoles(a); err != nil {
			return err
		}
	}
	out.WriteString(tag.String())
	return nil
}

// TextOfPage returns the text part for a page of HTML.
func TextOfPage(page string) (text string, err error) {
	defer limit.Recover(&err)
	document, err := parsePage(page)
	if err != nil {
		return "", err
	}
	return LayOutTables(plainText(document)), nil
}
