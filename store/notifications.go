package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"time"

	"notifyctl/internal/message"
	"notifyctl/store/internal/pg"
	"notifyctl/store/secrets"

	"github.com/jackc/pgx/v5"
)

// Notification is one message to one person.
type Notification struct {
	message.Content
	Tenant, Contact, Email, Kind, Key, DigestKey string
	SendAt, ExpiresAt                            time.Time
	Urgent, Replace                              bool
	// Line is where it came from, for errors; zero if it stands alone.
	Line int
}

// Enqueued says which notification a key or a call stands for.
type Enqueued struct {
	ID      int64 `json:"id"`
	Created bool  `json:"created"`
}

// One round trip carries this many notifications, or this much content.
const (
	enqueueCalls = 500
	enqueueBytes = 2 << 20
)

// Enqueue queues the notifications in one transaction: all of them, or none.
func (s *Store) Enqueue(ctx context.Context, notifications iter.Seq2[Notification, error]) ([]Enqueued, error) {
	var results []Enqueued
	err := pg.Transaction(ctx, s.pool, func(tx pgx.Tx) error {
		if err := pg.Exec(ctx, tx, `select notify._held_key($1)`, s.Keys.Newest()); err != nil {
			return err
		}
		batch, size := &pgx.Batch{}, 0
		for n, err := range notifications {
			if err != nil {
				return err
			}
			content := n.Encode()
			// The database checks the attachments' names, and needs their bytes only once, sealed.
			// Their hashes tell a call that replaces from the one before.
			var names, types []string
			var hashes [][]byte
			for _, file := range n.Attachments {
				hash := sha256.Sum256(file.Content)
				names, types, hashes = append(names, file.Name), append(types, file.Type), append(hashes, hash[:])
			}
			batch.Queue(`select * from notify._enqueue($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14,
				$15, $16, array(select notify.attachment(n, d, nullif(t, ''))
					from unnest($17::text[], $18::text[], $19::bytea[]) a (n, t, d)),
				$20, $21, $22, $23, $24, $25, $26)`,
				n.Tenant, pg.OrNull(n.Contact), pg.OrNull(n.Email), pg.OrNull(n.Kind), n.Key,
				n.Subject, n.Body, n.HTML, n.URL, n.PushTitle, n.PushBody,
				pg.OrNull(n.SendAt), pg.OrNull(n.ExpiresAt), n.Urgent, []byte(n.Data), n.Locale, names, types, hashes,
				n.Replace, n.DigestKey, pg.OrNull(n.FromName), pg.OrNull(n.ReplyTo), pg.OrNull(n.Thread),
				s.Keys.Seal(secrets.Contents, content), s.Keys.Newest(),
			).QueryRow(func(row pgx.Row) error {
				var result Enqueued
				err := pg.Translate(row.Scan(&result.ID, &result.Created))
				results = append(results, result)
				if err != nil && n.Line > 0 {
					return fmt.Errorf("line %d: %w", n.Line, err)
				}
				return err
			})
			size += len(content)
			if batch.Len() == enqueueCalls || size > enqueueBytes {
				if err := tx.SendBatch(ctx, batch).Close(); err != nil {
					return err
				}
				batch, size = &pgx.Batch{}, 0
			}
		}
		return tx.SendBatch(ctx, batch).Close()
	})
	return results, err
}
