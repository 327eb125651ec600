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
	Tenant TenantID
	Lane   LaneID
	Urgent bool
	// Paged is set for the recipients who are still in a batch's pages.
	Paged bool
	// OwnSender is set when the tenant has a From address of its own.
	OwnSender bool
	// Rationed is set when its mail counts towards the tenant's daily limit.
	Rationed bool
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
	// Ended counts the deliveries that the release stage skipped or cancelled.
	Ended int
	// MoreToRelease is set when the release stage has not caught up.
	MoreToRelease bool
}

func (s *Survey) of(channel Channel) *Work {
	if s.Channels[channel] == nil {
		s.Channels[channel] = &Work{}
	}
	return s.Channels[channel]
}

// Release takes a step of the release stage. It returns how many deliveries ended there, and whether more is due.
func (r *Run) Release(ctx context.Context) (ended int, more bool, err error) {
	step, err := pg.DespiteDeadlocks(func() (releaseStep, error) {
		return pg.One[releaseStep](ctx, r.pool, `select * from notify._release($1)`, StepRows)
	})
	return step.Ended, step.Released == StepRows, err
}

type releaseStep struct{ Released, Ended int }

// Survey frees what crashed runs held, takes a step of the release stage and finds every lane with
// work. It is one round trip and one transaction, however many channels there are.
func (r *Run) Survey(ctx context.Context) (Survey, error) {
	return pg.DespiteDeadlocks(func() (Survey, error) {
		survey := Survey{Channels: map[Channel]*Work{}}
		var step releaseStep
		var batch pgx.Batch
		batch.Queue(`select notify._recover_runs()`)
		const release = `select released, ended, (select min(id) from notify.queue where with_backup) is not null from notify._release($1)`
		batch.Queue(release, StepRows).
			QueryRow(func(row pgx.Row) error { return row.Scan(&step.Released, &step.Ended, &survey.BackupDoubts) })
		batch.Queue(`select * from notify._survey()`).Query(survey.readHeads)
		batch.Queue(`select * from notify._replays_due()`).Query(survey.readReplays)
		if err := r.pool.SendBatch(ctx, &batch).Close(); err != nil {
			return Survey{}, pg.Translate(err)
		}
		survey.Ended, survey.MoreToRelease = step.Ended, step.Released == StepRows
		return survey, nil
	})
}

func (s *Survey) readHeads(rows pgx.Rows) error {
	var channel string
	var h Head
	columns := []any{&channel, (*int32)(&h.Tenant), (*int64)(&h.Lane), &h.Urgent, &h.Paged, &h.OwnSender, &h.Rationed, &h.DueAt, &h.ID}
	_, err := pgx.ForEachRow(rows, columns, func() error {
		work := s.of(Channel(channel))
		work.Heads = append(work.Heads, h)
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
