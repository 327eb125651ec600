package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"notifyctl/internal/testkit/fakeresend"
)

// cost is what some work takes of the application's database, for each message.
type cost struct{ microseconds, walBytes float64 }

// costOf needs a PostgreSQL on this machine that does nothing else, and Linux.
func (in *installation) costOf(messages int, work func()) cost {
	const walPosition = `select (pg_current_wal_lsn() - '0/0')::float8`
	server := parentOf(int(in.number(`select pg_backend_pid()::float8`)))
	in.sql("checkpoint")
	seconds, wal := processorSeconds(server), in.number(walPosition)
	work()
	// A connection's time passes to the server's main process once that has seen it end.
	time.Sleep(200 * time.Millisecond)
	return cost{(processorSeconds(server) - seconds) * 1e6 / float64(messages), (in.number(walPosition) - wal) / float64(messages)}
}

// stat returns the fields of /proc/PID/stat from the state on, or nothing for a process that has ended.
func stat(path string) []string {
	text, _ := os.ReadFile(path)
	return strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
}

func parentOf(pid int) int { return must(strconv.Atoi(stat(fmt.Sprintf("/proc/%d/stat", pid))[1])) }

// processorSeconds adds up a process and its children, living or not.
func processorSeconds(pid int) float64 {
	const ticksPerSecond, parent, firstTime, afterTimes = 100, 1, 11, 15
	ticks := 0
	for _, path := range must(filepath.Glob("/proc/[0-9]*/stat")) {
		fields := stat(path)
		if len(fields) == 0 || fields[parent] != strconv.Itoa(pid) && path != fmt.Sprintf("/proc/%d/stat", pid) {
			continue
		}
		for _, field := range fields[firstTime:afterTimes] {
			ticks += must(strconv.Atoi(field))
		}
	}
	return float64(ticks) / ticksPerSecond
}

// notificationCost is that of a templated notification with a key, in a transaction of its own, from the call to the history.
func (in *installation) notificationCost(calls int, received func() int, flags ...string) cost {
	in.importContacts(calls)
	in.write("order.md", "---\nsubject: Order {{.data.number}}\n---\nHello {{.name}}, {{.data.text}}")
	in.run("kind", "sync", in.write("kinds.yaml", "app: club\nkinds: [{key: order, required: [email], template: order.md}]"))
	return in.costOf(calls, func() {
		for n := range calls {
			in.sql(`select notify.send(tenant => 'club', contact => $1, kind => 'club.order', key => 'order-' || $2::text,
				data => jsonb_build_object('number', $2::text, 'text', 'Your order is ready. Pick it up before six.'))`,
				fmt.Sprint("u", n), fmt.Sprint(n))
		}
		in.drain(calls, received, flags...)
	})
}

// batchCost includes finalize. It also returns the mails a second, from finalize to the last.
func (in *installation) batchCost(people int, received func() int, flags ...string) (spent cost, rate float64) {
	in.importContacts(people)
	id := in.draft()
	spent = in.costOf(people, func() {
		rate = float64(people) / (in.run("batch", "finalize", id, "--yes") + in.drain(people, received, flags...))
	})
	return spent, rate
}

// everydayCosts are those of one binary.
type everydayCosts struct {
	notification, notificationByResend, batchByResend, batchBySMTP cost
	smtpRate                                                       float64
}

func (b *bench) everydayCosts() (c everydayCosts) {
	calls, people, s := b.scaled(30_000), b.scaled(100_000), b.startSink(0)
	c.notification = b.install(s.mailer()).notificationCost(calls, s.count, fullSpeed()...)
	in, resend := b.installWithResend(fakeresend.Config{})
	c.notificationByResend = in.notificationCost(calls, resend.Count, "--rate", "0")
	in, resend = b.installWithResend(fakeresend.Config{})
	c.batchByResend, _ = in.batchCost(people, resend.Count, "--rate", "0")
	c.batchBySMTP, c.smtpRate = b.install(s.mailer()).batchCost(people, s.count, fullSpeed()...)
	return c
}

// databaseCost measures the everyday paths, and version 2 beside them if its binary is given.
func databaseCost(b *bench) []figure {
	now := b.everydayCosts()
	figures := []figure{
		{"PostgreSQL's processor time for a templated notification with a key, call and drain", now.notification.microseconds, "µs", target{}},
		{"… write-ahead log", now.notification.walBytes, "bytes", target{}},
		{"… processor time by Resend", now.notificationByResend.microseconds, "µs", target{}},
		{"PostgreSQL's processor time for a batch mail by Resend, finalize included", now.batchByResend.microseconds, "µs", target{}},
		{"… write-ahead log", now.batchByResend.walBytes, "bytes", atMost(1150)},
		{"… processor time by SMTP", now.batchBySMTP.microseconds, "µs", target{}},
		{"… write-ahead log by SMTP", now.batchBySMTP.walBytes, "bytes", atMost(1150)},
		{"A batch by SMTP, from finalize to the last mail", now.smtpRate, perSecond, target{}},
	}
	if b.version2 == "" {
		return figures
	}
	b.cleanUp()
	b.binary = b.version2
	then := b.everydayCosts()
	return append(figures,
		figure{"Against version 2: processor time for the notification", now.notification.microseconds / then.notification.microseconds, times, atMost(0.7)},
		figure{"… by Resend", now.notificationByResend.microseconds / then.notificationByResend.microseconds, times, atMost(0.7)},
		figure{"… for the batch mail by Resend", now.batchByResend.microseconds / then.batchByResend.microseconds, times, atMost(0.7)},
		figure{"… for the batch mail by SMTP", now.batchBySMTP.microseconds / then.batchBySMTP.microseconds, times, target{}},
		figure{"… the rate of the batch by SMTP", now.smtpRate / then.smtpRate, times, atLeast(1)},
	)
}
