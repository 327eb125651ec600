package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/seal"
)

// bench is one run of one scenario.
type bench struct {
	binary, version2 string
	scale            float64
	cleanUps         []func()
	// peakMiB is the most memory that any command has used.
	peakMiB float64
}

func (b *bench) scaled(n int) int { return max(int(float64(n)*b.scale), 10) }

func (b *bench) later(cleanUp func()) { b.cleanUps = append(b.cleanUps, cleanUp) }

func (b *bench) cleanUp() {
	for _, cleanUp := range slices.Backward(b.cleanUps) {
		cleanUp()
	}
	b.cleanUps = nil
}

func serverURL() string {
	server := os.Getenv("NOTIFY_TEST_DATABASE_URL")
	if server == "" {
		log.Fatal("NOTIFY_TEST_DATABASE_URL is not set; run this as `make bench`")
	}
	return server
}

// connection is a connection whose errors end the benchmark.
type connection struct{ *pgx.Conn }

func (b *bench) connect(databaseURL string) connection {
	conn := must(pgx.Connect(context.Background(), databaseURL))
	b.later(func() { conn.Close(context.Background()) })
	return connection{conn}
}

func (c connection) sql(statement string, args ...any) {
	must(c.Exec(context.Background(), statement, args...))
}

func (c connection) number(query string, args ...any) (result float64) {
	check(c.QueryRow(context.Background(), query, args...).Scan(&result))
	return result
}

func serverVersion() (version string) {
	b := &bench{}
	defer b.cleanUp()
	const query = `select format('PostgreSQL %s with fsync %s',
		split_part(current_setting('server_version'), ' ', 1), current_setting('fsync'))`
	check(b.connect(serverURL()).QueryRow(context.Background(), query).Scan(&version))
	return version
}

func (b *bench) newDatabase() string {
	admin, name := b.connect(serverURL()), "bench_"+strings.ToLower(rand.Text())
	admin.sql("create database " + name)
	b.later(func() { admin.sql("drop database " + name + " with (force)") })
	u := must(url.Parse(serverURL()))
	u.Path = "/" + name
	return u.String()
}

// installation is a migrated database and the settings that go with it.
type installation struct {
	*bench
	connection
	url, dir string
	env      []string
}

func (b *bench) install(settings ...string) *installation {
	in := &installation{bench: b, url: b.newDatabase(), dir: must(os.MkdirTemp("", "notifyctl-bench"))}
	b.later(func() { os.RemoveAll(in.dir) })
	in.connection = b.connect(in.url)
	in.env = append([]string{
		"DATABASE_URL=" + in.url, "NOTIFY_SECRET_KEY=" + seal.NewKey(), "NOTIFY_TENANT=club", "NOTIFY_FROM=" + sender,
		"NOTIFY_MAILER=file://" + in.dir, "NOTIFY_APP_URL=https://club.example",
		"NOTIFY_UNSUBSCRIBE_URL=https://club.example/unsubscribe/{token}",
	}, settings...)
	in.run("migrate")
	return in
}

func (in *installation) write(name, content string) string {
	path := filepath.Join(in.dir, name)
	check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// run returns a command's wall time in seconds, from start to exit.
func (in *installation) run(args ...string) float64 { return in.runInto(io.Discard, args...) }

func (in *installation) runInto(stdout io.Writer, args ...string) float64 {
	command := exec.Command(in.binary, args...)
	var stderr bytes.Buffer
	command.Env, command.Stdout, command.Stderr = in.env, stdout, &stderr
	began := time.Now()
	check(command.Start())
	exited := make(chan error)
	go func() { exited <- command.Wait() }()
	for tick := time.Tick(25 * time.Millisecond); ; {
		select {
		case <-tick:
			in.peakMiB = max(in.peakMiB, peakMiB(command.Process.Pid))
		case err := <-exited:
			if err != nil {
				panic(fmt.Sprintf("notifyctl %s: %v\n%s", strings.Join(args, " "), err, &stderr))
			}
			return time.Since(began).Seconds()
		}
	}
}

// start runs a command in the background, and returns how to stop it as cron's host would at shutdown.
func (in *installation) start(args ...string) (stop func()) {
	command := exec.Command(in.binary, args...)
	command.Env, command.Stderr = in.env, os.Stderr
	check(command.Start())
	return func() {
		check(command.Process.Signal(syscall.SIGTERM))
		check(command.Wait())
	}
}

// peakMiB is a process's high-water mark, on Linux. The one in its rusage would include its parent's.
func peakMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	if _, err := fmt.Sscan(after, &kib); err != nil {
		return 0
	}
	return kib / 1024
}

// drain returns the seconds that a drain takes, having checked that it and the sink agree on the count.
func (in *installation) drain(want int, received func() int, flags ...string) float64 {
	in.sql("checkpoint")
	var out bytes.Buffer
	before := received()
	seconds := in.runInto(&out, append([]string{"drain", "--json", "--max-time", "30m"}, flags...)...)
	var summary struct{ Sent int }
	if check(json.Unmarshal(out.Bytes(), &summary)); summary.Sent != want || received()-before != want {
		panic(fmt.Sprintf("the drain sent %d and the sink received %d, not %d", summary.Sent, received()-before, want))
	}
	return seconds
}

// contactFile writes people in ten groups. Their addresses are in no order, as real ones are.
func (in *installation) contactFile(people int) string {
	path := filepath.Join(in.dir, "contacts.csv")
	file := must(os.Create(path))
	out := bufio.NewWriter(file)
	fmt.Fprintln(out, "id,email,name,groups,city")
	for n := range people {
		fmt.Fprintf(out, "u%d,%s,%s,team%d,Town %d\n", n, address(n), memberName(n), n%10, n%500)
	}
	check(out.Flush())
	check(file.Close())
	return path
}

// importContacts returns the import's seconds. The group "everyone" holds them all, two levels down.
func (in *installation) importContacts(people int) float64 {
	seconds := in.run("contact", "import", in.contactFile(people))
	for team := range 10 {
		in.sql(`select notify.add_to_group('club', $1, subgroup => $2)`, fmt.Sprint("region", team%3), fmt.Sprint("team", team))
	}
	in.run("group", "add", "everyone", "--group", "region0", "--group", "region1", "--group", "region2")
	return seconds
}

func (in *installation) letterFile() string {
	return in.write("letter.md", "---\nsubject: "+subject+"\ngroups: [everyone]\n---\n"+markdown("{{.name}}"))
}

// draft creates the letter to everyone, and returns the batch's id.
func (in *installation) draft(createFlags ...string) string {
	var out bytes.Buffer
	in.runInto(&out, append([]string{"batch", "create", "--json", "--file", in.letterFile()}, createFlags...)...)
	var batch struct{ ID json.Number }
	check(json.Unmarshal(out.Bytes(), &batch))
	return batch.ID.String()
}

// finalize queues the letter to everyone, and returns the batch's id and finalize's seconds.
func (in *installation) finalize(createFlags ...string) (id string, seconds float64) {
	id = in.draft(createFlags...)
	return id, in.run("batch", "finalize", id, "--yes")
}

// queueNotifications enqueues mails of the letter's length, spread over tenants.
func (in *installation) queueNotifications(count, tenants int, delay time.Duration) {
	in.sql(`select count(notify.send(tenant => 'tenant' || n % $2, email => md5(n::text) || '@example.org', subject => $3,
		body => replace($4, 'NAME', 'Member ' || n), send_at => now() + $5)) from generate_series(1, $1) n`,
		count, tenants, subject, markdown("NAME"), delay)
}
