// Package problem is the error that users read: a cause, a next step, and whose fault it is.
package problem

import (
	"errors"
	"fmt"
)

// Kind is why the work was not done. Its value is the exit code.
type Kind int

const (
	// Failure is for the database, a provider or the set-up.
	Failure Kind = 1
	// Input is for bad usage or input. Nothing changed.
	Input Kind = 2
	// Refusal is for a guard that said no. Nothing changed.
	Refusal Kind = 3
)

// Error is a problem with its next step.
type Error struct {
	Kind Kind
	Hint string
	err  error
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.err.Error()
	}
	return e.err.Error() + "; " + e.Hint
}

func (e *Error) Unwrap() error { return e.err }

// Then adds the next step.
func (e *Error) Then(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Errorf makes a problem of this kind, as fmt.Errorf would.
func (k Kind) Errorf(format string, args ...any) *Error {
	return &Error{Kind: k, err: fmt.Errorf(format, args...)}
}

// KindOf returns an error's kind. One that does not say is a Failure.
func KindOf(err error) Kind {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Kind
	}
	return Failure
}
