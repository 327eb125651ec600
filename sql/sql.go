// Package sql embeds the schema. The tables come from numbered migrations. The functions and views
// are edited in place, in a folder for each job, and migrate applies them all again.
//
// Only what is in the folder api is public. Every other function and view begins with an underscore.
package sql

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
)

//go:embed *.sql */*.sql
var files embed.FS

// folders hold the functions and views. A view may use the views of an earlier folder.
var folders = []string{"input", "people", "policy", "queue", "batch", "admin", "api"}

// Script is one SQL file.
type Script struct {
	Name string
	Text string
}

// Migrations returns the migrations in order. The schema's version is how many have run.
func Migrations() []Script {
	migrations := read("migrations/*.sql")
	for i := range migrations {
		for _, before := range read(fmt.Sprintf("upgrade/before_%03d.sql", i+1)) {
			migrations[i].Text = before.Text + migrations[i].Text
		}
	}
	return migrations
}

// Functions returns the scripts that define the functions and views, in the order in which they are applied.
// Functions may come in any order, because their bodies are not checked until they run. Views need them all.
func Functions() []Script {
	var functions, views []Script
	for _, folder := range folders {
		for _, script := range read(folder + "/*.sql") {
			if script.Name == folder+"/views.sql" {
				views = append(views, script)
			} else {
				functions = append(functions, script)
			}
		}
	}
	return slices.Concat(functions, read("planner.sql"), views)
}

// Lock returns the script that opens an upgrade.
func Lock() Script { return read("upgrade/lock.sql")[0] }

// Retire returns the script that follows the functions.
func Retire() Script { return read("upgrade/retire.sql")[0] }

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
