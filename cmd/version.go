package cmd

import (
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"notifyctl/sql"
)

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
