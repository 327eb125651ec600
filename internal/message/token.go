package message

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"strconv"
)

// Tokens makes unsubscribe tokens, which notify._read_token reads back.
//
// A token is tag || ciphertext in base64url, in the manner of SIV. The plain text is the tenant's
// id (4 bytes), then for a kind a NUL and the first 8 bytes of its name's SHA-256, and then the contact's
// ref in decimal, the locale and the address, with spaces between them. Versions 1 and 2 had only the address there.
// tag is the first 16 bytes of mac(0 || plain), and the key stream is
// mac(1 || tag), mac(2 || tag) and so on. mac is HMAC-SHA-256's nested construction over two
// independent 64-byte keys, because that is what PostgreSQL can compute without an extension.
type Tokens struct{ Secret []byte }

// Link is what an unsubscribe token stands for.
type Link struct {
	Tenant int32
	// Kind is empty for all of the tenant's optional mail.
	Kind string
	// ContactRef is 0 for a bare address.
	ContactRef int64
	// Locale is the mail's language as i18n.Canonical writes it, or empty.
	Locale  string
	Address string
}

// For returns a link's token.
func (t Tokens) For(link Link) string {
	const tagBytes, kindBytes = 16, 8
	token := make([]byte, tagBytes, 128)
	token = binary.BigEndian.AppendUint32(token, uint32(link.Tenant))
	if link.Kind != "" {
		hash := sha256.Sum256([]byte(link.Kind))
		token = append(append(token, 0), hash[:kindBytes]...)
	}
	token = strconv.AppendInt(token, link.ContactRef, 10)
	token = append(append(token, ' '), link.Locale...)
	token = append(append(token, ' '), link.Address...)
	tag, text := token[:tagBytes], token[tagBytes:]
	sum := t.mac(0, text)
	copy(tag, sum[:])
	for block := byte(1); len(text) > 0; block++ {
		keyStream := t.mac(block, tag)
		text = text[subtle.XORBytes(text, text, keyStream[:]):]
	}
	return base64.RawURLEncoding.EncodeToString(token)
}

func (t Tokens) mac(domain byte, message []byte) [sha256.Size]byte {
	buffer := make([]byte, 0, 192)
	inner := sha256.Sum256(append(append(append(buffer, t.Secret[:64]...), domain), message...))
	return sha256.Sum256(append(append(buffer, t.Secret[64:]...), inner[:]...))
}
