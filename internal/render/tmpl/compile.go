package tmpl

import (
	"errors"
	"fmt"
	"html"
	"regexp"
	"strconv"
	"strings"
	"text/template/parse"
	"unicode/utf8"

	"notifyctl/internal/render/limit"
)

const (
	whatIsAllowed = `use {{.field}}, {{or .field "default"}}, {{if .field}}…{{end}} or {{range .list}}…{{end}}`
	howToEscape   = `to show the braces themselves, write {{"{{"}}`
)

// compiler turns the tree of Go's template parser into steps, and refuses what our language lacks.
// The body of each range gets a compiler of its own, because it has its own slots.
type compiler struct {
	source string
	// list is the path through the ranges around the body, and empty outside any.
	list    string
	depth   int
	outputs map[string]*Expression
}

// syntaxError is a refusal at a byte offset of the source.
type syntaxError struct {
	offset parse.Pos
	reason string
}

func (e syntaxError) Error() string { return e.reason }

func refuse(node parse.Node, reason string) error {
	return syntaxError{node.Position(), reason}
}

var (
	action = regexp.MustCompile(`\{\{[^{}]*\}\}`)
	// typography matches a string, which stays as it is, or what a word processor puts for quotes and spaces.
	typography = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|` + "`[^`]*`" + `|[“„][^“”"\n]*[“”"]|[\pZ\x{200b}]`)
)

// withPlainActions undoes a word processor's curly quotes and fixed spaces between {{ and }}.
// It also undoes the &quot; that a tool such as react-email writes for every quote.
func withPlainActions(source string) string {
	return action.ReplaceAllStringFunc(source, func(action string) string {
		if !strings.ContainsAny(action, "\"`“„") {
			action = html.UnescapeString(action)
		}
		return typography.ReplaceAllStringFunc(action, func(found string) string {
			switch first, _ := utf8.DecodeRuneInString(found); first {
			case '"', '`':
				return found
			case '“', '„':
				return strconv.Quote(strings.Trim(found, `“„”"`))
			}
			return " "
		})
	})
}

// Compile parses the source of one part of a message. Errors call it by the name in part, such as subject.
func Compile(part, source string) (Program, error) {
	if source == "" {
		return Program{}, nil
	}
	// Most sources are unchanged, and then the program can share their memory.
	if plain := withPlainActions(source); plain != source {
		source = plain
	}
	if strings.Count(source, "{{") > limit.MaxActions {
		return Program{}, fmt.Errorf("the %s has over %d fields and conditions; use {{range}} for what repeats", part, limit.MaxActions)
	}
	tree := parse.New(part)
	tree.Mode = parse.SkipFuncCheck
	trees := map[string]*parse.Tree{}
	if _, err := tree.Parse(source, "", "", trees); err != nil {
		reason := strings.TrimPrefix(err.Error(), "template: "+part+":")
		reason = strings.Replace(reason, "unexpected EOF", "an {{if}} or {{range}} has no {{end}}", 1)
		reason = strings.Replace(reason, "started at "+part+":", "started on line ", 1)
		return Program{}, fmt.Errorf("%s line %.200s; %s; %s", part, reason, whatIsAllowed, howToEscape)
	}
	c := compiler{source: source, outputs: map[string]*Expression{}}
	steps, err := c.steps(tree.Root)
	for _, other := range trees {
		if other != tree {
			err = refuse(other.Root, "define and block are not supported; "+whatIsAllowed)
		}
	}
	if refusal, ok := errors.AsType[syntaxError](err); ok {
		return Program{}, fmt.Errorf("%s line %d: %w", part, 1+strings.Count(source[:refusal.offset], "\n"), err)
	}
	return Program{source: source, steps: steps, slots: len(c.outputs)}, err
}

func (c *compiler) steps(list *parse.ListNode) ([]step, error) {
	if list == nil {
		return nil, nil
	}
	steps := make([]step, len(list.Nodes))
	for i, node := range list.Nodes {
		var err error
		switch node := node.(type) {
		case *parse.TextNode:
			steps[i] = step{kind: textStep, text: c.source[node.Pos:][:len(node.Text)], offset: int(node.Pos)}
		case *parse.ActionNode:
			steps[i], err = c.output(node.Pipe)
		case *parse.IfNode:
			steps[i], err = c.branch(ifStep, &node.BranchNode, c)
		case *parse.RangeNode:
			turn := &compiler{source: c.source, list: c.list + node.Pipe.String(), outputs: map[string]*Expression{}}
			steps[i], err = c.branch(rangeStep, &node.BranchNode, turn)
			steps[i].slots = len(turn.outputs)
		default:
			keyword := strings.FieldsFunc(node.String(), func(r rune) bool { return r < 'a' || r > 'z' })[0]
			err = refuse(node, keyword+" is not supported; "+whatIsAllowed)
		}
		if err != nil {
			return nil, err
		}
	}
	return steps, nil
}

func (c *compiler) output(pipe *parse.PipeNode) (step, error) {
	e, err := c.whole(pipe, false)
	if err != nil {
		return step{}, err
	}
	if c.outputs[e.Source] == nil {
		e.slot = len(c.outputs)
		c.outputs[e.Source] = e
	}
	return step{kind: outputStep, expression: c.outputs[e.Source]}, nil
}

func (c *compiler) branch(kind stepKind, node *parse.BranchNode, inner *compiler) (branch step, err error) {
	branch.kind = kind
	if branch.expression, err = c.whole(node.Pipe, kind == ifStep); err != nil {
		return step{}, err
	}
	if kind == rangeStep && !branch.expression.isPath() {
		return step{}, refuse(node.Pipe, "range takes one field that holds a list, as in range .data.lines")
	}
	if c.depth == limit.MaxBranchDepth {
		return step{}, refuse(node, fmt.Sprintf("conditions are nested or chained over %d deep", limit.MaxBranchDepth))
	}
	outer := c.depth
	c.depth, inner.depth = outer+1, outer+1
	defer func() { c.depth = outer }()
	if branch.then, err = inner.steps(node.List); err != nil {
		return step{}, err
	}
	branch.otherwise, err = c.steps(node.ElseList)
	return branch, err
}

func (c *compiler) whole(pipe *parse.PipeNode, inCondition bool) (*Expression, error) {
	e, err := c.operand(pipe, inCondition)
	if err != nil {
		return nil, err
	}
	e.Source = "{{" + pipe.String() + "}}"
	return e, nil
}

func (c *compiler) operand(node parse.Node, inCondition bool) (*Expression, error) {
	isField := node.Type() == parse.NodeField || node.Type() == parse.NodeVariable
	if isField && len(c.list)+len(node.String()) > limit.MaxFieldBytes {
		return nil, refuse(node, fmt.Sprintf("a field's name, with those of the ranges around it, is longer than %d bytes",
			limit.MaxFieldBytes))
	}
	switch node := node.(type) {
	case *parse.StringNode:
		return &Expression{kind: literalExpression, literal: Text(node.Text)}, nil
	case *parse.NumberNode, *parse.BoolNode:
		// Values are text, so eq .year 2027 and eq .paid true compare with what was typed.
		return &Expression{kind: literalExpression, literal: Value{text: node.String(), typed: true}}, nil
	case *parse.FieldNode:
		if c.list != "" {
			return &Expression{kind: itemExpression, path: node.Ident}, nil
		}
		return &Expression{kind: fieldExpression, path: node.Ident}, nil
	case *parse.DotNode:
		if c.list != "" {
			return &Expression{kind: itemExpression}, nil
		}
	case *parse.VariableNode:
		if node.Ident[0] == "$" && len(node.Ident) > 1 {
			return &Expression{kind: fieldExpression, path: node.Ident[1:]}, nil
		}
	case *parse.IdentifierNode:
		return nil, refuse(node, fmt.Sprintf("%.60s is not a field; write it with a dot, as .%.60[1]s; %s", node, howToEscape))
	case *parse.PipeNode:
		if len(node.Decl) > 0 || len(node.Cmds) > 1 {
			return nil, refuse(node, "variables and pipes are not supported; "+whatIsAllowed+"; "+howToEscape)
		}
		return c.command(node.Cmds[0], inCondition)
	}
	return nil, refuse(node, fmt.Sprintf("%.60s is not supported; %s; %s", node, whatIsAllowed, howToEscape))
}

func (c *compiler) command(command *parse.CommandNode, inCondition bool) (*Expression, error) {
	head, operands := command.Args[0], command.Args[1:]
	var called *function
	if identifier, ok := head.(*parse.IdentifierNode); ok {
		called = functions[identifier.Ident]
	}
	switch {
	case called == nil && len(operands) == 0:
		return c.operand(head, inCondition)
	case called == nil:
		return nil, refuse(head, fmt.Sprintf("%.60s is not a supported function; %s; %s", head, whatIsAllowed, howToEscape))
	case called.onlyInCondition && !inCondition:
		return nil, refuse(head, fmt.Sprintf("%s works only in a condition; put it in an {{if}}", head))
	case len(operands) < called.minArguments || len(operands) > called.maxArguments:
		return nil, refuse(head, fmt.Sprintf("%s takes %s", head, called.takes))
	}
	call := &Expression{kind: callExpression, function: called}
	for _, operand := range operands {
		argument, err := c.operand(operand, inCondition)
		if err != nil {
			return nil, err
		}
		call.arguments = append(call.arguments, argument)
	}
	return call, nil
}
