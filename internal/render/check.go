package render

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/link"
	"notifyctl/internal/render/markup"
	"notifyctl/internal/render/tmpl"
)

// CompileChecked also renders every branch in every language, so that mistakes reach the author and not the drain.
func CompileChecked(source Source) (*Template, error) {
	t, err := Compile(source)
	if err != nil {
		return nil, err
	}
	return t, t.check(time.Now().Add(limit.CheckTime))
}

func (t *Template) check(deadline time.Time) error {
	for _, e := range t.editions() {
		err := e.check(deadline)
		if err != nil && e == t.original {
			return err
		}
		if err == nil && e != t.original {
			err = e.checkNeedsOnly(t.original)
		}
		if err != nil {
			return fmt.Errorf("translation %s: %w", e.locale, err)
		}
	}
	return nil
}

func (e *edition) check(deadline time.Time) error {
	start, output := e.url.Start()
	if output != nil && slices.Equal(output.Field(), []string{AppURLField}) {
		start = output.Source
	}
	if start != "" && !link.IsPath(start) {
		return fmt.Errorf("unsafe url %.80q: expected a path with one leading slash, such as /invoices/42", start)
	}
	if err := e.checkReplyTo(); err != nil {
		return err
	}
	if err := checkForeignFields("subject", e.subject.AllText()); err != nil {
		return err
	}
	if err := checkForeignFields("body", e.body.program.AllText()); err != nil {
		return err
	}
	return e.body.eachVariant(deadline, markup.CheckLinks, func(*variant) {})
}

// checkNeedsOnly refuses a translation that needs a field which the original does not. Calls are checked against the original alone.
func (e *edition) checkNeedsOnly(original *edition) error {
	known := map[string]bool{}
	for _, name := range slices.Concat(contactColumns, MessageFields, DigestFields) {
		known[name] = true
	}
	for _, use := range original.uses() {
		if !use.Optional || use.Path[0] != "data" {
			known[Need{Path: use.Path}.String()] = true
		}
	}
	for _, use := range e.uses() {
		if name := (Need{Path: use.Path}).String(); !use.Optional && !known[name] {
			return fmt.Errorf("it needs .%s, which the original does not; use it there too, or put it inside an {{if}} or {{or}}", name)
		}
	}
	return nil
}

// eachVariant builds enough variants to cover every branch.
func (b *body) eachVariant(deadline time.Time, check func(page string) error, found func(*variant)) error {
	return b.program.EachBranch(func(choices tmpl.Choices) error {
		v, err := b.build(choices, time.Until(deadline), check)
		if err == nil {
			found(v)
		} else if errors.Is(err, limit.ErrTooSlow) {
			return fmt.Errorf("body: %w", err)
		}
		return err
	})
}

// foreignField matches code, which is skipped, or else the field of another tool: *|NAME|*, %%name%%,
// %NAME%, %recipient.name%, {$name} or {% tag %}.
var foreignField = regexp.MustCompile("(?s:```.*?```)|`[^`]*`|(?m:^(?:    |\t)[^<\n]*$)|" +
	`(\*\|[\w:]+\|\*|%%\w+%%|\B%(?:[A-Z_]{4,}|recipient\.\w+)%\B|\{\$\w+\}|\{%-? *\w[^{}\n]*%\})`)

// checkForeignFields refuses what would reach every recipient as "Hello *|FNAME|*".
func checkForeignFields(part, text string) error {
	if !strings.ContainsAny(text, "|%$") {
		return nil
	}
	for _, match := range foreignField.FindAllStringSubmatch(text, -1) {
		if match[1] != "" {
			return fmt.Errorf("%s: %.60s is another tool's field; write ours, such as {{.first_name}} or {{.unsubscribe_url}}, "+
				"or {{%.60[2]q}} to show it as it is", part, match[1])
		}
	}
	return nil
}

// SafeValueBytes returns a size up to which no value of these contact fields can keep a mail from
// being rendered. It is 0 if any value could, as one that starts a link can.
func (t *Template) SafeValueBytes(fields []string) int {
	// A quote grows sixfold in HTML, and the frame and the tags of formatted values have a bound.
	const growth, frameBytes = 6, 64<<10 + limit.MaxUntrustedBytes
	safe := limit.MaxMailBytes
	deadline := time.Now().Add(limit.CheckTime)
	for _, e := range t.editions() {
		fieldUses := e.uses()
		uses := 1 + len(fieldUses)
		atRisk := !e.url.IsConstant() || slices.ContainsFunc(fieldUses, func(use tmpl.Use) bool { return use.IsList })
		// One recipient may take all the branches, so their sizes add up.
		least, all := 0, 0
		err := e.body.eachVariant(deadline, nil, func(v *variant) {
			if least == 0 {
				least, all = v.size(), v.size()
			}
			all += max(0, v.size()-least)
			gaps := 0
			for range v.html.Slots() {
				gaps++
			}
			uses = max(uses, gaps)
			atRisk = atRisk || slices.ContainsFunc(v.links, func(part linkPart) bool {
				return part.form() != PartForm && !e.isOwnLink(part.expression, fields)
			})
		})
		if err != nil || atRisk {
			return 0
		}
		safe = min(safe, max(0, limit.MaxMailBytes-frameBytes-all)/(2*growth*uses))
	}
	return safe
}

// isOwnLink reports whether an output is a link that we make, and so is right for every recipient.
func (e *edition) isOwnLink(output *tmpl.Expression, fields []string) bool {
	field := output.Field()
	if len(field) != 1 || slices.Contains(fields, field[0]) {
		return false
	}
	return isUnsubscribeURL(output) || field[0] == "url" && !e.url.IsEmpty()
}
