package push

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	webpush "github.com/SherClockHolmes/webpush-go"
)

const privateKeyBytes = 32

var (
	errNoPrivateKey = errors.New("found no VAPID private key; give web-push's JSON or text output, " +
		"VAPID_PRIVATE_KEY=… lines, a PEM file or the bare key")
	errBadPrivateKey = errors.New("the VAPID private key is not a P-256 key in base64url or PEM")
	errMismatch      = errors.New("the VAPID public key does not belong to the private key")

	// labelledKey reads JSON, YAML, env files and web-push's text alike: a label, a colon or equals sign, base64.
	labelledKey = regexp.MustCompile(`(?i)([\w.-]*(public|private)[\w .-]*)["']?\s*[:=]\s*["']?([\w+/-]+=*)`)
	commentLine = regexp.MustCompile(`(?m)^\s*#.*$`)
)

// KeyPair is an installation's VAPID keys, in base64url without padding.
type KeyPair struct {
	Public  string
	Private string
}

// String leaves out the private key, so that a pair is safe in a log.
func (k KeyPair) String() string {
	return "VAPID key " + k.Public
}

// GenerateKeys makes a new pair.
func GenerateKeys() (KeyPair, error) {
	private, public, err := webpush.GenerateVAPIDKeys()
	if err != nil {
		return KeyPair{}, fmt.Errorf("generating VAPID keys: %w", err)
	}
	return KeyPair{Public: public, Private: private}, nil
}

// ParseKeys reads a pair as other tools write it. The public key may be absent; if present it must match.
func ParseKeys(data []byte) (KeyPair, error) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if bytes.Contains(data, []byte("-----BEGIN")) {
		return parsePEM(data)
	}
	keys, err := findLabelled(commentLine.ReplaceAllString(string(data), ""))
	if err != nil {
		return KeyPair{}, err
	}
	if keys == (KeyPair{}) && !bytes.ContainsAny(data, " \n{") {
		keys.Private = string(data)
	}
	return keys.normalized()
}

// findLabelled prefers labels that say VAPID, since a whole env file may hold other keys too.
func findLabelled(text string) (KeyPair, error) {
	matches := labelledKey.FindAllStringSubmatch(text, -1)
	var vapid [][]string
	for _, match := range matches {
		if strings.Contains(strings.ToLower(match[1]), "vapid") {
			vapid = append(vapid, match)
		}
	}
	if len(vapid) > 0 {
		matches = vapid
	}
	var keys KeyPair
	for _, match := range matches {
		// NEXT_PUBLIC_VAPID_SUBJECT and the like are not keys.
		label, value := strings.ToLower(match[1]), match[3]
		if strings.Contains(label, "subject") {
			continue
		}
		key := &keys.Public
		if strings.Contains(label, "private") {
			key = &keys.Private
		}
		if *key != "" && *key != value {
			return KeyPair{}, errors.New("found more than one key pair; give only the VAPID pair")
		}
		*key = value
	}
	return keys, nil
}

func parsePEM(data []byte) (KeyPair, error) {
	var keys KeyPair
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "EC PRIVATE KEY", "PRIVATE KEY":
			keys.Private = encodeKey(block.Bytes)
		case "PUBLIC KEY":
			parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
			public, ok := parsed.(*ecdsa.PublicKey)
			if err != nil || !ok {
				return KeyPair{}, errMismatch
			}
			point, err := public.Bytes()
			if err != nil {
				return KeyPair{}, errMismatch
			}
			keys.Public = encodeKey(point)
		}
	}
	return keys.normalized()
}

// normalized derives the public key from the private one, and checks it against the one given.
func (k KeyPair) normalized() (KeyPair, error) {
	if k.Private == "" {
		return KeyPair{}, errNoPrivateKey
	}
	private, err := parsePrivate(k.Private)
	if err != nil {
		return KeyPair{}, errBadPrivateKey
	}
	public := private.PublicKey().Bytes()
	given, err := decodeKey(k.Public)
	if k.Public != "" && (err != nil || !bytes.Equal(given, public)) {
		return KeyPair{}, errMismatch
	}
	// Any 31 bytes make a key, so only the public half can tell a dropped zero from a bad paste.
	if raw, _ := decodeKey(k.Private); len(raw) < privateKeyBytes && k.Public == "" {
		return KeyPair{}, errBadPrivateKey
	}
	return KeyPair{Public: encodeKey(public), Private: encodeKey(private.Bytes())}, nil
}

// parsePrivate takes the bare scalar, or SEC 1 or PKCS #8 DER.
func parsePrivate(text string) (*ecdh.PrivateKey, error) {
	raw, err := decodeKey(text)
	if err != nil {
		return nil, err
	}
	if len(raw) == privateKeyBytes-1 {
		// Some generators drop a leading zero.
		raw = append([]byte{0}, raw...)
	}
	if len(raw) > privateKeyBytes {
		if raw, err = scalarFromDER(raw); err != nil {
			return nil, err
		}
	}
	return ecdh.P256().NewPrivateKey(raw)
}

func scalarFromDER(der []byte) ([]byte, error) {
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key.Bytes()
	}
	parsed, err := x509.ParsePKCS8PrivateKey(der)
	key, ok := parsed.(*ecdsa.PrivateKey)
	if err != nil || !ok {
		return nil, errBadPrivateKey
	}
	return key.Bytes()
}

// decodeKey takes either base64 alphabet, padded or not.
func decodeKey(text string) ([]byte, error) {
	text = strings.TrimRight(text, "=")
	if strings.ContainsAny(text, "+/") {
		return base64.RawStdEncoding.DecodeString(text)
	}
	return base64.RawURLEncoding.DecodeString(text)
}

func encodeKey(raw []byte) string {
	return base64.RawURLEncoding.EncodeToString(raw)
}
