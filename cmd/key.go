package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"notifyctl/store"
	"notifyctl/store/secrets"
)

func (a *app) keyCommand() *cobra.Command {
	return menu("key", "Change the secret key", "",
		a.command("rotate", `Reseal every secret with the newest key

			First put a new key before the old one in NOTIFY_SECRET_KEY, on every host.`,
			`NOTIFY_SECRET_KEY="$NEW_KEY,$OLD_KEY" notifyctl key rotate`,
			a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
				if err := a.useKeys(ctx, db); err != nil {
					return err
				}
				r, err := busy(a, "resealing", func() (secrets.Rotation, error) { return db.Keys.Rotate(ctx) })
				if err != nil {
					return err
				}
				if r.OlderKeysCanGo {
					return say(a, r,
						"Resealed %s. The older keys can go from NOTIFY_SECRET_KEY now; keep them for as long as you keep older backups.",
						counted(r.Resealed, "secret"))
				}
				return say(a, r, "Resealed %s, but keep the older keys: %s and %s still use one. Run this again in a minute.",
					counted(r.Resealed, "secret"), counted(r.Remaining, "secret"), counted(r.OlderCommands, "running command"))
			})))
}
