package cmd

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"notifyctl/channels/resend"
	"notifyctl/drain"
	"notifyctl/internal/problem"
	"notifyctl/internal/when"
	"notifyctl/store"
	"notifyctl/store/queue"
)

// synced is the summary of `suppression sync`.
type synced struct {
	Listed int64 `json:"listed"`
	Added  int64 `json:"added"`
}

func (a *app) suppressionSync() *cobra.Command {
	var rate *float64
	command := a.command("sync", `Suppress the addresses on Resend's own list

		It needs a full-access RESEND_API_KEY, and shares the drains' pace.`, "notifyctl suppression sync",
		a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
			if a.writesFiles() {
				return problem.Failure.Errorf("with a file:// mailer nothing leaves this machine").Then("set NOTIFY_MAILER=resend")
			}
			api, err := resend.New(resend.Config{APIKey: a.settings.get("RESEND_API_KEY"), BaseURL: a.settings.get("RESEND_BASE_URL")})
			if err != nil {
				return err
			}
			defer api.Close()
			result, err := busy(a, "reading Resend's list", func() (synced, error) { return syncSuppressions(ctx, db, api, rate) })
			if err != nil {
				return err
			}
			return say(a, result, "Resend lists %s; %d newly suppressed here.", counted(result.Listed, "address"), result.Added)
		}))
	flags := pflag.NewFlagSet("sync", pflag.ContinueOnError)
	flags.Var(perSecond(&rate), "rate", "requests a second, together with the drains' (default 90% of Resend's limit)")
	command.Flags().AddFlagSet(backBySettings(flags))
	return command
}

func syncSuppressions(ctx context.Context, db *store.Store, api *resend.Sender, rate *float64) (result synced, err error) {
	const patience = 2 * time.Minute // for one page
	provider := queue.Provider{Channel: queue.Email}
	memory, err := db.Queue.Recall(ctx, provider)
	if err != nil {
		return result, err
	}
	for after, lastPageAt := "", time.Now(); time.Since(lastPageAt) < patience; {
		var spacing time.Duration
		if perSecond := drain.RequestRate(rate, memory.AdvertisedRate, api.Limits().DefaultRate); perSecond > 0 {
			spacing = time.Duration(float64(time.Second) / perSecond)
		}
		grant, err := db.Queue.ReserveSlots(ctx, provider, spacing, 1, spacing+time.Second)
		if err != nil {
			return result, err
		}
		time.Sleep(min(grant.Wait, patience))
		if !grant.Granted {
			continue
		}
		page, err := api.Suppressions(ctx, after)
		if err != nil {
			return result, fmt.Errorf("cannot read Resend's list: %w", err)
		}
		memory.AdvertisedRate = cmp.Or(page.AdvertisedRate, memory.AdvertisedRate)
		if page.RetryAfter > 0 {
			if err := db.Queue.Hold(ctx, provider, page.RetryAfter); err != nil {
				return result, err
			}
			continue
		}
		blocked := make([]store.Blocked, len(page.Entries))
		for i, entry := range page.Entries {
			blocked[i] = store.Blocked(entry)
		}
		added, err := db.SyncSuppressions(ctx, blocked)
		result = synced{result.Listed + int64(len(blocked)), result.Added + added}
		if err != nil || page.Next == "" || page.Next == after {
			return result, err
		}
		after, lastPageAt = page.Next, time.Now()
	}
	return result, problem.Failure.Errorf("Resend has had no room for a request for %s", when.Period(patience)).
		Then("the next run starts again")
}
