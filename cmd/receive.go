package cmd

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"notifyctl/internal/feedback"
	"notifyctl/store"
)

func (a *app) receiveCommand() *cobra.Command {
	return a.command("receive [FILE]", `Act on a bounce, a complaint report or a mailto: unsubscribe

		It reads one mail from standard input or a file, or a Maildir's unseen mails, which it marks as
		seen. A mail that answers no delivery of ours changes nothing, and the exit code is still 0.`, `
		notifyctl receive < bounce.eml
		notifyctl receive /var/mail/bounces`,
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			inbox := feedback.Inbox{DB: db}
			if err := a.receive(ctx, &inbox, args[0]); err != nil {
				return err
			}
			return say(a, inbox, "bounced %d, complained %d, unsubscribed %d, ignored %d",
				inbox.Bounced, inbox.Complained, inbox.Unsubscribed, inbox.Ignored)
		}))
}

func (a *app) receive(ctx context.Context, inbox *feedback.Inbox, path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return inbox.ReceiveMaildir(ctx, path)
	}
	report, err := readInput(a, cmp.Or(path, "-"), feedback.Read)
	if err != nil {
		return err
	}
	return inbox.Receive(ctx, report)
}
