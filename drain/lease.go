package drain

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"notifyctl/internal/problem"
	"notifyctl/store/queue"
)

// lease is this process's view of how long its claims hold. It is counted from before each request
// to the database and is a tenth short, so it always ends before the database's own.
type lease struct {
	length time.Duration
	epoch  time.Time
	// until is in nanoseconds after epoch, on the monotonic clock.
	until atomic.Int64
}

func newLease(length time.Duration) *lease {
	l := &lease{length: length, epoch: time.Now()}
	l.extend(l.epoch)
	return l
}

func (l *lease) extend(asked time.Time) {
	l.until.Store(int64(asked.Sub(l.epoch) + l.length - l.length/10))
}

func (l *lease) left() time.Duration {
	return time.Duration(l.until.Load()) - time.Since(l.epoch)
}

// keep renews the lease until ctx ends, and returns an error once it is lost. It rides out
// database errors for as long as the lease lasts.
func (l *lease) keep(ctx context.Context, db *queue.Run) error {
	var lastErr error
	for pause := l.length / 4; sleep(ctx, pause); {
		asked := time.Now()
		attempt, cancel := context.WithTimeout(ctx, l.left())
		renewed, err := db.Renew(attempt, l.length)
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil
		case l.left() <= 0 || err == nil && !renewed:
			return lostLease(lastErr)
		case err != nil:
			lastErr, pause = err, l.length/20
		default:
			l.extend(asked)
			lastErr, pause = nil, l.length/4
		}
	}
	return nil
}

func lostLease(cause error) error {
	if cause != nil {
		return fmt.Errorf("this run could not renew its lease, and stopped sending: %w", cause)
	}
	return problem.Failure.Errorf("this run lost its lease, and stopped sending").Then("the next drain takes its work over")
}
