package drain

import (
	"context"

	"notifyctl/store/queue"
)

// Share is what a run would take of one tenant's due work.
type Share struct {
	Tenant    string `json:"tenant"`
	Due       int    `json:"due"`
	WouldTake int    `json:"would_take"`
}

// DryRun returns how a run with enough time would share itself out, largest tenant first. It writes nothing.
func DryRun(ctx context.Context, db *queue.Queue, options Options) ([]Share, error) {
	due, err := db.DueWork(ctx)
	shares, places := []Share{}, map[string]int{}
	for _, work := range due {
		if _, seen := places[work.Tenant]; !seen {
			places[work.Tenant], shares = len(shares), append(shares, Share{Tenant: work.Tenant})
		}
		shares[places[work.Tenant]].Due += int(work.Due)
	}
	allowance := newAllowance(options)
	caps := make([]int, len(shares))
	for i, share := range shares {
		caps[i] = min(share.Due, allowance.leftFor(0))
	}
	for i, taken := range deal(allowance.left(), caps) {
		shares[i].WouldTake = taken
	}
	return shares, err
}
