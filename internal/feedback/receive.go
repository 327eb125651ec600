package feedback

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"notifyctl/channels"
	"notifyctl/internal/problem"
	"notifyctl/store"
)

// A relay on the same host can bounce a mail before the drain has recorded that it left, so a report waits for that.
const recordingTimeout, recordingPoll = 5 * time.Second, 100 * time.Millisecond

var errNotRecordedYet = problem.Failure.Errorf("the mail that this answers is still being sent").Then("hand it in again in a minute")

// Inbox acts on reports, and counts them by what came of them.
type Inbox struct {
	DB *store.Store `json:"-"`

	Bounced      int `json:"bounced"`
	Complained   int `json:"complained"`
	Unsubscribed int `json:"unsubscribed"`
	Ignored      int `json:"ignored"`
}

// Read reads one mail to its end, because a mail server takes a closed pipe for a failure.
func Read(r io.Reader) (Report, error) {
	raw, err := io.ReadAll(io.LimitReader(r, maxMailBytes))
	if err == nil {
		_, err = io.Copy(io.Discard, r)
	}
	return Parse(raw), err
}

// ReceiveMaildir receives a Maildir's unseen mails, and marks them as seen. One that came too early stays for the next run.
func (in *Inbox) ReceiveMaildir(ctx context.Context, dir string) error {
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
			if err = in.receiveFile(ctx, path); err == nil {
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

func (in *Inbox) receiveFile(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return problem.Input.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	}
	defer file.Close()
	report, err := Read(file)
	if err != nil {
		return problem.Input.Errorf("%s: %w", path, err)
	}
	return in.Receive(ctx, report)
}

// Receive acts on one report, or ignores it if it answers no delivery of ours.
func (in *Inbox) Receive(ctx context.Context, report Report) error {
	acted, err := actOn(ctx, in.DB, report)
	switch {
	case err != nil:
	case !acted:
		in.Ignored++
	case report.Type == Bounced:
		in.Bounced++
	case report.Type == Complained:
		in.Complained++
	default:
		in.Unsubscribed++
	}
	return err
}

// actOn reports whether the report answers a real delivery.
func actOn(ctx context.Context, db *store.Store, report Report) (bool, error) {
	switch report.Type {
	case Nothing:
		return false, nil
	case Unsubscribe:
		err := db.Unsubscribe(ctx, report.Token)
		if problem.KindOf(err) == problem.Input {
			return false, nil
		}
		return err == nil, err
	}
	for began := time.Now(); time.Since(began) < recordingTimeout; time.Sleep(recordingPoll) {
		// Ask this before looking for the delivery, since the drain may record it between the two queries.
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
