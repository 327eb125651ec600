package apptest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// patience only keeps a broken test from hanging. No test measures time with it.
const patience = 2 * time.Minute

// Result is how a command ended. Code is -1 if a signal killed it.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Process is a running command. It is killed at the end of the test.
type Process struct {
	*os.Process
	stdout, stderr lockedBuffer
	code           int
	done           chan struct{}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// Start starts notifyctl.
func (a *App) Start(args ...string) *Process { return a.start("", args) }

func (a *App) start(stdin string, args []string) *Process {
	a.T.Helper()
	command := exec.Command(cmp.Or(a.Program, "notifyctl"), args...)
	p := &Process{done: make(chan struct{})}
	command.Dir, command.Stdin, command.Stdout, command.Stderr = a.Dir, strings.NewReader(stdin), &p.stdout, &p.stderr
	for name, value := range a.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	a.check(command.Start())
	p.Process = command.Process
	go func() {
		defer close(p.done)
		if exit, failed := errors.AsType[*exec.ExitError](command.Wait()); failed {
			p.code = exit.ExitCode()
		}
	}()
	a.T.Cleanup(func() {
		_ = p.Kill()
		if result := p.Wait(); strings.Contains(result.Stderr, "DATA RACE") || strings.Contains(result.Stderr, "\ngoroutine ") {
			a.T.Errorf("notifyctl %s crashed:\n%s", strings.Join(args, " "), result.Stderr)
		}
	})
	return p
}

// Stderr is what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait returns when the process has ended.
func (p *Process) Wait() Result {
	<-p.done
	return Result{p.code, p.stdout.String(), p.stderr.String()}
}

// Run runs notifyctl to its end.
func (a *App) Run(args ...string) Result { return a.start("", args).Wait() }

// Pipe is Run with text on standard input.
func (a *App) Pipe(stdin string, args ...string) Result { return a.start(stdin, args).Wait() }

// Exit runs notifyctl, and fails the test unless it exits with this code.
func (a *App) Exit(code int, args ...string) Result {
	a.T.Helper()
	result := a.Run(args...)
	if result.Code != code {
		a.T.Fatalf("notifyctl %s: exit %d, want %d\n%s%s", strings.Join(args, " "), result.Code, code, result.Stdout, result.Stderr)
	}
	return result
}

// OK runs notifyctl, expects exit 0 and returns its output.
func (a *App) OK(args ...string) string {
	a.T.Helper()
	return a.Exit(0, args...).Stdout
}

// Decode reads the JSON objects of an output, one on each line.
func Decode[T any](a *App, output string) (values []T) {
	a.T.Helper()
	for line := range strings.Lines(output) {
		var value T
		a.check(json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}

// List runs a listing with --json.
func List[T any](a *App, args ...string) []T {
	a.T.Helper()
	return Decode[T](a, a.OK(append(args, "--json")...))
}

// JSON runs a command with --json, and expects exit 0 and one object.
func JSON[T any](a *App, args ...string) T {
	a.T.Helper()
	values := List[T](a, args...)
	if len(values) != 1 {
		a.T.Fatalf("notifyctl %s printed %d objects, want 1", strings.Join(args, " "), len(values))
	}
	return values[0]
}

// Until waits for a condition that another process is about to bring about.
func (a *App) Until(what string, reached func() bool) {
	a.T.Helper()
	deadline := time.Now().Add(patience)
	for {
		asked := time.Now()
		if reached() {
			return
		}
		if asked.After(deadline) {
			a.T.Fatalf("gave up waiting until %s", what)
		}
		// A question that is costly to ask must leave the processor to the work that it waits for.
		time.Sleep(min(5*time.Millisecond+4*time.Since(asked), 100*time.Millisecond))
	}
}
