// Package limit bounds the time and memory that rendering one mail may take.
//
// The parsers that we use cannot be interrupted by returning an error. So code that meets a limit calls
// [Abort], which panics, and each entry point defers [Recover] to turn that into its error.
package limit

import (
	"errors"
	"fmt"
	"time"
)

// A small template can multiply into a great deal of work: 105 KB that used one long link 20,000
// times made a gigabyte, and 120 KB of [a]( kept the parser busy for 4.6 s.
const (
	// MaxSourceBytes is the most that a template's file may hold.
	MaxSourceBytes = 512 << 10
	// MaxMailBytes is the most that the two parts of a rendered mail may hold together.
	MaxMailBytes = 3 << 20

	// MaxActions bounds the {{…}} of a source, and MaxSteps those that one recipient's values lead through.
	MaxActions = 10_000
	MaxSteps   = 100_000
	// MaxBranchDepth also counts each else if, and MaxFieldBytes the names of the ranges around a field.
	MaxBranchDepth = 256
	MaxFieldBytes  = 300
	// MaxElements bounds the blocks, lines, cells, marks and tags of a body, at about 300 bytes of memory each.
	MaxElements = 50_000
	MaxNesting  = 50

	// These bound all the strangers' Markdown in one mail, past which it is shown as plain text. The work comes to some 30 ms at worst.
	MaxUntrustedWork  = 12_000_000
	MaxUntrustedBytes = 512 << 10
	// These bound each value. A list and its item are two levels.
	MaxUntrustedSourceBytes = 64 << 10
	MaxUntrustedNesting     = 20

	// CheckTime is for all the branches of a template. RenderTime is for one, on a machine that may be busier.
	CheckTime  = 1500 * time.Millisecond
	RenderTime = 3 * time.Second
)

// The errors of a mail that is past a limit.
var (
	ErrTooLarge     = fmt.Errorf("the mail would be larger than %d MiB; link to long content instead", MaxMailBytes>>20)
	ErrTooIntricate = fmt.Errorf("the mail would have over %d lines, cells and marks, or nest over %d deep; link to long content instead",
		MaxElements, MaxNesting)
	ErrTooSlow = errors.New("it takes too long to render; break up long paragraphs with blank lines, or use fewer conditions")
)

// aborted is the value that Abort panics with.
type aborted struct{ error }

// Abort stops the rendering with this error.
func Abort(err error) { panic(aborted{err}) }

// Recover must be deferred. It makes the error of an [Abort] the function's own.
func Recover(err *error) {
	switch cause := recover().(type) {
	case nil:
	case aborted:
		*err = cause.error
	default:
		panic(cause)
	}
}

// CheckSize aborts if a mail cannot hold so many bytes.
func CheckSize(bytes int) {
	if bytes > MaxMailBytes {
		Abort(ErrTooLarge)
	}
}

// Meter measures the time and the elements that parsing takes.
type Meter struct {
	// Deadline may be zero, for none.
	Deadline time.Time
	// MaxWork may be zero, for no bound. Unlike a deadline, it gives the same result on a busy machine.
	MaxWork int

	ticks, elements, work int
}

// The unit of work is one byte that a parser may have to look at.
const workPerTick, workPerElement = 16, 1000

// Tick counts one step, and aborts if the deadline has passed.
func (m *Meter) Tick() {
	// Reading the clock costs as much as a step of the parser.
	if m.ticks%16 == 0 && !m.Deadline.IsZero() && time.Now().After(m.Deadline) {
		Abort(ErrTooSlow)
	}
	m.ticks++
	m.Spend(workPerTick)
}

// Count adds elements, and aborts if there are too many.
func (m *Meter) Count(elements int) {
	m.elements += elements
	if m.elements > MaxElements {
		Abort(ErrTooIntricate)
	}
	m.Spend(elements * workPerElement)
}

// Spend adds work, and aborts if there is too much.
func (m *Meter) Spend(work int) {
	m.work += work
	if m.MaxWork > 0 && m.work > m.MaxWork {
		Abort(ErrTooIntricate)
	}
}
