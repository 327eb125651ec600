package markup

import (
	"regexp"
	"strings"

	"golang.org/x/net/html"

	"notifyctl/internal/render/link"
	"notifyctl/internal/render/stencil"
)

var (
	fieldAfterHost = regexp.MustCompile(`^(?i:https?)://[^/?#]*[\pL\pN\]]` + anyMarker + `(?:[/?#]|$)`)
	encodedField   = regexp.MustCompile(`(?i)%7B%7B.*%7D%7D`)
)

// CheckLinks refuses a link of a converted page that can only come out dead. It is for files that are being read.
// Converting lets such links pass, because an earlier release may have stored them.
func CheckLinks(page string) error {
	tokenizer := html.NewTokenizer(strings.NewReader(page))
	for tokenizer.Next() != html.ErrorToken {
		if err := checkLinksOf(tokenizer.Token()); err != nil {
			return err
		}
	}
	return nil
}

func checkLinksOf(token html.Token) error {
	var targets []string
	switch {
	case isForOutlook(token):
		return CheckLinks(token.Data)
	case token.Type == html.TextToken && stencil.HasMarker(token.Data):
		for _, url := range bareURL.FindAllString(token.Data, -1) {
			targets = append(targets, withScheme(link.TrimPunctuation(url)))
		}
	}
	for _, a := range token.Attr {
		if isLinkAttribute(a) {
			targets = append(targets, strings.TrimSpace(a.Val))
		}
	}
	for _, target := range targets {
		if err := checkLink(target); err != nil {
			return err
		}
	}
	return nil
}

func checkLink(target string) error {
	switch field := encodedField.FindString(target); {
	case field != "":
		return contentError{field, "is a field that an editor has percent-encoded, so it would never be filled in; write it as in {{.id}}"}
	case fieldAfterHost.MatchString(target) && !strings.HasPrefix(target, stencil.Origin):
		return contentError{target, "has a field straight after its host, where a slash would be encoded; " +
			"write {{.app_url}}{{.data.path}} for a path in your application, pass the whole address, or put a slash before the field"}
	case target == "" || target[0] == '#' || stencil.LeadingMarker(target) != "" || urlScheme.MatchString(target):
		return nil
	}
	return relativeLinkError(target)
}
