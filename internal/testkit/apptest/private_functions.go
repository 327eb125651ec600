package apptest

import (
	"crypto/subtle"
	"encoding/base64"
	"time"
)

// This file holds all that tests know of the private functions and views. Prefer a documented function or command.

// GrantedToApplications are the private functions that the documented views call with their reader's rights.
var GrantedToApplications = []string{"_batch_figures"}

// Commands without a process.

// Adopt is `adopt --yes`.
func (a *App) Adopt() {
	a.T.Helper()
	a.SQL(`select notify._adopt()`)
}

// DeclareKinds is `kind sync`, for a JSON array of kinds without templates.
func (a *App) DeclareKinds(application, kinds string) {
	a.T.Helper()
	a.SQL(`select notify._sync_kinds($1, null, $2)`, application, kinds)
}

// RecordEvent stores what a webhook reports of the mail with this provider's id.
func (a *App) RecordEvent(providerID, event string, isPermanent bool, detail string) {
	a.T.Helper()
	a.SQL(`select notify._record_event($1, $2, $3, $4, now())`, providerID, event, isPermanent, detail)
}

// SchemaVersion counts the migrations that were applied.
func (a *App) SchemaVersion() int {
	a.T.Helper()
	return Value[int](a, `select schema_version from notify.installation`)
}

// CreateViewOnInternals makes a view of the user's own that depends on a private one.
func (a *App) CreateViewOnInternals(name string) {
	a.T.Helper()
	a.SQL(`create view public.` + name + ` as select id from notify._queue`)
}

// Pure functions, for property tests.

// NormalAddress is an address as it is stored.
func (a *App) NormalAddress(typed string) string {
	a.T.Helper()
	return Value[string](a, `select notify._normal_address($1)`, typed)
}

// ReadToken returns a token's tenant number, its address and kind, and its contact's ref and locale.
// It is empty for a token that is not ours.
func (a *App) ReadToken(token string) string {
	a.T.Helper()
	return Value[string](a, `select coalesce((select tenant_id || ' ' || address || concat(k.name, ' ', contact_ref, locale)
		from notify._read_token($1) left join notify.kind k on k.id = kind_id), '')`, token)
}

// QuietEnd is when the quiet hours end that include a moment, or nil if it is outside them.
func (a *App) QuietEnd(from, until, zone string, at time.Time) *time.Time {
	a.T.Helper()
	return Value[*time.Time](a, `select notify._quiet_end($1, $2, $3, $4)`, from, until, zone, at)
}

// NextClockTime is when a zone's clocks next show a time on a weekday. Monday is 1.
func (a *App) NextClockTime(clock string, weekday int, zone string, after time.Time) time.Time {
	a.T.Helper()
	return Value[time.Time](a, `select notify._next_clock_time($1, $2, $3, $4)`, clock, weekday, zone, after)
}

// Single steps of a drain or a command, for races that a process is too quick to lose.

// Promote is one step of promoting due work, shared by all lanes. It returns how many it moved on.
func (a *App) Promote(atMost int) int {
	a.T.Helper()
	return Value[int](a, `select (notify._promote(notify._next_due(
			array_agg(lane), array_agg(channel::notify.channel), array_agg(urgent), array_agg(paged), array_agg(due_at), array_agg(id), $1
		))).moved from notify._survey() where not ready`, atMost)
}

// RouteBatch gives a small batch's recipients their deliveries, and sends nothing.
func (a *App) RouteBatch(batch string) {
	a.T.Helper()
	a.SQL(`select notify._promote(notify._unpack_pages(array[$1::bigint], '{1000}'))`, batch)
}

// Fail ends a queued delivery as if its provider had refused it.
func (a *App) Fail(delivery int64) {
	a.T.Helper()
	a.SQL(`select notify._finish_alike(array[$1::bigint], 'failed', 'refused')`, delivery)
}

// MarkCancelled is the first step of `batch cancel`, which ends no delivery.
func (a *App) MarkCancelled(batch string) {
	a.T.Helper()
	a.SQL(`select notify._set_batch_state($1, 'cancelled')`, batch)
}

// RequestCancel is the first step of `delivery cancel`. Any goroutine may call it.
func (a *App) RequestCancel(delivery int64) error {
	_, err := a.DB.Exec(a.T.Context(), `select notify._request_cancel(array[$1::bigint])`, delivery)
	return err
}

// BeginClaim claims a batch's first 50 recipients in an open transaction.
func (a *App) BeginClaim(batch string) *Transaction {
	a.T.Helper()
	return a.Begin(`select from notify._claim_bundles(notify._start_run('1 minute', 1), '{` + batch + `}', '{50}', 1000)`)
}

// ClaimWithLapsedLease lets a run whose lease is over try to take due mail and open attempts, and returns how many it got.
func (a *App) ClaimWithLapsedLease() (deliveries, attempts int) {
	a.T.Helper()
	run := Value[int64](a, `select id from notify._start_run('-1 second', 0)`)
	deliveries = Value[int](a, `select count(*) from notify._survey() s, notify._claim($1, array[s.id], 0)`, run)
	attempts = Value[int](a, `select count(*) from notify._take_attempt($1, '{email}', 100)`, run)
	return deliveries, attempts
}

// LockChains holds the lock under which drains move fallback chains on, in an open transaction.
func (a *App) LockChains() *Transaction {
	a.T.Helper()
	return a.Begin(`select notify._lock_chains()`)
}

// FinalizeForNextYear freezes a draft's audience inside the transaction.
func (tx *Transaction) FinalizeForNextYear(batch string) {
	tx.app.T.Helper()
	tx.SQL(`select count(*) from notify._queue_batch($1, now() + interval '1 year', '0', 0)`, batch)
	tx.SQL(`update notify.batch set state = 'active', starts_at = now() + interval '1 year' where id = $1`, batch)
}

// OldToken is the token that version 2 put in a tenant's mail to an address. Without a kind, version 1 made the same.
func (a *App) OldToken(tenant, kind, address string) string {
	a.T.Helper()
	plain := Value[[]byte](a, `select int4send(notify._find_tenant($1))
		|| case when $2 = '' then '' else '\x00'::bytea || substr(sha256(convert_to($2, 'UTF8')), 1, 8) end || convert_to($3, 'UTF8')`,
		tenant, kind, address)
	mac := func(domain byte, message []byte) []byte {
		return Value[[]byte](a, `select notify._token_mac(token_secret, $1) from notify.installation`, append([]byte{domain}, message...))
	}
	tag := mac(0, plain)[:16]
	for block, rest := byte(1), plain; len(rest) > 0; block++ {
		rest = rest[subtle.XORBytes(rest, rest, mac(block, tag)):]
	}
	return base64.RawURLEncoding.EncodeToString(append(tag, plain...))
}
