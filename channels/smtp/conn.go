package smtp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"
)

const (
	// maxReplyLines and the reader's buffer bound what a broken relay can make us hold.
	maxReplyLines = 100
	// writeBufferBytes holds an ordinary mail whole, and a larger one a piece at a time.
	writeBufferBytes = 64 << 10
	quitTimeout      = 100 * time.Millisecond
)

var errNotSMTP = errors.New("the answer is not SMTP")

// step is the part of the dialogue that a reply or an error belongs to.
type step string

const (
	atConnect  step = "connect"
	atGreeting step = "greeting"
	atStartTLS step = "STARTTLS"
	atAuth     step = "AUTH"
	atMail     step = "MAIL"
	atRcpt     step = "RCPT"
	atData     step = "DATA"
	atBody     step = "body"
	atDot      step = "end of mail"
)

func (s step) precedesMail() bool {
	return s == atConnect || s == atGreeting || s == atStartTLS || s == atAuth
}

// reply is a relay's answer. The lines of its text are joined by LF.
type reply struct {
	code int
	text string
}

func (r reply) String() string {
	return strconv.Itoa(r.code) + " " + r.text
}

// failure is a step that the relay refused, or that broke off with err.
type failure struct {
	step  step
	reply reply
	err   error
}

func (f *failure) String() string {
	switch {
	case f.timedOut():
		return fmt.Sprintf("the relay timed out at %s", f.step)
	case f.err != nil:
		return fmt.Sprintf("the connection to the relay failed at %s: %v", f.step, f.err)
	}
	return fmt.Sprintf("%s (at %s)", f.reply, f.step)
}

func (f *failure) timedOut() bool {
	netErr, ok := errors.AsType[net.Error](f.err)
	return ok && netErr.Timeout()
}

// endsConnection reports whether the relay is gone, or has said that it is going.
func (f *failure) endsConnection() bool {
	return f.err != nil || f.reply.code == 421
}

// conn is one connection. One goroutine at a time has it; only abort may be called by others.
type conn struct {
	socket net.Conn
	// stream is the socket, or TLS on top of it.
	stream net.Conn
	reader *bufio.Reader
	// writer carries bodies to the stream, and written counts how much of the last one has left.
	writer     *bufio.Writer
	written    int
	text       []byte
	pipelining bool
	dialedAt   time.Time
	// bodies counts the mails written. mostBodies is how many the relay should get, or zero for any number.
	bodies, mostBodies int
	hasDelivered       bool
	// vagueRefusals counts the refusals since the last accepted mail that named neither recipient nor message.
	vagueRefusals int

	// used is set once a transaction has been tried, after which a hang-up is routine.
	used bool
	// needsReset is set while a refused transaction is still open at the relay.
	needsReset bool
	idleSince  time.Time
}

func newConn(socket net.Conn) *conn {
	c := &conn{socket: socket, stream: socket, reader: bufio.NewReader(socket), dialedAt: time.Now()}
	c.writer = bufio.NewWriterSize(c, writeBufferBytes)
	return c
}

// Write is what c.writer flushes to.
func (c *conn) Write(p []byte) (int, error) {
	n, err := c.stream.Write(p)
	c.written += n
	return n, err
}

func (c *conn) isSpent() bool {
	return c.mostBodies > 0 && c.bodies >= c.mostBodies
}

// allow sets the deadline of the next step. It fails only on a closed socket, as the step then will.
func (c *conn) allow(timeout time.Duration) {
	_ = c.socket.SetDeadline(time.Now().Add(timeout))
}

func (c *conn) abort() {
	_ = c.socket.Close()
}

// quit says goodbye without waiting for the answer.
func (c *conn) quit() {
	c.allow(quitTimeout)
	_, _ = c.stream.Write([]byte("QUIT\r\n"))
	c.abort()
}

// command writes one line and expects a reply whose first digit is class.
func (c *conn) command(at step, class int, line string) *failure {
	if _, err := c.stream.Write([]byte(line + "\r\n")); err != nil {
		return &failure{step: at, err: err}
	}
	return c.expect(at, class)
}

// expect reads a reply, leaving its text in c.text so that success allocates nothing.
func (c *conn) expect(at step, class int) *failure {
	code, err := c.readReply()
	switch {
	case err != nil:
		return &failure{step: at, err: err}
	case code/100 == class:
		return nil
	case code < 400:
		// We are out of step with the relay, and cannot tell what this answers.
		return &failure{step: at, err: fmt.Errorf("unexpected reply %d", code)}
	}
	return &failure{step: at, reply: reply{code: code, text: string(c.text)}}
}

func (c *conn) readReply() (int, error) {
	c.text = c.text[:0]
	for range maxReplyLines {
		line, err := c.reader.ReadSlice('\n')
		if err != nil {
			return 0, err
		}
		line = bytes.TrimRight(line, "\r\n")
		code, err := strconv.Atoi(string(line[:min(3, len(line))]))
		if err != nil || code < 200 || code > 599 {
			return 0, errNotSMTP
		}
		c.text = append(c.text, line[min(4, len(line)):]...)
		if len(line) == 3 || line[3] != '-' {
			return code, nil
		}
		c.text = append(c.text, '\n')
	}
	return 0, errNotSMTP
}
