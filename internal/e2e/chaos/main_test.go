// Package chaos gives the whole product what no test of one feature does: every feature at once
// while drains are struck down, and whatever input the SQL functions accept. It uses only what the
// manual documents.
package chaos

import (
	"cmp"
	"errors"
	"flag"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"notifyctl/internal/testkit/apptest"
)

func TestMain(m *testing.M) {
	// One check of the property test tries every odd value, and takes too long to be shrunk.
	defaults := map[string]string{"rapid.checks": cmp.Or(os.Getenv("RAPID_CHECKS"), "1"), "rapid.shrinktime": "0s", "rapid.nofailfile": "true"}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	apptest.Main(m)
}

// describe adds where in the server's functions an error arose.
func describe(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Error() + "\n" + failure.Where
	}
	return err.Error()
}

// heldTenants returns those at their daily limit, whether or not the installation is healthy.
func heldTenants(app *apptest.App) []string {
	type status struct {
		HeldTenants []struct{ Tenant string } `json:"held_tenants"`
	}
	result := app.Run("status", "--json")
	statuses := apptest.Decode[status](app, result.Stdout)
	if len(statuses) != 1 || result.Code > 1 {
		app.T.Fatalf("status failed: %+v", result)
	}
	tenants := []string{}
	for _, held := range statuses[0].HeldTenants {
		tenants = append(tenants, held.Tenant)
	}
	return tenants
}
