package channels

import (
	"context"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestScrub(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ text, secret, want string }{
		{"550 <alice@example.org>: User unknown", "", "550 <a***@example.org>: User unknown"},
		{"to=o'brien+x@a.test, `zoë@b.test`", "", "t***@a.test, `z***@b.test`"},
		{`bad "al ice"@example.org`, "", `bad "***@example.org`},
		{`{"to":"bob@example.org"}`, "", `{"to":"b***@example.org"}`},
		{"first\r\nsecond\x1b[2J\u202ethird\xff", "", "first second [2J third?"},
		{"key re_123 is wrong", "re_123", "key [redacted] is wrong"},
		{"password two\r\n words", "two words", "password [redacted]"},
		{"password p@ss.word", "p@ss.word", "password [redacted]"},
	} {
		if got := Scrub(c.text, c.secret); got != c.want {
			t.Errorf("Scrub(%q, %q) = %q, want %q", c.text, c.secret, got, c.want)
		}
	}
}

func TestScrubRemovesASecretThatHoldsAnother(t *testing.T) {
	t.Parallel()
	if got := Scrub("use abc-and-more", "abc", "abc-and-more"); got != "use [redacted]" {
		t.Errorf("got %q", got)
	}
}

func TestScrubAlwaysGivesOneShortSafeLine(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[A-Z0-9]{12}`).Draw(t, "secret")
		pieces := rapid.SliceOfN(rapid.OneOf(
			rapid.String(),
			rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }),
			rapid.SampledFrom([]string{secret, " mallory@example.org ", strings.Repeat("é", 99)}),
		), 0, 20).Draw(t, "pieces")
		got := Scrub(strings.Join(pieces, ""), secret)
		if len(got) > maxReasonBytes || !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) ||
			strings.Contains(got, secret) || strings.Contains(got, "mallory") {
			t.Fatalf("got %q", got)
		}
	})
}

func TestMaskAddress(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]string{
		"alice@example.org": "a***@example.org",
		"élise@example.org": "é***@example.org",
		"@example.org":      "***@example.org",
		"no-at-sign":        "n***",
		"":                  "***",
	} {
		if got := MaskAddress(address); got != want {
			t.Errorf("MaskAddress(%q) = %q, want %q", address, got, want)
		}
	}
}

func TestMayProceedHeedsAContextThatEndsWhileAsking(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	if !(Request{}).MayProceed(ctx) {
		t.Error("a request without Proceed was held back")
	}
	if (Request{Proceed: func() bool { cancel(); return true }}).MayProceed(ctx) {
		t.Error("a request went ahead after its context had ended")
	}
}
