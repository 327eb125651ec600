package tmpl

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"notifyctl/internal/render/limit"
)

// Choices says which branches to unroll. It returns how often an if or a range runs its first branch, and zero for the else.
type Choices func(*step) int

// Replay makes the choices that a [Trace] recorded in its shape. The result is good for one [Program.Unroll].
func Replay(shape []byte) Choices {
	return func(*step) int {
		times, length := binary.Uvarint(shape)
		shape = shape[length:]
		return int(times)
	}
}

// OutsideConditions is the [Choices] that leave out every if with its else, and run every range once.
func OutsideConditions(step *step) int {
	const neitherBranch = -1
	if step.kind == rangeStep {
		return 1
	}
	return neitherBranch
}

// EachBranch calls visit with choices that together lead into every branch, and stops at the first error.
// The first choices have every condition false and one item in every list.
func (p *Program) EachBranch(visit func(Choices) error) error {
	seen := map[string]bool{}
	visitOnce := func(path flipped) error {
		key := strings.Join(slices.Sorted(maps.Keys(path)), "")
		if seen[key] {
			return nil
		}
		seen[key] = true
		return visit(path.choose)
	}
	if err := visitOnce(flipped{}); err != nil {
		return err
	}
	return flipEach(p.steps, flipped{}, visitOnce)
}

// flipped has the branch keys of the conditions that are true, and of the lists that are empty.
type flipped map[string]bool

func (f flipped) choose(step *step) int {
	if f[branchKey(step)] == (step.kind == ifStep) {
		return 1
	}
	return 0
}

func branchKey(step *step) string {
	if step.kind == rangeStep {
		return "range" + step.expression.Source
	}
	return step.expression.Source
}

// flipEach visits path once for each if and range among the steps, with that one flipped as well.
func flipEach(steps []step, path flipped, visit func(flipped) error) error {
	for i := range steps {
		step := &steps[i]
		if step.kind != ifStep && step.kind != rangeStep {
			continue
		}
		taken, other := step.otherwise, step.then
		if step.kind == rangeStep {
			taken, other = other, taken
		}
		if err := flipEach(taken, path, visit); err != nil {
			return err
		}
		turned := maps.Clone(path)
		turned[branchKey(step)] = true
		if err := visit(turned); err != nil {
			return err
		}
		if err := flipEach(other, turned, visit); err != nil {
			return err
		}
	}
	return nil
}

// Unrolled is a body without ifs and ranges, and with a marker for each output.
type Unrolled struct {
	Text []byte
	// Outputs says what fills each slot. It is nil for a slot that is not used.
	Outputs []*Expression
	// HardBreaks has the offsets in Text of the line ends that must stay line ends.
	HardBreaks map[int]bool
}

// Notation is what unrolling needs to know of the language that a body is written in.
type Notation struct {
	// Marker returns what stands in for an output.
	Marker func(slot int, output *Expression) string
	// IsHardBreak judges the line end at an offset of the source.
	IsHardBreak func(source string, offset int) bool
}

// Unroll writes the body for these choices.
func (p *Program) Unroll(choose Choices, notation Notation) Unrolled {
	u := unroller{source: p.source, choose: choose, notation: notation}
	u.Unrolled = Unrolled{Text: make([]byte, 0, len(p.source)), Outputs: make([]*Expression, p.slots), HardBreaks: map[int]bool{}}
	u.write(p.steps, 0)
	return u.Unrolled
}

type unroller struct {
	Unrolled
	source    string
	choose    Choices
	notation  Notation
	lineStart int
	// lineHasTag is set when an if, range, else or end stood on the current line.
	lineHasTag bool
}

func (u *unroller) write(steps []step, first int) {
	for i := range steps {
		step := &steps[i]
		switch step.kind {
		case textStep:
			u.writeText(step)
		case outputStep:
			slot := first + step.expression.slot
			u.Outputs[slot] = step.expression
			u.Text = append(u.Text, u.notation.Marker(slot, step.expression)...)
		case ifStep, rangeStep:
			u.writeBranch(step, first)
		}
		limit.CheckSize(len(u.Text))
	}
}

func (u *unroller) writeBranch(step *step, first int) {
	u.lineHasTag = true
	times := u.choose(step)
	if times == 0 {
		u.write(step.otherwise, first)
	}
	for range times {
		if step.kind == rangeStep {
			first = len(u.Outputs)
			u.Outputs = append(u.Outputs, make([]*Expression, step.slots)...)
		}
		u.write(step.then, first)
		u.lineHasTag = true
		// Items that end in a line end stay on lines of their own, however long they are.
		if step.kind == rangeStep && u.lineStart > 0 && u.lineStart == len(u.Text) {
			u.HardBreaks[u.lineStart-1] = true
		}
	}
	u.lineHasTag = true
}

// writeText drops a line that held only tags such as {{if}}, because a blank line would end a table or a list.
func (u *unroller) writeText(step *step) {
	end := step.offset
	for line := range strings.Lines(step.text) {
		u.Text = append(u.Text, line...)
		end += len(line)
		if !strings.HasSuffix(line, "\n") {
			return
		}
		blank := len(bytes.TrimSpace(u.Text[u.lineStart:])) == 0
		if blank && u.lineHasTag {
			u.Text = u.Text[:u.lineStart]
		} else if !blank && u.notation.IsHardBreak(u.source, end-1) {
			u.HardBreaks[len(u.Text)-1] = true
		}
		u.lineStart, u.lineHasTag = len(u.Text), false
	}
}
