package seal

import (
	"bytes"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func ring(t rapid.TB, keys ...string) *Keyring {
	t.Helper()
	r, err := Parse(strings.Join(keys, ","))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func drawKey(t *rapid.T) []byte {
	return rapid.SliceOfN(rapid.Byte(), keyBytes, keyBytes).Draw(t, "key")
}

func TestValueOpensOnlyUnchangedAndForItsPurpose(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, plain := ring(t, base64.StdEncoding.EncodeToString(drawKey(t))), rapid.SliceOf(rapid.Byte()).Draw(t, "plain")
		sealed := r.Seal("content", plain)
		if opened, err := r.Open("content", r.Newest(), sealed); err != nil || !bytes.Equal(opened, plain) {
			t.Fatalf("opened as %q, %v", opened, err)
		}
		if bytes.Equal(sealed, r.Seal("content", plain)) {
			t.Error("sealing twice gave the same bytes")
		}
		if _, err := r.Open("subscription", r.Newest(), sealed); err == nil {
			t.Error("it opened for another purpose")
		}

		at, flipped := rapid.IntRange(0, len(sealed)-1).Draw(t, "at"), slices.Clone(sealed)
		flipped[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		for _, damaged := range [][]byte{flipped, sealed[:at], append(sealed, 0)} {
			if _, err := r.Open("content", r.Newest(), damaged); err == nil || errors.Is(err, ErrUnknownKey) {
				t.Errorf("a damaged value gave %v", err)
			}
		}
	})
}

func TestRingSealsWithItsFirstKeyAndOpensWithAny(t *testing.T) {
	newKey, oldKey := NewKey(), NewKey()
	old, both, fresh := ring(t, oldKey), ring(t, newKey, oldKey), ring(t, newKey)
	if want := []KeyID{fresh.Newest(), old.Newest()}; !slices.Equal(both.IDs(), want) {
		t.Errorf("ids %v, want %v", both.IDs(), want)
	}
	before, during := old.Seal("p", []byte("text")), both.Seal("p", []byte("text"))
	if _, err := both.Open("p", old.Newest(), before); err != nil {
		t.Errorf("an older value: %v", err)
	}
	if _, err := fresh.Open("p", both.Newest(), during); err != nil {
		t.Errorf("a newer value: %v", err)
	}
	if _, err := fresh.Open("p", old.Newest(), before); !errors.Is(err, ErrUnknownKey) {
		t.Errorf("without the older key: %v", err)
	}
}

func TestEverySpellingOfAKeyIsThatKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := drawKey(t)
		want := ring(t, base64.StdEncoding.EncodeToString(key)).Newest()
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.URLEncoding, base64.RawURLEncoding} {
			if spelled := " " + encoding.EncodeToString(key) + "\n"; ring(t, spelled).Newest() != want {
				t.Errorf("%q is another key", spelled)
			}
		}
	})
}

func TestBadKeyIsNamedByItsPlaceAlone(t *testing.T) {
	for _, bad := range []string{"", "hunter2", NewKey()[:40], strings.Repeat("ab", keyBytes), NewKey() + "!"} {
		if _, err := Parse(NewKey() + "," + bad); err == nil || err.Error() != "key 2 is not 32 bytes in base64" {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}

// A change to the format or to the check value would lock every installation out of its data.
func TestStoredValuesStayReadable(t *testing.T) {
	r := ring(t, "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=")
	sealed, err := base64.StdEncoding.DecodeString("q3gwga4DavXOTq3CisTpWhwcwjeP4c+kWfqsFEPBDI3qNnXP0no=")
	if err != nil {
		t.Fatal(err)
	}
	if opened, err := r.Open("content", -6346897422992103730, sealed); err != nil || string(opened) != "Invoice 42" {
		t.Errorf("opened as %q, %v", opened, err)
	}
}
