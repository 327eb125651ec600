package cmd_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"notifyctl/internal/testkit/apptest"
)

// TestScripts runs the files in testdata, one for each topic. Besides testscript's own commands and notifyctl, they have:
//
//	install [N]                 start on a fresh database, with the contacts u1 to uN in the group members
//	exits CODE ARGS...          run notifyctl, and expect this exit code
//	refused CODE CAUSE ARGS...  also expect one line on stderr with this text in it, no output and no change
//	json FIELD,... ROW...       expect a JSON line on stdout for each row, with the row's values in these fields
//	fields [-list] FIELD...     expect one JSON object on stdout, or a listing, that has these fields
//	mailed ADDRESS...           expect that mail went to exactly these addresses, and print its text
//	sql STATEMENT               run a statement as an application would
//	dump                        print all that the database holds
//	snapshot, unchanged         remember what the database holds, and expect that it still does
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Values[scriptKey{}] = &script{t: env.T().(testing.TB)}
			env.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"install":   scriptCommand((*script).install),
			"exits":     scriptCommand((*script).exits),
			"refused":   scriptCommand((*script).refused),
			"json":      scriptCommand((*script).json),
			"fields":    scriptCommand((*script).fields),
			"mailed":    scriptCommand((*script).mailed),
			"sql":       scriptCommand(func(s *script, args []string) { s.app.SQL(args[0]) }),
			"dump":      scriptCommand(func(s *script, _ []string) { fmt.Fprint(s.Stdout(), s.database()) }),
			"snapshot":  scriptCommand(func(s *script, _ []string) { s.snapshot = s.database() }),
			"unchanged": scriptCommand(func(s *script, _ []string) { s.expectDatabase(s.snapshot) }),
		},
	})
}

// script is the state of one running file.
type script struct {
	*testscript.TestScript
	t testing.TB
	// app is nil until the script installs.
	app      *apptest.App
	snapshot string
}

type scriptKey struct{}

func scriptCommand(run func(*script, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		s := ts.Value(scriptKey{}).(*script)
		s.TestScript = ts
		run(s, args)
	}
}

func (s *script) install(args []string) {
	s.app = apptest.New(s.t)
	for name, value := range s.app.Env {
		s.Setenv(name, value)
	}
	if len(args) > 0 {
		s.app.Import("default", s.number(args[0]))
	}
}

func (s *script) number(text string) int {
	n, err := strconv.Atoi(text)
	s.Check(err)
	return n
}

func (s *script) database() string {
	if s.app == nil {
		return ""
	}
	return s.app.Everything()
}

func (s *script) expectDatabase(want string) {
	if s.database() != want {
		s.Fatalf("the database changed")
	}
}

func (s *script) exits(args []string) {
	code, err := 0, s.Exec("notifyctl", args[1:]...)
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		code = exit.ExitCode()
	} else {
		s.Check(err)
	}
	if code != s.number(args[0]) {
		s.Fatalf("the exit code is %d", code)
	}
}

func (s *script) refused(args []string) {
	code, cause, command := args[0], args[1], args[2:]
	before := s.database()
	s.exits(append([]string{code}, command...))
	if stderr := s.ReadFile("stderr"); !strings.Contains(stderr, cause) || strings.Count(stderr, "\n") != 1 || s.ReadFile("stdout") != "" {
		s.Fatalf("want no output, and one line on stderr with %q", cause)
	}
	s.expectDatabase(before)
}

func (s *script) objects() (objects []map[string]json.RawMessage) {
	for line := range strings.Lines(s.ReadFile("stdout")) {
		var object map[string]json.RawMessage
		s.Check(json.Unmarshal([]byte(line), &object))
		objects = append(objects, object)
	}
	return objects
}

// json writes a row as its values with spaces between them. A string has no quotes unless it is empty.
func (s *script) json(args []string) {
	var got []string
	for _, object := range s.objects() {
		var row []string
		for field := range strings.SplitSeq(args[0], ",") {
			if object[field] == nil {
				s.Fatalf("there is no field %s", field)
			}
			var text string
			if json.Unmarshal(object[field], &text) != nil || text == "" {
				text = string(object[field])
			}
			row = append(row, text)
		}
		got = append(got, strings.Join(row, " "))
	}
	if !slices.Equal(got, args[1:]) {
		s.Fatalf("got %q", got)
	}
}

var snakeCase = regexp.MustCompile(`^[a-z]+(_[a-z]+)*$`)

// fields also expects that every name is in snake case, and that each one which ends in _at holds a time.
func (s *script) fields(args []string) {
	objects := s.objects()
	if args[0] == "-list" {
		args, objects = args[1:], objects[:min(len(objects), 1)]
	}
	if len(objects) != 1 {
		s.Fatalf("got %d objects", len(objects))
	}
	for field := range strings.FieldsSeq(strings.Join(args, " ")) {
		if objects[0][field] == nil {
			s.Fatalf("there is no field %s", field)
		}
	}
	for field, value := range objects[0] {
		if !snakeCase.MatchString(field) || strings.HasSuffix(field, "_at") && json.Unmarshal(value, new(time.Time)) != nil {
			s.Fatalf("there is a field %s with %s", field, value)
		}
	}
}

func (s *script) mailed(want []string) {
	if got := recipientsOfMail(s.app); !slices.Equal(got, want) {
		s.Fatalf("mail went to %q", got)
	}
	for _, mail := range s.app.Mails() {
		fmt.Fprintln(s.Stdout(), mail.Text)
	}
}
