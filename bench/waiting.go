package main

import (
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"time"
)

const sendOne = `select notify.send('club', email => 'ada@example.org', subject => 'Hello')`

// untilNext returns the seconds from a statement's commit until the sink has another mail.
func (in *installation) untilNext(s *sink, statement string) float64 {
	before := s.count()
	in.sql(statement)
	began := time.Now()
	for s.count() == before {
		time.Sleep(time.Millisecond)
	}
	return time.Since(began).Seconds()
}

// waitingDrain measures a drain that has nothing to do, and how soon it sends what arrives.
func waitingDrain(b *bench) []figure {
	s := b.startSink(0)
	in := b.install(s.mailer())
	in.run("kind", "sync", in.write("kinds.yaml", "app: club\nchannels: [{name: a}, {name: b}, {name: c}, {name: d}]\nkinds: []"))
	stop := in.start("drain", "--wait", "--max-time", "10m")
	in.untilNext(s, sendOne)

	// Connections report their counts up to a second late, and idle ones up to ten.
	const transactions = `select (xact_commit + xact_rollback)::float8 from pg_stat_database where datname = current_database()`
	seconds := b.scaled(2000) / 100
	time.Sleep(time.Duration(seconds) * time.Second / 2)
	before := in.number(transactions)
	time.Sleep(time.Duration(seconds) * time.Second)
	load := (in.number(transactions) - before) / float64(max(seconds, 1))
	wait := medianMilliseconds(21, func() float64 {
		time.Sleep(100*time.Millisecond + rand.N(200*time.Millisecond))
		return in.untilNext(s, sendOne)
	})
	stop()
	return []figure{
		{"An idle `drain --wait` with six channels: transactions", load, perSecond, atMost(10)},
		{"… a new mail's median wait", wait, "ms", atMost(150)},
		{"An urgent mail behind 3,000 of its tenant and 300 busy tenants, at SMTP's default rate", b.urgentWait(s), "ms", atMost(1000)},
	}
}

// urgentWait returns the longest of several waits.
func (b *bench) urgentWait(s *sink) (milliseconds float64) {
	in := b.install(s.mailer())
	in.queueNotifications(b.scaled(3000), 1, 0)
	in.queueNotifications(b.scaled(3000), b.scaled(300), 0)
	defer in.start("drain", "--wait", "--max-time", "10m")()
	for range 5 {
		time.Sleep(300*time.Millisecond + rand.N(200*time.Millisecond))
		id := in.number(`select notify.send('tenant0', email => 'ada@example.org', subject => 'Reset', urgent => true)::float8`)
		began := time.Now()
		for in.number(`select count(*)::float8 from notify.deliveries where id = $1 and status = 'sent'`, int64(id)) == 0 {
			time.Sleep(5 * time.Millisecond)
		}
		milliseconds = max(milliseconds, float64(time.Since(began).Milliseconds()))
	}
	return milliseconds
}

// turnOfTheMinute starts two drains a minute apart as the shipped crontab does, and queues mail around the change.
func turnOfTheMinute(b *bench) []figure {
	s := b.startSink(0)
	in := b.install(s.mailer())
	schedule := regexp.MustCompile(`(?m)^\* .*notifyctl (drain .*) --env-file`).FindSubmatch(must(os.ReadFile("../crontab.example")))
	drain := strings.Fields(string(schedule[1]))
	began := time.Now()
	stopFirst, second := in.start(drain...), make(chan func(), 1)
	time.AfterFunc(time.Minute, func() { second <- in.start(drain...) })

	time.Sleep(55 * time.Second)
	longest := 0.0
	for time.Since(began) < 65*time.Second {
		longest = max(longest, in.untilNext(s, sendOne))
		time.Sleep(100*time.Millisecond + rand.N(200*time.Millisecond))
	}
	stopFirst()
	(<-second)()
	return []figure{{"The longest wait of mail queued within five seconds of the minute's turn", longest * 1000, "ms", atMost(1000)}}
}

func sealing(b *bench) []figure {
	in := b.install()
	in.queueNotifications(b.scaled(200_000), b.scaled(10_000), 24*time.Hour)
	in.sql("checkpoint")
	began := time.Now()
	defer in.start("drain", "--wait", "--max-time", "10m")()
	for in.number(`select count(first_text)::float8 from notify._in_clear()`) > 0 {
		time.Sleep(200 * time.Millisecond)
	}
	return []figure{{"200,000 notifications from SQL, until a waiting drain has sealed them", time.Since(began).Seconds(), "s", atMost(10)}}
}

// removal removes contacts who were once mailed by their bare address.
func removal(b *bench) []figure {
	milliseconds := func(people int) float64 {
		in, n := b.install(), 0
		in.importContacts(people)
		return medianMilliseconds(9, func() float64 {
			in.sql(`select notify.send('club', email => $1, subject => 'Hello')`, address(n))
			began := time.Now()
			in.sql(`select notify.remove_contact('club', 'u' || $1::integer)`, n)
			n++
			return time.Since(began).Seconds()
		})
	}
	small, large := milliseconds(b.scaled(1000)), milliseconds(b.scaled(300_000))
	return []figure{{"`remove_contact` among 300,000 contacts, against 1,000", large / small, times, atMost(2)}}
}
