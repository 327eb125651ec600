package cmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/compose/preview"
	"notifyctl/internal/message/kindfile"
	"notifyctl/internal/problem"
	"notifyctl/store"
)

func (a *app) kindCommand() *cobra.Command {
	return menu("kind", "Declare the kinds of notification, with their channels and templates", "",
		a.kindSync(), a.kindRender(),
		a.command("list", "List the active kinds", "notifyctl kind list --json",
			a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
				return list(a, db.Kinds(ctx), "KIND REQUIRED RECOMMENDED LABEL", func(k store.Kind) []string {
					return []string{k.ID, joined(k.Required), joined(k.Recommended), k.Label}
				})
			})))
}

// syncReport is what a sync did, or would do.
type syncReport struct {
	store.KindSync
	DryRun  bool               `json:"dry_run"`
	Changes []store.KindChange `json:"changes"`
}

func (a *app) kindSync() *cobra.Command {
	var dryRun bool
	command := a.command("sync FILE", `Make a YAML file's kinds those of its application

		Kinds that it no longer lists leave the lists, but still send. What is queued keeps the
		template that it was queued with.`, `
		notifyctl kind sync billing-kinds.yaml --dry-run
		notifyctl kind sync billing-kinds.yaml`,
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			file, err := readInput(a, args[0], kindfile.Parse)
			if err != nil {
				return err
			}
			if err := kindfile.ReadTemplates(file, args[0]); err != nil {
				return problem.Input.Errorf("%s: %w", inputName(args[0]), err)
			}
			report := syncReport{KindSync: store.KindSync{App: file.App, Active: len(file.Kinds)}, DryRun: dryRun}
			report.Changes, err = db.KindChanges(ctx, file)
			if err == nil && !dryRun {
				report.KindSync, err = db.SyncKinds(ctx, file)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", inputName(args[0]), err)
			}
			return a.reportSync(report)
		}))
	command.Flags().BoolVar(&dryRun, "dry-run", false, "check the file and every template, list the changes, and make none")
	return command
}

func (a *app) reportSync(report syncReport) error {
	for _, change := range report.Changes {
		if len(change.NewlyRequired) > 0 {
			a.note("Warning: %s newly requires %s. Calls without that are refused, so deploy the application first.",
				change.Kind, joined(change.NewlyRequired))
		}
		if report.DryRun && change.Change == "deactivated" {
			report.Deactivated++
		}
	}
	if !report.DryRun {
		return say(a, report, "%s has %s; %d deactivated.", report.App, counted(report.Active, "kind"), report.Deactivated)
	}
	return show(a, report, func(t *screen.Table) {
		for _, change := range report.Changes {
			t.Field(change.Kind, change.Change+textIf(len(change.Keys) > 0, ": "+joined(change.Keys)))
		}
		t.Field("Dry run", fmt.Sprintf("%s would have %s, with %s", report.App,
			counted(report.Active, "kind"), counted(len(report.Changes), "change")))
	})
}

func (a *app) kindRender() *cobra.Command {
	var call preview.Call
	var data string
	var html bool
	command := a.command("render KIND", "Print the mail that a kind's template makes of some data", `
		notifyctl kind render billing.invoice --data invoice.json --contact u17
		notifyctl kind render billing.invoice --data invoice.json --locale de --html > invoice.html`,
		a.withStore(func(ctx context.Context, db *store.Store, args []string) (err error) {
			// Only a contact needs a tenant.
			call.Kind, call.Tenant = args[0], a.namedTenant()
			if call.Contact != "" {
				if call.Tenant, err = a.tenant(ctx, db, ""); err != nil {
					return err
				}
			}
			if call.Data, err = a.readData(data); err != nil {
				return err
			}
			previewer, err := a.previewer(db)
			if err != nil {
				return err
			}
			mail, err := previewer.Kind(ctx, call)
			if err != nil {
				return err
			}
			return a.showMail(mail, html)
		}))
	flags := command.Flags()
	flags.Var(nonEmpty(&data), "data", "a `file` with the JSON object, or the object itself")
	flags.Var(nonEmpty(&call.Contact), "contact", "use the fields and the language of the contact with this `id`")
	flags.Var(nonEmpty(&call.Locale), "locale", "use this language, such as de")
	flags.Var(nonEmpty(&call.URL), "url", "the `path` that the call would give")
	flags.BoolVar(&call.AsDigest, "digest", false, "show the digest_template, with sample items that each have the --data")
	flags.BoolVar(&html, "html", false, "print the HTML part in place of the text")
	return command
}
