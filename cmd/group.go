package cmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"notifyctl/cmd/internal/screen"
	"notifyctl/store"
)

func (a *app) groupCommand() *cobra.Command {
	return menu("group", "Keep sets of contacts, which may hold other groups", "",
		a.groupAdd(), a.groupRemove(), a.groupList(), a.groupShow())
}

func addMemberFlags(command *cobra.Command, members *store.Members) {
	command.Flags().StringArrayVar(&members.Contacts, "contact", nil, "a contact's `id`; may be repeated")
	command.Flags().StringArrayVar(&members.Groups, "group", nil, "a nested group's `name`; may be repeated")
}

func (a *app) groupAdd() *cobra.Command {
	var members store.Members
	command := a.command("add GROUP", "Make a group, or add contacts and groups to it",
		"notifyctl group add everyone --group members --contact u17",
		a.withTenant(func(ctx context.Context, db *store.Store, tenant string, args []string) error {
			if err := db.AddToGroup(ctx, tenant, args[0], members); err != nil {
				return err
			}
			return a.showGroup(ctx, db, tenant, args)
		}))
	addMemberFlags(command, &members)
	return command
}

func (a *app) groupRemove() *cobra.Command {
	var members store.Members
	command := a.command("remove GROUP", "Take contacts and groups out of a group, or with neither remove the group", `
		notifyctl group remove members --contact u17
		notifyctl group remove alumni --yes`,
		a.withTenant(func(ctx context.Context, db *store.Store, tenant string, args []string) error {
			if len(members.Contacts)+len(members.Groups) > 0 {
				if err := db.RemoveFromGroup(ctx, tenant, args[0], members); err != nil {
					return err
				}
				return a.showGroup(ctx, db, tenant, args)
			}
			g, err := db.Group(ctx, tenant, args[0])
			if err == nil && g.Total > 0 {
				err = a.confirm(fmt.Sprintf("remove group %s, which reaches %s", g.Name, counted(g.Total, "contact")))
			}
			if err == nil {
				err = db.DeleteGroup(ctx, tenant, g.Name)
			}
			if err != nil {
				return err
			}
			return say(a, g, "Removed group %s. Its contacts stay.", g.Name)
		}))
	addMemberFlags(command, &members)
	return command
}

func (a *app) groupList() *cobra.Command {
	return a.command("list", "List groups, with their direct members", "notifyctl group list",
		a.withTenant(func(ctx context.Context, db *store.Store, tenant string, _ []string) error {
			return list(a, db.Groups(ctx, tenant), "GROUP CONTACTS NESTED", func(g store.Group) []string {
				return []string{g.Name, number(g.Contacts), joined(g.Groups)}
			})
		}))
}

func (a *app) groupShow() *cobra.Command {
	return a.command("show GROUP", `Show a group's size and nesting

		"contact list --group GROUP" lists its contacts.`, "notifyctl group show members", a.withTenant(a.showGroup))
}

func (a *app) showGroup(ctx context.Context, db *store.Store, tenant string, args []string) error {
	g, err := db.Group(ctx, tenant, args[0])
	if err != nil {
		return err
	}
	return show(a, g, func(t *screen.Table) {
		t.Field("Group", g.Name)
		t.Field("Contacts", number(g.Total)+textIf(len(g.Groups) > 0, fmt.Sprintf(" (%d direct)", g.Contacts)))
		t.Field("Holds", joined(g.Groups))
		t.Field("Part of", joined(g.MemberOf))
	})
}
