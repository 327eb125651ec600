//go:build repack

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/store/queue"
)

// pg_repack copies each table's rows into a new file, much as a restore does.
func TestPgRepackLeavesTheDatabaseLive(t *testing.T) {
	app, resend := withResend(t)
	app.SQL(`create extension pg_repack`)
	app.QueueBatch("club", 5)
	app.QueueNotifications("shop", 5)
	runDrain(app, "--limit", "4")

	server := app.DB.Config().ConnConfig
	repack := exec.Command("pg_repack", "--schema", "notify",
		"--host", server.Host, "--port", fmt.Sprint(server.Port), "--username", server.User, "--dbname", server.Database)
	repack.Env = []string{"PATH=" + os.Getenv("PATH"), "PGPASSWORD=" + server.Password}
	output, err := repack.CombinedOutput()
	if err != nil {
		t.Fatalf("pg_repack: %v\n%s", err, output)
	}
	apptest.Contains(t, string(output), `repacking table "`+string(apptest.Queue)+`"`)
	runDrain(app)
	wantOnce(app, atResend(resend), statuses{queue.Sent: 10})
	app.OK("doctor")
}
