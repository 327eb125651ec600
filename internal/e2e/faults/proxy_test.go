package faults

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"sync/atomic"

	"notifyctl/internal/testkit/apptest"
)

// proxy stands between a drain and its database, and can fall silent as a broken network does.
type proxy struct {
	silent atomic.Bool
	// largestMessage is the most bytes that PostgreSQL has sent as one message, such as a row.
	largestMessage atomic.Int64
}

// throughProxy returns the installation with its commands connecting through a new proxy.
func throughProxy(app *apptest.App) (*apptest.App, *proxy) {
	database, err := url.Parse(app.Env["DATABASE_URL"])
	apptest.Must(app.T, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	apptest.Must(app.T, err)
	app.T.Cleanup(func() { listener.Close() })
	p, target := &proxy{}, database.Host
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(client, target)
		}
	}()
	database.Host = listener.Addr().String()
	settings := database.Query()
	settings.Set("sslmode", "disable")
	database.RawQuery = settings.Encode()
	return app.With("DATABASE_URL", database.String()), p
}

func (p *proxy) serve(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	go p.passMessages(unlessSilent{p, client}, bufio.NewReader(server))
	_, _ = io.Copy(unlessSilent{p, server}, client)
}

// passMessages copies PostgreSQL's messages. Each has a byte for its type, and then a length that counts itself.
func (p *proxy) passMessages(to io.Writer, from *bufio.Reader) {
	for header, err := from.Peek(5); err == nil; header, err = from.Peek(5) {
		size := 1 + int64(binary.BigEndian.Uint32(header[1:]))
		p.largestMessage.Store(max(size, p.largestMessage.Load()))
		if _, err := io.CopyN(to, from, size); err != nil {
			return
		}
	}
}

type unlessSilent struct {
	*proxy
	to io.Writer
}

func (w unlessSilent) Write(data []byte) (int, error) {
	if w.silent.Load() {
		return len(data), nil
	}
	return w.to.Write(data)
}
