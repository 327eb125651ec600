package render

import (
	"strings"
	"testing"

	"golang.org/x/net/html/atom"
	"pgregory.net/rapid"
)

func TestNotificationsAndBatchesShareTheFrame(t *testing.T) {
	t.Parallel()
	const link = "https://a.test/u?t=1&copy=2"
	for frame, want := range map[Frame]struct{ text, shown string }{
		{}:                             {"Hi\n", "Hi"},
		{Brand: Brand{Name: "A\n<b>"}}: {"Hi\n\n-- \nA <b>\n", "A <b> Hi A <b>"},
		{UnsubscribeURL: link}:         {"Hi\n\n-- \nUnsubscribe: " + link + "\n", "Hi Unsubscribe"},
		{Brand: Brand{Name: "Acme", Footer: "1 Quay\nDelft"}, UnsubscribeURL: link}: {
			"Hi\n\n-- \nAcme\n1 Quay\nDelft\nUnsubscribe: " + link + "\n", "Acme Hi Acme 1 Quay Delft Unsubscribe",
		},
	} {
		batch := mustMail(t, mustCompile(t, "Subject", "Hi"), Values{}, frame)
		if single := plainMail(t, Text{Body: "Hi"}, frame); single != batch {
			t.Errorf("a notification differs from a batch:\n%q\n%q", single, batch)
		}
		wantEqual(t, "text", batch.Text, want.text)
		wantEqual(t, "html", oneLine(visibleText(t, batch.HTML)), want.shown)
		wantEqual(t, "link", strings.Join(destinations(t, batch.HTML), " "), frame.UnsubscribeURL)
	}
}

func TestAnyBrandStaysWhatItIs(t *testing.T) {
	t.Parallel()
	with := func(t rapid.TB, value string) string {
		brand := Brand{Name: "A" + value, Footer: "A" + value, LogoURL: "https://a.test/" + value, Color: value}
		return plainMail(t, Text{URL: "/"}, Frame{Brand: brand}).HTML
	}
	rapid.Check(t, func(t *rapid.T) {
		value := anyPrintableValue().Draw(t, "value")
		page := with(t, value)
		wantEqual(t, "elements", outline(t, page), outline(t, with(t, "x")))
		wantEqual(t, "name", oneLine(attribute(elements(t, page, atom.Img)[0], "alt")), oneLine("A"+value))
		if !strings.HasSuffix(oneLine(visibleText(t, page)), oneLine("A"+value)) {
			t.Errorf("the footer is missing from %s", page)
		}
	})
}

func TestTheDirectionFollowsTheText(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		"Acme: مرحبا بكم في الورشة https://club.example/a/long/path": "rtl",
		"שלום {{.name}}": "rtl", "Hello and welcome, علي": "ltr", "1": "ltr",
	} {
		wantEqual(t, body, attribute(elements(t, renderBody(t, body, nil).HTML, atom.Div)[0], "dir"), want)
	}
}

func TestTheAuthorsOwnColoursKeepTheMailLight(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]bool{"[a](https://a.test)": true, `<span style="COLOR:black">a</span>`: false} {
		if got := strings.Contains(renderBody(t, body, nil).HTML, "prefers-color-scheme:dark"); got != want {
			t.Errorf("%s: dark mode is %t", body, got)
		}
	}
}

func TestADarkButtonIsLightenedInDarkMode(t *testing.T) {
	t.Parallel()
	for color, want := range map[string]bool{"#001f3f": true, "#000000": true, "#ffdd00": false} {
		page := plainMail(t, Text{URL: "/"}, Frame{AppURL: "https://app.test", Brand: Brand{Color: color}}).HTML
		if got := strings.Contains(page, ".b{background:"); got != want {
			t.Errorf("%s: lightened is %t", color, got)
		}
	}
}
