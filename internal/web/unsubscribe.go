package web

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"net/http"
	"regexp"
	"strings"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = template.Must(template.New("page").Parse(strings.Replace(pageSource, "<style></style>", "<style>"+pageStyle+"</style>", 1)))
	pagePolicy   = contentSecurityPolicy()

	// plausibleToken keeps what PostgreSQL cannot hold as text, such as %00, from counting as an outage.
	plausibleToken = regexp.MustCompile(`^[!-~]{1,256}$`)
)

// page is what page.html shows. State is "subscribed", "unsubscribed", "unknown" or "unavailable".
type page struct{ State, Sender string }

func contentSecurityPolicy() string {
	digest := sha256.Sum256([]byte(pageStyle))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) +
		"'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
}

// showSubscription changes nothing, because mail scanners open every link.
func (r routes) showSubscription(w http.ResponseWriter, request *http.Request) {
	r.answerToken(w, request, false)
}

// unsubscribe serves both the page's button and a mail client's one-click
// request (RFC 8058). The token is the only credential, so the body is not read.
func (r routes) unsubscribe(w http.ResponseWriter, request *http.Request) {
	r.answerToken(w, request, true)
}

func (r routes) answerToken(w http.ResponseWriter, request *http.Request, act bool) {
	token := request.PathValue("token")
	if !plausibleToken.MatchString(token) {
		writePage(w, http.StatusNotFound, page{State: "unknown"})
		return
	}
	ctx, cancel := storeContext(request)
	defer cancel()
	sender, unsubscribed, err := r.Subscription(ctx, token)
	if err == nil && act {
		unsubscribed, err = true, r.Unsubscribe(ctx, token)
	}
	switch {
	case errors.Is(err, ErrUnknownToken):
		writePage(w, http.StatusNotFound, page{State: "unknown"})
	case err != nil:
		r.Log.Error("unsubscribe failed", "method", request.Method, "error", strings.ReplaceAll(err.Error(), token, "[token]"))
		writePage(w, http.StatusServiceUnavailable, page{State: "unavailable"})
	case unsubscribed:
		writePage(w, http.StatusOK, page{"unsubscribed", sender})
	default:
		writePage(w, http.StatusOK, page{"subscribed", sender})
	}
}

func writePage(w http.ResponseWriter, status int, content page) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", pagePolicy)
	w.Header().Set("X-Robots-Tag", "noindex")
	w.WriteHeader(status)
	// Only the write can fail, and then nobody is left to tell.
	_ = pageTemplate.Execute(w, content)
}
