package cmd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"notifyctl/internal/problem"
	"notifyctl/store"
)

// namedTenant is the tenant that the flag or the setting names, or empty.
func (a *app) namedTenant() string { return cmp.Or(a.tenantFlag, a.config.Tenant) }

// tenant returns the tenant that a command acts on. inFile is the tenant that its input names, if any.
func (a *app) tenant(ctx context.Context, db *store.Store, inFile string) (string, error) {
	if inFile != "" && a.tenantFlag != "" && inFile != a.tenantFlag {
		return "", a.tenantMismatch(inFile)
	}
	named := cmp.Or(inFile, a.namedTenant())
	if named == "" {
		return db.ImpliedTenant(ctx)
	}
	var err error
	if _, seen := a.existed[named]; !seen {
		a.existed[named], err = db.HasTenant(ctx, named)
	}
	return named, err
}

// noteNewTenants tells the user of each tenant that the command created, so that a mistyped name is noticed.
func (a *app) noteNewTenants(ctx context.Context, db *store.Store) error {
	for _, name := range slices.Sorted(maps.Keys(a.existed)) {
		if a.existed[name] {
			continue
		}
		if exists, err := db.HasTenant(ctx, name); err != nil {
			return err
		} else if exists {
			a.note("Created tenant %s.", name)
		}
	}
	return nil
}

// withoutTenant are the commands, or menus of them, that act on the whole installation.
var withoutTenant = []string{
	"adopt", "doctor", "drain", "init", "key", "kind list", "kind sync", "migrate", "prune", "push key", "receive", "serve", "status",
	"suppression", "tenant list", "version",
}

// checkTenantFlag refuses a --tenant that the command would ignore, and so act on more than was asked.
func (a *app) checkTenantFlag(command *cobra.Command, args []string) error {
	path := strings.TrimPrefix(command.CommandPath(), "notifyctl ") + " "
	switch {
	case a.tenantFlag == "":
	case slices.ContainsFunc(withoutTenant, func(name string) bool { return strings.HasPrefix(path, name+" ") }):
		return problem.Input.Errorf("this command acts on all tenants").Then("leave out --tenant")
	case strings.HasPrefix(path, "tenant ") && args[0] != a.tenantFlag:
		return a.tenantMismatch(args[0])
	}
	return nil
}

func (a *app) tenantMismatch(tenant string) error {
	return problem.Input.Errorf("this is for tenant %q, but --tenant is %q", tenant, a.tenantFlag).Then("leave out --tenant")
}
