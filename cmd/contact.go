package cmd

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/problem"
	"notifyctl/store"
)

func (a *app) contactCommand() *cobra.Command {
	return menu("contact", "Import, look up and remove people", "",
		a.contactImport(), a.contactList(), a.contactShow(), a.contactExport(), a.contactRemove(),
		a.contactConsent("unsubscribe", "Stop the tenant's optional e-mail to an address", true),
		a.contactConsent("resubscribe", "Lift an address's opt-out, at its owner's request", false))
}

func optOuts(c store.Contact) string {
	return textIf(c.Suppressed, "suppressed") + textIf(c.Suppressed && c.Unsubscribed, ", ") + textIf(c.Unsubscribed, "unsubscribed")
}

func zone(c store.ContactDetail) string {
	if c.UnknownTimeZone != nil {
		return fmt.Sprintf("%s, because %q is not a name such as Europe/Amsterdam", c.TimeZone, *c.UnknownTimeZone)
	}
	return textIf(c.TimeZone != "UTC", c.TimeZone)
}

func (a *app) contactList() *cobra.Command {
	var inGroup string
	command := a.command("list", "List contacts by id", "notifyctl contact list --group members --json",
		a.withTenant(func(ctx context.Context, db *store.Store, tenant string, _ []string) error {
			return list(a, db.Contacts(ctx, tenant, inGroup), "ID EMAIL NAME OPTED-OUT", func(c store.Contact) []string {
				return []string{c.ID, orEmpty(c.Email), c.Name, optOuts(c)}
			})
		}))
	command.Flags().Var(nonEmpty(&inGroup), "group", "only those in this group, at any depth")
	return command
}

func (a *app) contactShow() *cobra.Command {
	return a.command("show ID", "Show a contact's data, groups and choices", "notifyctl contact show u17",
		a.withTenant(func(ctx context.Context, db *store.Store, tenant string, args []string) error {
			c, err := db.Contact(ctx, tenant, args[0])
			if err != nil {
				return err
			}
			return show(a, c, func(t *screen.Table) {
				t.Field("Contact", c.ID)
				t.Row("Email", orEmpty(c.Email))
				t.Field("Name", c.Name)
				t.Field("Opted out", optOuts(c.Contact))
				t.Field("Unsubscribed from", joined(c.UnsubscribedKinds))
				t.Field("Time zone", zone(c))
				t.Field("Groups", joined(c.Groups))
				t.Field("Browsers", unlessZero(c.Browsers, ""))
				t.Field("Attributes", textIf(string(c.Attributes) != "{}", string(c.Attributes)))
				for _, kind := range slices.Sorted(maps.Keys(c.Preferences)) {
					t.Field(kind, chain(c.Preferences[kind]))
				}
			})
		}))
}

func (a *app) contactConsent(verb, help string, unsubscribed bool) *cobra.Command {
	return a.command(verb+" ADDRESS", help, "notifyctl contact "+verb+" ada@example.org",
		a.withTenant(func(ctx context.Context, db *store.Store, tenant string, args []string) error {
			address, err := db.SetUnsubscribed(ctx, tenant, args[0], unsubscribed)
			if err != nil {
				return err
			}
			return say(a, struct {
				Tenant       string `json:"tenant"`
				Address      string `json:"address"`
				Unsubscribed bool   `json:"unsubscribed"`
			}{tenant, address, unsubscribed}, "%s is %sd in tenant %s.", address, verb, tenant)
		}))
}

func (a *app) contactExport() *cobra.Command {
	var email string
	command := a.command("export", "Print all that is held about an address as JSON, in all tenants unless one is named",
		"notifyctl contact export --email ada@example.org > ada.json",
		a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
			export, err := db.ExportAddress(ctx, email, a.namedTenant())
			if err != nil {
				return err
			}
			return screen.JSONWithList(a.stdout, export.Person, "deliveries", export.Deliveries, !a.json)
		}))
	command.Flags().Var(address(&email), "email", "the address")
	cobra.CheckErr(command.MarkFlagRequired("email"))
	return command
}

func (a *app) contactRemove() *cobra.Command {
	var email string
	byID := a.withTenant(func(ctx context.Context, db *store.Store, tenant string, args []string) error {
		left, err := db.RemoveContact(ctx, tenant, args[0])
		if err != nil {
			return err
		}
		return say(a, struct {
			ID      string `json:"id"`
			Removed bool   `json:"removed"`
		}{args[0], true}, "Removed contact %s%s.", args[0], textIf(left, " from this workspace. The shared tenant still has them"))
	})
	byAddress := a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
		erased, err := db.EraseAddress(ctx, email, a.namedTenant())
		if err != nil {
			return err
		}
		return say(a, erased, "Erased %s%s: %s and %s.", erased.Address, textIf(a.namedTenant() != "", " in tenant "+a.namedTenant()),
			counted(erased.Contacts, "contact"), counted(erased.Deliveries, "delivery"))
	})
	command := a.command("remove [ID]", `Erase a contact, or with --email all that is held about an address

		Their queued mail is cancelled and their data leaves the history. Counts stay, and so does an
		opt-out or suppression of their address. --email covers all tenants unless one is named.
		From a workspace, the person only leaves.`, `
		notifyctl contact remove u17
		notifyctl contact remove --email ada@example.org`,
		func(ctx context.Context, args []string) error {
			if (args[0] == "") == (email == "") {
				return problem.Input.Errorf("give either a contact's id or --email")
			} else if email != "" {
				return byAddress(ctx, args)
			}
			return byID(ctx, args)
		})
	command.Flags().Var(address(&email), "email", "erase this address, and every contact who has it")
	return command
}
