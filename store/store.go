// Package store has the operator's queries, by noun. It and the packages below it are the only code
// that talks to PostgreSQL. The rules live in package sql, so a method here is one query or one transaction.
package store

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"notifyctl/store/internal/pg"
	"notifyctl/store/migrate"
	"notifyctl/store/queue"
	"notifyctl/store/secrets"
)

// Store is a pool of connections to one installation.
type Store struct {
	Schema migrate.Schema
	Keys   *secrets.Keys
	Queue  *queue.Queue
	pool   *pgxpool.Pool
}

// Connect opens the database, whatever state its schema is in.
func Connect(ctx context.Context, url string) (*Store, error) {
	pool, err := pg.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	keys := secrets.New(pool)
	return &Store{Schema: migrate.New(pool), Keys: keys, Queue: queue.New(pool, keys), pool: pool}, nil
}

// Close does not wait for a database that hangs.
func (s *Store) Close() { pg.Close(s.pool) }
