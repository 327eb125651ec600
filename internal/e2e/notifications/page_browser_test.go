//go:build browser

package notifications

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/browsertest"
)

const logo = `<svg xmlns="http://www.w3.org/2000/svg" width="120" height="40"><circle cx="20" cy="20" r="20" fill="#7a1f5c"/></svg>`

func TestThePageInABrowserByKeyboardOnAPhone(t *testing.T) {
	c := newClub(t)
	link, err := url.Parse(c.link("club.comment"))
	c.check(err)
	front := http.NewServeMux()
	front.Handle("/mail/", http.StripPrefix("/mail", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: link.Host})))
	front.HandleFunc("/logo.svg", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "image/svg+xml")
		_, _ = w.Write([]byte(logo))
	})
	proxy := httptest.NewServer(front)
	t.Cleanup(proxy.Close)
	c.OK("tenant", "set", "default", "--from-name", "R&D <b>Club</b>", "--color", "#7a1f5c", "--logo-url",
		proxy.URL+"/logo.svg", "--locale", "de")

	tab := browsertest.Start(t)
	tab.Do(chromedp.EmulateViewport(320, 640, chromedp.EmulateMobile), chromedp.Navigate(proxy.URL+"/mail"+link.Path))
	expect := func(expression, want string) {
		t.Helper()
		apptest.Equal(t, expression, browsertest.Evaluate[string](tab, "String("+expression+")"), want)
	}
	press := func(tabs int) {
		t.Helper()
		for range tabs {
			tab.Do(chromedp.KeyEvent("\t"))
		}
		expect(`getComputedStyle(document.activeElement).outlineStyle`, "solid")
		_, err := chromedp.RunResponse(tab.Context, chromedp.KeyEvent("\r"))
		c.check(err)
		browsertest.Evaluate[bool](tab, `new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))`)
		expect(`document.documentElement.scrollWidth`, "320")
	}
	expect(`document.querySelector("h1").innerText`, "E-Mails „Comments“ von R&D <b>Club</b> abbestellen?")
	expect(`document.documentElement.scrollWidth`, "320")
	expect(`Math.min(...[...document.querySelectorAll("button")].map(b => b.offsetHeight)) >= 44`, "true")
	// These show that the content security policy admits the page's own style, and the logo.
	expect(`getComputedStyle(document.querySelector("button")).backgroundColor`, "rgb(122, 31, 92)")
	expect(`document.querySelector("img").naturalWidth`, "120")
	c.expectGets("comment", "reminder", "receipt", "batch")

	press(1)
	expect(`document.querySelector("h1").innerText`, "Sie sind abgemeldet")
	c.expectGets("reminder", "receipt", "batch")
	press(1)
	expect(`document.activeElement.name + " " + document.activeElement.value`, "off club.comment")
	press(1)
	c.expectGets("comment", "receipt", "batch")
	press(1)
	c.expectGets("receipt")
}
