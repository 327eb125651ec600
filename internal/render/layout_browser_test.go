//go:build browser

package render

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"notifyctl/internal/testkit/browsertest"
)

func TestLayoutFitsPhoneAndDesktop(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("wide", 40)
	page := renderBody(t,
		noticeTemplate(t).original.body.program.Source()+"\n\nhttps://club.example/"+long+"\n\n    "+long+"\n\n| a |\n|--|\n| "+long,
		noticeReader()).HTML
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, page)
	}))
	t.Cleanup(server.Close)

	tab := browsertest.Start(t)
	for screen, wantCard := range map[int64]int64{360: 344, 1200: 600} {
		tab.Do(chromedp.EmulateViewport(screen, 800, chromedp.EmulateMobile), chromedp.Navigate(server.URL))
		if width := browsertest.Evaluate[int64](tab, `document.documentElement.scrollWidth`); width != screen {
			t.Errorf("the mail is %d wide on a screen of %d", width, screen)
		}
		if card := browsertest.Evaluate[int64](tab, `document.querySelector(".c").offsetWidth`); card != wantCard {
			t.Errorf("the card is %d wide on a screen of %d, want %d", card, screen, wantCard)
		}
	}
}

func TestLongWordsWrapOnAPhone(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("wide", 20)
	template := mustCompile(t, "Subject", "| Item | Price |\n|-|-:|\n| {{.v}} | €1,234.50 |\n\n[{{.v}}](https://a.test \"button\")")
	page := mustMail(t, template, contact{"v": long}.values(), Frame{Brand: Brand{Name: long, Footer: long}}).HTML
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, page)
	}))
	t.Cleanup(server.Close)

	tab := browsertest.Start(t)
	tab.Do(chromedp.EmulateViewport(360, 800, chromedp.EmulateMobile), chromedp.Navigate(server.URL))
	const rightmost = `Math.ceil(Math.max(document.documentElement.scrollWidth,
		...[...document.querySelectorAll("td, a")].map(e => e.getBoundingClientRect().right)))`
	if edge := browsertest.Evaluate[int64](tab, rightmost); edge != 360 {
		t.Errorf("the mail reaches to %d on a screen of 360", edge)
	}
}
