package pg

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"notifyctl/internal/problem"
)

// ServerError shows only the server's main message: its detail may quote a row.
type ServerError struct{ *pgconn.PgError }

func (e ServerError) Error() string { return e.Message }
func (e ServerError) Unwrap() error { return e.PgError }

// DespiteDeadlocks repeats work whose transaction lost a deadlock, and so was rolled back. Two runs
// can meet on the same rows after a takeover.
func DespiteDeadlocks(work func() error) error {
	for {
		if err := work(); !HasCode(err, DeadlockDetected) {
			return err
		}
	}
}

const DeadlockDetected = "40P01"

func HasCode(err error, code string) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pgErr.Code == code
}

// Translate turns the driver's errors into problems that a user can act on.
func Translate(err error) error {
	if _, done := errors.AsType[*problem.Error](err); done || err == nil || errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	if connectErr, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		// One line for each address and TLS mode that was tried; the last is the one that counts.
		tries := strings.Split(connectErr.Unwrap().Error(), "\n")
		return problem.Failure.Errorf("cannot connect to PostgreSQL: %s", tries[len(tries)-1]).
			Then("check DATABASE_URL and that the server is running")
	}
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		if errors.Is(err, context.DeadlineExceeded) {
			return problem.Failure.Errorf("the database did not answer in time (%w)", context.DeadlineExceeded)
		}
		return problem.Failure.Errorf("database: %w", err)
	}
	cause := ServerError{pgErr}
	switch {
	case pgErr.Code == "NF002":
		return problem.Input.Errorf("%w", cause).Then("%s", pgErr.Hint)
	case pgErr.Code == "NF003":
		return problem.Refusal.Errorf("%w", cause).Then("%s", pgErr.Hint)
	case pgErr.Code == "22021", pgErr.Code == "22P05":
		return problem.Input.Errorf("the input is not valid text: %w", cause).Then("use UTF-8, without NUL characters")
	case pgErr.Code == "42501":
		return problem.Failure.Errorf("%w", cause).Then("connect as the role that ran `notifyctl migrate`")
	default:
		return problem.Failure.Errorf("database: %w", fmt.Errorf("%w (SQLSTATE %s)", cause, pgErr.Code))
	}
}
