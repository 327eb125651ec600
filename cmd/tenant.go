package cmd

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"notifyctl/cmd/internal/screen"
	"notifyctl/store"
)

func (a *app) tenantCommand() *cobra.Command {
	return menu("tenant", "List tenants, sign their mail, and hold it", "",
		a.command("list", "List the tenants", "notifyctl tenant list",
			a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
				return list(a, db.Tenants(ctx), "TENANT STATE CONTACTS FROM-NAME REPLY-TO", func(t store.Tenant) []string {
					return []string{t.Name, tenantState(t), number(t.Contacts), orEmpty(t.FromName), orEmpty(t.ReplyTo)}
				})
			})),
		a.tenantSet(), a.tenantRemove(),
		a.tenantPause("pause", "Hold all of a tenant's deliveries, also in a running drain", true),
		a.tenantPause("resume", "Let a paused tenant's deliveries go", false))
}

func tenantState(t store.Tenant) string {
	return either(t.Paused, "paused", "active") + textIf(*t.Shared, ", shared")
}

// tenantText is one of a tenant's settings that is text.
type tenantText struct {
	flag, kind, label, help string
	value                   **string
}

func tenantTexts(s *store.TenantSettings) []tenantText {
	return []tenantText{
		{"from-name", "name", "Sender name", "the sender's name, in place of NOTIFY_FROM's", &s.FromName},
		{"from-address", "address", "Sender address", "the sender's address, on a domain that your mailer may send from", &s.FromAddress},
		{"reply-to", "address", "Reply to", "where replies go", &s.ReplyTo},
		{"app-url", "origin", "Application", "where its links lead, in place of NOTIFY_APP_URL", &s.AppURL},
		{"logo-url", "url", "Logo", "a picture above each mail, shown 40 pixels high", &s.LogoURL},
		{"color", "#rrggbb", "Colour", "the colour of buttons and links", &s.Color},
		{"footer", "text", "Footer", "plain text below each mail, such as a postal address", &s.Footer},
		{"locale", "tag", "Locale", "the language of contacts who have none, such as de", &s.Locale},
		{"time-zone", "zone", "Time zone", "the zone of contacts who have none, such as Europe/Berlin", &s.TimeZone},
	}
}

func (a *app) tenantSet() *cobra.Command {
	var change store.TenantSettings
	var dailyLimit int
	command := a.command("set TENANT", `Set a tenant's sender, brand and limit; "" clears one`, `
		notifyctl tenant set acme --from-name "Acme Club" --reply-to office@acme.example
		notifyctl tenant set acme --color "#0f766e" --logo-url https://acme.example/logo.png --locale de
		notifyctl tenant set tasky --shared`,
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			if dailyLimit >= 0 {
				change.DailyLimit = &dailyLimit
			}
			if _, err := a.tenant(ctx, db, args[0]); err != nil {
				return err
			}
			if err := db.SetTenant(ctx, args[0], change); err != nil {
				return err
			}
			return a.showTenant(ctx, db, args[0])
		}))
	asGiven := func(text string) (*string, error) { return &text, nil }
	for _, setting := range tenantTexts(&change) {
		command.Flags().Var(parsed[*string]{target: setting.value, kind: setting.kind, parse: asGiven}, setting.flag, setting.help)
	}
	command.Flags().BoolFunc("shared", "hold every contact here, and make the other tenants its workspaces", func(text string) error {
		shared, err := strconv.ParseBool(text)
		change.Shared = &shared
		return err
	})
	command.Flags().Var(integer(&dailyLimit, -1, 0, maxCount), "daily-limit", "hold its mail past this many a day; 0 for no limit")
	return command
}

func (a *app) tenantPause(verb, help string, paused bool) *cobra.Command {
	return a.command(verb+" TENANT", help, "notifyctl tenant "+verb+" acme",
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			if err := db.PauseTenant(ctx, args[0], paused); err != nil {
				return err
			}
			return a.showTenant(ctx, db, args[0])
		}))
}

func (a *app) showTenant(ctx context.Context, db *store.Store, name string) error {
	tenant, err := db.Tenant(ctx, name)
	if err != nil {
		return err
	}
	return show(a, tenant, func(t *screen.Table) {
		t.Field("Tenant", tenant.Name)
		t.Field("State", tenantState(tenant))
		t.Field("Workspace of", orEmpty(tenant.WorkspaceOf))
		for _, setting := range tenantTexts(&tenant.TenantSettings) {
			t.Field(setting.label, orEmpty(*setting.value))
		}
		if tenant.DailyLimit != nil {
			t.Field("Daily limit", number(*tenant.DailyLimit))
		}
	})
}

func (a *app) tenantRemove() *cobra.Command {
	return a.command("remove TENANT", `Erase a tenant: its contacts, groups, batches and deliveries

		Its mail stops at once, and the rest goes in small steps beside live drains. Opt-outs stay, and
		hold again if a tenant of that name comes back. A workspace's people stay with the shared tenant.`, "notifyctl tenant remove acme --yes",
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			held, err := db.Holdings(ctx, args[0])
			if err != nil {
				return err
			}
			what := fmt.Sprintf("tenant %s, with %s and %s",
				held.Tenant, counted(held.Contacts, "contact"), counted(held.Deliveries, "delivery"))
			if err := a.confirm("erase " + what); err != nil {
				return err
			}
			bar := a.progress("erasing", held.Contacts+held.Deliveries)
			done, err := db.RemoveTenant(ctx, held.Tenant, func(rows int64) { _ = bar.Add64(rows) })
			_ = bar.Finish()
			if err != nil {
				return err
			} else if !done {
				a.note("A drain or an open transaction may still hold some of it. The next drain erases that.")
			}
			return say(a, held, "Erased %s.", what)
		}))
}
