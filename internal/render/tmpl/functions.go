package tmpl

import (
	"math"
	"slices"

	"notifyctl/internal/i18n"
)

// function is a function of the template language.
type function struct {
	minArguments, maxArguments int
	// takes ends the error for a wrong number of arguments.
	takes string
	// onlyInCondition keeps the function out of outputs, where it would print "true".
	onlyInCondition bool
	// allowsMissing is set if a field may be missing when it is an argument. Otherwise the template needs that field.
	allowsMissing bool
	// needsTimeZone makes the template use the field [TimeZoneField].
	needsTimeZone bool
	// makesHTML is set if its value may be formatted.
	makesHTML bool
	// run gives the function's value, and holds its result as a condition. If one is nil, the other decides both.
	run   func(call) Value
	holds func(call) bool
}

// functions has every function of the language. A new one needs only an entry here.
var functions = map[string]*function{
	"or": {
		minArguments: 2, maxArguments: math.MaxInt, takes: `two values, as in or .plan "free"`, allowsMissing: true,
		run:   func(c call) Value { return c.firstFilled(true) },
		holds: func(c call) bool { return c.anyIs(true) },
	},
	"and": {
		minArguments: 2, maxArguments: math.MaxInt, takes: `two values, as in and .plan "free"`, onlyInCondition: true,
		run:   func(c call) Value { return c.firstFilled(false) },
		holds: func(c call) bool { return !c.anyIs(false) },
	},
	"not": {
		minArguments: 1, maxArguments: 1, takes: "one value, as in not .name", onlyInCondition: true,
		holds: func(c call) bool { return c.anyIs(false) },
	},
	"eq": {
		minArguments: 2, maxArguments: math.MaxInt, takes: `two values, as in eq .plan "free"`, onlyInCondition: true,
		holds: call.firstEqualsAnother,
	},
	"ne": {
		minArguments: 2, maxArguments: 2, takes: `two values, as in ne .plan "free"`, onlyInCondition: true,
		holds: func(c call) bool { return !c.firstEqualsAnother() },
	},
	"markdown": {
		minArguments: 1, maxArguments: 1, takes: "one value, as in markdown .data.comment", makesHTML: true,
		run: func(c call) (converted Value) {
			converted.text, converted.html = c.scope.Recipient.Markdown(c.text(c.argument(0)))
			return converted
		},
	},
	"date": {
		minArguments: 1, maxArguments: 1, takes: "one value, as in date .data.due", needsTimeZone: true,
		run: formatted(i18n.Formats.Date),
	},
	"datetime": {
		minArguments: 1, maxArguments: 1, takes: "one value, as in datetime .data.starts", needsTimeZone: true,
		run: formatted(i18n.Formats.DateTime),
	},
	"number": {
		minArguments: 1, maxArguments: 1, takes: "one value, as in number .data.points",
		run: formatted(i18n.Formats.Number),
	},
	"money": {
		minArguments: 2, maxArguments: 2, takes: `an amount and a currency, as in money .data.total "EUR"`,
		run: func(c call) Value {
			return Text(c.scope.Recipient.Formats().Money(c.text(c.argument(0)), c.text(c.argument(1))))
		},
	},
}

// TimeZoneField is the contact's attribute that dates go by. Only a template with dates uses it, so others need not freeze it.
const TimeZoneField = "time_zone"

// formatted makes a function that writes its one argument in the recipient's way.
func formatted(format func(i18n.Formats, string) string) func(call) Value {
	return func(c call) Value { return Text(format(c.scope.Recipient.Formats(), c.text(c.argument(0)))) }
}

// call is one call of a function. An argument is evaluated only when the function asks for it.
type call struct {
	scope     *Scope
	arguments []*Expression
	dot       Value
}

func (c call) argument(i int) Value { return c.scope.evaluate(c.arguments[i], c.dot) }

// text returns a value as text. It counts a step for each kilobyte, since a range may read a long value again and again.
func (c call) text(value Value) string {
	text := value.String()
	c.scope.spendSteps(1 + len(text)>>10)
	return text
}

// firstFilled returns the first argument that is filled, or the first that is not. If there is none, it returns the last.
func (c call) firstFilled(wanted bool) (value Value) {
	c.scope.spendSteps(len(c.arguments))
	for i := range c.arguments {
		if value = c.argument(i); value.isFilled() == wanted {
			break
		}
	}
	return value
}

// anyIs reports whether any argument, read as a condition, is true or is false.
func (c call) anyIs(truth bool) bool {
	c.scope.spendSteps(len(c.arguments))
	return slices.ContainsFunc(c.arguments, func(e *Expression) bool { return c.scope.holds(e, c.dot) == truth })
}

func (c call) firstEqualsAnother() bool {
	first := c.members(0)
	for i := 1; i < len(c.arguments); i++ {
		for _, other := range c.members(i) {
			c.scope.spendSteps(len(first) - 1)
			if slices.Contains(first, other) {
				return true
			}
		}
	}
	return false
}

// members returns the texts that an argument is compared by: a list's members, or else its own. An empty list is like no value.
func (c call) members(i int) []string {
	value := c.argument(i)
	list := value
	if value.typed {
		list = c.scope.structure(value)
	}
	items, isList := list.decoded.([]any)
	if !isList {
		return []string{c.text(value)}
	}
	texts := make([]string, max(1, len(items)))
	for i, item := range items {
		texts[i] = c.text(list.part(item))
	}
	return texts
}
