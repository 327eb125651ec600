package web

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"

	"notifyctl/internal/problem"
	"notifyctl/store"
	"notifyctl/store/queue"
)

// These keep what PostgreSQL cannot hold as text, such as %00, from counting as an outage.
var (
	plausibleToken = regexp.MustCompile(`^[!-~]{1,400}$`)
	plausibleKind  = regexp.MustCompile(`^[!-~]{1,201}$`)
)

var errNeverIssued error = problem.Input.Errorf("unknown unsubscribe token or kind")

// allKinds is what a button has in place of a kind's name, which always holds a dot.
const allKinds = "all"

// showChoices changes nothing, because mail scanners open every link.
func (r routes) showChoices(w http.ResponseWriter, request *http.Request) {
	r.answerToken(w, request, "", func(context.Context, string) error { return nil })
}

// choose serves the page's buttons and a mail client's one-click request (RFC 8058). The token is the only
// credential, and any body that is not a button's redeems it.
func (r routes) choose(w http.ResponseWriter, request *http.Request) {
	pressed, wanted := request.PostFormValue("off"), false
	if pressed == "" {
		pressed, wanted = request.PostFormValue("on"), true
	}
	r.answerToken(w, request, pressed, func(ctx context.Context, token string) error {
		switch {
		case pressed == "":
			return r.Store.Unsubscribe(ctx, token)
		case pressed == allKinds:
			return r.Store.ChooseMail(ctx, token, "", wanted)
		case plausibleKind.MatchString(pressed):
			return r.Store.ChooseMail(ctx, token, pressed, wanted)
		}
		return errNeverIssued
	})
}

func (r routes) answerToken(w http.ResponseWriter, request *http.Request, pressed string, act func(context.Context, string) error) {
	token := request.PathValue("token")
	ctx, cancel := storeContext(request)
	defer cancel()
	var choices store.MailChoices
	var identity queue.Identity
	err := errNeverIssued
	if plausibleToken.MatchString(token) {
		err = act(ctx, token)
	}
	if err == nil {
		choices, err = r.Store.MailChoices(ctx, token)
	}
	if err == nil {
		identity, err = r.Store.Identity(ctx, choices.Tenant)
	}
	identity.Name = cmp.Or(identity.Name, r.Sender)

	shown := newPage(choices, identity.Brand, request.Header.Get("Accept-Language"))
	switch {
	case problem.KindOf(err) == problem.Input:
		shown.Heading, shown.Text = shown.Words.BadLink, shown.Words.BadLinkHint
		shown.write(w, http.StatusNotFound)
	case err != nil:
		r.Log.Error("unsubscribe failed", "method", request.Method, "error", strings.ReplaceAll(err.Error(), token, "[token]"))
		shown.Heading, shown.Text, shown.Asks = shown.Words.Trouble, shown.Words.TroubleHint, pressed == ""
		shown.write(w, http.StatusServiceUnavailable)
	default:
		shown.describe(pressed)
		shown.write(w, http.StatusOK)
	}
}
