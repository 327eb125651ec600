package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const goodLink = "/unsubscribe/" + goodToken

func oneClick(target string) *http.Request {
	request := httptest.NewRequest(http.MethodPost, target, strings.NewReader("List-Unsubscribe=One-Click"))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

func TestOnlyPostUnsubscribes(t *testing.T) {
	t.Parallel()
	var person subscriber
	for method, status := range map[string]int{"GET": 200, "HEAD": 200, "PUT": 405, "OPTIONS": 405} {
		wantAnswer(t, answer(person.config(), httptest.NewRequest(method, goodLink+"?List-Unsubscribe=One-Click", nil)), status, "")
	}
	if person.unsubscribed.Load() {
		t.Fatal("a mail scanner unsubscribed the person")
	}
	for range 2 {
		wantAnswer(t, answer(person.config(), oneClick(goodLink)), 200, "You are unsubscribed")
		if !person.unsubscribed.Load() {
			t.Fatal("still subscribed")
		}
	}
	wantAnswer(t, answer(person.config(), httptest.NewRequest("GET", goodLink, nil)), 200, "You are unsubscribed")
}

func TestOneClickNeverRedirects(t *testing.T) {
	t.Parallel()
	for _, target := range []string{goodLink + "/", goodLink + ".", goodLink + ").", "/" + goodLink, "/unsubscribe//" + goodToken} {
		var person subscriber
		wantAnswer(t, answer(person.config(), oneClick(target)), 200, "You are unsubscribed")
	}
}

func TestPageKeepsTheTokenAndSenderHarmless(t *testing.T) {
	t.Parallel()
	var person subscriber
	got := answer(person.config(), httptest.NewRequest("GET", goodLink, nil))
	wantAnswer(t, got, 200, "R&amp;D &lt;b&gt;Club&lt;/b&gt; {{.id}}")
	for name, want := range map[string]string{
		"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "Content-Security-Policy": "default-src 'none'",
	} {
		if value := got.Header().Get(name); !strings.Contains(value, want) {
			t.Errorf("%s is %q, want %q", name, value, want)
		}
	}
}

func TestUnknownToken(t *testing.T) {
	t.Parallel()
	var person subscriber
	for _, method := range []string{"GET", "POST"} {
		wantAnswer(t, answer(person.config(), httptest.NewRequest(method, "/unsubscribe/other", nil)), 404, "does not work")
		// With no store at all, these show that it is not asked.
		for _, token := range []string{"", "%00", "%ff", strings.Repeat("a", 501)} {
			wantAnswer(t, answer(Config{}, httptest.NewRequest(method, "/unsubscribe/"+token, nil)), 404, "does not work")
		}
	}
}

func TestFailedUnsubscribeSaysSoAndLogsNoToken(t *testing.T) {
	t.Parallel()
	config := (&subscriber{isDown: true}).config()
	log := captureLog(&config)
	wantAnswer(t, answer(config, oneClick(goodLink)), 503, "try again")
	if !strings.Contains(log.String(), "database is down") || strings.Contains(log.String(), goodToken) {
		t.Errorf("log: %s", log)
	}
}

func TestAStoredOptOutIsNotDeniedWhenThePageCannotBeRead(t *testing.T) {
	t.Parallel()
	person := subscriber{cannotRead: true}
	wantAnswer(t, answer(person.config(), oneClick(goodLink)), 200, "Your choices are saved")
	wantAnswer(t, answer(person.config(), httptest.NewRequest("GET", goodLink+"?done=unsubscribe", nil)), 503, "cannot confirm")
}
