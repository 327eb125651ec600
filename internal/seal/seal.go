// Package seal encrypts what the database must not be able to read.
//
// A sealed value is AES-256-GCM: a random 12-byte nonce, the ciphertext and the tag,
// with its purpose as associated data. The key's ID is stored beside it.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

const keyBytes = 32

// KeyID is a key's check value. It reveals nothing about the key.
type KeyID int64

// ErrUnknownKey means that a value was sealed with a key that the ring lacks.
var ErrUnknownKey = errors.New("it was sealed with a key that NOTIFY_SECRET_KEY does not list")

// Keyring seals with its newest key and opens with any.
type Keyring struct {
	ids     []KeyID
	ciphers map[KeyID]cipher.AEAD
}

// NewKey returns a fresh key in the form that Parse reads.
func NewKey() string {
	key := make([]byte, keyBytes)
	rand.Read(key)
	return base64.StdEncoding.EncodeToString(key)
}

// Parse reads a comma-separated list of keys in base64, newest first.
func Parse(list string) (*Keyring, error) {
	ring := &Keyring{ciphers: map[KeyID]cipher.AEAD{}}
	anyAlphabet := strings.NewReplacer("-", "+", "_", "/", "=", "")
	for i, encoded := range strings.Split(list, ",") {
		key, err := base64.RawStdEncoding.DecodeString(anyAlphabet.Replace(strings.TrimSpace(encoded)))
		if err != nil || len(key) != keyBytes {
			return nil, fmt.Errorf("key %d is not %d bytes in base64", i+1, keyBytes)
		}
		block, err := aes.NewCipher(derive(key, "seal"))
		if err != nil {
			return nil, err
		}
		id := KeyID(binary.BigEndian.Uint64(derive(key, "check value")))
		if ring.ciphers[id], err = cipher.NewGCMWithRandomNonce(block); err != nil {
			return nil, err
		}
		ring.ids = append(ring.ids, id)
	}
	return ring, nil
}

func derive(key []byte, use string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("notifyctl " + use))
	return mac.Sum(nil)
}

// Newest is the key that Seal uses.
func (r *Keyring) Newest() KeyID { return r.ids[0] }

// IDs lists every key, newest first.
func (r *Keyring) IDs() []KeyID { return r.ids }

// Seal encrypts plain for one purpose; it opens for no other.
func (r *Keyring) Seal(purpose string, plain []byte) []byte {
	return r.ciphers[r.Newest()].Seal(nil, nil, plain, []byte(purpose))
}

// Open reverses Seal.
func (r *Keyring) Open(purpose string, id KeyID, sealed []byte) ([]byte, error) {
	aead, ok := r.ciphers[id]
	if !ok {
		return nil, ErrUnknownKey
	}
	plain, err := aead.Open(nil, nil, sealed, []byte(purpose))
	if err != nil {
		return nil, errors.New("it is damaged")
	}
	return plain, nil
}
