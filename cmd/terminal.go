package cmd

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"notifyctl/internal/printable"
	"notifyctl/internal/problem"
)

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (a *app) canAsk() bool { return isTerminal(a.stdin) && isTerminal(a.stderr) }

// confirm guards a change that cannot be undone. change completes the sentence "this would".
func (a *app) confirm(change string) error {
	if a.yes {
		return nil
	}
	if !a.canAsk() {
		return needsYes(change)
	}
	fmt.Fprintf(a.stderr, "This would %s. Go ahead? [y/N] ", printable.SpelledLine(change))
	answer, _ := a.answers.ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "y" && answer != "yes" {
		return problem.Refusal.Errorf("not confirmed").Then("nothing changed")
	}
	return nil
}

func needsYes(change string) error {
	return problem.Refusal.Errorf("this would %s", change).Then("nothing changed; pass --yes to go ahead")
}

// progress is a bar on a terminal, and nothing elsewhere. With a total of -1 it only spins.
func (a *app) progress(doing string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	if a.json || !isTerminal(a.stderr) || total == 0 {
		return progressbar.NewOptions(-1, progressbar.OptionSetWriter(io.Discard),
			progressbar.OptionSetVisibility(false), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	return progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetWriter(a.stderr), progressbar.OptionSetDescription(doing), progressbar.OptionSetWidth(30),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())...)
}

// busy spins on a terminal while work runs.
func busy[T any](a *app, doing string, work func() (T, error)) (T, error) {
	spinner := a.progress(doing, -1)
	defer spinner.Finish() //nolint:errcheck // The spinner is decoration.
	return work()
}
