// Package brand makes a readable palette from a tenant's one colour, for its mail and its pages.
package brand

import (
	"encoding/hex"
	"math"
	"strings"
)

// DarkSurface is the background in dark mode. The light one is white.
const DarkSurface = "#1e2228"

// WCAG asks for these contrasts, of body text and of a control against its background.
const readable, distinct = 4.5, 3

// Palette holds colours written #rrggbb, which are safe in any style.
type Palette struct {
	// Fill is the brand's colour as given, and OnFill the text on it.
	Fill, OnFill string
	// Link is the brand's colour, darkened as far as it takes to be read on white.
	// DarkLink is lightened for DarkSurface.
	Link, DarkLink string
	// FillIsDark is set if a button in Fill would merge with DarkSurface.
	FillIsDark bool
}

type color [3]byte

var (
	black, white   = color{}, color{255, 255, 255}
	darkSurface, _ = parse(DarkSurface)
	standard       = color{0x0b, 0x57, 0xd0}.palette()

	// linear is a table because a palette is made for every mail.
	linear = func() (table [256]float64) {
		for i := range table {
			level := float64(i) / 255
			if level <= 0.04045 {
				table[i] = level / 12.92
			} else {
				table[i] = math.Pow((level+0.055)/1.055, 2.4)
			}
		}
		return table
	}()
)

// Colors returns the palette for a colour written #rrggbb or #rgb. Anything else gets the standard blue.
func Colors(written string) Palette {
	fill, ok := parse(written)
	if !ok {
		return standard
	}
	return fill.palette()
}

func parse(written string) (c color, ok bool) {
	digits, ok := strings.CutPrefix(written, "#")
	if len(digits) == 3 {
		digits = string([]byte{digits[0], digits[0], digits[1], digits[1], digits[2], digits[2]})
	}
	if !ok || len(digits) != 6 {
		return c, false
	}
	_, err := hex.Decode(c[:], []byte(digits))
	return c, err == nil
}

func (c color) palette() Palette {
	onFill := white
	if contrast(c, white) < readable {
		onFill = black
	}
	return Palette{
		Fill:     c.String(),
		OnFill:   onFill.String(),
		Link:     c.readableOn(white, black).String(),
		DarkLink: c.readableOn(darkSurface, white).String(),

		FillIsDark: contrast(c, darkSurface) < distinct,
	}
}

// readableOn mixes in as little of another colour as it takes.
func (c color) readableOn(surface, other color) color {
	const steps = 20
	mixed := c
	for step := 1; contrast(mixed, surface) < readable; step++ {
		for i := range mixed {
			mixed[i] = byte((int(c[i])*(steps-step) + int(other[i])*step) / steps)
		}
	}
	return mixed
}

func (c color) String() string {
	written := [7]byte{'#'}
	hex.Encode(written[1:], c[:])
	return string(written[:])
}

func (c color) luminance() float64 {
	return 0.2126*linear[c[0]] + 0.7152*linear[c[1]] + 0.0722*linear[c[2]]
}

func contrast(a, b color) float64 {
	first, second := a.luminance()+0.05, b.luminance()+0.05
	return max(first, second) / min(first, second)
}
