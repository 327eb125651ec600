package push

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"code.dny.dev/ssrf"

	"notifyctl/channels/internal/httpcall"
)

const (
	connectTimeout = 5 * time.Second
	maxHeaderBytes = 32 << 10
)

var errGuarded = errors.New("not a public address on port 443, and not in NOTIFY_PUSH_ALLOW")

// guard keeps endpoints, which come from browsers, from reaching into our own network.
type guard struct {
	allow  []netip.Prefix
	public *ssrf.Guardian
}

func newGuard(allow []netip.Prefix) guard {
	return guard{allow: slices.Clone(allow), public: ssrf.New(ssrf.WithPorts(443))}
}

func (g guard) permits(target netip.AddrPort) bool {
	ip := target.Addr().Unmap().WithZone("")
	return slices.ContainsFunc(g.allow, func(prefix netip.Prefix) bool { return prefix.Contains(ip) }) ||
		g.public.SafeAddrPort(netip.AddrPortFrom(ip, target.Port())) == nil
}

// control sees the very address about to be dialled, so DNS cannot change its answer after the check.
func (g guard) control(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err != nil || !g.permits(target) {
		return fmt.Errorf("%s is %w", address, errGuarded)
	}
	return nil
}

// newClient uses no proxy and follows no redirect: either would lead round the guard.
func newClient(config Config) *http.Client {
	dialer := &net.Dialer{Timeout: connectTimeout, Control: newGuard(config.Allow).control}
	return &http.Client{
		CheckRedirect: httpcall.NoRedirects,
		Transport: &http.Transport{
			DialContext:         dialer.DialContext,
			TLSClientConfig:     &tls.Config{RootCAs: config.RootCAs, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout: connectTimeout,
			ForceAttemptHTTP2:   true,
			// Without pings, every request would keep choosing a shared connection that has silently died.
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: requestTimeout, PingTimeout: connectTimeout},
			MaxIdleConns:           8 * config.Concurrency,
			MaxIdleConnsPerHost:    config.Concurrency,
			IdleConnTimeout:        30 * time.Second,
			MaxResponseHeaderBytes: maxHeaderBytes,
			DisableCompression:     true,
		},
	}
}
