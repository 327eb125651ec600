//go:build browser

package notifications

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/browsertest"
)

const darkLogo = `<svg xmlns="http://www.w3.org/2000/svg" width="120" height="40"><text y="30" font-size="32" fill="#111">Club</text></svg>`

// phone is a small screen in dark mode, which shows a German link of a navy brand from behind a proxy.
type phone struct {
	club
	tab  browsertest.Tab
	link string
}

func newPhone(t *testing.T) phone {
	c := newClub(t)
	c.declare("key: comment, label: {en: Comments, de: Kommentare}, description: {de: Wenn Ihnen jemand antwortet}, recommended: [email]",
		"key: reminder, label: {de: Buchungserinnerungsbenachrichtigungen}, recommended: [email]", "key: receipt, required: [email]")
	link, err := url.Parse(c.link("club.comment"))
	c.check(err)
	front := http.NewServeMux()
	front.Handle("/mail/", http.StripPrefix("/mail", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: link.Host})))
	front.HandleFunc("/logo.svg", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "image/svg+xml")
		_, _ = w.Write([]byte(darkLogo))
	})
	proxy := httptest.NewServer(front)
	t.Cleanup(proxy.Close)
	c.OK("tenant", "set", "default", "--from-name", "R&D <b>Club</b>", "--color", "#001f54", "--logo-url", proxy.URL+"/logo.svg", "--locale", "de")

	p := phone{c, browsertest.Start(t), proxy.URL + "/mail" + link.Path}
	p.tab.Do(chromedp.EmulateViewport(320, 640, chromedp.EmulateMobile))
	_, err = chromedp.Call(p.tab.Context, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	})
	c.check(err)
	p.tab.Do(chromedp.Navigate(p.link))
	return p
}

func (p phone) expect(expression, want string) {
	p.T.Helper()
	apptest.Equal(p.T, expression, browsertest.Evaluate[string](p.tab, "String("+expression+")"), want)
}

// load takes steps that lead to another page, and waits until that is drawn.
func (p phone) load(steps ...chromedp.Action[chromedp.Void]) {
	p.T.Helper()
	// Back may bring a page from the browser's cache, with its variables.
	browsertest.Evaluate[bool](p.tab, `onpageshow = () => { window.isOld = false }; window.isOld = true`)
	p.tab.Do(steps...)
	p.Until("the next page is drawn", func() bool {
		// This fails while one page replaces the other.
		drawn, _ := chromedp.Run(p.tab.Context, chromedp.Evaluate[bool](`new Promise(done =>
			requestAnimationFrame(() => requestAnimationFrame(() => done(!window.isOld && document.readyState == "complete"))))`,
			chromedp.EvalAwaitPromise))
		return drawn
	})
	p.expect(`document.documentElement.scrollWidth`, "320")
}

// click returns a click on the place where an element is now.
func (p phone) click(selector string) chromedp.Action[chromedp.Void] {
	at := browsertest.Evaluate[[]float64](p.tab, `(element => {
		element.scrollIntoView({block: "nearest"})
		const box = element.getBoundingClientRect()
		return [box.x + box.width / 2, box.y + box.height / 2]
	})(document.querySelector("`+selector+`"))`)
	return chromedp.MouseClickXY(at[0], at[1])
}

// keep saves a picture of the page among the test's artifacts, for `go test -artifacts`.
func (p phone) keep(name string) {
	picture, err := chromedp.Run(p.tab.Context, chromedp.FullScreenshot(100))
	p.check(err)
	p.check(os.WriteFile(filepath.Join(p.T.ArtifactDir(), name+".png"), picture, 0o600))
}

// back presses Back. chromedp.NavigateBack would wait for a load event, which a page from the cache never has.
func back(ctx context.Context, _ *chromedp.Target) (chromedp.Void, error) {
	_, err := chromedp.Run(ctx, chromedp.Evaluate[int](`setTimeout(() => history.back())`))
	return chromedp.Void{}, err
}

const ticked = `[...document.querySelectorAll(":checked")].map(box => box.value)`

func TestThePageInABrowserByKeyboardOnADarkPhone(t *testing.T) {
	p := newPhone(t)
	tab := func(times int) {
		t.Helper()
		for range times {
			p.tab.Do(chromedp.KeyEvent("\t"))
		}
		p.expect(`getComputedStyle(document.activeElement).outlineStyle`, "solid")
	}
	p.keep("asking")
	p.expect(`document.querySelector(".main p").innerText`, "E-Mails „Kommentare“ von R&D <b>Club</b> abbestellen?")
	p.expect(`document.documentElement.scrollWidth`, "320")
	p.expect(`[...document.querySelectorAll("button, label")].every(control => control.offsetHeight >= 44)`, "true")
	// These also show that the content security policy admits the page's own style, and the logo.
	p.expect(`document.querySelector("img").naturalWidth`, "120")
	p.expect(`getComputedStyle(document.querySelector("img")).backgroundColor`, "rgb(255, 255, 255)")
	p.expect(`(() => {
		const light = selector => getComputedStyle(document.querySelector(selector)).backgroundColor.match(/\d+/g)
			.reduce((sum, level, i) => sum + [0.2126, 0.7152, 0.0722][i] * ((level / 255 + 0.055) / 1.055) ** 2.4, 0.05)
		return light("button") / light("main") >= 3
	})()`, "true")

	tab(1)
	p.load(chromedp.KeyEvent("\r"))
	p.keep("unsubscribed")
	p.expect(`document.querySelector("[role=status]").innerText`, "Sie sind abgemeldet")
	p.expectGets("reminder", "receipt", "batch")

	// Enter on a checkbox saves, and presses no other button.
	tab(2)
	p.tab.Do(chromedp.KeyEvent(" "))
	tab(1)
	p.tab.Do(chromedp.KeyEvent(" "))
	p.load(chromedp.KeyEvent("\r"))
	p.keep("saved")
	p.expect(`document.activeElement.innerText`, "Ihre Auswahl ist gespeichert.")
	p.expectGets("comment", "receipt", "batch")
}

func TestADoubleClickAReloadAndBackInABrowserLeaveTheChoice(t *testing.T) {
	p := newPhone(t)
	for _, press := range []struct{ box, button, want string }{
		{"", "unsubscribe", "club.reminder,rest"},
		{"", "stop-all", ""},
		{"club.reminder", "save", "club.comment,rest"},
	} {
		for _, isQuick := range []bool{true, false} {
			p.SQL(`select notify.set_unsubscribed('default', 'ada@example.org', false)`)
			p.load(chromedp.Navigate(p.link))
			if press.box != "" {
				p.tab.Do(p.click(`[name=on][value='` + press.box + `']`))
			}
			click := p.click(`button[value=` + press.button + `]`)
			if isQuick {
				p.load(click, click)
			} else {
				// The second click meets the next page. It finds no button there that changes anything.
				p.load(click)
				p.tab.Do(click)
			}
			p.load(chromedp.Reload())
			p.expect(ticked, press.want)
			p.load(back)
			// Whatever that page shows, saving it undoes nothing.
			p.load(p.click(`button[value=save]`))
			p.expect(ticked, press.want)
		}
	}
}
