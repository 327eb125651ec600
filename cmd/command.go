package cmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"notifyctl/store"
)

// menu is a command that only holds others.
func menu(use, short, example string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: use, Short: short, Example: indent(example), SuggestionsMinimumDistance: 2, DisableFlagsInUseLine: true,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if similar := command.SuggestionsFor(args[0]); len(similar) > 0 {
				return fmt.Errorf("unknown command %q: did you mean %q?", args[0], similar[0])
			}
			return fmt.Errorf("unknown command %q", args[0])
		},
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(commands...)
	if example == "" {
		command.Example = commands[0].Example
	}
	return command
}

// action is a command's work. It gets one of args for each argument in the usage line, and an omitted one is empty.
type action func(ctx context.Context, args []string) error

// command is a command that does work. In use, NAME is an argument and [NAME] an optional one.
// The first line of help is its summary.
func (a *app) command(use, help, example string, run action) *cobra.Command {
	short, _, _ := strings.Cut(help, "\n")
	operands := strings.Fields(use)[1:]
	command := &cobra.Command{
		Use: use, Short: short, Long: strings.ReplaceAll(help, "\t", ""), Example: indent(example),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > len(operands) {
				return fmt.Errorf("unexpected argument %q", args[len(operands)])
			}
			for i, operand := range operands {
				given := i < len(args)
				if given && args[i] == "" || !given && !strings.HasPrefix(operand, "[") {
					return errors.New("missing " + strings.Trim(operand, "[]"))
				}
			}
			return nil
		},
		PreRunE: checkOneFormat,
		RunE: func(command *cobra.Command, args []string) error {
			a.accepted = true
			if err := a.loadSettings(command); err != nil {
				return err
			}
			if err := a.checkTenantFlag(command, args); err != nil {
				return err
			}
			return run(command.Context(), append(args, make([]string, len(operands)-len(args))...))
		},
	}
	if command.Name() == "list" || command.Name() == "recipients" {
		return a.withCSV(command)
	}
	return command
}

// withStore opens the database for an action.
func (a *app) withStore(run func(ctx context.Context, db *store.Store, args []string) error) action {
	return func(ctx context.Context, args []string) error {
		db, err := a.openStore(ctx)
		if err != nil {
			return err
		}
		defer db.Close()
		if err := run(ctx, db, args); err != nil {
			return err
		}
		return a.noteNewTenants(ctx, db)
	}
}

// withTenant opens the database for an action on one tenant.
func (a *app) withTenant(run func(ctx context.Context, db *store.Store, tenant string, args []string) error) action {
	return a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
		tenant, err := a.tenant(ctx, db, "")
		if err != nil {
			return err
		}
		return run(ctx, db, tenant, args)
	})
}

func indent(example string) string {
	lines := strings.Split(strings.TrimSpace(example), "\n")
	for i, line := range lines {
		lines[i] = "  " + strings.TrimLeft(line, "\t")
	}
	return strings.Join(lines, "\n")
}

// connect opens the database, whatever state its schema is in.
func (a *app) connect(ctx context.Context) (*store.Store, error) {
	url, err := a.config.DatabaseURL.get()
	if err != nil {
		return nil, err
	}
	return store.Connect(ctx, url)
}

// openStore opens a database whose schema is the one that this binary was built for.
func (a *app) openStore(ctx context.Context) (*store.Store, error) {
	db, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := db.Schema.Check(ctx); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// useKeys lets the store seal and open secrets.
func (a *app) useKeys(ctx context.Context, db *store.Store) error {
	ring, err := a.config.Keys.get()
	if err != nil {
		return err
	}
	return db.Keys.Use(ctx, ring)
}
