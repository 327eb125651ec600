package chaos

import (
	"fmt"
	"time"

	"notifyctl/internal/testkit/apptest"
)

// These are the model's view of kindsFile, and of calls without a kind.
var (
	plain      = &kind{chain: []channel{email}}
	plainBatch = &kind{chain: []channel{email}, optional: true}
	reset      = &kind{name: "app.reset", chain: []channel{email}, urgent: true, hasTemplate: true}
	invoice    = &kind{name: "app.invoice", chain: []channel{email}, hasTemplate: true}
	news       = &kind{name: "app.news", chain: []channel{email}, optional: true, hasTemplate: true}
	reminder   = &kind{name: "app.reminder", chain: []channel{email}, optional: true, hasQuietHours: true}
	mention    = &kind{name: "app.mention", chain: []channel{push, email}, optional: true, hasTemplate: true}
	alarm      = &kind{name: "app.alarm", chain: []channel{sms, push, email}, optional: true}
	comment    = &kind{name: "app.comment", chain: []channel{email}, optional: true, hasTemplate: true, digest: true}
	activity   = &kind{name: "app.activity", chain: []channel{email}, optional: true, digest: true, overnight: true}
)

const kindsFile = `app: app
channels:
  - {name: sms, address: phone}
kinds:
  - {key: reset, label: Reset, required: [email], urgent: true, template: note.md}
  - {key: invoice, label: Invoice, required: [email], template: note.md, keep_content: true}
  - {key: news, label: News, recommended: [email], template: note.md}
  - {key: reminder, label: Reminders, recommended: [email], quiet_hours: %s-%s}
  - {key: mention, label: Mentions, recommended: [push, email], template: note.md}
  - {key: alarm, label: Alarms, recommended: [sms, push, email]}
  - {key: comment, label: Comments, recommended: [email], digest: 1s, template: note.md, digest_template: notes.md}
  - {key: activity, label: Activity, recommended: [email], digest: 12h}
`

const noteTemplate = `---
subject: "{{.data.title}}"
url: /inbox
---
Dear {{.id}}, this is for **{{.email}}**.
`

const digestTemplate = `---
subject: "{{.count}} comments"
---
Dear {{.id}},

{{range .items}}
- {{.data.title}}
{{end}}
`

// The people of the two shifts live twelve hours apart.
var shiftZones = [2]string{"UTC", "Etc/GMT-12"}

// syncKinds declares the kinds for a day. No test can move the clocks, so it moves the quiet hours
// to where that day's sleepers have them now.
func syncKinds(app *apptest.App, day int) {
	app.T.Helper()
	const clock = "15:04"
	night := time.Now().UTC().Add(time.Duration(day%2) * 12 * time.Hour)
	from, until := night.Add(-4*time.Hour).Format(clock), night.Add(6*time.Hour).Format(clock)
	app.Write("note.md", noteTemplate)
	app.Write("notes.md", digestTemplate)
	app.OK("kind", "sync", app.Write("kinds.yaml", fmt.Sprintf(kindsFile, from, until)))
}

// zoneAtNoon is a zone in which no day ends while a test runs.
func zoneAtNoon() string {
	return fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12)
}
