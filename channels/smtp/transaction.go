package smtp

import "time"

const (
	stepTimeout = 30 * time.Second
	// Relays scan a mail before they answer its dot, and giving up there may cost a duplicate.
	dotTimeout = 60 * time.Second
)

// envelope is a mail's sender and recipient, both of which have passed eml.IsAddress.
type envelope struct {
	from, to string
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
		if failed := c.command(atMail, 2, "RSET"); failed != nil {
			return failed
		}
		c.needsReset = false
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
	if failed := c.expect(atMail, 2); failed != nil {
		return failed
	}
	refused := c.expect(atRcpt, 2)
	if refused != nil && refused.endsConnection() {
		return refused
	}
	data := c.expect(atData, 3)
	// A relay may answer 354 although it refused the recipient; only hanging up gets out of that.
	c.needsReset = data != nil && !data.endsConnection()
	if refused != nil {
		return refused
	}
	return data
}

// finish writes data, whose first bodyLength bytes end in the dot, and reads the verdict.
// The relay's words for an accepted mail are left in c.text.
func (c *conn) finish(data []byte, bodyLength int) *failure {
	c.allow(dotTimeout)
	written, err := c.stream.Write(data)
	if err == nil {
		return c.expect(atDot, 2)
	}
	defer c.abort()
	// Some relays act on the dot without waiting for the line end after it.
	if written >= bodyLength-len("\r\n") {
		return c.expect(atDot, 2)
	}
	// A relay that cuts a mail off usually says why first.
	c.allow(quitTimeout)
	if refused := c.expect(atBody, 2); refused != nil && refused.err == nil {
		return refused
	}
	return &failure{step: atBody, err: err}
}
