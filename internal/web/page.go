package web

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/text/language"

	"notifyctl/internal/i18n"
	"notifyctl/internal/render"
	"notifyctl/internal/render/brand"
	"notifyctl/store"
)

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

func newPage(choices store.MailChoices, look render.Brand, acceptLanguage string) *page {
	locales := []string{choices.Locale, look.Locale}
	accepted, _, _ := language.ParseAcceptLanguage(acceptLanguage) // A malformed header names none.
	for _, tag := range accepted {
		locales = append(locales, tag.String())
	}
	colors := brand.Colors(look.Color)
	style := fmt.Sprintf(":root { --fill: %s; --on-fill: %s; --link: %s; --dark-link: %s; }\n%s",
		colors.Fill, colors.OnFill, colors.Link, colors.DarkLink, pageStyle)
	return &page{
		MailChoices: choices, Sender: look.Name, LogoURL: look.LogoURL, Words: i18n.For(locales...),
		Style: template.CSS(style), // A palette is safe in any style.
	}
}

// describe asks whether to stop what the link is for, or says that it is stopped.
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
	digest := sha256.Sum256([]byte(p.Style))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(digest[:])+
		"'; img-src https: http:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	w.Header().Set("X-Robots-Tag", "noindex")
	w.WriteHeader(status)
	// Only the write can fail, and then nobody is left to tell.
	_ = pageTemplate.Execute(w, p)
}
