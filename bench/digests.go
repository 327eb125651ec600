package main

import "time"

const digestKinds = `app: club
kinds:
  - {key: news, recommended: [email]}
  - {key: comment, recommended: [email], digest: daily 08:00}
`

// withItems has each person get this many notifications of a kind in turn, as they would over a day.
func (b *bench) withItems(s *sink, kind string, people, each int, delay time.Duration) *installation {
	in := b.install(s.mailer())
	in.importContacts(people)
	in.run("kind", "sync", in.write("kinds.yaml", digestKinds))
	body := markdown("there")
	if each > 1 {
		body = "Thank you, that glaze recipe worked on the second firing."
	}
	for item := range each {
		in.sql(`select count(notify.send('club', 'u' || n, $1, 'Member ' || n + $2 || ' answered you', $3, '/posts/' || n,
			send_at => now() + $5)) from generate_series(0, $4 - 1) n`, kind, item, body, people, delay)
	}
	return in
}

// fallDue seals what waits, as the day's drains would have, and then makes all of it due at one instant.
func (in *installation) fallDue(s *sink) {
	in.drain(0, s.count)
	in.sql(`update notify.queue set due_at = now()`)
	in.sql(`vacuum (full, analyze) notify.queue, notify.content`)
}

func digests(b *bench) []figure {
	people, s := b.scaled(100_000), b.startSink(0)
	rate := func(in *installation) float64 { return float64(people) / in.drain(people, s.count, fullSpeed()...) }
	atOnce := rate(b.withItems(s, "club.news", people, 1, 0))
	in := b.withItems(s, "club.news", people, 1, time.Hour)
	in.fallDue(s)
	scheduled := rate(in)
	in = b.withItems(s, "club.comment", people, 5, 0)
	in.fallDue(s)
	in.peakMiB = 0
	folded := rate(in)
	return []figure{
		{"100,000 digests of five items, all due at once", folded, perSecond, target{}},
		{"… against single notifications that are scheduled for one time", folded / scheduled, times, atLeast(0.5)},
		{"… against ones that never waited", folded / atOnce, times, atLeast(0.5)},
		{"… peak memory", in.peakMiB, "MiB", atMost(64)},
	}
}

func heldItems(b *bench) []figure {
	s := b.startSink(0)
	full, empty := b.withItems(s, "club.comment", b.scaled(100_000), 10, 0), b.install(s.mailer())
	full.drain(0, s.count) // Seals them.
	full.sql(`vacuum analyze`)
	idle := func(in *installation) float64 {
		return medianMilliseconds(21, func() float64 { return in.run("drain") })
	}
	beside, without := idle(full), idle(empty)
	return []figure{
		{"An idle drain beside a million items that wait for their digests", beside, "ms", target{}},
		{"… against an empty database", beside / without, times, atMost(1.25)},
	}
}
