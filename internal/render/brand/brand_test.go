package brand

import (
	"math"
	"testing"
)

func contrastOf(a, b string) float64 {
	first, _ := parse(a)
	second, _ := parse(b)
	return contrast(first, second)
}

func TestContrastIsWCAGs(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]float64{"#000": 21, "#767676": 4.54, "#ff0000": 4, "#0000FF": 8.59} {
		if got := contrastOf(written, "#fff"); math.Abs(got-want) > 0.01 {
			t.Errorf("%s on white: got %.2f, want %.2f", written, got, want)
		}
	}
}

func TestEveryPaletteIsReadable(t *testing.T) {
	t.Parallel()
	for rgb := 0; rgb < 1<<24; rgb += 1285 {
		written := color{byte(rgb >> 16), byte(rgb >> 8), byte(rgb)}.String()
		p := Colors(written)
		worst := min(contrastOf(p.OnFill, p.Fill), contrastOf(p.Link, "#ffffff"), contrastOf(p.DarkLink, DarkSurface))
		if p.Fill != written || worst < 4.5 {
			t.Fatalf("%s gives %+v, with a contrast of %.2f", written, p, worst)
		}
	}
}

func TestWhatIsNoColourGetsTheStandard(t *testing.T) {
	t.Parallel()
	for _, written := range []string{"", "red", "123456", "#12345", `#12";x:`, "#ggg"} {
		if got := Colors(written); got != standard {
			t.Errorf("%q gives %+v", written, got)
		}
	}
}
