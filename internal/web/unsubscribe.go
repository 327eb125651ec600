package web

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/language"

	"notifyctl/internal/problem"
	"notifyctl/store"
)

// action is the value of the button that was pressed. Each states the wanted result, so repeating it changes nothing.
type action string

const (
	unsubscribe action = "unsubscribe"
	stopAll     action = "stop-all"
	save        action = "save"
)

// everythingElse is what a checkbox has in place of a kind's name, which always holds a dot.
const everythingElse = "rest"

var (
	// tokenInPath passes over the punctuation that mail programs take for part of a link.
	tokenInPath = regexp.MustCompile(`^([\w-]{1,500})[^\w-]*$`)
	// plausibleKind keeps what PostgreSQL cannot hold as text, such as %00, from counting as an outage.
	plausibleKind = regexp.MustCompile(`^[!-~]{1,201}$`)
)

var errNeverIssued error = problem.Input.Errorf("unknown unsubscribe token")

// visit is one request to the page.
type visit struct {
	routes
	w http.ResponseWriter
	// token is empty if the path cannot hold one.
	token string
	// accepted are the browser's languages.
	accepted []string
}

func (r routes) newVisit(w http.ResponseWriter, request *http.Request) visit {
	const mostLanguages = 10
	v := visit{routes: r, w: w}
	if found := tokenInPath.FindStringSubmatch(request.PathValue("token")); found != nil {
		v.token = found[1]
	}
	tags, _, _ := language.ParseAcceptLanguage(request.Header.Get("Accept-Language")) // A malformed header names none.
	for _, tag := range tags[:min(len(tags), mostLanguages)] {
		v.accepted = append(v.accepted, tag.String())
	}
	return v
}

// showChoices changes nothing, because mail scanners open every link.
func (r routes) showChoices(w http.ResponseWriter, request *http.Request) {
	ctx, cancel := storeContext(request)
	defer cancel()
	v := r.newVisit(w, request)
	if err := v.show(ctx, action(request.URL.Query().Get("done"))); err != nil {
		v.fail(err)
	}
}

// choose serves the page's buttons and a mail client's one-click request (RFC 8058). The token is the only
// credential, and any body that is not a button's redeems it.
func (r routes) choose(w http.ResponseWriter, request *http.Request) {
	ctx, cancel := storeContext(request)
	defer cancel()
	v := r.newVisit(w, request)
	pressed := action(request.PostFormValue("do"))
	var err error
	switch {
	case v.token == "":
		err = errNeverIssued
	case pressed == save:
		err = r.Store.ChangeChoices(ctx, v.token, changesIn(request))
	case pressed == stopAll:
		err = r.Store.ChangeChoices(ctx, v.token, store.ChoiceChanges{Rest: new(false)})
	default:
		err = r.Store.Unsubscribe(ctx, v.token)
	}

	switch {
	case err != nil:
		v.fail(err)
	case pressed == save:
		v.redirect("?done=save#saved")
	case pressed == stopAll || pressed == unsubscribe:
		v.redirect("?done=" + string(pressed) + "#top")
	case v.show(ctx, unsubscribe) != nil:
		// The opt-out is stored, although the page cannot be read.
		shown := v.blankPage()
		shown.Heading = shown.Words.Saved
		shown.write(w, http.StatusOK)
	}
}

// changesIn compares the checkboxes with what that page showed, so that an old tab undoes no later choice.
func changesIn(request *http.Request) (changes store.ChoiceChanges) {
	const mostBoxes = 2000
	form := request.PostForm
	boxes := slices.Concat(form["was_on"], form["was_off"])
	for i, name := range boxes[:min(len(boxes), mostBoxes)] {
		wasOn, wanted := i < len(form["was_on"]), slices.Contains(form["on"], name)
		switch {
		case name == everythingElse && wanted != wasOn:
			changes.Rest = &wanted
		case name == everythingElse || !plausibleKind.MatchString(name):
		default:
			changes.Shown = append(changes.Shown, name)
			if wanted && !wasOn {
				changes.TurnOn = append(changes.TurnOn, name)
			} else if wasOn && !wanted {
				changes.TurnOff = append(changes.TurnOff, name)
			}
		}
	}
	return changes
}

// redirect keeps a reload or Back from posting again. Its target is relative, since a proxy may have given the path a prefix.
func (v visit) redirect(target string) {
	v.w.Header().Set("Location", target)
	v.w.WriteHeader(http.StatusSeeOther)
}

// show writes the page, or else returns an error and writes nothing.
func (v visit) show(ctx context.Context, done action) error {
	if v.token == "" {
		return errNeverIssued
	}
	choices, err := v.Store.MailChoices(ctx, v.token, v.Sender, v.accepted)
	if err != nil {
		return err
	}
	shown := newPage(choices)
	shown.describe(choices, done)
	shown.write(v.w, http.StatusOK)
	return nil
}

func (v visit) blankPage() *page { return newPage(store.MailChoices{Locales: v.accepted}) }

// fail never says that nothing has changed, since a statement that timed out may have been committed.
func (v visit) fail(err error) {
	shown := v.blankPage()
	if problem.KindOf(err) == problem.Input {
		shown.Heading, shown.Text = shown.Words.BadLink, shown.Words.BadLinkHint
		shown.write(v.w, http.StatusNotFound)
		return
	}
	v.Log.Error("unsubscribe failed", "error", strings.ReplaceAll(err.Error(), v.token, "[token]"))
	shown.Heading, shown.Text = shown.Words.Trouble, shown.Words.TroubleHint
	shown.write(v.w, http.StatusServiceUnavailable)
}
