package eml

import (
	"math/bits"
	"strings"
)

// These scans take eight bytes at a time, as one word with a flag in the top bit of each byte.
const (
	eachByte = 0x0101010101010101
	topBits  = 0x80 * eachByte
)

// countUnusual counts the bytes that 7bit text may not hold: NUL, and those beyond ASCII.
func countUnusual(text string) int {
	count := strings.Count(text, "\x00")
	for ; len(text) >= 16; text = text[16:] {
		if flags := word(text)&topBits | (word(text[8:])&topBits)>>1; flags != 0 {
			count += bits.OnesCount64(flags)
		}
	}
	for i := range len(text) {
		count += int(text[i] >> 7)
	}
	return count
}

// literalPrefix is how many leading bytes stand for themselves in quoted-printable.
func literalPrefix(text string) int {
	n := 0
	for ; n+8 <= len(text); n += 8 {
		// A borrow or carry can set a false flag, but only in a byte after a true one. So the first flag is always true.
		w := word(text[n:])
		belowSpace := w - ' '*eachByte
		aboveTilde := w + eachByte | w
		equalsSign := (w ^ '='*eachByte) - eachByte
		if flags := (belowSpace | aboveTilde | equalsSign) & topBits; flags != 0 {
			return n + bits.TrailingZeros64(flags)/8
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] <= '~' && text[n] != '=' {
		n++
	}
	return n
}

// word compiles to a single load.
func word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}
