package cmd

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"notifyctl/store"
)

func (a *app) preferenceCommand() *cobra.Command {
	return menu("preference", "Keep each contact's choice of channels", "", a.preferenceSet(), a.preferenceReset(), a.preferenceList())
}

// chain writes a choice of channels as in "push, then email".
func chain(channels []string) string { return cmp.Or(strings.Join(channels, ", then "), "off") }

func (a *app) preferenceSet() *cobra.Command {
	var p store.Preference
	command := a.command("set ID", `Replace a kind's recommended channels for one contact

		The kind's required channels go whatever is chosen.`, `
		notifyctl preference set u17 --kind billing.invoice_due --channels push,email
		notifyctl preference set u17 --kind billing.invoice_due --channels ""`,
		a.withTenant(func(ctx context.Context, db *store.Store, tenant string, args []string) error {
			p.Contact = args[0]
			if err := db.SetPreference(ctx, tenant, p); err != nil {
				return err
			}
			return say(a, p, "%s for contact %s: %s.", p.Kind, p.Contact, chain(p.Channels))
		}))
	command.Flags().Var(nonEmpty(&p.Kind), "kind", "the kind")
	command.Flags().Var(parsed[[]string]{target: &p.Channels, kind: "list", parse: func(text string) ([]string, error) {
		return append([]string{}, commaSeparated(text)...), nil
	}}, "channels", `the fallback chain, such as push,email; "" turns the kind off`)
	cobra.CheckErr(cmp.Or(command.MarkFlagRequired("kind"), command.MarkFlagRequired("channels")))
	return command
}

func (a *app) preferenceReset() *cobra.Command {
	var kind string
	command := a.command("reset ID", "Go back to the recommended channels", "notifyctl preference reset u17 --kind billing.invoice_due",
		a.withTenant(func(ctx context.Context, db *store.Store, tenant string, args []string) (err error) {
			p := store.Preference{Contact: args[0], Kind: kind}
			if kind == "" {
				err = db.ResetPreferences(ctx, tenant, p.Contact)
			} else {
				err = db.SetPreference(ctx, tenant, p)
			}
			if err != nil {
				return err
			}
			return say(a, p, "Contact %s gets %s as recommended.", p.Contact, cmp.Or(kind, "every kind"))
		}))
	command.Flags().Var(nonEmpty(&kind), "kind", "only for this kind (default all)")
	return command
}

func (a *app) preferenceList() *cobra.Command {
	return a.command("list [ID]", "List the choices of one contact, or of all", "notifyctl preference list u17",
		a.withTenant(func(ctx context.Context, db *store.Store, tenant string, args []string) error {
			return list(a, db.Preferences(ctx, tenant, args[0]), "CONTACT KIND CHANNELS", func(p store.Preference) []string {
				return []string{p.Contact, p.Kind, chain(p.Channels)}
			})
		}))
}
