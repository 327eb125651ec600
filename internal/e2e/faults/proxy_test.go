package faults

import (
	"io"
	"net"
	"net/url"
	"sync/atomic"

	"notifyctl/internal/testkit/apptest"
)

// proxy stands between a drain and its database, and can fall silent as a broken network does.
type proxy struct{ silent atomic.Bool }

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
	return app.With("DATABASE_URL", database.String()), p
}

func (p *proxy) serve(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(unlessSilent{p, client}, server) }()
	_, _ = io.Copy(unlessSilent{p, server}, client)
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
