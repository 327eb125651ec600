package drain

import (
	"bytes"
	"compress/flate"
	"crypto/rand"
	"encoding/gob"
	"fmt"
	"slices"
	"sync"

	"notifyctl/channels"
	"notifyctl/store"
)

// openAttempt composes a request and commits it under a fresh key. It reports false if nothing is left to send.
func (l *lane) openAttempt(req *request) bool {
	if !l.compose(req) {
		return false
	}
	ids := make([]int64, len(req.deliveries))
	for i, d := range req.deliveries {
		ids[i] = d.ID
	}
	key := newKey()
	opened, err := l.run.db.OpenAttempt(l.run.sending, l.Name, key, ids, packMessages(req.messages))
	if err != nil {
		// If the commit went through after all, the next run replays the attempt.
		l.run.fail(err)
		return false
	}
	if !opened {
		l.setAside(req.deliveries, handBack)
		return false
	}
	req.attempt = &attempt{key: key}
	return true
}

// split ends a refused attempt and queues its halves, until the culprit stands alone.
func (l *lane) split(req *request) {
	dissolved, err := l.run.db.DissolveAttempt(l.run.recording, req.attempt.key)
	if l.run.fail(err); err != nil {
		return
	}
	if !dissolved {
		l.setAside(req.deliveries, handBack)
		return
	}
	half := len(req.deliveries) / 2
	l.backlog.addWhole(
		&request{deliveries: req.deliveries[:half:half], repeated: true},
		&request{deliveries: req.deliveries[half:], repeated: true})
}

// replay queues an open attempt to go again, with the same key and messages, or gives it up.
func (l *lane) replay(open *store.Attempt) {
	req := &request{attempt: &attempt{open.Key, open.Replays, open.ServerErrors}, repeated: true}
	for i, id := range open.IDs {
		claim := &store.Claim{Attempts: open.Attempts[i]}
		claim.ID = id
		req.deliveries = append(req.deliveries, &delivery{Claim: claim})
	}
	reason := whyAbandon(open, l.limits)
	if req.messages = unpackMessages(open.Payload); reason == "" && len(req.messages) != len(open.IDs) {
		reason = "the outcome is unknown, and the stored request cannot be read"
	}
	if reason == "" {
		l.backlog.addWhole(req)
		return
	}
	l.run.Log.Warn("gave up an open attempt", "channel", l.Name, "deliveries", len(open.IDs), "reason", reason)
	l.recorder.add(func(g *group) {
		g.Attempts = append(g.Attempts, store.AttemptResult{Key: open.Key, Next: store.AttemptEnded})
		for _, id := range open.IDs {
			setback := tried(id, channels.Result{Outcome: channels.Unknown, Reason: reason})
			setback.CostsAttempt, setback.InDoubt = true, true
			g.setback(setback)
		}
	})
}

// compose renders a request's messages. Deliveries that cannot go drop out, and those past the
// provider's size limit wait for the next request. It reports whether any are left.
func (l *lane) compose(req *request) bool {
	candidates := req.deliveries
	req.deliveries, req.messages = candidates[:0], make([]channels.Message, 0, len(candidates))
	size := 0
	for i, d := range candidates {
		if d.revoked.Load() {
			l.setAside([]*delivery{d}, handBack)
			continue
		}
		message, err := l.run.Composer.compose(l.run.sending, l.run.db, l.Name, d)
		if err != nil {
			l.cannotCompose(d, err)
			continue
		}
		if size += message.Size(); l.limits.RequestBytes > 0 && size > l.limits.RequestBytes && len(req.messages) > 0 {
			l.backlog.addWhole(&request{deliveries: slices.Clone(candidates[i:]), repeated: req.repeated})
			break
		}
		req.deliveries, req.messages = append(req.deliveries, d), append(req.messages, message)
	}
	return len(req.messages) > 0
}

// newKey returns a random UUID.
func newKey() string {
	var b [16]byte
	rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// A compressor's tables take over a megabyte.
var compressors = sync.Pool{New: func() any {
	compressor, _ := flate.NewWriter(nil, flate.BestSpeed)
	return compressor
}}

// packMessages is an attempt's stored format: gob, then DEFLATE. A batch's mails are nearly alike,
// so this turns most of a megabyte into a few pages of write-ahead log.
func packMessages(messages []channels.Message) []byte {
	var packed bytes.Buffer
	compressor := compressors.Get().(*flate.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&packed)
	if err := gob.NewEncoder(compressor).Encode(messages); err != nil {
		panic(err)
	}
	compressor.Close()
	return packed.Bytes()
}

// unpackMessages returns nil for a payload that it cannot read.
func unpackMessages(packed []byte) (messages []channels.Message) {
	if gob.NewDecoder(flate.NewReader(bytes.NewReader(packed))).Decode(&messages) != nil {
		return nil
	}
	return messages
}
