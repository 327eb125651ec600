package push

import (
	"cmp"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"notifyctl/channels"
	"notifyctl/internal/textio"
)

const (
	// maxBodyBytes is what Firefox on Android takes, the least of any browser.
	maxBodyBytes       = 2744
	encryptionOverhead = 103
	maxPayloadBytes    = maxBodyBytes - encryptionOverhead
	// paddingStep hides the text's exact length from the push service.
	paddingStep = 256
	// declarativeMarker makes Safari show the notification without a service worker.
	declarativeMarker = 8030
	ellipsis          = "…"
)

var errLinkTooLong = errors.New("the link is too long for a push message")

type payload struct {
	WebPush      int          `json:"web_push"`
	Notification notification `json:"notification"`
}

type notification struct {
	Title    string `json:"title"`
	Body     string `json:"body,omitempty"`
	Navigate string `json:"navigate,omitempty"`
	Tag      string `json:"tag"`
}

// buildPayload cuts the body, and then the title, until the message fits. The link is never cut.
func buildPayload(message channels.Message, home string) ([]byte, error) {
	p := message.Alert
	n := notification{Title: p.Title, Body: p.Text, Navigate: cmp.Or(p.Link, home), Tag: message.ID}
	if whole := n.encode(); len(whole) <= maxPayloadBytes {
		return whole, nil
	}
	n.Title, n.Body = ellipsis, ellipsis
	spare := maxPayloadBytes - len(n.encode())
	if spare < 0 {
		return nil, errLinkTooLong
	}
	room := spare + 2*len(ellipsis)
	// However long the title, the body may keep half of the room.
	n.Title = cut(p.Title, room-min(jsonLength(p.Text), room/2))
	n.Body = cut(p.Text, room-jsonLength(n.Title))
	return n.encode(), nil
}

func (n notification) encode() []byte {
	encoded, err := textio.JSON(payload{WebPush: declarativeMarker, Notification: n})
	if err != nil {
		panic(err) // Strings and an int always encode.
	}
	return encoded
}

// cut shortens text to room bytes of JSON, keeping accents and joined emoji whole.
func cut(text string, room int) string {
	if jsonLength(text) <= room {
		return text
	}
	room -= len(ellipsis)
	end := 0
	for characters := uniseg.NewGraphemes(text); characters.Next(); {
		room -= jsonLength(characters.Str())
		if room < 0 {
			break
		}
		_, end = characters.Positions()
	}
	return strings.TrimRight(text[:end], " ") + ellipsis
}

// jsonLength is at least the length of text inside a JSON string.
func jsonLength(text string) int {
	length := 0
	for _, r := range text {
		switch {
		case r == '"', r == '\\', r == '\n':
			length += len(`\n`)
		case r < ' ', r == '\u2028', r == '\u2029', r == utf8.RuneError:
			length += len(`\u0000`)
		default:
			length += utf8.RuneLen(r)
		}
	}
	return length
}

// recordSize replaces webpush-go's default of 4,096, to which it would pad every body.
func recordSize(payload []byte) uint32 {
	steps := (len(payload) + encryptionOverhead + paddingStep - 1) / paddingStep
	return uint32(min(steps*paddingStep, maxBodyBytes))
}
