package queue

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"notifyctl/store/internal/pg"
	"notifyctl/store/secrets"
)

// WithOutdatedTemplate returns those of these failed deliveries whose kind has had another template since their call.
func (q *Queue) WithOutdatedTemplate(ctx context.Context, ids []int64) (outdated []int64, err error) {
	for step := range slices.Chunk(ids, StepRows) {
		found, err := pg.Value[[]int64](ctx, q.pool, `select array(select id from notify._outdated_templates($1))`, step)
		if err != nil {
			return nil, err
		}
		outdated = append(outdated, found...)
	}
	return outdated, nil
}

// RenewTemplates gives these deliveries their kind's present template where their data fits it, and returns how many.
// The data is sealed, so it has to pass through here.
func (q *Queue) RenewTemplates(ctx context.Context, ids []int64) (total int, err error) {
	// Data has up to 256 KiB.
	const stepRows = 50
	type call struct {
		ID   int64           `json:"id"`
		Data json.RawMessage `json:"data"`
		URL  string          `json:"url,omitempty"`
	}
	type storedCall struct {
		ID     int64
		Format int16
		secrets.Secret
	}
	for step := range slices.Chunk(ids, stepRows) {
		var calls []call
		for stored, err := range pg.Stream[storedCall](ctx, q.pool, `
			select o.id, c.format, c.secret, c.key_id from notify._outdated_templates($1) o, notify._content(o.notification_id) c`, step) {
			if err != nil {
				return total, err
			}
			content, err := q.openContent(ctx, stored.Secret, stored.Format)
			if errors.Is(err, secrets.ErrUnreadable) {
				continue
			} else if err != nil {
				return total, err
			}
			// A copy lets go of the attachments.
			calls = append(calls, call{stored.ID, append(json.RawMessage(nil), content.Data...), content.URL})
		}
		renewed, err := pg.Value[int](ctx, q.pool, `select notify._renew_templates($1, $2)`, step, calls)
		if err != nil {
			return total, err
		}
		total += renewed
	}
	return total, nil
}
