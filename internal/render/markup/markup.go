// Package markup turns a body in Markdown or HTML into the text part and the HTML part of a mail.
//
// The body holds markers in place of values (see package stencil). This package gives each marker the role
// of the place where it stands, and refuses a body that has one where a value would not stay text.
package markup

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"notifyctl/internal/render/stencil"
)

// Parts are the two forms of a body, with markers in them.
type Parts struct {
	Text, HTML string
	// OwnColors is set if the author chose colours, which a dark background could make unreadable.
	OwnColors bool
}

// IsRightToLeft reports whether most of the first letters are in such a script. The very first does not decide,
// since a text in Arabic may well start with a Latin name.
func IsRightToLeft(text string) bool {
	const sample = 60
	letters, rightToLeft := 0, 0
	for word := range strings.FieldsSeq(text) {
		if letters >= sample {
			break
		}
		if strings.Contains(word, "://") {
			continue
		}
		for _, r := range word {
			if unicode.IsLetter(r) {
				letters++
			}
			if r > unicode.MaxLatin1 && unicode.In(r, unicode.Arabic, unicode.Hebrew, unicode.Syriac, unicode.Thaana, unicode.Nko) {
				rightToLeft++
			}
		}
	}
	return 2*rightToLeft > letters
}

// contentError refuses a piece of the converted body. Line numbers are lost by then, so it quotes the piece.
type contentError struct{ excerpt, reason string }

func (e contentError) Error() string {
	return fmt.Sprintf("%.80q %s", stencil.ReplaceMarkers(e.excerpt, "{{…}}"), e.reason)
}

// Locate adds to an error of [Markdown] or [Document] the line of the body's source that caused it, if that can be found.
func Locate(err error, source string) error {
	if refusal, ok := errors.AsType[contentError](err); ok && refusal.excerpt != "" {
		opening := fmt.Sprintf("%.200s", refusal.excerpt)
		pattern, compileErr := regexp.Compile(stencil.ReplaceMarkers(regexp.QuoteMeta(opening), `\{\{.*?\}\}`))
		if compileErr == nil {
			if match := pattern.FindStringIndex(source); match != nil {
				return fmt.Errorf("body line %d: %w", 1+strings.Count(source[:match[0]], "\n"), err)
			}
		}
	}
	return fmt.Errorf("body: %w", err)
}

func element(tag atom.Atom, attributes ...html.Attribute) *html.Node {
	return &html.Node{Type: html.ElementNode, DataAtom: tag, Data: tag.String(), Attr: attributes}
}

func attribute(node *html.Node, key string) string {
	for _, a := range node.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

func setDefault(node *html.Node, key, value string) {
	if attribute(node, key) == "" {
		node.Attr = append(node.Attr, html.Attribute{Key: key, Val: value})
	}
}

func rawText(parent *html.Node) string {
	var out strings.Builder
	for node := range parent.Descendants() {
		if node.Type == html.TextNode {
			out.WriteString(node.Data)
		} else if node.DataAtom == atom.Br {
			out.WriteByte('\n')
		}
	}
	return out.String()
}

// HasPrefixFold is strings.HasPrefix without regard to case.
func HasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}
