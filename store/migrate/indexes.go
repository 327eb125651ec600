package migrate

import (
	"context"
	"regexp"
	"time"

	"notifyctl/sql"
	"notifyctl/store/internal/pg"
)

// An index on a queue of this size takes a few tenths of a second to build.
const largeQueueBytes = 64 << 20

var earlyIndex = regexp.MustCompile(`(?ms)^create index (if not exists .*?);$`)

// buildIndexesAhead builds those indexes of the next migration that it marks with `if not exists`, without stalling
// applications. Whatever goes wrong here, the migration builds what is missing itself, and only takes longer.
func (s Schema) buildIndexesAhead(ctx context.Context, version int, patience time.Duration) {
	migrations := sql.Migrations()
	isLarge, _ := pg.Value[bool](ctx, s.pool, `select pg_relation_size('notify.queue') > $1`, largeQueueBytes)
	if !isLarge || version < 1 || version >= len(migrations) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, index := range earlyIndex.FindAllStringSubmatch(migrations[version].Text, -1) {
		if pg.Exec(ctx, s.pool, `create index concurrently `+index[1]) != nil {
			return
		}
	}
}
