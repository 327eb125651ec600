package main

import (
	"fmt"
	"strings"
	"time"

	"notifyctl/internal/testkit/fakeresend"
)

// senderMix is tenants that each have a sender of their own, of which some are unverified.
type senderMix struct {
	tenants, unverified int
	// isVague makes Resend's refusal leave out the domain.
	isVague bool
}

func unverifiedSenders(b *bench) (figures []figure) {
	for _, latency := range []time.Duration{0, 60 * time.Millisecond, 150 * time.Millisecond} {
		usual := b.paceOfVerified(senderMix{tenants: 30}, latency)
		against := func(mix senderMix) float64 { return b.paceOfVerified(mix, latency) / usual }
		figures = append(figures,
			figure{fmt.Sprintf("30 tenants' 5,000 mails, by Resend at 10 requests a second and %v", latency), usual, perSecond, target{}},
			figure{"… beside one unverified sender, against that", against(senderMix{30, 1, false}), times, atLeast(0.5)},
			figure{"… if Resend does not name its domain", against(senderMix{30, 1, true}), times, atLeast(0.5)},
			figure{"… beside five unverified senders", against(senderMix{30, 5, false}), times, atLeast(0.5)},
			figure{"… of 1,000 tenants, beside ten unverified senders", against(senderMix{1000, 10, false}), times, atLeast(0.5)},
		)
	}
	return figures
}

// paceOfVerified returns the verified senders' mails a second, from the start of a first drain to their last mail.
func (b *bench) paceOfVerified(mix senderMix, latency time.Duration) float64 {
	in, resend := b.installWithResend(fakeresend.Config{RateLimit: 10, Latency: latency})
	verified := mix.tenants - mix.unverified
	each := max(b.scaled(5000)/verified, 1)
	in.sql(`select count(notify.set_tenant('t' || t, from_address => format('news@%s.t%s.example',
		case when t % $2 = 0 and t / $2 <= $3 then 'unverified' else 'mail' end, t))) from generate_series(1, $1) t`,
		mix.tenants, mix.tenants/(mix.unverified+1), mix.unverified)
	in.sql(`select count(notify.send(tenant => 't' || t, email => format('u%s@t%s.example', n, t), subject => $3, body => 'Pick it up.'))
		from generate_series(1, $1) t, generate_series(1, $2) n`, mix.tenants, each, subject)
	var domains []string
	for t := 1; t <= mix.tenants; t++ {
		domains = append(domains, fmt.Sprintf("unverified.t%d.example", t))
	}
	resend.Unverify(domains...)
	resend.SetHook(func(r fakeresend.Request) fakeresend.Fault {
		for _, mail := range r.Mails {
			if mix.isVague && strings.Contains(mail.From, "@unverified.") {
				time.Sleep(latency)
				return fakeresend.UnverifiedDomain
			}
		}
		return fakeresend.None
	})

	began := time.Now()
	stop := in.start("drain", "--wait", "--max-time", "2m", "--log-level", "warn")
	defer stop()
	for resend.Count() < verified*each && time.Since(began) < time.Minute {
		time.Sleep(5 * time.Millisecond)
	}
	return float64(resend.Count()) / time.Since(began).Seconds()
}
