package smtp

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// security is how a connection comes by its TLS.
type security int

const (
	startTLSRequired security = iota
	// startTLSIfTrusted is for loopback, where a stock Postfix offers a self-signed certificate.
	startTLSIfTrusted
	implicitTLS
	plaintext
)

// relay is a parsed mailer URL.
type relay struct {
	host     string
	port     string
	security security
	username string
	password string
}

// parseRelay quotes nothing of the URL in its errors: a mistyped password can end up in any part.
func parseRelay(rawURL string) (relay, error) {
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || u.Scheme != "smtp" && u.Scheme != "smtps" || u.Hostname() == "" ||
		u.Path != "" && u.Path != "/" || u.Fragment != "" {
		return relay{}, errors.New("the mailer is not of the form smtp://[user:password@]host:port or smtps://…; " +
			"percent-encode any / ? # % or space in the user and password")
	}
	r := relay{host: u.Hostname(), username: u.User.Username()}
	r.password, _ = u.User.Password()
	if r.security, err = chooseSecurity(u); err != nil {
		return relay{}, err
	}
	r.port = cmp.Or(u.Port(), defaultPort(u))
	if port, err := strconv.ParseUint(r.port, 10, 16); err != nil || port == 0 {
		return relay{}, errors.New("the mailer's port is not between 1 and 65535")
	}
	return r, nil
}

func chooseSecurity(u *url.URL) (security, error) {
	switch option := u.RawQuery; {
	case u.Scheme == "smtps" && (option == "" || option == "tls=required"):
		return implicitTLS, nil
	case u.Scheme == "smtp" && option == "tls=off":
		return plaintext, nil
	case option == "" && isLoopback(u.Hostname()):
		return startTLSIfTrusted, nil
	case option == "" || option == "tls=required":
		return startTLSRequired, nil
	}
	return 0, errors.New("the mailer's URL has an unknown option; smtp:// may end in ?tls=off or ?tls=required")
}

func defaultPort(u *url.URL) string {
	switch {
	case u.Scheme == "smtps":
		return "465"
	case isLoopback(u.Hostname()):
		return "25"
	}
	return "587"
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func (r relay) address() string {
	return net.JoinHostPort(r.host, r.port)
}
