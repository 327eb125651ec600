// Package file delivers mail into a directory, for development and rehearsals.
package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"notifyctl/channels"
	"notifyctl/channels/eml"
)

// stampLayout has a fixed width, so that names sort by time.
const stampLayout = "20060102T150405.000000Z"

// Sender writes each mail as TIME-ID.eml. A repeat is a second file with the
// same id, as it would be a second mail in an inbox.
type Sender struct {
	dir string

	mu        sync.Mutex
	lastStamp time.Time
}

// New returns a sender for dir, which is created when first needed.
func New(dir string) (*Sender, error) {
	if dir == "" {
		return nil, errors.New("the file mailer needs a directory, as in file:///var/tmp/mail")
	}
	return &Sender{dir: dir}, nil
}

// Limits allows one mail at a time, so that the files are in the exact order of sending.
func (s *Sender) Limits() channels.Limits {
	return channels.Limits{PerRequest: 1, InFlight: 1}
}

// Send writes the request's one message.
func (s *Sender) Send(ctx context.Context, request channels.Request) channels.Result {
	message := request.Messages[0]
	content, err := eml.Append(nil, message, time.Now())
	if err != nil {
		return eml.Refusal(err)
	}
	if !request.MayProceed(ctx) {
		return channels.Result{Outcome: channels.Withdrawn}
	}
	name := s.nextStamp().Format(stampLayout) + "-" + message.ID + ".eml"
	if err := s.write(name, content); err != nil {
		return channels.Result{Outcome: channels.Unavailable, Reason: channels.Scrub("cannot write the mail: " + err.Error())}
	}
	return channels.Result{Outcome: channels.Accepted, ProviderIDs: []string{name}}
}

// Check proves that the directory takes files.
func (s *Sender) Check(context.Context) error {
	probe, err := s.createHidden()
	if err != nil {
		return fmt.Errorf("cannot write to the mail directory: %w", err)
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// Close has nothing to release.
func (s *Sender) Close() {}

// nextStamp always moves forward, even when the clock is coarse or steps back.
func (s *Sender) nextStamp() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	stamp := time.Now().UTC().Truncate(time.Microsecond)
	if !stamp.After(s.lastStamp) {
		stamp = s.lastStamp.Add(time.Microsecond)
	}
	s.lastStamp = stamp
	return stamp
}

// write lets a reader of the directory see all of a mail or none of it.
func (s *Sender) write(name string, content []byte) error {
	hidden, err := s.createHidden()
	if err != nil {
		return err
	}
	_, err = hidden.Write(content)
	if err = errors.Join(err, hidden.Close()); err == nil {
		err = os.Rename(hidden.Name(), filepath.Join(s.dir, name))
	}
	if err != nil {
		return errors.Join(err, os.Remove(hidden.Name()))
	}
	return nil
}

func (s *Sender) createHidden() (*os.File, error) {
	const pattern = ".writing-*"
	hidden, err := os.CreateTemp(s.dir, pattern)
	if !errors.Is(err, fs.ErrNotExist) {
		return hidden, err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(s.dir, pattern)
}
