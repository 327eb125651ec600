package apptest

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"

	"notifyctl/store"
	"notifyctl/store/queue"
)

// Address is that of a tenant's nth fixture recipient, counting from 1. They sort in that order.
func Address(tenant string, n int) string { return fmt.Sprintf("u%07d@%s.example", n, tenant) }

// Incompressible returns so many letters and digits, which PostgreSQL cannot squeeze into an index row.
func Incompressible(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()[:length]
}

// Import gives a tenant the contacts u1 to uN, in the group "members".
func (a *App) Import(tenant string, contacts int) {
	a.T.Helper()
	var csv strings.Builder
	csv.WriteString("id,email,name\n")
	for n := 1; n <= contacts; n++ {
		fmt.Fprintf(&csv, "u%d,%s,Member %d\n", n, Address(tenant, n), n)
	}
	a.OK("contact", "import", a.Write(tenant+".csv", csv.String()), "--tenant", tenant, "--group", "members")
}

// Draft creates a short, personalised batch and returns its id. flags name its audience.
func (a *App) Draft(tenant string, flags ...string) string {
	a.T.Helper()
	file := a.Write("notice.md", "---\nsubject: Closed on Friday\n---\nHello {{.name}}, the workshop is **closed**.\n")
	batch := JSON[store.Batch](a, append([]string{"batch", "create", "--file", file, "--tenant", tenant}, flags...)...)
	return strconv.FormatInt(batch.ID, 10)
}

// QueueBatch imports contacts, finalizes a batch to them and returns its id.
func (a *App) QueueBatch(tenant string, contacts int) string {
	a.T.Helper()
	a.Import(tenant, contacts)
	id := a.Draft(tenant, "--group", "members")
	a.OK("batch", "finalize", id, "--yes")
	return id
}

// QueueNotifications enqueues one notification for each of a tenant's first addresses, through SQL.
func (a *App) QueueNotifications(tenant string, count int) {
	a.T.Helper()
	a.SQL(`select count(notify.send(tenant => $1, email => format('u%s@%s.example', lpad(n::text, 7, '0'), $1::text),
		subject => 'Order ' || n || ' is ready', body => 'Pick it up before six.')) from generate_series(1, $2::integer) n`, tenant, count)
}

// TimeZone is a tenant's own, or empty.
func (a *App) TimeZone(tenant string) string {
	a.T.Helper()
	type listed struct {
		Name     string `json:"name"`
		TimeZone string `json:"time_zone"`
	}
	for _, found := range List[listed](a, "tenant", "list") {
		if found.Name == tenant {
			return found.TimeZone
		}
	}
	a.T.Fatalf("there is no tenant %q", tenant)
	return ""
}

// Statuses counts all deliveries by status.
func (a *App) Statuses() map[queue.Status]int {
	a.T.Helper()
	return Value[map[queue.Status]int](a, `select coalesce(jsonb_object_agg(status, n), '{}')
		from (select status, count(*) as n from notify.deliveries group by status) counts`)
}
