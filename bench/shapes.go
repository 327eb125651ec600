package main

import "fmt"

// batchShapes sends the letter in the ways that take a batch off its shortest path.
func batchShapes(b *bench) []figure {
	people, s := b.scaled(100_000), b.startSink(0)
	rate := func(queue func(*installation)) float64 {
		in := b.install(s.mailer())
		in.importContacts(people)
		in.run("kind", "sync", in.write("kinds.yaml", "app: club\nkinds: [{key: news, recommended: [push, email]}]"))
		queue(in)
		return float64(people) / in.drain(people, s.count, fullSpeed()...)
	}
	plain := rate(func(in *installation) { in.finalize() })
	moved := rate(func(in *installation) {
		in.finalize()
		in.sql(`select count(notify.upsert_contact('club', id, 'new.' || email)) from notify.contact where ref % 100 = 0`)
	})
	routed := rate(func(in *installation) { in.finalize("--kind", "club.news") })
	return []figure{
		{"A batch of 100,000 against a plain one: 1% have a new address since finalize", moved / plain, times, target{}},
		{"… its kind tries push first", routed / plain, times, target{}},
		{"… ten conditions make 1,024 different texts", rate(withConditions) / plain, times, target{}},
		{"… it is many broadcasts to ten people each", rate(inTens) / plain, times, target{}},
	}
}

func withConditions(in *installation) {
	const conditions = 10
	in.sql(`update notify.contact set attributes = (
		select jsonb_object_agg('wants' || n, ref >> n & 1 = 1) from generate_series(0, $1 - 1) n)`, conditions)
	letter := "---\nsubject: Offers\nall: true\n---\n" + markdown("{{.name}}")
	for n := range conditions {
		letter += fmt.Sprintf("\n{{if .wants%d}}Offer %[1]d is for you.{{end}}\n", n)
	}
	in.run("batch", "create", "--file", in.write("offers.md", letter))
	in.run("batch", "finalize", "1", "--yes")
}

func inTens(in *installation) {
	in.sql(`select count(notify.add_to_group('club', 'ten', 'u' || n)) from generate_series(0, 9) n`)
	in.sql(`analyze`)
	for range in.scaled(100_000) / 10 {
		in.sql(`select notify.broadcast('club', '{ten}', subject => $1, body => $2)`, subject, markdown("there"))
	}
}
