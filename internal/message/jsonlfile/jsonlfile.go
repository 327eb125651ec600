// Package jsonlfile reads the file of `send --jsonl`, in which each line is a JSON object with the arguments of notify.send.
package jsonlfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"
	"unicode/utf8"

	"notifyctl/internal/message"
	"notifyctl/internal/problem"
	"notifyctl/internal/textio"
	"notifyctl/internal/when"
	"notifyctl/store"
)

const maxLineBytes = 16 << 20

// notificationLine is one line of --jsonl.
type notificationLine struct {
	message.Content
	Tenant    string       `json:"tenant"`
	Contact   textOrNumber `json:"contact"`
	Email     string       `json:"email"`
	Kind      string       `json:"kind"`
	Key       textOrNumber `json:"key"`
	SendAt    string       `json:"send_at"`
	ExpiresAt string       `json:"expires_at"`
	Urgent    bool         `json:"urgent"`
	Replace   bool         `json:"replace"`
	DigestKey textOrNumber `json:"digest_key"`
	Thread    textOrNumber `json:"thread"`
}

// textOrNumber takes a number too, since applications' ids often are one.
type textOrNumber string

func (t *textOrNumber) UnmarshalJSON(raw []byte) error {
	if raw[0] >= '0' && raw[0] <= '9' {
		*t = textOrNumber(raw)
		return nil
	}
	return json.Unmarshal(raw, (*string)(t))
}

// Read yields the file's notifications. tenantOf returns the tenant for the name that a line gives, which may be empty.
func Read(r io.Reader, tenantOf func(named string) (string, error)) iter.Seq2[store.Notification, error] {
	return func(yield func(store.Notification, error) bool) {
		lines := bufio.NewScanner(textio.Decode(r))
		lines.Buffer(nil, maxLineBytes)
		line := 1
		for ; lines.Scan(); line++ {
			if len(bytes.TrimSpace(lines.Bytes())) == 0 {
				continue
			}
			n, err := parseNotification(lines.Bytes())
			if err != nil {
				err = problem.Input.Errorf("%w", err)
			} else {
				n.Tenant, err = tenantOf(n.Tenant)
			}
			n.Line = line
			if err != nil {
				err = fmt.Errorf("line %d: %w", line, err)
			}
			if !yield(n, err) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(store.Notification{}, problem.Input.Errorf("line %d is longer than %d bytes", line, maxLineBytes))
		} else if err != nil {
			yield(store.Notification{}, problem.Input.Errorf("%w", err))
		}
	}
}

func parseNotification(raw []byte) (n store.Notification, err error) {
	// The decoder would quietly replace what is not UTF-8.
	if !utf8.Valid(raw) {
		return n, errors.New("the text is not UTF-8")
	}
	var line notificationLine
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&line); err != nil {
		return n, explainJSON(err)
	}
	if len(bytes.TrimSpace(raw[decoder.InputOffset():])) > 0 {
		return n, errors.New("text follows the JSON object: write one object on each line")
	}
	n = store.Notification{
		Content: line.Content, Tenant: line.Tenant, Contact: string(line.Contact),
		Email: line.Email, Kind: line.Kind, Key: string(line.Key), Urgent: line.Urgent,
		Replace: line.Replace, DigestKey: string(line.DigestKey),
	}
	n.Thread = string(line.Thread)
	if n.SendAt, err = optionalTime("send_at", line.SendAt); err == nil {
		n.ExpiresAt, err = optionalTime("expires_at", line.ExpiresAt)
	}
	return n, cmp.Or(err, message.CheckData(n.Data), message.CheckAttachments(n.Attachments), n.CheckRenderedSize())
}

// explainJSON rewrites an error of the decoder, which speaks of Go's types.
func explainJSON(err error) error {
	mismatch, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	_, garbled := errors.AsType[base64.CorruptInputError](err)
	field, unknown := strings.CutPrefix(err.Error(), "json: unknown field ")
	switch {
	case garbled, mistyped && strings.Contains(mismatch.Field, "attachments"):
		return errors.New("attachments must be a list of objects, each with a name, and its content in base64")
	case mistyped && mismatch.Field != "":
		return fmt.Errorf("%s must be a %s", mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:], mismatch.Type.Kind())
	case unknown:
		return fmt.Errorf("unknown field %s: the fields are notify.send's arguments", field)
	}
	return errors.New("not a JSON object: write one whole object on each line")
}

func optionalTime(field, value string) (t time.Time, err error) {
	if value != "" {
		if t, err = when.ParseTime(value); err != nil {
			err = fmt.Errorf("%s: %w", field, err)
		}
	}
	return t, err
}
