package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/jackc/pgx/v5"

	"notifyctl/internal/contactfile"
	"notifyctl/internal/problem"
	"notifyctl/store/internal/pg"
)

// An import names this many of its bad rows, and counts the rest.
const namedBadRows = 20

// ImportOptions says where an import goes and how strict it is.
type ImportOptions struct {
	Tenant, Group string
	// Kind, if set, is the only one that the file's opt-outs concern.
	Kind                      string
	Sync, SkipInvalid, DryRun bool
	// Approve sees the result before it is committed. An error rolls it back.
	Approve func(Imported) error
}

// BadRow is a row that could not be imported.
type BadRow struct {
	Line  int    `json:"line"`
	Cause string `json:"cause"`
}

// Imported is an import's summary.
type Imported struct {
	Added            int64 `json:"added"`
	Changed          int64 `json:"changed"`
	Unchanged        int64 `json:"unchanged"`
	AddressesChanged int64 `json:"addresses_changed"`
	// AddressesTaken counts those added under their address as id, although a contact with another id has it.
	AddressesTaken int64 `json:"addresses_taken"`
	// Repeated counts rows that were merged into an earlier one for the same person.
	Repeated int64 `json:"repeated"`
	// Unsubscribed and Suppressed count the file's contacts who are so now, for whatever reason.
	Unsubscribed int64 `json:"unsubscribed"`
	Suppressed   int64 `json:"suppressed"`
	// Joined counts new group memberships, and Removed those that --sync ended, of MembersBefore.
	Joined        int64 `json:"joined"`
	Removed       int64 `json:"removed"`
	MembersBefore int64 `json:"-"`
	Rejects
	DryRun bool `json:"dry_run"`
}

// Rejects are the rows of a file that were not imported.
type Rejects struct {
	// Skipped counts rows with neither an id nor an address.
	Skipped     int64    `json:"skipped"`
	Invalid     int64    `json:"invalid"`
	InvalidRows []BadRow `json:"invalid_rows"`
}

func (r *Rejects) noteBad(row BadRow) {
	r.Invalid++
	r.InvalidRows = append(r.InvalidRows, row)
	slices.SortFunc(r.InvalidRows, func(a, b BadRow) int { return cmp.Compare(a.Line, b.Line) })
	r.InvalidRows = r.InvalidRows[:min(len(r.InvalidRows), namedBadRows)]
}

func (r *Rejects) refuse(skipInvalid bool) error {
	if r.Invalid == 0 || skipInvalid {
		return nil
	}
	return problem.Input.Errorf("line %d: %s", r.InvalidRows[0].Line, r.InvalidRows[0].Cause).
		Then("nothing was imported (bad rows: %d); mend the file or pass --skip-invalid", r.Invalid)
}

// Import merges a contact file in one transaction.
func (s *Store) Import(ctx context.Context, file *contactfile.Reader, options ImportOptions) (Imported, error) {
	result := Imported{DryRun: options.DryRun, Rejects: Rejects{InvalidRows: []BadRow{}}}
	err := pg.TransactionUnless(ctx, s.pool, options.DryRun, func(tx pgx.Tx) error {
		const check = `select * from notify._import_check($1, $2)`
		if err := stage(ctx, tx, file, &result.Rejects, check, options.Tenant, pg.OrNull(options.Kind)); err != nil {
			return err
		} else if err := result.refuse(options.SkipInvalid); err != nil {
			return err
		}
		if err := merge(ctx, tx, file.Columns(), options, &result); err != nil || options.DryRun {
			return err
		}
		return options.Approve(result)
	})
	switch {
	case pg.HasCode(err, "23505"):
		return result, problem.Failure.Errorf("an application added one of these contacts or memberships during the import").
			Then("nothing was imported; run it again")
	case err == nil && !options.DryRun && result.Added+result.Joined >= 1000:
		// A preview often follows at once, before autovacuum has told the planner of the new rows.
		err = pg.Exec(ctx, s.pool, `analyze (skip_locked) notify.contact (ref, tenant_id), notify.membership`)
	}
	return result, err
}

// stage copies the file into the database and has the query check take out its bad rows.
func stage(ctx context.Context, tx pgx.Tx, file *contactfile.Reader, result *Rejects, check string, args ...any) error {
	if err := pg.Exec(ctx, tx, `select notify._import_begin()`); err != nil {
		return err
	}
	var unreadable error
	_, err := tx.CopyFrom(ctx, pgx.Identifier{"pg_temp", "import_row"},
		[]string{"line", "opted_out", "bounced", "id", "email", "name", "attributes", "groups"},
		pgx.CopyFromFunc(func() ([]any, error) {
			for {
				row, err := file.Next()
				if bad, ok := errors.AsType[*contactfile.RowError](err); ok {
					result.noteBad(BadRow{bad.Line, bad.Cause})
					continue
				} else if errors.Is(err, io.EOF) {
					return nil, nil
				} else if err != nil {
					unreadable = problem.Input.Errorf("%w", err)
					return nil, err
				}
				return []any{row.Line, row.OptedOut, row.Bounced, row.ID, pg.OrNull(row.Email), row.Name, row.Attributes, row.Groups}, nil
			}
		}))
	if err != nil {
		return cmp.Or(unreadable, err)
	}
	result.Skipped = int64(file.Skipped())
	for bad, err := range pg.Stream[BadRow](ctx, tx, check, args...) {
		if err != nil {
			return err
		}
		result.noteBad(bad)
	}
	return nil
}

func merge(ctx context.Context, tx pgx.Tx, columns contactfile.Columns, options ImportOptions, r *Imported) error {
	return tx.QueryRow(ctx, `
		select added, changed, existing - changed, addresses_changed, repeated, unsubscribed, suppressed, joined, removed, members_before,
			addresses_taken
		from notify._import_merge($1, $2, $3, coalesce($4::text[], '{}'), $5, $6, $7)`,
		options.Tenant, columns.Email, columns.Name, columns.Attributes, pg.OrNull(options.Group), options.Sync, pg.OrNull(options.Kind),
	).Scan(&r.Added, &r.Changed, &r.Unchanged, &r.AddressesChanged, &r.Repeated, &r.Unsubscribed, &r.Suppressed, &r.Joined,
		&r.Removed, &r.MembersBefore, &r.AddressesTaken)
}
