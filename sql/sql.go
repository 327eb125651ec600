// Package sql embeds the schema: numbered migrations for the tables, and the
// functions and views, which are edited in place and reapplied by migrate.
package sql

import (
	"embed"
	"io/fs"
)

//go:embed migrations/*.sql functions/*.sql
var files embed.FS

// Script is one SQL file.
type Script struct {
	Name string
	Text string
}

// Migrations returns the migrations in order. The schema's version is how many have run.
func Migrations() []Script { return read("migrations/*.sql") }

// Functions returns the function files in the order in which they are applied.
func Functions() []Script { return read("functions/*.sql") }

func read(pattern string) []Script {
	names, err := fs.Glob(files, pattern)
	if err != nil {
		panic(err)
	}
	scripts := make([]Script, len(names))
	for i, name := range names {
		text, err := files.ReadFile(name)
		if err != nil {
			panic(err)
		}
		scripts[i] = Script{Name: name, Text: string(text)}
	}
	return scripts
}
