// Package cmd is the command line. It has a file for each noun; a command parses, calls and prints.
package cmd

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/internal/printable"
	"notifyctl/internal/problem"
)

// app is one invocation: its streams, its settings and the flags that every command takes.
type app struct {
	stdin          io.Reader
	answers        *bufio.Reader
	stdout, stderr io.Writer
	env            environment
	config         Config
	started        time.Time
	log            *slog.Logger

	json, csv, yes      bool
	tenantFlag, envFile string
	logFormat, logLevel string

	// existed records, for each tenant that the command named, whether it existed before the command ran.
	existed map[string]bool

	// accepted is set once cobra has accepted the command line. Any error before that is bad usage.
	accepted bool
}

// Main runs one command and returns its exit code.
func Main(args []string, lookupEnv func(string) (string, bool), stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{
		stdin: stdin, answers: bufio.NewReader(stdin), stdout: stdout, stderr: stderr,
		env: environment{lookupEnv: lookupEnv}, started: time.Now(), existed: map[string]bool{},
	}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(context.Background())
	if err == nil {
		return 0
	}
	if !a.accepted {
		err = problem.Input.Errorf("%s", strings.Join(strings.Fields(err.Error()), " ")).Then("see `%s --help`", command.CommandPath())
	}
	a.report(err)
	return int(problem.KindOf(err))
}

// report prints an error, with a line for each cause.
func (a *app) report(err error) {
	if several, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // Only the outermost join is split.
		for _, err := range several.Unwrap() {
			a.report(err)
		}
	} else if a.log != nil && a.logFormat == "json" {
		a.log.Error(err.Error(), "exit_code", int(problem.KindOf(err)))
	} else {
		fmt.Fprintln(a.stderr, "notifyctl:", printable.SpelledLine(err.Error()))
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := menu("notifyctl", "Drain a PostgreSQL outbox to e-mail and browser push", `
		notifyctl contact import members.csv --group members
		notifyctl batch create --file closed.md
		notifyctl batch finalize 1
		notifyctl drain`)
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, buildVersion()
	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Sending:", []*cobra.Command{a.drainCommand(), a.sendCommand(), a.batchCommand(), a.deliveryCommand(), a.statsCommand()}},
		{"People:", []*cobra.Command{
			a.contactCommand(), a.groupCommand(), a.suppressionCommand(), a.kindCommand(), a.preferenceCommand(),
			a.pushCommand(), a.tenantCommand(),
		}},
		{"Running it:", []*cobra.Command{
			a.initCommand(), a.migrateCommand(), a.adoptCommand(), a.doctorCommand(), a.statusCommand(), a.pruneCommand(),
			a.serveCommand(), a.receiveCommand(),
			a.keyCommand(), a.versionCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, command := range section.commands {
			command.GroupID = section.title
			root.AddCommand(command)
		}
	}
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		for _, shell := range completion.Commands() {
			shell.Example = fmt.Sprintf("  notifyctl completion %s > notifyctl.%[1]s", shell.Name())
		}
		// Left as it is, it answers an unknown shell with its help and exit 0, which a profile would source.
		completion.Example, completion.Args, completion.RunE = "  source <(notifyctl completion bash)", root.Args, root.RunE
	}

	flags := root.PersistentFlags()
	flags.Var(oneOf(&a.logFormat, "text", "json"), "log-format", "logs on stderr as text or json (NOTIFY_LOG_FORMAT)")
	flags.Var(oneOf(&a.logLevel, "debug", "info", "warn", "error"), "log-level",
		"debug, info (the default), warn or error (NOTIFY_LOG_LEVEL)")
	backBySettings(flags)
	flags.StringVar(&a.envFile, "env-file", "", "read settings from this `file` (NOTIFY_ENV_FILE)")
	flags.Var(nonEmpty(&a.tenantFlag), "tenant", "the tenant's `name` (NOTIFY_TENANT)")
	flags.BoolVar(&a.json, "json", false, "print JSON: one object, or for a listing one on each line")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask before a change that cannot be undone")
	return root
}
