package store

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/contactfile"
	"notifyctl/internal/problem"
	"notifyctl/store/internal/pg"
)

// Suppression is an address that gets no e-mail from any tenant or, after a complaint, only required e-mail.
type Suppression struct {
	Address   string    `json:"address"`
	Reason    string    `json:"reason"`
	CreatedAt time.Time `json:"created_at"`
	// BatchID is the batch whose mail caused it.
	BatchID *int64 `json:"batch_id"`
}

const suppressionColumns = `address, reason, created_at, batch_id`

// Suppress adds an address. One that is already there keeps its reason, unless that is a complaint.
func (s *Store) Suppress(ctx context.Context, address, reason string) (Suppression, error) {
	err := pg.Exec(ctx, s.pool, `select notify._suppress(array[notify._valid_address($1)], array[$2], null)
		from notify._require_no(notify._name_problem('the reason', $2))`, address, reason)
	if err != nil {
		return Suppression{}, err
	}
	return pg.One[Suppression](ctx, s.pool,
		`select `+suppressionColumns+` from notify.suppression where address = notify._normal_address($1)`, address)
}

// Unsuppress removes an address.
func (s *Store) Unsuppress(ctx context.Context, address string) (Suppression, error) {
	removed, err := pg.One[Suppression](ctx, s.pool,
		`delete from notify.suppression where address = notify._normal_address($1) returning `+suppressionColumns, address)
	if errors.Is(err, pgx.ErrNoRows) {
		return removed, problem.Input.Errorf("that address is not suppressed").
			Then("`notifyctl suppression list` shows the addresses that are")
	}
	return removed, err
}

// Undone is what UndoSuppressions did.
type Undone struct {
	Removed        int64 `json:"removed"`
	ComplaintsKept int64 `json:"complaints_kept"`
}

// UndoSuppressions lifts those that a batch's bounces caused.
func (s *Store) UndoSuppressions(ctx context.Context, batch int64) (Undone, error) {
	return pg.One[Undone](ctx, s.pool, `select * from notify._undo_suppressions($1)`, batch)
}

// Suppressions lists the suppressed addresses in order.
func (s *Store) Suppressions(ctx context.Context) iter.Seq2[Suppression, error] {
	return pg.Stream[Suppression](ctx, s.pool, `select `+suppressionColumns+` from notify.suppression order by address`)
}

// Blocked is an entry of a provider's own list.
type Blocked struct {
	Address string `json:"address"`
	// Event is bounced, complained, or suppressed for any other cause.
	Event string `json:"event"`
	// ProviderID is that of the mail that caused it, or empty.
	ProviderID string `json:"provider_id"`
}

// SyncSuppressions takes a page of the provider's list, and returns how many addresses are newly suppressed.
// An entry that our own mail caused is feedback on that mail. Each is a transaction of its own, as an event is.
func (s *Store) SyncSuppressions(ctx context.Context, page []Blocked) (added int64, err error) {
	unknown, err := pg.All[Blocked](ctx, s.pool, `
		select a, b.event, b.provider_id
		from jsonb_to_recordset($1) b (address text, event text, provider_id text), notify._normal_address(b.address) a
		where notify._address_problem(a) is null and not exists (
			select from notify.suppression s where s.address = a and (s.reason <> 'complained' or b.event = 'complained'))`,
		append([]Blocked{}, page...))
	if err != nil {
		return 0, err
	}
	for _, entry := range unknown {
		listed := Feedback{Type: entry.Event, Dead: true, Detail: "on the provider's list", Recipient: entry.Address}
		ours, err := s.RecordEvent(ctx, entry.ProviderID, listed)
		if err == nil && !ours {
			_, err = s.Suppress(ctx, entry.Address, entry.Event)
		}
		if err != nil {
			return 0, err
		}
	}
	return pg.Value[int64](ctx, s.pool, `select count(*) from notify.suppression
		where address in (select address from jsonb_to_recordset($1) b (address text))`, append([]Blocked{}, unknown...))
}

// SuppressionImport is the summary of a list of addresses to suppress.
type SuppressionImport struct {
	Added     int64 `json:"added"`
	Unchanged int64 `json:"unchanged"`
	Rejects
	DryRun bool `json:"dry_run"`
}

// ImportSuppressions suppresses every address of a file, in one transaction.
func (s *Store) ImportSuppressions(
	ctx context.Context, file *contactfile.Reader, reason string, options ImportOptions,
) (SuppressionImport, error) {
	result := SuppressionImport{DryRun: options.DryRun, Rejects: Rejects{InvalidRows: []BadRow{}}}
	err := pg.TransactionUnless(ctx, s.pool, options.DryRun, func(tx pgx.Tx) error {
		if err := pg.Exec(ctx, tx, `select notify._require_no(notify._name_problem('the reason', $1))`, reason); err != nil {
			return err
		}
		if err := stage(ctx, tx, file, &result.Rejects, `select * from notify._import_check_addresses()`); err != nil {
			return err
		} else if err := result.refuse(options.SkipInvalid); err != nil {
			return err
		}
		return tx.QueryRow(ctx, `
			select added, listed - added from (
				select notify._suppress(array_agg(email), array_agg($1::text), null) as added, count(distinct email) as listed
				from pg_temp.import_row where email is not null) counts`, reason).Scan(&result.Added, &result.Unchanged)
	})
	return result, err
}
