package markup

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

var (
	hidingStyle = regexp.MustCompile(`(?i)(?:^|[;\s])display\s*:\s*none`)
	// conditionalCSS matches comments, and rules such as @media, which hold only for some readers.
	conditionalCSS = regexp.MustCompile(`(?s)/\*.*?\*/|@[^{;]*(?:;|\{(?:[^{}]*\{[^{}]*\})*[^{}]*\})`)
)

// isHidden reports whether a node is not displayed, like the preview line that applications put at the top of a mail.
func isHidden(node *html.Node) bool {
	return slices.ContainsFunc(node.Attr, func(a html.Attribute) bool {
		return a.Key == "hidden" || a.Key == "style" && hides(a.Val)
	})
}

func hides(style string) bool {
	return strings.Contains(style, "none") && hidingStyle.MatchString(style)
}

// markHidden gives the attribute hidden to the elements that the page's style sheets hide by a class or an id.
func markHidden(document *html.Node) {
	selectors := map[string]bool{}
	for node := range document.Descendants() {
		if node.DataAtom == atom.Style {
			addHidingSelectors(selectors, rawText(node))
		}
	}
	if len(selectors) == 0 {
		return
	}
	for node := range document.Descendants() {
		names := []string{"#" + attribute(node, "id")}
		for class := range strings.FieldsSeq(attribute(node, "class")) {
			names = append(names, "."+class)
		}
		if slices.ContainsFunc(names, func(name string) bool { return selectors[name] || selectors[node.Data+name] }) {
			setDefault(node, "hidden", "hidden")
		}
	}
}

func addHidingSelectors(selectors map[string]bool, sheet string) {
	// The patterns are slow, and most sheets hide nothing.
	if !hides(strings.ReplaceAll(sheet, "{", " ")) {
		return
	}
	for rule := range strings.SplitSeq(conditionalCSS.ReplaceAllString(sheet, ""), "}") {
		if names, style, _ := strings.Cut(rule, "{"); hides(style) {
			for name := range strings.SplitSeq(names, ",") {
				selectors[strings.TrimSpace(name)] = true
			}
		}
	}
}
