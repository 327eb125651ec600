package push

import (
	"errors"
	"net/mail"
	"net/url"
	"strings"
)

// CheckSubject refuses a VAPID subject that Apple would answer with 403, although Google takes it.
func CheckSubject(subject string) error {
	const hint = "; set it to mailto:you@your-domain or an https: URL"
	if subject == "" {
		return errors.New("NOTIFY_VAPID_SUBJECT is not set" + hint)
	}
	host := strings.ToLower(subjectHost(subject))
	if host == "" {
		return errors.New("NOTIFY_VAPID_SUBJECT is malformed" + hint)
	}
	if !strings.Contains(host, ".") || strings.HasSuffix(host, ".localhost") || strings.HasPrefix(host, "127.") {
		return errors.New("NOTIFY_VAPID_SUBJECT is at a local host, which Apple refuses" + hint)
	}
	return nil
}

// subjectHost is empty for a malformed subject.
func subjectHost(subject string) string {
	if strings.ContainsFunc(subject, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return ""
	}
	if address, ok := strings.CutPrefix(subject, "mailto:"); ok {
		if parsed, err := mail.ParseAddress(address); err != nil || parsed.Address != address {
			return ""
		}
		return address[strings.LastIndexByte(address, '@')+1:]
	}
	u, err := url.Parse(subject)
	if err != nil || !strings.HasPrefix(subject, "https://") {
		return ""
	}
	return u.Hostname()
}
