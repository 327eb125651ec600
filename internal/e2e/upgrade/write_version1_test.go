//go:build upgrade

package upgrade

import (
	"fmt"
	"time"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakepush"
	"notifyctl/internal/testkit/fakeresend"
)

const kinds = `app: club
kinds:
  - {key: news, label: News, recommended: [push, email], meta: {icon: paper}}
  - {key: receipt, label: Receipt, required: [email], recommended: [push]}
`

const members = `id,email,name,first_name,groups
u1,ada@example.org,Ada Moreno,Ada,members
u2,bo@example.org,Bo Lindqvist,Bo,members
u3,zoe@example.org,Zoë Brühl,Zoë,board
u4,cy@example.org,Cy Okafor,,members
u5,di@example.org,Di Rao,Di,members
u6,left@example.org,Lee Left,Lee,members
u7,dead@example.org,Dee Dead,Dee,members
u8,gone@example.org,Gil Gone,Gil,alumni
`

// writeVersion1 uses each of version 1's tables, states and formats.
func writeVersion1(old *apptest.App) facts {
	known := facts{WrittenAt: time.Now(), SecretKey: old.Env["NOTIFY_SECRET_KEY"]}
	old.OK("migrate")
	resend := old.UseResend(fakeresend.Config{})
	push := old.UsePush(fakepush.Config{})
	old.OK("kind", "sync", old.Write("kinds.yaml", kinds))
	old.OK("contact", "import", old.Write("members.csv", members))
	old.OK("group", "add", "everyone", "--group", "members", "--group", "board")
	old.OK("tenant", "set", "default", "--from-name", "The Club", "--reply-to", "office@club.example")
	old.OK("contact", "unsubscribe", "left@example.org")
	old.OK("suppression", "add", "dead@example.org")
	old.OK("preference", "set", "u2", "--kind", "club.news", "--channels", "email")
	browser := push.NewBrowser().Subscription
	browser.Endpoint = "https://push.invalid/send/ada"
	old.SQL(`select notify.push_subscribe('default', 'u1', $1, 'Laptop')`, browser.JSON())

	resend.Refuse("typo@example.org")
	old.SQL(`select notify.upsert_contact('default', 'typo', 'typo@example.org')`)
	old.OK("send", "--contact", "typo", "--subject", "Failed", "--body", "Kept for a retry.")
	known.KeyedNotification = apptest.Value[int64](old, `select notify.send(contact => 'u8', subject => 'Sent', key => 'order-1')`)
	old.OK("drain")

	file := old.Write("notice.md", notice)
	known.Fingerprint = apptest.JSON[struct{ Fingerprint string }](old, "batch", "preview", "--file", file).Fingerprint
	old.OK("batch", "create", "--file", file)
	old.OK("batch", "finalize", "1", "--yes")
	old.OK("drain", "--limit", "2")
	known.noteLink(resend.Mails()[1])
	resend.SetHook(fakeresend.Always(fakeresend.Error503))
	old.OK("drain", "--limit", "2")
	known.noteLastCall(resend)

	for id, key := range []string{2: "draft", 3: "paused", 4: "cancelled"} {
		if key != "" {
			old.OK("batch", "create", "--file", file, "--key", key, "--contact", "u5", "--subject", "The "+key+" one")
		}
		if id > 2 {
			old.OK("batch", "finalize", fmt.Sprint(id), "--yes")
		}
	}
	old.OK("batch", "pause", "3")
	old.OK("batch", "cancel", "4")

	later := time.Now().Add(24 * time.Hour).Format(time.RFC3339)
	old.OK("send", "--contact", "u4", "--subject", "Reminder", "--body", "Sealed, for tomorrow.", "--at", later)
	old.OK("send", "--contact", "u1", "--kind", "club.news", "--subject", "Chained", "--push-body", "Sealed too.", "--url", "/news")
	old.SQL(`select notify.send(tenant => 'bakery', email => 'bare@example.org', subject => 'In clear', html => '<p>Größe</p>'),
		notify.upsert_contact('bakery', 'removed', 'removed@example.org'), notify.send('bakery', 'removed', subject => 'Never'),
		notify.remove_contact('bakery', 'removed'),
		notify.send(tenant => 'held', email => 'held@example.org', subject => 'Held')`)
	old.OK("tenant", "pause", "held")
	// What a killed SMTP run leaves behind.
	old.SQL(`insert into notify.run values (1, now(), false, 0); update notify.queue set run_id = 1 where address = 'bare@example.org'`)
	known.Deliveries = deliveries(old)
	return known
}
