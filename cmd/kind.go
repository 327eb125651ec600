package cmd

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"notifyctl/cmd/internal/screen"
	"notifyctl/internal/message"
	"notifyctl/internal/message/kindfile"
	"notifyctl/internal/problem"
	"notifyctl/store"
)

func (a *app) kindCommand() *cobra.Command {
	return menu("kind", "Declare the kinds of notification, with their channels and templates", "",
		a.kindSync(), a.kindRender(), a.kindTest(),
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
			file, err := a.readKinds(args[0])
			if err != nil {
				return err
			}
			report := syncReport{KindSync: store.KindSync{App: file.App, Active: len(file.Kinds)}, DryRun: dryRun}
			report.Changes, err = db.KindChanges(ctx, file)
			if err == nil {
				err = a.warnOfUnknownFields(ctx, db, file)
			}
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

// readKinds reads a kinds file with its templates.
func (a *app) readKinds(path string) (store.Declarations, error) {
	file, err := readInput(a, path, kindfile.Parse)
	if err != nil {
		return file, err
	}
	if err := kindfile.ReadTemplates(file, path); err != nil {
		return file, problem.Input.Errorf("%s: %w", inputName(path), err)
	}
	return file, nil
}

func (a *app) warnOfUnknownFields(ctx context.Context, db *store.Store, file store.Declarations) error {
	kindsUsing := map[string][]string{}
	for _, kind := range file.Kinds {
		for _, template := range []*message.Template{kind.Template, kind.DigestTemplate} {
			for _, field := range template.Attributes() {
				kindsUsing[field] = append(kindsUsing[field], file.App+"."+kind.Key)
			}
		}
	}
	for _, field := range slices.Sorted(maps.Keys(kindsUsing)) {
		isKnown, err := db.AnyContactHas(ctx, field)
		if err != nil {
			return err
		}
		if !isKnown {
			a.note("Warning: no contact has the field .%s, so it is empty in %s. A call's own value is written .data.%[1]s.",
				field, joined(slices.Compact(kindsUsing[field])))
		}
	}
	return nil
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
