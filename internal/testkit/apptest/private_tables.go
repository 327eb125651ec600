package apptest

import (
	"fmt"
	"time"
)

// This file holds all that tests know of the private tables. Prefer a documented view or command.

// Table is a private table.
type Table string

const (
	Attempts      Table = "notify.attempt"
	Batches       Table = "notify.batch"
	Cancellations Table = "notify.cancellation"
	Contacts      Table = "notify.contact"
	Contents      Table = "notify.content"
	DailyUse      Table = "notify.daily_use"
	DedupeKeys    Table = "notify.dedupe"
	Erasures      Table = "notify.erasure"
	History       Table = "notify.history"
	OptOuts       Table = "notify.opt_out"
	Memberships   Table = "notify.membership"
	Departures    Table = "notify.departure"
	KeptOptOuts   Table = "notify.contact_opt_out"
	Pages         Table = "notify.page"
	Preferences   Table = "notify.preference"
	Providers     Table = "notify.provider"
	Queue         Table = "notify.queue"
	Runs          Table = "notify.run"
	Subscriptions Table = "notify.subscription"
	Tenants       Table = "notify.tenant"
	VAPIDKey      Table = "notify.vapid_key"
)

// What is stored.

// Count counts the rows of these tables together.
func (a *App) Count(tables ...Table) (rows int) {
	a.T.Helper()
	for _, table := range tables {
		rows += Value[int](a, `select count(*) from `+string(table))
	}
	return rows
}

// Everything is every row of the installation, as text.
func (a *App) Everything() string {
	a.T.Helper()
	return Value[string](a, `select coalesce(string_agg(
			query_to_xml(format('select t::text from notify.%I t order by 1', tablename), false, true, '')::text, ''
				order by tablename), '')
		from pg_tables where schemaname = 'notify'`)
}

// QueueIsEmpty reports whether no delivery is stored as unfinished.
func (a *App) QueueIsEmpty() bool {
	a.T.Helper()
	return Value[bool](a, `select not exists (select from notify.queue union all select from notify.page union all select from notify.bundle)`)
}

// QueueSample shows a few rows of the queue, for the message of a test that failed.
func (a *App) QueueSample() string {
	a.T.Helper()
	return Value[string](a, `select concat(json_agg(q)) from (table notify.queue limit 5) q`)
}

// RowVersions changes with any write to the queue or the installation, even one that leaves the values as they were.
func (a *App) RowVersions() string {
	a.T.Helper()
	return Value[string](a, `select (select string_agg(xmin::text, ',' order by id) from notify.queue)
		|| (select xmin::text from notify.installation)`)
}

// Unsealed counts the rows of a table whose secret is in clear.
func (a *App) Unsealed(table Table) int {
	a.T.Helper()
	return Value[int](a, `select count(*) from `+string(table)+` where key_id is null`)
}

// SecretsWith counts the rows of a table whose secret holds these bytes as they are.
func (a *App) SecretsWith(table Table, part []byte) int {
	a.T.Helper()
	return Value[int](a, `select count(*) from `+string(table)+` where position($1 in secret) > 0`, part)
}

// SecretBytes is what contents and open attempts take up.
func (a *App) SecretBytes() int {
	a.T.Helper()
	return Value[int](a, `select coalesce(sum(octet_length(secret)), 0)::integer
		from (select secret from notify.content union all select secret from notify.attempt) secrets`)
}

// AttemptKeys are the idempotency keys of the open attempts.
func (a *App) AttemptKeys() []string {
	a.T.Helper()
	return Column[string](a, `select key::text from notify.attempt order by id`)
}

// StoredKinds is the kinds and the names of the channels, as text.
func (a *App) StoredKinds() string {
	a.T.Helper()
	return Value[string](a, `select (select json_agg(k order by id) from notify.kind k)::text || enum_range(null::notify.channel)::text`)
}

// SpecDigest is the digest of a batch's stored spec.
func (a *App) SpecDigest(batch string) []byte {
	a.T.Helper()
	return Value[[]byte](a, `select spec_digest from notify.batch where id = $1`, batch)
}

// IsCancelled reports whether a batch's cancel is stored, which is before its deliveries have ended.
func (a *App) IsCancelled(batch string) bool {
	a.T.Helper()
	return Value[bool](a, `select status = 'cancelled' from notify.batch_status where id = $1`, batch)
}

// Queued is a row of the queue.
type Queued struct {
	Ready           bool `json:"ready"`
	Urgent          bool `json:"urgent"`
	CancelRequested bool `json:"cancel_requested"`
}

// InQueue returns a delivery's row of the queue.
func (a *App) InQueue(delivery int64) Queued {
	a.T.Helper()
	return Value[Queued](a, `select to_jsonb(q) from notify.queue q where id = $1`, delivery)
}

// LatestOfKeys is the notification that each dedupe key stands for now.
func (a *App) LatestOfKeys() []int64 {
	a.T.Helper()
	return Column[int64](a, `select notification_id from notify.dedupe`)
}

// LeaseEnd is when the lease of the only run ends.
func (a *App) LeaseEnd() time.Time {
	a.T.Helper()
	return Value[time.Time](a, `select lease_until from notify.run`)
}

// PaceHolds counts the providers whose pace was ever held for all runs.
func (a *App) PaceHolds() int {
	a.T.Helper()
	return Value[int](a, `select count(*) from notify.pace where blocked_until > 'epoch'`)
}

// AdvertisedRate is the limit that the mailer was last heard to have.
func (a *App) AdvertisedRate() float64 {
	a.T.Helper()
	return Value[float64](a, `select advertised_rate from notify.pace where provider = 'email'`)
}

// Letting time pass. Call these while no drain runs.

// Advance makes it seem that this much time has passed for the queue, the leases, the open attempts
// and the pace, so that no test sleeps out a back-off.
func (a *App) Advance(interval string) {
	a.T.Helper()
	a.SQL(`with queued as (update notify.queue set due_at = due_at - $1::interval, expires_at = expires_at - $1::interval,
				joins_at = joins_at - $1::interval),
			used as (update notify.daily_use set day_ends_at = day_ends_at - $1::interval, held_until = held_until - $1::interval),
			paged as (update notify.page set due_at = due_at - $1::interval),
			leased as (update notify.run set lease_until = lease_until - $1::interval),
			opened as (update notify.attempt set due_at = due_at - $1::interval, created_at = created_at - $1::interval),
			started as (update notify.batch set starts_at = starts_at - $1::interval)
		update notify.pace set last_slot_at = last_slot_at - $1::interval, blocked_until = blocked_until - $1::interval`, interval)
}

// Age is a slower Advance that moves every stored time, in a schema of any version. Times in other centuries stay as they are.
func (a *App) Age(by time.Duration) {
	a.T.Helper()
	a.SQL(Value[string](a, `
		select string_agg(format($$update %s set %2$I = %2$I - %3$L::interval where %2$I between '2000-01-01' and '2100-01-01'$$,
			c.oid::regclass, a.attname, $1::interval), ';')
		from pg_class c join pg_attribute a on a.attrelid = c.oid
		where c.relnamespace = 'notify'::regnamespace and c.relkind = 'r' and a.atttypid = 'timestamptz'::regtype and a.attgenerated = ''`, by))
}

// MakeAllDue ends every wait in the queue.
func (a *App) MakeAllDue() {
	a.T.Helper()
	a.SQL(`update notify.queue set due_at = now() where due_at > now()`)
}

// AgeHistory makes the finished deliveries and batches this much older.
func (a *App) AgeHistory(interval string) {
	a.T.Helper()
	a.SQL(`with batches as (update notify.batch set finished_at = finished_at - $1::interval)
		update notify.history set created_at = created_at - $1::interval, finished_at = finished_at - $1::interval`, interval)
}

// AgeDelivery makes one delivery seem to have finished this much earlier.
func (a *App) AgeDelivery(delivery int64, interval string) {
	a.T.Helper()
	a.SQL(`update notify.history set finished_at = finished_at - $2::interval where id = $1`, delivery, interval)
}

// EndContentGrace ends the hour for which the text of mail through Resend is kept.
func (a *App) EndContentGrace() {
	a.T.Helper()
	a.SQL(`with sent as (update notify.history set finished_at = finished_at - interval '1 hour')
		update notify.content_expiry set until = now()`)
}

// SetLastDrain says how long ago a drain last started.
func (a *App) SetLastDrain(ago string) {
	a.T.Helper()
	a.SQL(`update notify.installation set last_drain_at = now() - $1::interval`, ago)
}

// ExpireQueue lets all queued deliveries expire.
func (a *App) ExpireQueue() {
	a.T.Helper()
	a.SQL(`update notify.queue set expires_at = now()`)
}

// ExpireBrowsers lets the browsers expire that meet a condition on notify.browsers.
func (a *App) ExpireBrowsers(condition string) {
	a.T.Helper()
	a.SQL(`update notify.subscription set expires_at = now()
		where expires_at > now() and id in (select id from notify.browsers where ` + condition + `)`)
}

// Postpone makes the queued deliveries of a kind wait for this long.
func (a *App) Postpone(kind, interval string) {
	a.T.Helper()
	a.SQL(`update notify.queue set ready = false, due_at = now() + $2::interval
		where kind_id = (select id from notify.kind where name = $1)`, kind, interval)
}

// PostponeFor puts a tenant's notifications off by ten minutes, as a drain does that gives this reason.
func (a *App) PostponeFor(tenant, reason string) {
	a.T.Helper()
	a.SQL(`update notify.queue set ready = false, due_at = now() + '10 minutes', reason = $2
		where tenant_id = (select id from notify.tenant where name = $1)`, tenant, reason)
}

// UnscheduleFallbacks takes their time from the fallbacks that wait.
func (a *App) UnscheduleFallbacks() {
	a.T.Helper()
	a.SQL(`update notify.queue set due_at = 'infinity' where deferred`)
}

// Short cuts to a state.

// AddContacts gives a tenant the contacts uFirst to uLast, much faster than an import under the race detector.
func (a *App) AddContacts(tenant string, first, last int) {
	a.T.Helper()
	a.SQL(`insert into notify.contact (tenant_id, id, email, name, attributes)
		select t.id, 'u' || n, format('u%s@%s.example', lpad(n::text, 7, '0'), t.name), 'Member', '{}'
		from notify.tenant t, generate_series($2::integer, $3::integer) n where t.name = $1`, tenant, first, last)
}

// SetAttributes replaces the attributes of the contacts whose id is like a pattern, past the checks on their size.
func (a *App) SetAttributes(pattern, attributes string) {
	a.T.Helper()
	a.SQL(`update notify.contact set attributes = $2 where id like $1`, pattern, attributes)
}

// Suppress is `suppression add` without a process.
func (a *App) Suppress(reason string, addresses ...string) {
	a.T.Helper()
	a.SQL(`insert into notify.suppression (address, reason) select unnest($1::text[]), $2`, addresses, reason)
}

// Empty deletes a table's rows.
func (a *App) Empty(table Table) {
	a.T.Helper()
	a.SQL(`delete from ` + string(table))
}

// SetCharges says how many tries were charged to each queued delivery.
func (a *App) SetCharges(attempts int) {
	a.T.Helper()
	a.SQL(`update notify.queue set attempts = $1`, attempts)
}

// SetProviderID gives every finished delivery this id of its provider.
func (a *App) SetProviderID(id string) {
	a.T.Helper()
	a.SQL(`update notify.history set provider_id = $1`, id)
}

// AddToSpecs merges a JSON object into each batch's stored spec.
func (a *App) AddToSpecs(object string) {
	a.T.Helper()
	a.SQL(`update notify.batch set spec = spec || $1::jsonb`, object)
}

// SeemCopied makes the database look like a copy of the live one.
func (a *App) SeemCopied() {
	a.T.Helper()
	a.SQL(`update notify.home set database_oid = 0`)
}

// SeemNewer makes the schema look like that of a later release.
func (a *App) SeemNewer() {
	a.T.Helper()
	a.SQL(`update notify.installation set schema_version = schema_version + 1`)
}

// SeemOtherBuild makes the functions look like those of another build.
func (a *App) SeemOtherBuild() {
	a.T.Helper()
	a.SQL(`update notify.installation set functions_digest = 'another'`)
}

// Damage.

// DamageSecrets adds a byte to each secret of a table.
func (a *App) DamageSecrets(table Table) {
	a.T.Helper()
	a.SQL(`update ` + string(table) + ` set secret = secret || '\x00'::bytea`)
}

// GarbleContent overwrites a notification's stored text.
func (a *App) GarbleContent(notification int64) {
	a.T.Helper()
	a.SQL(`update notify.content set secret = 'not JSON' where id = $1`, notification)
}

// LoseContent deletes a notification's stored text.
func (a *App) LoseContent(notification int64) {
	a.T.Helper()
	a.SQL(`delete from notify.content where id = $1`, notification)
}

// LoseContentKey makes a notification's text seem sealed by a key that nobody has.
func (a *App) LoseContentKey(notification int64) {
	a.T.Helper()
	a.SQL(`update notify.content set key_id = 1 where id = $1`, notification)
}

// Locks and triggers.

// LockTable holds a whole table in an open transaction.
func (a *App) LockTable(table Table) *Transaction {
	a.T.Helper()
	return a.Begin(`lock table ` + string(table))
}

// LockRows adds every row of these tables to what the transaction holds.
func (tx *Transaction) LockRows(tables ...Table) *Transaction {
	tx.app.T.Helper()
	for _, table := range tables {
		tx.SQL(`select from ` + string(table) + ` for update`)
	}
	return tx
}

// BeginSealing rewrites every stored text in an open transaction, as a drain that seals them does.
func (a *App) BeginSealing() *Transaction {
	a.T.Helper()
	return a.Begin(`update notify.content set secret = secret`)
}

// Write is a kind of write to a delivery's row.
type Write struct{ event, condition string }

var (
	// Promotion makes a delivery ready to be claimed.
	Promotion = Write{`insert or update on notify.queue`, `new.ready`}
	// Claim gives a ready delivery to a run.
	Claim = Write{`update on notify.queue`, `new.run_id <> 0 and new.run_id <> old.run_id`}
	// Record puts a finished delivery into the history.
	Record = Write{`insert on notify.history`, `true`}
)

// Once is the same write, the first time only.
func (w Write) Once() Write {
	return Write{w.event, w.condition + ` and not public.has_refused()`}
}

// RefusalWords is the message of the errors that Refuse causes.
const RefusalWords = "the trigger refuses this row"

// Refuse makes a write raise an SQLSTATE for each address that is like the pattern, until it is mended.
// The pattern % also matches a row without an address.
func (a *App) Refuse(write Write, pattern, sqlstate string) (mend func()) {
	a.T.Helper()
	a.SQL(fmt.Sprintf(`create sequence public.refusals;
		create function public.has_refused() returns boolean language sql as 'select is_called from public.refusals';
		create function public.refuse() returns trigger language plpgsql as $$
			begin perform nextval('public.refusals'); raise exception using errcode = '%s', message = '%s'; end $$;
		create trigger refuse before %s for each row when (coalesce(new.address, '') like '%s' and %s) execute function public.refuse()`,
		sqlstate, RefusalWords, write.event, pattern, write.condition))
	return func() { a.SQL(`drop function public.refuse cascade`) }
}

// HasRefused reports whether the trigger of Refuse has raised its error yet.
func (a *App) HasRefused() bool {
	a.T.Helper()
	return Value[bool](a, `select public.has_refused()`)
}

// DropReplicaIdentity leaves a table without what a publication needs of it.
func (a *App) DropReplicaIdentity(table Table) {
	a.T.Helper()
	a.SQL(`alter table ` + string(table) + ` replica identity nothing`)
}

// AtCommit runs a PL/pgSQL statement at the commit of each row that is added to these tables.
func (a *App) AtCommit(statement string, tables ...Table) {
	a.T.Helper()
	a.SQL(`create function public.at_commit() returns trigger language plpgsql as $$ begin ` + statement + `; return null; end $$`)
	for _, table := range tables {
		a.SQL(`create constraint trigger at_commit after insert on ` + string(table) +
			` initially deferred for each row execute function public.at_commit()`)
	}
}

// CancelBatchesInSecondAttempt holds the commit of the second attempt until the mailer's pace is held, and cancels every batch
// in it. The function that it returns waits until that commit has begun.
func (a *App) CancelBatchesInSecondAttempt() (await func()) {
	a.T.Helper()
	a.SQL(`create function public.hold_second() returns trigger language plpgsql as $$ begin
			while (select blocked_until < now() from notify.pace where provider = 'email') loop perform pg_sleep(0.01); end loop;
			update notify.batch set state = 'cancelled', cancelled_at = now();
			return new;
		end $$;
		create trigger hold_second before insert on notify.attempt for each row when (new.id = 2) execute function public.hold_second()`)
	return func() {
		a.SQL(`do $$ begin while (select last_value from notify.attempt_id_seq) < 2 loop perform pg_sleep(0.01); end loop; end $$`)
	}
}

// VacuumFull rewrites the table that tells the live database from a copy.
func (a *App) VacuumFull() {
	a.T.Helper()
	a.SQL(`vacuum (full, freeze) notify.home`)
}

// State is a delivery's state, as docs/code.md names it.
func (a *App) State(delivery int64) string {
	a.T.Helper()
	return Value[string](a, `select coalesce(
		(select state from notify._queue where id = $1),
		(select 'finished' from notify.history where id = $1),
		(select 'bundled' from notify.bundle b, notify._bundle_entries(b) e where e.id = $1),
		(select 'frozen' from notify.page p, notify._page_entries(p, p.size) e where e.id = $1))`, delivery)
}
