package chaos

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"pgregory.net/rapid"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/fakesmtp"
)

const oddKinds = `app: app
channels:
  - {name: sms, address: phone}
  - {name: chat}
kinds:
  - {key: everywhere, label: Everywhere, required: [email, push, sms], template: all.md}
  - {key: chain, label: Chain, recommended: [sms, push, email], quiet_hours: 03:00-03:01}
  - {key: digest, label: Digest, recommended: [email], digest: 10m, template: all.md, digest_template: items.md}
  - {key: weekly, label: Weekly, recommended: [chat], digest: mon 08:00}
`

var oddTemplates = map[string]string{
	"all.md": `---
subject: "For {{.name}}: {{.data.title}}"
url: /cities?name={{.city}}
push_body: "{{.city}}"
translations: {de: all.de.md}
---
{{.id}} of {{.tenant}} has **{{.phone}}**. [Open]({{.url}} "button")

{{if .data.link}}[More]({{.data.link}}){{end}}

{{if .data.lines}}
{{range .data.lines}}
- {{.}}
{{end}}
{{end}}
`,
	"all.de.md": "---\nsubject: \"{{.data.title}}\"\n---\nHallo {{.name}}\n",
	"items.md":  "---\nsubject: \"{{.count}} for {{.city}}\"\n---\n{{range .items}}\n- {{.subject}}: {{.data.title}}\n{{end}}\n",
}

// A mailerSwitch sends an installation's mail to a new fake, and returns a way to ask what that has got.
type mailerSwitch func(*apptest.App) (hasMailFor func(address string) bool)

func switchToResend(app *apptest.App) func(string) bool {
	server := app.UseResend(fakeresend.Config{})
	return func(address string) bool {
		return slices.ContainsFunc(server.Mails(), func(m fakeresend.Mail) bool { return m.To[0] == address })
	}
}

func switchToSMTP(app *apptest.App) func(string) bool {
	server := app.UseSMTP(fakesmtp.Config{})
	return func(address string) bool {
		return slices.ContainsFunc(server.Mails(), func(m fakesmtp.Mail) bool { return m.To == address })
	}
}

// failingWith is a test whose failures are those of one check of a property.
type failingWith struct {
	testing.TB
	check *rapid.T
}

func (f failingWith) Fatal(args ...any)                 { f.check.Fatal(args...) }
func (f failingWith) Fatalf(format string, args ...any) { f.check.Fatalf(format, args...) }
func (f failingWith) Cleanup(cleanUp func())            { f.check.Cleanup(cleanUp) }

func TestADrainSurvivesWhateverWasAccepted(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(check *rapid.T) {
		app := apptest.New(failingWith{t, check}).With("NOTIFY_RATE", "0")
		browser := app.UsePush(fakepush.Config{}).NewBrowser()
		app.UseEndpoint("sms")
		app.UseEndpoint("chat")
		for name, text := range oddTemplates {
			app.Write(name, text)
		}
		app.OK("kind", "sync", app.Write("kinds.yaml", oddKinds))

		for _, c := range scripts(browser).Draw(check, "script").calls {
			if err := makeCall(app, c); err != nil {
				check.Errorf("%s\n%v", c, err)
			}
		}
		wantListings(app)
		// One mailer gets what is due at once, and the other what is scheduled or in a digest.
		const bystander = "bystander@club.example"
		for _, switchMailer := range rapid.Permutation([]mailerSwitch{switchToResend, switchToSMTP}).Draw(check, "mailers") {
			hasMailFor := switchMailer(app)
			app.SQL(`select notify.send('bystander', email => $1, subject => 'Hello')`, bystander)
			wantAllDueDrained(app)
			if !hasMailFor(bystander) {
				check.Fatal("the bystander got no mail")
			}
			app.Advance("8 days")
		}
		wantListings(app)
	})
}

// makeCall returns an error unless the call is accepted or refused as the manual says.
func makeCall(app *apptest.App, c call) error {
	sql := c.sql()
	if c.function == "send" {
		sql += "; select * from notify.queued()"
	}
	_, err := app.DB.Exec(app.T.Context(), sql)
	failure, _ := errors.AsType[*pgconn.PgError](err)
	isRefusal := failure != nil && (failure.Code == "NF002" || failure.Code == "NF003")
	switch {
	case err == nil && c.verdict == refused:
		return errors.New("it is past a limit, but was accepted")
	case err == nil, isRefusal && c.verdict != accepted:
		return nil
	default:
		return errors.New(describe(err))
	}
}

func wantAllDueDrained(app *apptest.App) {
	started := apptest.Value[time.Time](app, `select now()`)
	app.OK("drain", "--max-time", "10m")
	left := apptest.Column[string](app, `select left(to_jsonb(d)::text, 1000) from notify.deliveries d
		where status = 'sending' or status in ('pending', 'deferred') and due_at <= $1 and not (tenant = any ($2) and channel = 'email')
		limit 5`, started, heldTenants(app))
	if len(left) > 0 {
		app.T.Fatalf("the drain left these, and maybe more:\n%s", strings.Join(left, "\n"))
	}
}

func wantListings(app *apptest.App) {
	heldTenants(app)
	for view, command := range map[string]string{"deliveries": "delivery", "batch_status": "batch"} {
		listed := apptest.List[struct{ ID int64 }](app, command, "list")
		if rows := apptest.Value[int](app, `select count(to_jsonb(v)) from notify.`+view+` v`); len(listed) != rows {
			app.T.Fatalf("%s list has %d rows of %d", command, len(listed), rows)
		}
	}
	app.OK("contact", "export", "--email", scriptAddress)
}
