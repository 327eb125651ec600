//go:build pgbouncer

package faults

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
	"notifyctl/internal/testkit/pgtest"
	"notifyctl/store/queue"
)

// behindPgBouncer returns an unmigrated installation whose commands share three server connections
// in transaction mode. Each is reset after every transaction, so that no state can survive by luck.
func behindPgBouncer(t *testing.T) *apptest.App {
	t.Parallel()
	app := apptest.On(t, pgtest.NewDatabase(t))
	database, err := url.Parse(app.Env["DATABASE_URL"])
	apptest.Must(t, err)
	password, _ := database.User.Password()
	address := freeAddress(t)
	config := fmt.Sprintf(`[databases]
app = host=%s port=%s dbname=%s user=%s password='%s'
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_reset_query_always = 1
log_connections = 0
log_disconnections = 0
`, database.Hostname(), database.Port(), database.Path[1:], database.User.Username(), password, address.Port)
	if os.Geteuid() == 0 {
		config += "user = nobody\n" // PgBouncer refuses to run as root.
	}

	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer" // Debian leaves this off an ordinary user's PATH.
	}
	bouncer := exec.Command(program, app.Write("pgbouncer.ini", strings.Replace(config, " password=''", "", 1)))
	bouncer.Stderr = t.Output()
	apptest.Must(t, bouncer.Start())
	t.Cleanup(func() {
		_ = bouncer.Process.Kill()
		_ = bouncer.Wait()
	})
	app.Until("PgBouncer listens", func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
	return app.With("DATABASE_URL", "postgres://app@"+address.String()+"/app", "NOTIFY_RATE", "0")
}

func freeAddress(t *testing.T) *net.TCPAddr {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	apptest.Must(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr)
}

func TestPgBouncerGivesTheSameResultsAsADirectConnection(t *testing.T) {
	work := func(app *apptest.App) string {
		resend := app.UseResend(fakeresend.Config{})
		resend.Refuse("bo@club.example")
		first, second := app.Start("migrate"), app.Start("migrate")
		wantExit(app, first, 0)
		wantExit(app, second, 0)
		app.OK("contact", "import", "--group", "members", app.Write("members.csv",
			"id,email,name,city\n1,ann@club.example,\"Ann \"\"A\\B\"\"\",Zürich\n2,bo@club.example,Bo,\n3,,Cy,Oslo\n"))
		app.OK("kind", "sync", app.Write("kinds.yaml", "app: shop\nkinds:\n  - {key: receipt, label: Receipt, required: [email], meta: {icon: bag}}\n"))
		app.OK("send", "--email", "di@club.example", "--kind", "shop.receipt", "--subject", "Receipt", "--body", "Thanks.")
		app.OK("batch", "finalize", app.Draft("default", "--group", "members"), "--expect-count", "2")
		runDrain(app, "--concurrency", "1")
		apptest.Equal(t, "mails", resend.Count(), 2)

		results := app.OK("kind", "list", "--json") + app.OK("contact", "list") + fmt.Sprint(app.Statuses())
		for _, mail := range resend.Mails() {
			// Each installation makes its tokens with a secret of its own.
			beforeToken, _, _ := strings.Cut(mail.Text, "unsubscribe%20")
			results += fmt.Sprintln(mail.To, mail.Subject, beforeToken)
		}
		return results
	}
	apptest.Equal(t, "results", work(behindPgBouncer(t)), work(apptest.On(t, pgtest.NewDatabase(t)).With("NOTIFY_RATE", "0")))
}

func TestPgBouncerCarriesOverlappingDrains(t *testing.T) {
	app := behindPgBouncer(t)
	app.OK("migrate")
	relay := app.UseSMTP(fakesmtp.Config{})
	app.QueueBatch("smtp", 1000)
	drainTogether(app, 4, "--rate", "1000")
	wantOnce(app, atRelay(relay), statuses{queue.Sent: 1000})

	resend := app.UseResend(fakeresend.Config{})
	resend.SetHook(fakeresend.Sequence(fakeresend.AcceptThenDrop, fakeresend.RateLimited, fakeresend.AcceptThen504))
	app.QueueNotifications("resend", 1000)
	drainTogether(app, 4, "--window", "50")
	wantOnce(app, append(atRelay(relay), atResend(resend)...), statuses{queue.Sent: 2000})
}
