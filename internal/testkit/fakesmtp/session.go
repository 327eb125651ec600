package fakesmtp

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// session is one client's state.
type session struct {
	server   *Server
	client   *smtp.Conn
	conn     *conn
	loggedIn bool
	accepted int
	from, to string
}

func (s *Server) newSession(client *smtp.Conn) (smtp.Session, error) {
	socket := client.Conn()
	if encrypted, ok := socket.(*tls.Conn); ok {
		socket = encrypted.NetConn()
	}
	c, ok := socket.(*conn)
	if !ok {
		return nil, fmt.Errorf("a %T did not come through the listener", socket)
	}
	session := &session{server: s, client: client, conn: c}
	return session, session.perform(session.ask(Hello))
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	s.from = from
	switch config := s.server.config; {
	case config.Username != "" && !s.loggedIn:
		return s.perform(Reply(530, "5.7.0 Authentication required"))
	case config.MailsPerConnection > 0 && s.accepted >= config.MailsPerConnection:
		return s.perform(Reply(421, "4.7.0 Enough mail on this connection"))
	}
	return s.perform(s.ask(MailFrom))
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = to
	return s.perform(s.ask(RcptTo))
}

func (s *session) Data(body io.Reader) error {
	var data bytes.Buffer
	var sink io.Writer = &data
	if s.server.config.Discard {
		sink = io.Discard
	}
	if _, err := io.Copy(sink, body); err != nil {
		return err
	}
	action := s.ask(Dot)
	if usual := action == (Action{Keep: action.Keep}); usual {
		action = Reply(250, "2.0.0 Ok: queued as "+s.keep(data.Bytes()))
	} else if action.Keep {
		s.keep(data.Bytes())
	}
	return s.perform(action)
}

func (s *session) Reset() { s.from, s.to = "", "" }

func (s *session) Logout() error { return nil }

func (s *session) keep(data []byte) (queueID string) {
	s.accepted++
	_, encrypted := s.client.TLSConnectionState()
	server := s.server
	server.mu.Lock()
	defer server.mu.Unlock()
	server.count++
	queueID = fmt.Sprintf("Q%08X", server.count)
	if !server.config.Discard {
		server.mails = append(server.mails, Mail{From: s.from, To: s.to, Data: data, QueueID: queueID, TLS: encrypted, At: time.Now()})
	}
	return queueID
}

func (s *session) ask(step Step) Action {
	s.server.mu.Lock()
	hook, open := s.server.Hooked(), len(s.server.open)
	s.server.mu.Unlock()
	// go-smtp works through the commands it has buffered even after a hang-up.
	if s.conn.dead.Load() {
		return HangUp()
	}
	if hook == nil {
		return Action{}
	}
	// A hook that blocks must not hold back the verdict on the previous mail.
	s.conn.flush()
	return hook(Event{Step: step, From: s.from, To: s.to, Open: open, Rank: s.conn.rank, Accepted: s.accepted})
}

// perform returns the error through which go-smtp gives the action's reply.
func (s *session) perform(action Action) error {
	if action.Hang {
		s.conn.hang()
	}
	if action.Hang || action.HangUp || action.Code == 421 {
		if action.Code != 0 {
			_, _ = fmt.Fprintf(s.client.Conn(), "%d %s\r\n", action.Code, action.Text)
		}
		_ = s.conn.Close()
		return net.ErrClosed
	}
	if action.Code == 0 {
		return nil
	}
	return &smtp.SMTPError{Code: action.Code, EnhancedCode: smtp.NoEnhancedCode, Message: action.Text}
}

func (s *session) AuthMechanisms() []string {
	switch {
	case s.server.config.Username == "":
		return nil
	case s.server.config.LoginOnly:
		return []string{sasl.Login}
	}
	return []string{sasl.Plain}
}

func (s *session) Auth(mechanism string) (sasl.Server, error) {
	if offered := s.AuthMechanisms(); len(offered) == 0 || mechanism != offered[0] {
		return nil, smtp.ErrAuthUnknownMechanism
	}
	if mechanism == sasl.Login {
		return &loginServer{check: s.logIn}, nil
	}
	return sasl.NewPlainServer(func(_, username, password string) error { return s.logIn(username, password) }), nil
}

func (s *session) logIn(username, password string) error {
	if s.loggedIn = username == s.server.config.Username && password == s.server.config.Password; !s.loggedIn {
		return smtp.ErrAuthFailed
	}
	return nil
}

// loginServer is AUTH LOGIN, of which go-sasl has only the client's side.
type loginServer struct {
	check    func(username, password string) error
	username []byte
}

func (l *loginServer) Next(response []byte) (challenge []byte, done bool, err error) {
	switch {
	case response == nil:
		return []byte("Username:"), false, nil
	case l.username == nil:
		l.username = response
		return []byte("Password:"), false, nil
	}
	return nil, true, l.check(string(l.username), string(response))
}
