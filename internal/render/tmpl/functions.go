package tmpl

import (
	"math"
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
	run           func(call) Value
}

// functions has every function of the language. A new one needs only an entry here.
var functions = map[string]*function{
	"or": {
		minArguments: 2, maxArguments: math.MaxInt, takes: `two values, as in or .plan "free"`, allowsMissing: true,
		run: func(c call) Value { return c.firstThatIs(true) },
	},
	"and": {
		minArguments: 2, maxArguments: math.MaxInt, takes: `two values, as in and .plan "free"`, onlyInCondition: true,
		run: func(c call) Value { return c.firstThatIs(false) },
	},
	"not": {
		minArguments: 1, maxArguments: 1, takes: "one value, as in not .name", onlyInCondition: true,
		run: func(c call) Value { return boolean(!c.argument(0).isTrue()) },
	},
	"eq": {
		minArguments: 2, maxArguments: math.MaxInt, takes: `two values, as in eq .plan "free"`, onlyInCondition: true,
		run: func(c call) Value { return boolean(c.firstEqualsAnother()) },
	},
	"ne": {
		minArguments: 2, maxArguments: 2, takes: `two values, as in ne .plan "free"`, onlyInCondition: true,
		run: func(c call) Value { return boolean(!c.firstEqualsAnother()) },
	},
}

// call is one call of a function. An argument is evaluated only when the function asks for it.
type call struct {
	scope     *Scope
	arguments []*Expression
	dot       Value
}

func (c call) argument(i int) Value { return c.scope.evaluate(c.arguments[i], c.dot) }

// text returns an argument as text. It counts a step for each kilobyte, since a range may read a long value again and again.
func (c call) text(i int) string {
	text := c.argument(i).String()
	c.scope.spendSteps(1 + len(text)>>10)
	return text
}

// firstThatIs returns the first argument that is true, or the first that is false. If there is none, it returns the last.
func (c call) firstThatIs(truth bool) (value Value) {
	c.scope.spendSteps(len(c.arguments))
	for i := range c.arguments {
		if value = c.argument(i); value.isTrue() == truth {
			break
		}
	}
	return value
}

func (c call) firstEqualsAnother() bool {
	first := c.text(0)
	for i := 1; i < len(c.arguments); i++ {
		if c.text(i) == first {
			return true
		}
	}
	return false
}
