// Package file delivers messages into a directory, for development and rehearsals.
package file

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"notifyctl/channels"
	"notifyctl/channels/eml"
)

// stampLayout has a fixed width, so that names sort by time.
const stampLayout = "20060102T150405.000000Z"

// Sender writes each mail as TIME-ID.eml, and each alert as TIME-ID.json. A repeat is a second
// file with the same id, as it would be a second mail in an inbox.
type Sender struct {
	dir     string
	channel string

	mu        sync.Mutex
	lastStamp time.Time
}

// New returns a channel's sender for dir, which is created when first needed.
func New(dir, channel string) *Sender { return &Sender{dir: dir, channel: channel} }

// Limits allows one message at a time, so that the files are in the exact order of sending.
func (s *Sender) Limits() channels.Limits {
	return channels.Limits{PerRequest: 1, InFlight: 1}
}

// Send writes the request's one message.
func (s *Sender) Send(ctx context.Context, request channels.Request) channels.Result {
	message := request.Messages[0]
	extension := ".json"
	if message.Alert == nil {
		if err := eml.Check(message); err != nil {
			return eml.Refusal(err)
		}
		extension = ".eml"
	}
	if !request.MayProceed(ctx) {
		return channels.Result{Outcome: channels.Withdrawn}
	}
	name := s.nextStamp().Format(stampLayout) + "-" + message.ID + extension
	if err := s.write(name, message); err != nil {
		return channels.Result{Outcome: channels.Unavailable, Reason: channels.Scrub("cannot write the message: " + err.Error())}
	}
	return channels.Result{Outcome: channels.Accepted, ProviderID: name}
}

// Check proves that the directory takes files, which is all that there is to prove.
func (s *Sender) Check(context.Context) (unchecked string, err error) {
	probe, err := s.createHidden()
	if err != nil {
		return "", fmt.Errorf("cannot write to the mail directory: %w", err)
	}
	return "", errors.Join(probe.Close(), os.Remove(probe.Name()))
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

// write lets a reader of the directory see all of a message or none of it.
func (s *Sender) write(name string, message channels.Message) error {
	hidden, err := s.createHidden()
	if err != nil {
		return err
	}
	w := bufio.NewWriter(hidden)
	err = errors.Join(s.encode(w, message), w.Flush(), hidden.Close())
	if err == nil {
		err = os.Rename(hidden.Name(), filepath.Join(s.dir, name))
	}
	if err != nil {
		return errors.Join(err, os.Remove(hidden.Name()))
	}
	return nil
}

func (s *Sender) createHidden() (*os.File, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(s.dir, ".writing-*")
}
