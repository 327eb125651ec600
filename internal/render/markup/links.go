package markup

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"notifyctl/internal/render/link"
	"notifyctl/internal/render/stencil"
)

// urlTail is wider than goldmark's own, which ends a URL at the first accent
// and knows no host without a dot. A field past that point would go unencoded.
const urlTail = `[\pL\pN\[][-\pL\pN\pM._~:/?#@!$&'()*+,;=%\[\]|^{}]*`

var (
	leadingWebURL = regexp.MustCompile(`^https?://` + urlTail)
	leadingWWW    = regexp.MustCompile(`^www\.` + urlTail)
	bareURL       = regexp.MustCompile(`(?i)(?:https?://|ftp://|\bwww\.|\bmailto:)` + urlTail)
	bareAddress   = regexp.MustCompile(`^[^/@]+@[^/@]+$`)
	urlScheme     = regexp.MustCompile(`^([a-zA-Z][-+.a-zA-Z0-9]*):`)
)

// surroundings says which elements a text is inside.
type surroundings struct{ inLink, inCode, inPre bool }

// assignRoles gives each marker below parent its role. On the way it checks
// links, makes links of bare URLs and drops the author's comments.
func assignRoles(parent *html.Node, within surroundings) error {
	within.inLink = within.inLink || parent.DataAtom == atom.A
	within.inCode = within.inCode || parent.DataAtom == atom.Code
	within.inPre = within.inPre || parent.DataAtom == atom.Pre
	for _, node := range slices.Collect(parent.ChildNodes()) {
		switch node.Type {
		case html.TextNode:
			assignTextRoles(node, within)
		case html.ElementNode:
			if err := assignAttributeRoles(node); err != nil {
				return err
			}
			if err := assignRoles(node, within); err != nil {
				return err
			}
		default:
			parent.RemoveChild(node)
		}
	}
	return nil
}

func assignTextRoles(node *html.Node, within surroundings) {
	text := node.Data
	if within.inPre {
		text = stencil.WithRole(text, stencil.Verbatim)
	} else if within.inLink || within.inCode {
		// A formatted value could bring links and blocks of its own.
		text = stencil.WithRole(text, stencil.Text)
	}
	// The pattern is slow, and most text has no URL.
	if !strings.Contains(text, ":") && !strings.Contains(strings.ToLower(text), "www.") {
		node.Data = text
		return
	}
	done := 0
	for _, match := range bareURL.FindAllStringIndex(text, -1) {
		target := withURLRoles(link.TrimPunctuation(text[match[0]:match[1]]))
		node.Parent.InsertBefore(&html.Node{Type: html.TextNode, Data: text[done:match[0]]}, node)
		done = match[0] + len(target)

		shown := &html.Node{Type: html.TextNode, Data: target}
		if within == (surroundings{}) {
			anchor := element(atom.A, html.Attribute{Key: "href", Val: withScheme(target)})
			anchor.AppendChild(shown)
			shown = anchor
		}
		node.Parent.InsertBefore(shown, node)
	}
	node.Data = text[done:]
}

// withScheme completes a bare address that starts with www.
func withScheme(url string) string {
	if HasPrefixFold(url, "www.") {
		return "http://" + url
	}
	return url
}

func assignAttributeRoles(node *html.Node) (err error) {
	for i, a := range node.Attr {
		if node.Attr[i].Val, err = withAttributeRoles(a); err != nil {
			return err
		}
	}
	return nil
}

// textAttributes are those in which any text is harmless.
var textAttributes = strings.Fields("align alt bgcolor class color dir height id lang name title width")

func isLinkAttribute(a html.Attribute) bool {
	return a.Key == "href" || a.Key == "src" || a.Key == "background"
}

func withAttributeRoles(a html.Attribute) (string, error) {
	switch {
	case isLinkAttribute(a):
		return destination(strings.TrimSpace(a.Val))
	case !stencil.HasMarker(a.Val):
		return a.Val, nil
	case a.Key == "style":
		return stencil.WithRole(a.Val, stencil.Style), nil
	case slices.Contains(textAttributes, a.Key) || strings.HasPrefix(a.Key, "aria-") || strings.HasPrefix(a.Key, "data-"):
		return stencil.WithRole(a.Val, stencil.Verbatim), nil
	}
	return "", contentError{a.Val, "puts a field in the " + a.Key + " attribute, where a value would not stay text"}
}

// destination checks where a link or image points. Either the author's text fixes the scheme or starts a path
// in the application, or the link starts with a value, which is checked for each recipient.
func destination(target string) (string, error) {
	if first := stencil.LeadingMarker(target); first != "" {
		return stencil.WithRole(first, stencil.LinkStart) + withURLRoles(link.Encode(target[len(first):])), nil
	}
	if strings.HasPrefix(target, "#") {
		return withURLRoles(link.Encode(target)), nil
	}
	if link.IsPath(target) {
		target = stencil.Origin + target
	}
	scheme := urlScheme.FindStringSubmatch(target)
	if scheme == nil || stencil.HasMarker(scheme[1]) {
		return "", relativeLinkError(target)
	}
	if slices.Contains([]string{"javascript", "vbscript", "data", "file"}, strings.ToLower(scheme[1])) {
		return "", contentError{scheme[0], "links do not work in a mail; use an https:// address"}
	}
	return withURLRoles(link.Encode(target)), nil
}

func relativeLinkError(target string) error {
	if bareAddress.MatchString(target) {
		return contentError{target, "is an e-mail address; start the link with mailto:"}
	}
	return contentError{target, "is not a full address, so it leads nowhere from a mail; " +
		"start the link with https://, with one slash for a path in your application, or with cid: for an attached image"}
}

const anyMarker = stencil.MarkerPrefix + `[0-9]+[a-z]`

// wholeParts find a marker that is a whole part of a URL, and so keeps that part's punctuation.
var wholeParts = map[stencil.Role]*regexp.Regexp{
	stencil.Host:  regexp.MustCompile(`^[a-zA-Z]+://(` + anyMarker + `)(?:[/?#]|$)`),
	stencil.Path:  regexp.MustCompile(`^` + stencil.Origin + `(` + anyMarker + `)`),
	stencil.Query: regexp.MustCompile(`^[^?#]*\?(` + anyMarker + `)(?:#|$)`),
}

func withURLRoles(target string) string {
	if !stencil.HasMarker(target) {
		return target
	}
	if HasPrefixFold(target, "mailto:") {
		mailbox, _, _ := strings.Cut(target, "?")
		return stencil.WithRole(mailbox, stencil.Mailbox) + stencil.WithRole(target[len(mailbox):], stencil.URLPart)
	}
	target = stencil.WithRole(target, stencil.URLPart)
	for role, pattern := range wholeParts {
		if at := pattern.FindStringSubmatchIndex(target); at != nil {
			target = target[:at[2]] + stencil.WithRole(target[at[2]:at[3]], role) + target[at[3]:]
		}
	}
	return target
}
