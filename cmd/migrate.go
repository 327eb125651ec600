package cmd

import (
	"context"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/sql"
	"notifyctl/store"
	"notifyctl/store/migrate"
)

func (a *app) migrateCommand() *cobra.Command {
	options := migrate.Options{Waiting: func(transaction string) { a.note("Waiting for an open transaction (%s).", transaction) }}
	command := a.command("migrate", `Create or update the schema notify

		It is safe to repeat, and to run beside drains and applications. If an open transaction
		keeps the schema locked for longer than --patience, it names that and changes nothing.
		It remembers the roles that it is given, and no other role has rights in the schema.`,
		"notifyctl migrate --app-role shop --reader-role ci",
		func(ctx context.Context, _ []string) error {
			db, err := a.connect(ctx)
			if err != nil {
				return err
			}
			defer db.Close()
			done, err := db.Schema.Migrate(ctx, options)
			if err != nil {
				return err
			}
			roles := slices.Concat(options.AppRoles, options.ReaderRoles)
			return say(a, done, "The schema is %sat version %d.%s%s", textIf(!done.Changed, "already "), done.Version,
				textIf(len(roles) > 0, " Granted rights to "+joined(roles)+"."),
				textIf(len(options.RevokedRoles) > 0, " Took all rights from "+joined(options.RevokedRoles)+"."))
		})
	command.Flags().StringArrayVar(&options.AppRoles, "app-role", nil,
		"let this `role` call notify.send and the other application functions")
	command.Flags().StringArrayVar(&options.ReaderRoles, "reader-role", nil,
		"let this `role` run batch preview, kind sync --dry-run, stats and status")
	command.Flags().StringArrayVar(&options.RevokedRoles, "revoke-role", nil, "take all rights in the schema from this `role`, and forget it")
	command.Flags().Var(period(&options.Patience, 30*time.Second, 0), "patience", "how long to wait for open transactions")
	return command
}

func (a *app) adoptCommand() *cobra.Command {
	return a.command("adopt", `Say that this database is the live one

		A database that was restored from a dump or made from a template sends nothing until then,
		since its queue may hold mail that has gone. Look at "drain --dry-run" first.`, "notifyctl adopt --yes",
		a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
			result := map[string]bool{"adopted": db.CheckHome(ctx) != nil}
			if !result["adopted"] {
				return say(a, result, "This is the live database already.")
			}
			if err := a.confirm("let drains send all that is queued in this copy"); err != nil {
				return err
			}
			if err := db.Adopt(ctx); err != nil {
				return err
			}
			return say(a, result, "This is now the live database. The next drain sends what is due.")
		}))
}

// version is set by the linker.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}

func (a *app) versionCommand() *cobra.Command {
	return a.command("version", "Print the version, and the schema version that it needs", "notifyctl version",
		func(context.Context, []string) error {
			v := struct {
				Version string `json:"version"`
				Schema  int    `json:"schema_version"`
				Go      string `json:"go"`
			}{buildVersion(), len(sql.Migrations()), runtime.Version()}
			return say(a, v, "notifyctl %s (schema %d, %s)", v.Version, v.Schema, v.Go)
		})
}
