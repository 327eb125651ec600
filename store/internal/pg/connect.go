// Package pg connects to PostgreSQL, runs queries, and turns their errors into problems that a user can act on.
package pg

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"notifyctl/internal/problem"
)

const (
	connectTimeout = 10 * time.Second
	// Two busy providers each claim, pace and record, beside the survey and the lease.
	maxConnections = 8
)

// Connect opens the database, whatever state its schema is in.
func Connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := parseDatabaseURL(url)
	if err != nil {
		// The parser's own message may quote the password.
		return nil, problem.Failure.Errorf("DATABASE_URL is not a valid PostgreSQL URL").
			Then("write it as postgres://user:password@host:5432/database, with the password percent-encoded")
	}
	config.MaxConns = maxConnections
	// Unnamed statements leave no state on a connection, so they pass through PgBouncer.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "notifyctl"
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
		conn.TypeMap().RegisterType(&pgtype.Type{
			Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC},
		})
		return nil
	}
	return connect(ctx, config)
}

func connect(ctx context.Context, config *pgxpool.Config) (*pgxpool.Pool, error) {
	const setting, needed = "default_transaction_isolation", "read committed"
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, Translate(err)
	}
	isolation, err := Value[string](ctx, pool, `select current_setting($1)`, InOneTrip, setting)
	if err == nil && isolation == needed {
		return pool, nil
	}
	Close(pool)
	if err != nil {
		return nil, err
	}
	// PgBouncer refuses this parameter, so it is sent only to a database that needs it.
	if config.ConnConfig.RuntimeParams[setting] == needed {
		return nil, problem.Failure.Errorf("notifyctl needs %s = '%s'", setting, needed).Then("set it for its role with ALTER ROLE")
	}
	config.ConnConfig.RuntimeParams[setting] = needed
	return connect(ctx, config)
}

// Close does not wait for a database that hangs.
func Close(pool *pgxpool.Pool) {
	closed := make(chan struct{})
	go func() {
		pool.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(200 * time.Millisecond):
	}
}
