package cmd

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/store"
)

const barWidth = 24

func (a *app) statsCommand() *cobra.Command {
	var since time.Duration
	var by string
	command := a.command("stats", `Count what was sent and what came of it, of all tenants unless one is named

		It counts the deliveries that ended in the period and have not been pruned. Days are in UTC.`, `
		notifyctl stats --by day
		notifyctl stats --since 30d --by tenant --csv`,
		a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
			rows, err := db.Stats(ctx, since, by, a.namedTenant())
			if err != nil {
				return err
			}
			header := strings.ToUpper(by) + " SENT FAILED SKIPPED CANCELLED DELIVERED BOUNCED COMPLAINED UNSUBSCRIBED"
			var busiest int64
			for _, o := range rows {
				busiest = max(busiest, o.Sent)
			}
			return list(a, each(rows), header, func(o store.Stats) (cells []string) {
				if by != "" {
					cells = append(cells, orEmpty(cmp.Or(o.Tenant, o.Kind, o.Day)))
				}
				for _, n := range []int64{o.Sent, o.Failed, o.Skipped, o.Cancelled, o.Delivered, o.Bounced, o.Complained, o.Unsubscribed} {
					cells = append(cells, number(n))
				}
				if by == "day" && isTerminal(a.stdout) {
					cells[1] = dayBar(o.Sent, busiest) + " " + cells[1]
				}
				return cells
			})
		}))
	command.Flags().Var(period(&since, 7*24*time.Hour, time.Millisecond), "since", "count this far back")
	command.Flags().Var(oneOf(&by, "tenant", "kind", "day"), "by", "a row for each tenant, kind or day")
	return a.withCSV(command)
}

// dayBar rounds up, so that a day with any mail shows.
func dayBar(n, most int64) string { return blocks(max((n*barWidth+most-1)/max(most, 1), 0), barWidth) }
