package message

import (
	"encoding/binary"
	"strconv"
	"time"
)

// MessageIDs makes the id that a delivery has on every try: its time, its number and a check value.
//
// The time keeps it unique when a restored backup hands a number out again, since mail programs hide a
// message whose id they have seen. The check value keeps one recipient of a batch from working out
// another's id, which is all that a bounce has to prove itself with.
type MessageIDs struct {
	Tokens Tokens
	// PlainThrough is the last delivery from before version 2. Those may have left without a check value.
	PlainThrough int64
}

// For returns a delivery's id.
func (m MessageIDs) For(delivery int64, created time.Time) string {
	const macDomain = 255 // tokens count their blocks from 0
	id := strconv.AppendInt(make([]byte, 0, 40), created.UnixMicro(), 36)
	id = strconv.AppendInt(append(id, '-'), delivery, 10)
	if delivery <= m.PlainThrough {
		return string(id)
	}
	sum := m.Tokens.mac(macDomain, id)
	return string(strconv.AppendUint(append(id, '-'), binary.BigEndian.Uint64(sum[:])>>24, 36))
}
