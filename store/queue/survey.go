package queue

import (
	"context"
	"time"

	"notifyctl/store/internal/pg"

	"github.com/jackc/pgx/v5"
)

// LaneID names a part of the queue that is drained in order: a batch by its id, or a tenant's
// notifications by a negative number.
type LaneID int64

// IsBatch reports whether the lane is a batch's.
func (l LaneID) IsBatch() bool { return l > 0 }

// Position is a place in a lane.
type Position struct {
	DueAt time.Time
	ID    int64
}

// Head is where a lane's due, unclaimed work starts.
type Head struct {
	Channel Channel
	Tenant  TenantID
	Lane    LaneID
	Urgent  bool
	// Paged is set for the recipients who are still in a batch's pages.
	Paged bool
	// IsLimited is set when its mail counts towards the tenant's daily limit.
	IsLimited bool
	Position
}

// Work is what one channel has due.
type Work struct {
	// Heads are by tenant, and within a tenant in sending order.
	Heads []Head
	// Replays names the providers that have an open attempt to replay.
	Replays []string
}

// Survey is one look at the whole queue.
type Survey struct {
	Channels map[Channel]*Work
	// BackupDoubts is set when some mail may have left through the backup mailer.
	BackupDoubts bool
	// Waiting are the lanes whose due work has yet to be promoted.
	Waiting []Head
}

func (s *Survey) of(channel Channel) *Work {
	if s.Channels[channel] == nil {
		s.Channels[channel] = &Work{}
	}
	return s.Channels[channel]
}

// Survey frees what crashed runs held, and finds every lane with work. It is one round trip and
// one transaction, however many channels there are.
func (r *Run) Survey(ctx context.Context) (survey Survey, err error) {
	err = pg.DespiteDeadlocks(func() error {
		survey = Survey{Channels: map[Channel]*Work{}}
		var batch pgx.Batch
		batch.Queue(`select * from notify._survey()`).Query(survey.readHeads)
		batch.Queue(`select * from notify._replays_due()`).Query(survey.readReplays)
		batch.Queue(`select notify._has_backup_doubts()`).QueryRow(func(row pgx.Row) error { return row.Scan(&survey.BackupDoubts) })
		return pg.Translate(r.pool.SendBatch(ctx, &batch).Close())
	})
	return survey, err
}

func (s *Survey) readHeads(rows pgx.Rows) error {
	var h Head
	var ready bool
	columns := []any{
		(*string)(&h.Channel), (*int32)(&h.Tenant), (*int64)(&h.Lane), &ready, &h.Urgent, &h.Paged, &h.IsLimited,
		&h.DueAt, &h.ID,
	}
	_, err := pgx.ForEachRow(rows, columns, func() error {
		if ready {
			work := s.of(h.Channel)
			work.Heads = append(work.Heads, h)
		} else {
			s.Waiting = append(s.Waiting, h)
		}
		return nil
	})
	return err
}

func (s *Survey) readReplays(rows pgx.Rows) error {
	var channel, provider string
	_, err := pgx.ForEachRow(rows, []any{&channel, &provider}, func() error {
		work := s.of(Channel(channel))
		work.Replays = append(work.Replays, provider)
		return nil
	})
	return err
}

// DueWork is what one tenant has due on one channel.
type DueWork struct {
	Tenant                    string
	Channel                   Channel
	Due                       int64
	OldestSeconds             float64
	OldestNotificationSeconds float64
}

// DueWork lists the due work, largest first.
func (q *Queue) DueWork(ctx context.Context) ([]DueWork, error) {
	return pg.All[DueWork](ctx, q.pool, `select * from notify._due_work()`)
}
