package main

import (
	"net/http"
	"time"

	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
)

const perSecond, times = "/s", "×"

func fullSpeed() []string { return []string{"--rate", "0", "--concurrency", "50"} }

// batchRate sends the letter to this many people.
func (in *installation) batchRate(people int, received func() int, flags ...string) float64 {
	in.importContacts(people)
	in.finalize()
	return float64(people) / in.drain(people, received, flags...)
}

func smtpAtFullSpeed(b *bench) []figure {
	mails, s := b.scaled(100_000), b.startSink(0)
	took := b.install(s.mailer()).stages(mails, s)
	ours, whole := float64(mails)/took.drained, float64(mails)/(took.finalized+took.drained)
	size := float64(s.bytes.Load()) / float64(mails) / 1000
	plain := baseline{Name: "plain", Count: mails, Workers: 50, Addr: s.addr}.rate(s.count)
	queue := baseline{Name: "river", Count: mails, Workers: 50, Addr: s.addr, DatabaseURL: b.newDatabase()}.rate(s.count)

	secure := b.startSink(0)
	overTLS := b.installWithTLS(secure).batchRate(mails, secure.count, fullSpeed()...)

	in := b.install(s.mailer())
	in.queueNotifications(mails, b.scaled(10_000), 0)
	singles := float64(mails) / in.drain(mails, s.count, fullSpeed()...)
	return []figure{
		{"SMTP, no delay, 50 connections: a batch of 100,000", ours, perSecond, target{}},
		{"… over STARTTLS", overTLS, perSecond, target{}},
		{"… counting finalize", whole, perSecond, target{}},
		{"… each mail's size", size, "KB", target{}},
		{"… the plain loop", plain, perSecond, target{}},
		{"… River", queue, perSecond, target{}},
		{"… against the plain loop", ours / plain, times, atLeast(1.8)},
		{"… against the plain loop, counting finalize", whole / plain, times, atLeast(2.45)},
		{"… against River", ours / queue, times, target{}},
		{"100,000 notifications over 10,000 tenants", singles, perSecond, target{}},
		{"… against one batch", singles / ours, times, atLeast(0.5)},
	}
}

func smtpWithLatency(b *bench) []figure {
	s := b.startSink(20 * time.Millisecond)
	ours := b.install(s.mailer()).batchRate(b.scaled(5000), s.count, "--rate", "0", "--concurrency", "10")
	return []figure{
		{"SMTP, 20 ms a round trip, 10 connections", ours, perSecond, atLeast(440)},
		{"… the plain loop", baseline{Name: "plain", Count: b.scaled(500), Workers: 10, Addr: s.addr}.rate(s.count), perSecond, target{}},
	}
}

func (b *bench) installWithResend(config fakeresend.Config) (*installation, *fakeresend.Server) {
	config.Discard = true
	server := fakeresend.Start(config)
	b.later(server.Close)
	return b.install("NOTIFY_MAILER=resend", "RESEND_BASE_URL="+server.URL, "RESEND_API_KEY="+server.APIKey), server
}

func resendLimits(b *bench) []figure {
	in, limited := b.installWithResend(fakeresend.Config{RateLimit: 10, Latency: 300 * time.Millisecond})
	paced := in.batchRate(b.scaled(20_000), limited.Count)
	throttled := 0.0
	for _, call := range limited.Calls() {
		if call.Status == http.StatusTooManyRequests {
			throttled++
		}
	}
	in, picky := b.installWithResend(fakeresend.Config{RateLimit: 10, Latency: 300 * time.Millisecond})
	people, bad := b.scaled(10_000), []string{}
	for n := 0; n < people; n += 100 {
		bad = append(bad, address(n+5))
	}
	picky.Refuse(bad...)
	in.importContacts(people)
	in.finalize()
	withBad := float64(people) / in.drain(people-len(bad), picky.Count)

	in, open := b.installWithResend(fakeresend.Config{})
	return []figure{
		{"Resend at 10 requests a second and 300 ms, default flags", paced, perSecond, atLeast(850)},
		{"… answers of 429", throttled, "", atMost(0)},
		{"… with 1% of the addresses refused, against that", withBad / paced, times, atLeast(0.33)},
		{"Resend with no limit", in.batchRate(b.scaled(50_000), open.Count, "--rate", "0"), perSecond, atLeast(5000)},
	}
}

func pushOverTLS(b *bench) []figure {
	people, server := b.scaled(20_000), fakepush.Start(fakepush.Config{Discard: true})
	b.later(server.Close)
	// With the file mailer, push would write files too.
	in := b.install(b.startSink(0).mailer(), "NOTIFY_PUSH_ALLOW="+fakepush.AllowCIDR, "NOTIFY_VAPID_SUBJECT=mailto:ops@club.example")
	in.env = append(in.env, "SSL_CERT_FILE="+in.write("ca.pem", string(server.PEM)))
	in.run("push", "key")
	in.run("kind", "sync", in.write("kinds.yaml", "app: club\nkinds: [{key: news, recommended: [push]}]"))
	in.importContacts(people)
	browsers := make([]string, people)
	for n := range browsers {
		browsers[n] = server.NewBrowser().JSON()
	}
	// In steps, because each subscription holds a lock until its commit.
	for from := 0; from < people; from += 1000 {
		in.sql(`select count(notify.push_subscribe('club', 'u' || $2 + n - 1, browser::jsonb))
			from unnest($1::text[]) with ordinality b (browser, n)`,
			browsers[from:min(from+1000, people)], from)
	}
	in.run("drain") // Seals them.
	in.finalize("--kind", "club.news")

	ours := float64(people) / in.drain(people, server.Count)
	bare := baseline{Name: "webpush", Count: people, Workers: 32, Subscription: browsers[0], RootCA: server.PEM}.rate(server.Count)
	return []figure{
		{"Push over TLS", ours, perSecond, target{}},
		{"… a bare webpush-go loop", bare, perSecond, target{}},
		{"… against that loop", ours / bare, times, atLeast(0.7)},
	}
}
