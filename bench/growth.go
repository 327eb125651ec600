package main

import (
	"fmt"
	"slices"
	"time"
)

// medianMilliseconds is for commands that are too quick to time once.
func medianMilliseconds(times int, seconds func() float64) float64 {
	var all []float64
	for range times {
		all = append(all, seconds()*1000)
	}
	slices.Sort(all)
	return all[times/2]
}

func enqueue(b *bench) []figure {
	in, calls := b.install(), b.scaled(5000)
	in.importContacts(calls)
	in.sql(`create table outbox (id bigint generated always as identity primary key, tenant text, contact text, subject text, body text)`)
	microseconds := func(statement string) float64 {
		began := time.Now()
		for n := range calls {
			in.sql(statement, fmt.Sprint("u", n), subject, "Your order is ready. Pick it up before six.")
		}
		return float64(time.Since(began).Microseconds()) / float64(calls)
	}
	plain := microseconds(`insert into outbox (tenant, contact, subject, body) values ('club', $1, $2, $3)`)
	ours := microseconds(`select notify.send(tenant => 'club', contact => $1, subject => $2, body => $3)`)
	keyed := microseconds(`select notify.send(tenant => 'club', contact => $1, subject => $2, body => $3, key => 'order-' || $1)`)
	in.write("order.md", "---\nsubject: Order {{.data.number}}\n---\nHello {{.name}}, {{.data.text}}")
	in.run("kind", "sync", in.write("kinds.yaml", "app: club\nkinds: [{key: order, required: [email], template: order.md}]"))
	templated := microseconds(`select notify.send(tenant => 'club', contact => $1, kind => 'club.order',
		data => jsonb_build_object('number', $2::text, 'text', $3::text))`)
	return []figure{
		{"`notify.send`, one in each transaction", ours, "µs", target{}},
		{"… with a key", keyed, "µs", target{}},
		{"… a plain one-row insert", plain, "µs", target{}},
		{"… against that insert", ours / plain, times, atMost(2)},
		{"… with a template, against that insert", templated / plain, times, atMost(2)},
	}
}

func idleDrain(b *bench) []figure {
	in := b.install()
	return []figure{{"An idle drain", medianMilliseconds(21, func() float64 { return in.run("drain") }), "ms", atMost(50)}}
}

func oldSnapshot(b *bench) []figure {
	mails, s := b.scaled(300_000), b.startSink(0)
	took := b.install(s.mailer()).stages(mails, s)
	free := float64(mails) / took.drained
	in := b.install(s.mailer())
	b.connect(in.url).sql(`begin isolation level repeatable read; select count(*) from pg_class`)
	held := in.batchRate(mails, s.count, fullSpeed()...)
	return []figure{
		{"A batch of 300,000: finalize against preview", took.finalized / took.previewed, times, target{}},
		{"… write-ahead log for each mail, finalize included", took.walBytes / float64(mails), "bytes", atMost(1150)},
		{"… drained with an old snapshot held open", held, perSecond, target{}},
		{"… against none held", held / free, times, atLeast(0.75)},
	}
}

// stages are the seconds that a batch takes from its contact file to the sink.
type stages struct {
	imported, previewed, finalized, drained float64
	// walBytes is what finalize and the drain wrote.
	walBytes float64
}

func (in *installation) stages(people int, s *sink) (took stages) {
	took.imported = in.importContacts(people)
	took.previewed = in.run("batch", "preview", "--file", in.letterFile())
	const walPosition = `select (pg_current_wal_lsn() - '0/0')::float8`
	before := in.number(walPosition)
	_, took.finalized = in.finalize()
	took.drained = in.drain(people, s.count, fullSpeed()...)
	took.walBytes = in.number(walPosition) - before
	return took
}

// tenDue times a drain of ten notifications.
func (in *installation) tenDue(s *sink) float64 {
	return medianMilliseconds(9, func() float64 {
		in.queueNotifications(10, 10, 0)
		return in.drain(10, s.count, "--rate", "0")
	})
}

func million(b *bench) []figure {
	s := b.startSink(0)
	small := b.install(s.mailer()).stages(b.scaled(100_000), s)
	in := b.install(s.mailer())
	large := in.stages(b.scaled(1_000_000), s)
	lookUp := func(args ...string) float64 { return medianMilliseconds(5, func() float64 { return in.run(args...) }) }
	figures := []figure{
		{"Import of 100,000 contacts", small.imported, "s", atMost(1.8)},
		{"Import of a million", large.imported, "s", target{}},
		{"Preview of a million, in nested groups", large.previewed, "s", atMost(3)},
		{"Finalize of a million", large.finalized, "s", atMost(12)},
		{"… against preview", large.finalized / large.previewed, times, target{}},
		{"Drain of a million", large.drained, "s", target{}},
		{"Ten times the audience: import", large.imported / small.imported, times, atMost(13)},
		{"… preview", large.previewed / small.previewed, times, atMost(13)},
		{"… finalize", large.finalized / small.finalized, times, atMost(13)},
		{"… drain", large.drained / small.drained, times, atMost(13)},
		{"With a million in the history: `status`", lookUp("status"), "ms", atMost(200)},
		{"… `batch list`", lookUp("batch", "list"), "ms", atMost(200)},
		{"… `delivery list --email`", lookUp("delivery", "list", "--email", address(7)), "ms", atMost(200)},
	}
	in.run("batch", "recipients", "1", "--json")
	in.run("contact", "list", "--json")

	paused, _ := in.finalize()
	in.run("batch", "pause", paused)
	in.queueNotifications(b.scaled(200_000), b.scaled(10_000), 24*time.Hour)
	in.drain(0, s.count) // Seals them, as the next run after their enqueue would have.
	amongQueued := lookUp("delivery", "list", "--email", address(7))
	crowded, empty := in.tenDue(s), b.install(s.mailer()).tenDue(s)
	return append(figures,
		figure{"`delivery list --email` with a million queued as well", amongQueued, "ms", target{}},
		figure{"Ten due, beside a million finished, a million paused and 200,000 future", crowded, "ms", target{}},
		figure{"… against an empty database", crowded / empty, times, atMost(3)},
		figure{"Peak memory of any of these commands", b.peakMiB, "MiB", atMost(64)})
}
