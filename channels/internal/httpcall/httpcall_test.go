package httpcall

import (
	"net/http"
	"testing"
	"time"
)

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "0.5": time.Second / 2, "1e30": maxRetryAfter,
		"": 0, "-3": 0, "soon": 0, "NaN": 0,
		"Mon, 02 Jan 2006 15:04:05 GMT":                           0,
		time.Now().AddDate(1, 0, 0).UTC().Format(http.TimeFormat): maxRetryAfter,
	} {
		if got := RetryAfter(value); got != want {
			t.Errorf("RetryAfter(%q) = %v, want %v", value, got, want)
		}
	}
}
