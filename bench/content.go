package main

import (
	"crypto/rand"
	"fmt"
	"strings"

	"notifyctl/internal/testkit/fakeresend"
)

// templates sends the letter as plain text, and then from a template with a table of one to eight lines.
func templates(b *bench) []figure {
	mails, tenants, s := b.scaled(100_000), b.scaled(10_000), b.startSink(0)
	in := b.install(s.mailer())
	in.queueNotifications(mails, tenants, 0)
	plain := float64(mails) / in.drain(mails, s.count, fullSpeed()...)

	in = b.install(s.mailer())
	in.write("invoice.md", "---\nsubject: Invoice {{.data.number}}\nurl: /invoices/{{.data.number}}\n---\n"+markdown("{{.data.name}}")+
		"\n| Item | Price |\n|---|--:|\n{{range .data.lines}}\n| {{.item}} | {{.price}} |\n{{end}}\n\n[Pay now]({{.url}} \"button\")\n")
	in.run("kind", "sync", in.write("kinds.yaml", "app: club\nkinds: [{key: invoice, required: [email], template: invoice.md}]"))
	in.sql(`select count(notify.set_tenant('tenant' || n, color => '#' || left(md5(n::text), 6))) from generate_series(0, $1 - 1) n`, tenants)
	in.sql(`select count(notify.send(tenant => 'tenant' || n % $2, email => md5(n::text) || '@example.org', kind => 'club.invoice',
		data => jsonb_build_object('number', n, 'name', 'Member ' || n, 'lines', (
			select jsonb_agg(jsonb_build_object('item', 'Clay, bag ' || i, 'price', i * 2.50)) from generate_series(0, n % 8) i))))
		from generate_series(1, $1) n`, mails, tenants)
	templated := float64(mails) / in.drain(mails, s.count, fullSpeed()...)
	return []figure{
		{"100,000 notifications from a template, in 10,000 brands", templated, perSecond, target{}},
		{"… against plain ones", templated / plain, times, atLeast(0.7)},
	}
}

// comments sends a different comment of 1 KB in each mail: as text, as Markdown, and then as Markdown that is meant to be slow.
func comments(b *bench) []figure {
	s := b.startSink(0)
	drain := func(output, comment string, mails int) (seconds, peakMiB float64) {
		in := b.install(s.mailer())
		in.write("comment.md", "---\nsubject: 'Re: Issue {{.data.issue}}'\n---\n"+output+"\n\n[Open](/issues/{{.data.issue}} \"button\")\n")
		in.run("kind", "sync", in.write("kinds.yaml", "app: club\nkinds: [{key: comment, required: [email], template: comment.md}]"))
		in.sql(`select count(notify.send(tenant => 'tenant' || n % $2, email => md5(n::text) || '@example.org', kind => 'club.comment',
			data => jsonb_build_object('issue', n, 'body', $3::text || n))) from generate_series(1, $1) n`, mails, b.scaled(10_000), comment)
		in.peakMiB = 0
		return in.drain(mails, s.count, fullSpeed()...), in.peakMiB
	}
	mails, comment := b.scaled(100_000), markdown("Ada")[:1000]
	asText, _ := drain("{{.data.body}}", comment, mails)
	asMarkdown, _ := drain("{{markdown .data.body}}", comment, mails)
	slowMails := b.scaled(200)
	slow, peak := drain("{{markdown .data.body}}", strings.Repeat("[a](", 65_000), slowMails)
	return []figure{
		{"100,000 notifications with a comment of 1 KB in Markdown", float64(mails) / asMarkdown, perSecond, target{}},
		{"… against the same comment as text", asText / asMarkdown, times, atLeast(0.7)},
		{"A pathological comment of 256 KiB", 1000 * slow / float64(slowMails), "ms", atMost(100)},
		{"… peak memory, for 200 of them", peak, "MiB", atMost(64)},
	}
}

// peakOf returns the most memory that a drain of this many mails takes.
func (in *installation) peakOf(mails int, received func() int) float64 {
	in.peakMiB = 0
	in.drain(mails, received, fullSpeed()...)
	return in.peakMiB
}

func attachments(b *bench) []figure {
	file := make([]byte, 10<<20)
	rand.Read(file)
	mails, s := b.scaled(200), b.startSink(0)
	batchPeak := func(in *installation, received func() int) float64 {
		in.importContacts(mails)
		in.write("agenda.pdf", string(file))
		letter := in.write("letter.md", "---\nsubject: Agenda\nall: true\nattachments: [agenda.pdf]\n---\nHello {{.name}}")
		in.run("batch", "create", "--file", letter)
		in.run("batch", "finalize", "1", "--yes")
		return in.peakOf(mails, received)
	}
	in, resend := b.installWithResend(fakeresend.Config{})
	throughResend := batchPeak(in, resend.Count)

	singles := b.scaled(20)
	in.sql(`select count(notify.send(tenant => 'club', email => n || '@example.org', subject => 'Invoice',
		attachments => array[notify.attachment('invoice.pdf', $2)])) from generate_series(1, $1) n`, singles, file)
	return []figure{
		{"Peak memory: a batch of 200 with 10 MiB attached, through Resend", throughResend, "MiB", atMost(128)},
		{"… through SMTP", batchPeak(b.install(s.mailer()), s.count), "MiB", atMost(128)},
		{"… 20 notifications with 10 MiB each, through Resend", in.peakOf(singles, resend.Count), "MiB", atMost(128)},
	}
}

// manyBatches sends the same number of 10 KB mails as one batch, and as a batch of each of many tenants.
func manyBatches(b *bench) []figure {
	const people = 200
	s := b.startSink(0)
	rate := func(batches, each int) (perSecond, peakMiB float64) {
		in := b.install(s.mailer())
		for n := range batches {
			tenant := fmt.Sprint("tenant", n)
			in.sql(`select count(notify.upsert_contact($1, 'u' || n, md5($1 || n) || '@example.org', 'Member')) from generate_series(1, $2) n`,
				tenant, each)
			letter := in.write("letter.md", "---\nall: true\nsubject: "+tenant+"\n---\n"+strings.Repeat(markdown("{{.name}}"), 5))
			in.run("batch", "create", "--file", letter, "--tenant", tenant)
			in.run("batch", "finalize", fmt.Sprint(n+1), "--yes")
		}
		in.peakMiB = 0
		return float64(batches*each) / in.drain(batches*each, s.count, fullSpeed()...), in.peakMiB
	}
	one, _ := rate(1, b.scaled(500)*people)
	many, peak := rate(b.scaled(500), people)
	return []figure{
		{"500 tenants' batches of 10 KB at once, against one batch", many / one, times, atLeast(0.4)},
		{"… peak memory", peak, "MiB", atMost(64)},
	}
}
