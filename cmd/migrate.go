package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"notifyctl/store"
)

func (a *app) migrateCommand() *cobra.Command {
	var appRoles, readerRoles []string
	command := a.command("migrate", `Create or update the schema notify

		It is safe to repeat, and to run twice at once.`, "notifyctl migrate --app-role shop --reader-role ci",
		func(ctx context.Context, _ []string) error {
			url, err := a.databaseURL()
			if err != nil {
				return err
			}
			db, err := store.Connect(ctx, url)
			if err != nil {
				return err
			}
			defer db.Close()
			done, err := db.Migrate(ctx, appRoles, readerRoles)
			if err != nil {
				return err
			}
			roles := append(appRoles, readerRoles...)
			return say(a, done, "The schema is %sat version %d.%s", textIf(!done.Changed, "already "), done.Version,
				textIf(len(roles) > 0, " Granted rights to "+joined(roles)+"."))
		})
	command.Flags().StringArrayVar(&appRoles, "app-role", nil, "let this `role` call notify.send and the other application functions")
	command.Flags().StringArrayVar(&readerRoles, "reader-role", nil, "let this `role` run batch preview and status")
	return command
}
