package smtp

import (
	"cmp"
	"errors"
	"time"

	"notifyctl/channels"
	"notifyctl/channels/eml"
)

const (
	stepTimeout = 30 * time.Second
	// Relays scan a mail before they answer its dot, and giving up there may cost a duplicate.
	dotTimeout = 60 * time.Second
)

// envelope is a mail's sender and recipient, both of which have passed eml.IsAddress.
type envelope struct {
	from, to string
	// author is the From header's address, which a relay may check too.
	author string
}

func (e envelope) appendCommands(dst []byte) []byte {
	dst = append(append(dst, "MAIL FROM:<"...), e.from...)
	dst = append(append(dst, ">\r\nRCPT TO:<"...), e.to...)
	return append(dst, ">\r\nDATA\r\n"...)
}

// begin takes a transaction as far as the 354 that invites the body.
// If announced, the commands have already gone out behind the previous body.
func (c *conn) begin(e envelope, announced bool) *failure {
	c.allow(stepTimeout)
	if c.needsReset {
		c.needsReset = false
		if failed := c.command(atMail, 2, "RSET"); failed != nil {
			// The relay has ended the connection, which says nothing about this mail.
			return &failure{step: atMail, err: cmp.Or(failed.err, errors.New("RSET was refused"))}
		}
	}
	if !c.pipelining {
		return c.beginInLockstep(e)
	}
	if !announced {
		if _, err := c.stream.Write(e.appendCommands(nil)); err != nil {
			return &failure{step: atMail, err: err}
		}
	}
	return c.readEnvelopeReplies()
}

func (c *conn) beginInLockstep(e envelope) *failure {
	failed := c.command(atMail, 2, "MAIL FROM:<"+e.from+">")
	if failed == nil {
		failed = c.command(atRcpt, 2, "RCPT TO:<"+e.to+">")
	}
	if failed == nil {
		failed = c.command(atData, 3, "DATA")
	}
	c.needsReset = failed != nil && !failed.endsConnection()
	return failed
}

// readEnvelopeReplies returns the first failure of the group; later ones only follow from it.
func (c *conn) readEnvelopeReplies() *failure {
	var refused *failure
	for _, at := range []step{atMail, atRcpt} {
		failed := c.expect(at, 2)
		refused = cmp.Or(refused, failed)
		if failed != nil && failed.endsConnection() {
			return refused
		}
	}
	data := c.expect(atData, 3)
	// A relay may answer 354 although it refused the recipient; only hanging up gets out of that.
	c.needsReset = data != nil && !data.endsConnection()
	return cmp.Or(refused, data)
}

// finish writes the mail and its dot, then next's envelope if there is a next, and reads the verdict.
// The relay's words for an accepted mail are left in c.text.
func (c *conn) finish(message channels.Message, next *waiter) *failure {
	c.allow(dotTimeout)
	c.written = 0
	eml.Write(c.writer, message, time.Now())
	// Some relays act on the dot without waiting for the line end after it.
	err := c.writer.WriteByte('.')
	reachedDot, dotEnd := err == nil, c.written+c.writer.Buffered()
	_, _ = c.writer.WriteString("\r\n")
	if next != nil {
		_, _ = c.writer.Write(next.envelope.appendCommands(c.writer.AvailableBuffer()))
	}
	if err = c.writer.Flush(); err == nil {
		c.allow(dotTimeout)
		return c.expect(atDot, 2)
	}
	defer c.abort()
	if reachedDot && c.written >= dotEnd {
		return c.expect(atDot, 2)
	}
	// A relay that cuts a mail off usually says why first.
	c.allow(quitTimeout)
	if refused := c.expect(atBody, 2); refused != nil && refused.err == nil {
		return refused
	}
	return &failure{step: atBody, err: err}
}
