package store

import (
	"context"
	"time"

	"notifyctl/store/internal/pg"
	"notifyctl/store/queue"
)

// Results is what was heard of sent mail. A delivery counts under the gravest of the first three.
type Results struct {
	Delivered    int64 `json:"delivered"`
	Bounced      int64 `json:"bounced"`
	Complained   int64 `json:"complained"`
	Unsubscribed int64 `json:"unsubscribed"`
}

// BatchResults reads all of a batch's deliveries, so listings leave them out.
func (s *Store) BatchResults(ctx context.Context, id int64) (Results, error) {
	return pg.One[Results](ctx, s.pool, `select * from notify._batch_results($1)`, id)
}

// Stats counts deliveries that have ended. At most one of Tenant, Kind and Day is set.
type Stats struct {
	Tenant    *string `json:"tenant"`
	Kind      *string `json:"kind"`
	Day       *string `json:"day"`
	Sent      int64   `json:"sent"`
	Failed    int64   `json:"failed"`
	Skipped   int64   `json:"skipped"`
	Cancelled int64   `json:"cancelled"`
	Results
}

// Stats counts what ended in the period: by tenant, kind or day, or else in one row. An empty tenant matches all.
func (s *Store) Stats(ctx context.Context, period time.Duration, by, tenant string) ([]Stats, error) {
	return pg.All[Stats](ctx, s.pool, `
		select case $2 when 'tenant' then name end, case $2 when 'kind' then name end, case $2 when 'day' then name end,
			sent, failed, skipped, cancelled, delivered, bounced, complained, unsubscribed
		from notify._stats($1, $2, $3)`, period, by, pg.OrNull(tenant))
}

// Total counts the deliveries of a channel that ever had an outcome.
type Total struct {
	Channel queue.Channel `json:"channel"`
	Outcome string        `json:"outcome"`
	Count   int64         `json:"count"`
}
