// Package secrets seals and opens the values that the database must not hold in clear.
package secrets

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"notifyctl/internal/problem"
	"notifyctl/internal/seal"
	"notifyctl/store/internal/pg"
)

// Keys are the secret keys of one installation. They seal nothing until Use has checked them.
type Keys struct {
	pool *pgxpool.Pool
	ring *seal.Keyring
}

// New returns the keys of this database.
func New(pool *pgxpool.Pool) *Keys { return &Keys{pool: pool} }

// Newest names the key that Seal uses.
func (k *Keys) Newest() seal.KeyID { return k.ring.Newest() }

// Table is a table with the columns id, secret and key_id. Its name is also the seal's purpose.
type Table string

// The tables that hold secrets.
const (
	Contents      Table = "content"
	Subscriptions Table = "subscription"
	Attempts      Table = "attempt"
	VAPIDKeys     Table = "vapid_key"
)

// A step of resealing ends at whichever it reaches first.
const (
	resealRows  = 1000
	resealBytes = 4 << 20
)

// ErrUnreadable marks a stored value that cannot be opened. It concerns that row alone.
var ErrUnreadable = errors.New("cannot be read")

// Secret is a stored value, in clear while KeyID is nil.
type Secret struct {
	Bytes []byte
	KeyID *seal.KeyID
}

// checkKeys refuses a ring that lacks a key which the database has seen in use. It writes nothing.
func (k *Keys) checkKeys(ctx context.Context, ring *seal.Keyring) (recorded []seal.KeyID, err error) {
	recorded, err = pg.Value[[]seal.KeyID](ctx, k.pool, `select array(select key_id from notify.secret_key)`, pg.InOneTrip)
	for _, id := range recorded {
		if !slices.Contains(ring.IDs(), id) {
			return nil, problem.Failure.Errorf("NOTIFY_SECRET_KEY lacks a key that sealed this database's secrets").
				Then("set the key that is in use; to change keys, list both, newest first, and run `notifyctl key rotate`")
		}
	}
	return recorded, err
}

// UseForReading checks the ring and opens secrets with it, but records nothing. It reports whether
// the database has seen any key yet.
func (k *Keys) UseForReading(ctx context.Context, ring *seal.Keyring) (inUse bool, err error) {
	recorded, err := k.checkKeys(ctx, ring)
	if err == nil {
		k.ring = ring
	}
	return len(recorded) > 0, err
}

// Use checks the ring, records its newest key's check value, and seals with it from now on.
func (k *Keys) Use(ctx context.Context, ring *seal.Keyring) error {
	for {
		recorded, err := k.checkKeys(ctx, ring)
		if err != nil {
			return err
		}
		if slices.Contains(recorded, ring.Newest()) {
			k.ring = ring
			return nil
		}
		if err := pg.Exec(ctx, k.pool, `select notify._record_key($1, $2)`, ring.Newest(), ring.IDs()); err != nil {
			return err
		}
	}
}

// Seal encrypts a value for a table.
func (k *Keys) Seal(table Table, plain []byte) []byte {
	return k.ring.Seal(string(table), plain)
}

// Open returns a stored value in clear. Its error is ErrUnreadable if only that value is at fault.
func (k *Keys) Open(ctx context.Context, table Table, stored Secret) ([]byte, error) {
	if stored.KeyID == nil {
		return stored.Bytes, nil
	}
	plain, err := k.ring.Open(string(table), *stored.KeyID, stored.Bytes)
	if errors.Is(err, seal.ErrUnknownKey) {
		// A newer key came into use after this process started: that is not the row's fault.
		if _, err := k.checkKeys(ctx, k.ring); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, Unreadable(table, err.Error())
	}
	return plain, nil
}

// Unreadable says why a value of this table cannot be used.
func Unreadable(table Table, why string) error {
	return fmt.Errorf("the stored %s %w: %s", table, ErrUnreadable, why)
}

// resealStep seals the next rows between two ids that match the condition, newest first because
// the oldest are about to be sent and erased. It returns the lowest id that it saw, or 0 at the end.
func (k *Keys) resealStep(ctx context.Context, table Table, condition string, after, before int64) (lowest, resealed int64, err error) {
	rows, err := pg.All[struct {
		ID      int64
		Version uint32
		Bytes   []byte
		KeyID   *seal.KeyID
	}](ctx, k.pool, fmt.Sprintf(`
		select id, xmin, secret, key_id from (
			select *, sum(octet_length(secret)) over (order by id desc) - octet_length(secret) as bytes_before
			-- Shown the limit, a planner without statistics reads and sorts all that is left, in every step.
			from (select id, xmin, secret, key_id from notify.%s where %s and id < $1 and id > $4
				order by id desc limit (select $2::integer)) page
		) counted where bytes_before < $3 order by id desc`, table, condition), before, resealRows, resealBytes, after)
	if err != nil || len(rows) == 0 {
		return 0, 0, err
	}
	var ids []int64
	var versions []uint32
	var sealed [][]byte
	for _, row := range rows {
		plain, err := k.Open(ctx, table, Secret{row.Bytes, row.KeyID})
		if errors.Is(err, ErrUnreadable) {
			continue
		} else if err != nil {
			return 0, 0, err
		}
		ids, versions, sealed = append(ids, row.ID), append(versions, row.Version), append(sealed, k.Seal(table, plain))
	}
	// A row that has changed since it was read, or that someone has locked, waits for the next pass.
	resealed, err = pg.Affected(ctx, k.pool, fmt.Sprintf(`
		update notify.%[1]s t set secret = new.secret, key_id = (select notify._held_key($4))
		from unnest($1::bigint[], $2::xid[], $3::bytea[]) new (id, version, secret),
			lateral (select l.ctid from notify.%[1]s l where l.id = new.id and l.xmin = new.version for update skip locked) locked
		where t.ctid = locked.ctid`, table), ids, versions, sealed, k.ring.Newest())
	return rows[len(rows)-1].ID, resealed, err
}

// reseal calls between after each step, and stops early if that returns false.
func (k *Keys) reseal(ctx context.Context, table Table, condition string, after, before int64, between func() bool) (total int64, err error) {
	for {
		lowest, resealed, err := k.resealStep(ctx, table, condition, after, before)
		total += resealed
		if err != nil || lowest == 0 || !between() {
			return total, err
		}
		before = lowest
	}
}

// SealRows seals the rows between two ids that are in clear, in steps, for as long as between returns true.
func (k *Keys) SealRows(ctx context.Context, table Table, after, before int64, between func() bool) error {
	_, err := k.reseal(ctx, table, "key_id is null", after, before, between)
	return err
}

// Rotation is what Rotate did.
type Rotation struct {
	Resealed int64 `json:"resealed"`
	// Remaining counts rows under an older key: changed meanwhile, or locked.
	Remaining int64 `json:"remaining"`
	// OlderCommands counts running drains that still seal with an older key, and such keys that a send holds.
	OlderCommands  int64 `json:"older_commands"`
	OlderKeysCanGo bool  `json:"older_keys_can_go"`
}

var secretTables = []Table{VAPIDKeys, Attempts, Subscriptions, Contents}

// Rotate reseals everything with the newest key, and forgets the older ones once nothing needs them.
func (k *Keys) Rotate(ctx context.Context) (result Rotation, err error) {
	newest := k.ring.Newest()
	isOlder := fmt.Sprintf("key_id is distinct from %d", newest)
	for _, table := range secretTables {
		resealed, err := k.reseal(ctx, table, isOlder, math.MinInt64, math.MaxInt64, func() bool { return true })
		result.Resealed += resealed
		if err != nil {
			return result, err
		}
	}
	err = pg.Transaction(ctx, k.pool, func(tx pgx.Tx) (err error) {
		// Commands are counted before rows, since one that ends in between may leave a row behind.
		result.OlderCommands, err = pg.Value[int64](ctx, tx, `
			with older as (select key_id from notify.secret_key where key_id <> $1),
				unheld as (select from notify.secret_key where key_id <> $1 for update skip locked)
			select (select count(*) from older) - (select count(*) from unheld)
				+ (select count(*) from notify.run where lease_until > now() and key_id <> $1)`, newest)
		if err != nil {
			return err
		}
		if result.Remaining, err = k.countUnderOlderKeys(ctx, tx); err != nil {
			return err
		}
		result.OlderKeysCanGo = result.Remaining == 0 && result.OlderCommands == 0
		if !result.OlderKeysCanGo {
			return nil
		}
		return pg.Exec(ctx, tx, `delete from notify.secret_key where key_id = any ($1) and key_id <> $2`, k.ring.IDs(), newest)
	})
	return result, err
}

// countUnderOlderKeys leaves out what no key can open, which does not need the older ones either.
func (k *Keys) countUnderOlderKeys(ctx context.Context, db pg.Database) (count int64, err error) {
	for _, table := range secretTables {
		query := fmt.Sprintf(`select secret, key_id from notify.%s where key_id <> $1`, table)
		for row, err := range pg.Stream[Secret](ctx, db, query, k.ring.Newest()) {
			if err != nil {
				return 0, err
			}
			if _, err := k.Open(ctx, table, row); !errors.Is(err, ErrUnreadable) {
				count++
			}
		}
	}
	return count, nil
}
