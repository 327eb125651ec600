package main

import (
	"fmt"
	"time"
)

const burstKinds = `app: club
kinds:
  - {key: plain, recommended: [email]}
  - {key: comment, recommended: [email], digest: 1s}
  - {key: news, recommended: [email, push]}
`

// afterVacuum compares each shape of burst on a fresh database with the same on one whose statistics say that the queue is nearly empty.
func afterVacuum(b *bench) []figure {
	people, s := b.scaled(40_000), b.startSink(0)
	notifications := func(kind string, each int) func(*installation) {
		return func(in *installation) {
			in.sql(`select count(notify.send('club', 'u' || n % $1, $2, 'Hello', 'Thank you.')) from generate_series(1, $1::integer * $3) n`,
				people, kind, each)
			time.Sleep(time.Second)
		}
	}
	var figures []figure
	for _, shape := range []struct {
		name  string
		queue func(*installation)
	}{
		{"notifications", notifications("club.plain", 1)},
		{"digests", notifications("club.comment", 3)},
		{"chains", notifications("club.news", 1)},
		{"a batch", func(in *installation) { in.finalize() }},
	} {
		seconds := func(isSettled bool) float64 {
			in := b.withBrowsers(s, people)
			if isSettled {
				shape.queue(in)
				in.sql(`select notify.send('club', 'u0', subject => 'Reminder', send_at => now() + interval '1 year')`)
				in.drain(people, s.count, fullSpeed()...)
				in.sql(`vacuum analyze`)
			}
			shape.queue(in)
			return in.drain(people, s.count, fullSpeed()...)
		}
		name := fmt.Sprintf("A burst of %s after `vacuum analyze` of a nearly empty queue, against a fresh database", shape.name)
		figures = append(figures, figure{name, seconds(false) / seconds(true), times, atLeast(0.8)})
	}
	return figures
}

// withBrowsers gives each person a browser, so that a chain has a fallback. No push is ever sent to it.
func (b *bench) withBrowsers(s *sink, people int) *installation {
	in := b.install(s.mailer())
	in.importContacts(people)
	in.run("kind", "sync", in.write("kinds.yaml", burstKinds))
	in.sql(`insert into notify.subscription (contact_ref, endpoint_hash, label, expires_at, secret, key_id)
		select ref, sha256(id::bytea), '', 'infinity', '', 0 from notify.contact`)
	return in
}

// waitUntilSent returns the milliseconds from a notification's time until it was recorded as sent.
func (in *installation) waitUntilSent(id float64, due time.Time) float64 {
	for in.number(`select count(*)::float8 from notify.deliveries where id = $1 and batch_id is null and status = 'sent'`, int64(id)) == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	return float64(time.Since(due).Milliseconds())
}

// urgentBeside lets another tenant's waiting work fall due at once, and returns the longest wait of urgent mail that is scheduled just after.
func (in *installation) urgentBeside(s *sink) (milliseconds float64) {
	in.drain(0, s.count)
	const lead = 30 * time.Second
	due := time.Now().Add(time.Duration(float64(lead)*in.scale) + time.Second)
	in.sql(`update notify.queue set due_at = $1`, due)
	defer in.start("drain", "--wait", "--max-time", "10m", "--rate", "0")()
	time.Sleep(time.Until(due))
	for range 5 {
		at := time.Now().Add(50 * time.Millisecond)
		id := in.number(`select notify.send('other', email => 'ada@example.org', subject => 'Reset', urgent => true, send_at => $1)::float8`, at)
		milliseconds = max(milliseconds, in.waitUntilSent(id, at))
	}
	return milliseconds
}

func fallingDue(b *bench) []figure {
	s := b.startSink(0)
	reminders := b.install(s.mailer())
	reminders.queueNotifications(b.scaled(200_000), 1, time.Hour)
	besideReminders := reminders.urgentBeside(s)

	digest := b.install(s.mailer())
	digest.run("kind", "sync", digest.write("kinds.yaml", digestKinds))
	digest.sql(`select count(notify.send('club', email => 'bo@example.org', kind => 'club.comment', subject => 'Item ' || n))
		from generate_series(1, $1) n`, b.scaled(200_000))
	return []figure{
		{"Scheduled urgent mail while 200,000 of another tenant's fall due", besideReminders, "ms", atMost(1000)},
		{"… while a digest of 200,000 items is folded", digest.urgentBeside(s), "ms", atMost(1000)},
	}
}

func sentUnderSnapshot(b *bench) []figure {
	mails, s := b.scaled(1_000_000), b.startSink(0)
	in := b.install(s.mailer())
	b.connect(in.url).sql(`begin isolation level repeatable read; select count(*) from pg_class`)
	for range 10 {
		in.sql(`select count(notify.send('tenant' || n % 100, email => n || '@example.org', subject => 'Hello')) from generate_series(1, $1) n`,
			mails/10)
		in.drain(mails/10, s.count, fullSpeed()...)
	}
	idle := medianMilliseconds(5, func() float64 { return in.run("drain") })
	defer in.start("drain", "--wait", "--max-time", "10m")()
	longest := 0.0
	for range 10 {
		longest = max(longest, in.untilNext(s, sendOne)*1000)
		time.Sleep(170 * time.Millisecond)
	}
	return []figure{
		{"New mail's longest wait, after a million were sent under one open snapshot", longest, "ms", atMost(1000)},
		{"… an idle drain", idle, "ms", target{}},
	}
}
