package cmd_test

import (
	"strconv"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store/queue"
)

func TestMain(m *testing.M) { apptest.Main(m) }

type statuses = map[queue.Status]int

func install(t *testing.T) *apptest.App {
	t.Parallel()
	return apptest.New(t)
}

// club is an installation whose default tenant has the contacts u1 to uN in the group "members".
func club(t *testing.T, members int) *apptest.App {
	a := install(t)
	a.Import("default", members)
	return a
}

func member(n int) string { return apptest.Address("default", n) }

// words splits a command line at its spaces, and adds the arguments that have some.
func words(line string, more ...string) []string { return append(strings.Fields(line), more...) }

func run(a *apptest.App, line string, more ...string) string {
	a.T.Helper()
	return a.OK(words(line, more...)...)
}

func get[T any](a *apptest.App, line string, more ...string) T {
	a.T.Helper()
	return apptest.JSON[T](a, words(line, more...)...)
}

func rows[T any](a *apptest.App, line string, more ...string) []T {
	a.T.Helper()
	return apptest.List[T](a, words(line, more...)...)
}

func leavesUntouched(a *apptest.App, what string, do func()) {
	a.T.Helper()
	before := a.Everything()
	if do(); a.Everything() != before {
		a.T.Errorf("%s changed the database", what)
	}
}

// refused expects this exit code, one line that names the cause, no output and no change.
func refused(a *apptest.App, code int, cause, line string, more ...string) (stderr string) {
	a.T.Helper()
	leavesUntouched(a, line, func() {
		a.T.Helper()
		result := a.Exit(code, words(line, more...)...)
		if stderr = result.Stderr; !strings.Contains(stderr, cause) || strings.Count(stderr, "\n") != 1 || result.Stdout != "" {
			a.T.Errorf("%s: want one line with %q, got %q and the output %q", line, cause, stderr, result.Stdout)
		}
	})
	return stderr
}

func id(n int64) string { return strconv.FormatInt(n, 10) }

// tally is a batch's status, and its counts in the order of `batch show`.
type tally struct {
	Status                                    string
	Pending, Sent, Failed, Skipped, Cancelled int
}

func recipientsOfMail(a *apptest.App) (addresses []string) {
	for _, mail := range a.Mails() {
		addresses = append(addresses, mail.To)
	}
	return addresses
}
