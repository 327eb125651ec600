// Package segment reads the conditions of `where`. They become data, which notify._audience evaluates.
package segment

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const maxConditions, maxBytes = 32, 64 << 10

// Condition is one test of an attribute. Batches store it, so its JSON is a stored format.
type Condition struct {
	Attribute string `json:"attribute"`
	// Test is has, lacks, in, notin, <, <=, > or >=.
	Test string `json:"test"`
	// Values are in lower case. A comparison such as < has one: a number or a date.
	Values []string `json:"values,omitempty"`
	// Capitals and Smalls pair up the values' letters outside ASCII, whose case not every database knows.
	Capitals string `json:"capitals,omitempty"`
	Smalls   string `json:"smalls,omitempty"`
}

var (
	attributeToken = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*`)
	testToken      = regexp.MustCompile(`^(?i)(==?|!=|<>|<=|>=|<|>|(not\s*)?in\b)`)
	quotedToken    = regexp.MustCompile(`^("[^"]*"|'[^']*')`)
	// A bare value holds no operator, so that "a=1 and b=2" is an error and not a value that nobody has.
	bareToken   = regexp.MustCompile(`^[^"'=<>,|][^=<>,|]*`)
	listedToken = regexp.MustCompile(`^[^"'=<>,()][^=<>,()]*`)
	number      = regexp.MustCompile(`^-?\d{1,30}(\.\d{1,30})?$`)
)

// Parse reads conditions that must all hold. Its error names the place.
func Parse(texts []string) (conditions []Condition, err error) {
	if len(texts) > maxConditions || len(strings.Join(texts, "")) > maxBytes {
		return nil, fmt.Errorf("where: the limit is %d conditions and 64 KiB; use a group for a long list", maxConditions)
	}
	for _, text := range texts {
		text = norm.NFC.String(text)
		s := scanner{rest: text}
		condition, expected := s.condition()
		if expected == "" && s.skipSpace() != "" {
			expected = "the end; give each condition on its own, list alternatives as `in (a, b)`, and quote a value that holds a sign"
		}
		if expected != "" {
			return nil, fmt.Errorf("where %.80q: at column %d, expected %s",
				text, utf8.RuneCountInString(text)-utf8.RuneCountInString(s.rest)+1, expected)
		}
		conditions = append(conditions, condition.folded())
	}
	return conditions, nil
}

type scanner struct{ rest string }

func (s *scanner) skipSpace() string {
	s.rest = strings.TrimLeftFunc(s.rest, unicode.IsSpace)
	return s.rest
}

func (s *scanner) take(token *regexp.Regexp) string {
	found := token.FindString(s.skipSpace())
	s.rest = s.rest[len(found):]
	return found
}

func (s *scanner) accept(sign string) (found bool) {
	s.rest, found = strings.CutPrefix(s.skipSpace(), sign)
	return found
}

func (s *scanner) value(bare *regexp.Regexp) string {
	if quoted := s.take(quotedToken); quoted != "" {
		return quoted[1 : len(quoted)-1]
	}
	return strings.TrimSpace(s.take(bare))
}

// condition reads one condition. If the text is none, it returns what it expected at the place where it stopped.
func (s *scanner) condition() (c Condition, expected string) {
	negated := s.accept("!")
	c.Attribute = s.take(attributeToken)
	if c.Attribute == "" {
		return c, "an attribute's name"
	} else if negated {
		return Condition{Attribute: c.Attribute, Test: "lacks"}, ""
	} else if s.skipSpace() == "" {
		return Condition{Attribute: c.Attribute, Test: "has"}, ""
	}
	c.Test = strings.ToLower(strings.Join(strings.Fields(s.take(testToken)), ""))
	switch c.Test {
	case "":
		return c, "=, !=, <, <=, >, >=, in or notin"
	case "in", "notin":
		c.Values, expected = s.list()
		return c, expected
	}
	start := s.skipSpace()
	c.Values = []string{s.value(bareToken)}
	_, notDate := time.Parse(time.DateOnly, c.Values[0])
	switch {
	// Empty quotes are a value, with which country!="" finds everyone who has any.
	case s.rest == start:
		return c, fmt.Sprintf("a value; `!%s` selects those who have none", c.Attribute)
	case c.Test == "=" || c.Test == "==":
		c.Test = "in"
	case c.Test == "!=" || c.Test == "<>":
		c.Test = "notin"
	case notDate != nil && !number.MatchString(c.Values[0]):
		s.rest, expected = start, "a number, or a date such as 2027-07-01"
	}
	return c, expected
}

func (s *scanner) list() (values []string, expected string) {
	if !s.accept("(") {
		return nil, "a list such as (Berlin, Potsdam)"
	}
	for more := true; more; more = s.accept(",") {
		value := s.value(listedToken)
		if value == "" {
			return nil, "a value"
		}
		values = append(values, value)
	}
	if !s.accept(")") {
		return nil, "a comma or a closing bracket"
	}
	return values, ""
}

func (c Condition) folded() Condition {
	for i, value := range c.Values {
		c.Values[i] = strings.Map(func(letter rune) rune {
			small := unicode.ToLower(unicode.ToUpper(letter))
			for other := unicode.SimpleFold(small); letter >= utf8.RuneSelf && other != small; other = unicode.SimpleFold(other) {
				c.pair(other, small)
			}
			c.pair(letter, small)
			return small
		}, value)
	}
	return c
}

func (c *Condition) pair(capital, small rune) {
	if capital >= utf8.RuneSelf && capital != small && !strings.ContainsRune(c.Capitals, capital) {
		c.Capitals, c.Smalls = c.Capitals+string(capital), c.Smalls+string(small)
	}
}
