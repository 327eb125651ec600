package faults

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
)

// A lockScene has one tenant for each call. In each, ada and bob got mail through Resend an hour ago. Now ada has two browsers,
// of which one is gone, and mail in clear that is due, scheduled, in a chain, in a digest and in batches.
type lockScene struct {
	*apptest.App
	resend *fakeresend.Server
}

// call is what an application does in its transaction. Both its parts are expressions over the tenant's row of public.scene.
type call struct {
	sql string
	// then must hold once the transaction has committed, and all that was scheduled has been drained.
	then string
}

func sentUnder(key string, mails int) string {
	return fmt.Sprintf(`(select count(*) = %d from notify.deliveries d where d.tenant = s.tenant and key = '%s' and status = 'sent')`, mails, key)
}

func browsersOf(contact string, browsers int) string {
	return fmt.Sprintf(`(select count(*) = %d from notify.browsers b where b.tenant = s.tenant and contact = '%s')`, browsers, contact)
}

// noLaterBatchMailTo is about the recipients who meet a condition.
func noLaterBatchMailTo(condition string) string {
	return `not exists (select from notify.deliveries where batch_id = later_batch and status = 'sent' and ` + condition + `)`
}

const noTraceOfAda = `not exists (select from notify.deliveries d where d.tenant = s.tenant and address like 'ada@%')`

// writingCalls has each public function that writes, under the name of its tenant.
var writingCalls = map[string]call{
	"send":   {`notify.send(tenant, 'ada', subject => 'New', key => 'new'), notify.send(tenant, 'ada', subject => 'Again', key => 'due')`, sentUnder("new", 1)},
	"upsert": {`notify.upsert_contact(tenant, 'ada', 'moved@' || tenant || '.example')`, noLaterBatchMailTo(`address like 'ada@%'`)},
	"remove": {`notify.remove_contact(tenant, 'ada')`, noTraceOfAda + ` and ` + browsersOf("ada", 0)},
	"cancel": {
		`notify.cancel(tenant, 'due'), notify.cancel(tenant, 'later'), notify.cancel(tenant, 'chain', contact => 'ada'), notify.cancel(tenant, 'item')`,
		sentUnder("later", 0),
	},
	"replace": {
		`notify.send(tenant, 'ada', subject => 'Moved', key => 'due', replace => true),
		notify.send(tenant, 'ada', subject => 'Moved', key => 'later', replace => true),
		notify.send(tenant, 'ada', 'club.comment', 'Edited', key => 'item', replace => true)`,
		sentUnder("later", 1),
	},
	"groups": {
		`notify.add_to_group(tenant, 'board', 'ada'), notify.remove_from_group(tenant, 'all', 'bob')`,
		`notify.audience_count(tenant, '{board,all}') = 1`,
	},
	"preference": {
		`notify.set_preference(tenant, 'ada', 'club.news', '{email}')`,
		`exists (select from notify.preferences p where p.tenant = s.tenant)`,
	},
	"opt-out": {`notify.set_unsubscribed(tenant, 'ada@' || tenant || '.example')`, noLaterBatchMailTo(`contact = 'ada'`)},
	"link":    {`notify.unsubscribe(token)`, noLaterBatchMailTo(`contact = 'ada'`)},
	"brand":   {`notify.set_tenant(tenant, from_name => 'Renamed', daily_limit => 500)`, sentUnder("later", 1)},
	"broadcast": {
		`notify.broadcast(tenant, '{all}', subject => 'New', key => 'new'), notify.broadcast(tenant, '{all}', subject => 'Due', key => 'due')`,
		`(select sent = 2 from notify.batch_status b where b.tenant = s.tenant and key = 'new')`,
	},
	"cancel-batch": {
		`notify.cancel_batch(due_batch), notify.cancel_batch(half_due_batch), notify.cancel_batch(later_batch)`,
		noLaterBatchMailTo(`true`) + ` and (select sent < 2 from notify.batch_status where id = half_due_batch)`,
	},
	"subscribe-again": {`notify.push_subscribe(tenant, 'ada', browser, 'Again'), notify.push_subscribe(tenant, 'ada', gone_browser)`,
		`exists (select from notify.browsers b where b.tenant = s.tenant and label = 'Again')`},
	"take-browser": {`notify.push_subscribe(tenant, 'bob', browser)`, browsersOf("bob", 1) + ` and ` + browsersOf("ada", 0)},
	"unsubscribe-browser": {
		`notify.push_unsubscribe(tenant, 'ada', browser ->> 'endpoint'), notify.push_unsubscribe(tenant, 'ada', gone_browser ->> 'endpoint')`,
		browsersOf("ada", 0),
	},
}

// bystander is the tenant in which the application does nothing.
const bystander = "bystander"

func newLockScene(t *testing.T) lockScene {
	app, resend := withResend(t)
	app.Env["NOTIFY_UNSUBSCRIBE_URL"] = "https://app.club.example/unsubscribe/{token}"
	push := app.UsePush(fakepush.Config{})
	app.OK("kind", "sync", app.Write("kinds.yaml",
		"app: club\nkinds: [{key: news, recommended: [push, email]}, {key: comment, recommended: [email], digest: 10m}]"))
	app.SQL(`create table public.scene (tenant text, token text, browser jsonb, gone_browser jsonb,
		due_batch bigint, half_due_batch bigint, later_batch bigint)`)
	for _, tenant := range append(slices.Sorted(maps.Keys(writingCalls)), bystander) {
		gone := push.NewBrowser()
		gone.SetStatus(http.StatusGone)
		app.SQL(`insert into public.scene (tenant, browser, gone_browser) values ($1, $2, $3)`, tenant, push.NewBrowser().JSON(), gone.JSON())
	}

	app.SQL(`select notify.upsert_contact(tenant, id, format('%s@%s.example', id, tenant)), notify.add_to_group(tenant, 'all', id),
			notify.send(tenant, id, subject => 'Earlier'), notify.send(tenant, email => format('%s@%s.example', id, tenant), subject => 'Bare')
		from public.scene, unnest('{ada,bob}'::text[]) id;
		select notify.broadcast('link', '{all}', subject => 'With a link')`)
	runDrain(app)
	app.EndContentGrace()
	for _, mail := range resend.Mails() {
		if link := regexp.MustCompile(`unsubscribe/([\w-]+)`).FindStringSubmatch(mail.Text); link != nil && mail.To[0] == "ada@link.example" {
			app.SQL(`update public.scene set token = $1`, link[1])
		}
	}

	app.SQL(`select notify.push_subscribe(tenant, 'ada', browser), notify.push_subscribe(tenant, 'ada', gone_browser),
			notify.send(tenant, 'ada', subject => 'Due', key => 'due'),
			notify.send(tenant, 'ada', subject => 'Later', key => 'later', send_at => now() + '1 day'),
			notify.send(tenant, 'ada', 'club.news', 'Chained', key => 'chain'),
			notify.send(tenant, 'ada', 'club.comment', 'First', key => 'item'), notify.send(tenant, 'ada', 'club.comment', 'Second')
		from public.scene;
		update public.scene set due_batch = notify.broadcast(tenant, '{all}', subject => 'Due', key => 'due'),
			later_batch = notify.broadcast(tenant, '{all}', subject => 'Later', send_at => now() + '1 day',
				attachments => array[notify.attachment('a.txt', 'a')])`)
	halfDue := app.Draft("cancel-batch", "--all")
	app.OK("batch", "finalize", halfDue, "--yes", "--spread", "10h")
	app.SQL(`update public.scene set half_due_batch = $1`, halfDue)
	app.Advance("10 minutes")
	return lockScene{app, resend}
}

// callAll makes each call in the transaction, and reports each that fails.
func (s lockScene) callAll(tx *apptest.Transaction) {
	s.T.Helper()
	for _, tenant := range slices.Sorted(maps.Keys(writingCalls)) {
		tx.SQL(`savepoint call`)
		if err := tx.Try(`select `+writingCalls[tenant].sql+` from public.scene where tenant = $1`, tenant); err != nil {
			s.T.Errorf("%s: %v", tenant, err)
			tx.SQL(`rollback to call`)
		}
	}
}

// drainBeside expects a drain to do the bystander's work and exit 0, without ever waiting for the transaction.
func (s lockScene) drainBeside(tx *apptest.Transaction) {
	s.T.Helper()
	process := s.Start("drain")
	s.Until("the drain exits", func() bool {
		if blocked := tx.Blocked(); len(blocked) > 0 {
			s.T.Fatalf("the drain waits for the application in %q", blocked)
		}
		return process.Ended()
	})
	wantExit(s.App, process, 0)
	wantDeliveries(s.App, 2, `tenant = '`+bystander+`' and finished_at is null and batch_id is not null`)
	wantDeliveries(s.App, 1, `tenant = '`+bystander+`' and finished_at is null and batch_id is null`)
}

// wantEffects expects each call to have done its work, and nobody to have got a mail twice.
func (s lockScene) wantEffects() {
	s.T.Helper()
	s.Advance("2 days")
	runDrain(s.App)
	wantDeliveries(s.App, 0, `finished_at is null or maybe_duplicate`)
	wantDeliveries(s.App, s.resend.Count(), `status = 'sent' and channel = 'email'`)
	for tenant, call := range writingCalls {
		if !apptest.Value[bool](s.App, `select (`+call.then+`) is true from public.scene s where tenant = $1`, tenant) {
			s.T.Errorf("%s: this does not hold: %s", tenant, call.then)
		}
	}
	apptest.Lacks(s.T, s.Everything(), "ada@remove.example")
}

func TestNoCallInAnOpenTransactionHoldsUpADrain(t *testing.T) {
	t.Parallel()
	for _, isolation := range []string{"read committed", "repeatable read", "serializable"} {
		t.Run(isolation, func(t *testing.T) {
			s := newLockScene(t)
			tx := s.Begin(`set transaction isolation level ` + isolation)
			s.callAll(tx)
			s.drainBeside(tx)
			tx.SQL(`select notify.remove_contact('remove', 'bob')`)
			tx.Commit()
			s.wantEffects()
		})
	}
}

func TestEachCallSucceedsOnASnapshotFromBeforeADrain(t *testing.T) {
	t.Parallel()
	for _, isolation := range []string{"repeatable read", "serializable"} {
		t.Run(isolation, func(t *testing.T) {
			s := newLockScene(t)
			tx := s.Begin(`set transaction isolation level `+isolation, `select from public.scene`)
			s.drainBeside(tx)
			s.callAll(tx)
			tx.Commit()
			s.wantEffects()
		})
	}
}
