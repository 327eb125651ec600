// Command notifyctl drains a multi-tenant PostgreSQL outbox to e-mail and browser push.
package main

import (
	"os"

	"notifyctl/cmd"
)

func main() {
	os.Exit(cmd.Main(os.Args[1:], os.LookupEnv, os.Stdin, os.Stdout, os.Stderr))
}
