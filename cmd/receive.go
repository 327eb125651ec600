package cmd

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"notifyctl/channels"
	"notifyctl/internal/feedback"
	"notifyctl/internal/problem"
	"notifyctl/store"
)

// A relay on the same host can bounce a mail before the drain has recorded that it left.
const recordingPatience, recordingPoll = 5 * time.Second, 100 * time.Millisecond

var errNotRecordedYet = problem.Failure.Errorf("the mail that this answers is still being sent").Then("hand it in again in a minute")

// received counts mails by what came of them.
type received struct {
	Bounced      int `json:"bounced"`
	Complained   int `json:"complained"`
	Unsubscribed int `json:"unsubscribed"`
	Ignored      int `json:"ignored"`
}

func (a *app) receiveCommand() *cobra.Command {
	return a.command("receive [FILE]", `Act on a bounce, a complaint report or a mailto: unsubscribe

		It reads one mail from standard input or a file, or a Maildir's unseen mails, which it marks as
		seen. A mail that answers no delivery of ours changes nothing, and the exit code is still 0.`, `
		notifyctl receive < bounce.eml
		notifyctl receive /var/mail/bounces`,
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			var counts received
			path, receive := cmp.Or(args[0], "-"), a.receiveFile
			if info, err := os.Stat(args[0]); err == nil && info.IsDir() {
				receive = a.receiveMaildir
			}
			if err := receive(ctx, db, path, &counts); err != nil {
				return err
			}
			return say(a, counts, "bounced %d, complained %d, unsubscribed %d, ignored %d",
				counts.Bounced, counts.Complained, counts.Unsubscribed, counts.Ignored)
		}))
}

func (a *app) receiveMaildir(ctx context.Context, db *store.Store, dir string, counts *received) error {
	if _, err := os.Stat(filepath.Join(dir, "new")); err != nil {
		return problem.Input.Errorf("cannot read %s as a Maildir: %w", dir, err)
	}
	for _, folder := range []string{"cur", "new"} {
		entries, err := os.ReadDir(filepath.Join(dir, folder))
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			name, flags, _ := strings.Cut(entry.Name(), ":2,")
			if entry.IsDir() || strings.HasPrefix(name, ".") || strings.Contains(flags, "S") {
				continue
			}
			path := filepath.Join(dir, folder, entry.Name())
			if err = a.receiveFile(ctx, db, path, counts); err == nil {
				err = errors.Join(os.MkdirAll(filepath.Join(dir, "cur"), 0o700),
					os.Rename(path, filepath.Join(dir, "cur", name+":2,"+flags+"S")))
			}
			// Another run may have taken the mail meanwhile.
			_, statErr := os.Stat(path)
			if err != nil && statErr == nil && !errors.Is(err, errNotRecordedYet) {
				return err
			}
		}
	}
	return nil
}

func (a *app) receiveFile(ctx context.Context, db *store.Store, path string, counts *received) error {
	report, err := readInput(a, path, func(r io.Reader) (feedback.Report, error) {
		raw, err := io.ReadAll(io.LimitReader(r, feedback.MaxBytes))
		if err == nil {
			_, err = io.Copy(io.Discard, r) // a mail server takes a closed pipe for a failure
		}
		return feedback.Parse(raw), err
	})
	if err != nil {
		return err
	}
	acted, err := actOn(ctx, db, report)
	switch {
	case err != nil:
	case !acted:
		counts.Ignored++
	case report.Type == feedback.Bounced:
		counts.Bounced++
	case report.Type == feedback.Complained:
		counts.Complained++
	default:
		counts.Unsubscribed++
	}
	return err
}

// actOn reports whether the report answers a real delivery.
func actOn(ctx context.Context, db *store.Store, report feedback.Report) (bool, error) {
	switch report.Type {
	case feedback.Nothing:
		return false, nil
	case feedback.Unsubscribe:
		err := db.Unsubscribe(ctx, report.Token)
		if problem.KindOf(err) == problem.Input {
			return false, nil
		}
		return err == nil, err
	}
	for began := time.Now(); time.Since(began) < recordingPatience; time.Sleep(recordingPoll) {
		// Asked first, since the delivery may be recorded between the two looks.
		beingSent, err := db.IsBeingSent(ctx, report.References)
		if err != nil {
			return false, err
		}
		for _, recipient := range report.Recipients {
			answered := store.Answered{References: report.References, Addresses: recipient.Addresses, Token: report.Token}
			id, err := db.RecordReport(ctx, answered,
				store.Feedback{Type: string(report.Type), Dead: recipient.Dead, Detail: channels.Scrub(recipient.Detail), At: report.At})
			if id != 0 || err != nil {
				return err == nil, err
			}
		}
		if !beingSent {
			return false, nil
		}
	}
	return false, errNotRecordedYet
}
