package web

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/language"

	"notifyctl/internal/i18n"
	"notifyctl/internal/problem"
	"notifyctl/internal/render"
	"notifyctl/internal/render/brand"
	"notifyctl/store"
	"notifyctl/store/queue"
)

// These keep what PostgreSQL cannot hold as text, such as %00, from counting as an outage.
var (
	plausibleToken = regexp.MustCompile(`^[!-~]{1,500}$`)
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

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = template.Must(template.New("page").Parse(pageSource))
)

// page is what page.html shows. It holds no personal data.
type page struct {
	store.MailChoices
	// Either may be empty.
	Sender, LogoURL string
	Words           *i18n.Words
	Style           template.CSS

	Heading, Text, Note, Introduction string
	// Asks shows the button that redeems the token.
	Asks, CanStopAll bool
	// Pressed is the value of the button that led here, which keeps the focus.
	Pressed string
}

func newPage(choices store.MailChoices, tenant render.Brand, acceptLanguage string) *page {
	locales := []string{choices.Locale, tenant.Locale}
	accepted, _, _ := language.ParseAcceptLanguage(acceptLanguage) // A malformed header names none.
	for _, tag := range accepted {
		locales = append(locales, tag.String())
	}
	colors := brand.Colors(tenant.Color)
	style := fmt.Sprintf(":root { --fill: %s; --on-fill: %s; --link: %s; --dark-link: %s; }\n%s",
		colors.Fill, colors.OnFill, colors.Link, colors.DarkLink, pageStyle)
	return &page{
		MailChoices: choices, Sender: tenant.Name, LogoURL: tenant.LogoURL, Words: i18n.For(locales...),
		Style: template.CSS(style), // A palette is safe in any style.
	}
}

// describe sets the page's texts. They ask whether to stop the mail that the link is for, or say that it is stopped.
func (p *page) describe(pressed string) {
	p.Pressed = pressed
	p.CanStopAll = !p.StoppedAll || slices.ContainsFunc(p.Kinds, func(k store.KindChoice) bool { return k.On })
	p.Asks = p.CanStopAll
	ask, stopped, label := p.Words.AskAll, p.Words.StoppedAll, ""
	if linked := slices.IndexFunc(p.Kinds, func(k store.KindChoice) bool { return k.Linked }); linked >= 0 && p.CanStopAll {
		p.Asks = p.Kinds[linked].On
		ask, stopped, label = p.Words.AskKind, p.Words.StoppedKind, p.Kinds[linked].Label
	}

	fill := strings.NewReplacer("{kind}", label, "{sender}", cmp.Or(p.Sender, p.Words.ThisSender)).Replace
	p.Note, p.Introduction = p.Words.RequiredStillComes, fill(p.Words.Choose)
	if p.Asks {
		p.Heading = fill(ask)
	} else {
		p.Heading, p.Text = p.Words.Unsubscribed, fill(stopped)
	}
}

func (p *page) write(w http.ResponseWriter, status int) {
	hash := sha256.Sum256([]byte(p.Style))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(hash[:])+
		"'; img-src https: http:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	w.Header().Set("X-Robots-Tag", "noindex")
	w.WriteHeader(status)
	// Only the write can fail, and then nobody is left to tell.
	_ = pageTemplate.Execute(w, p)
}
