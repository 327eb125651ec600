package web

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"strings"

	"notifyctl/internal/i18n"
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
	// Either may be empty.
	Sender, LogoURL string
	Words           *i18n.Words
	Style           template.CSS

	Heading, Text string
	// Main is what the link stands for. Other stops all mail, if Main does not.
	Main, Other *offer
	// Notes stand between the two, and Legend and Warning above the boxes.
	Notes           []string
	Legend, Warning string
	Boxes           []box
	CanSave, Saved  bool
}

// offer is a button that stops mail with one press. Once that is done, a confirmation takes its
// place, so that the second click of a double click meets no other button.
type offer struct {
	Action      action
	Lead, Label string
	IsDone      bool
}

// box is one checkbox.
type box struct {
	Name, Label, Description, Note string
	On, IsFixed                    bool
}

func newPage(choices store.MailChoices) *page {
	colors := brand.Colors(choices.Color)
	darkFill, onDarkFill := colors.Fill, colors.OnFill
	if colors.FillIsDark {
		darkFill, onDarkFill = colors.DarkLink, brand.DarkSurface
	}
	style := fmt.Sprintf(":root { --light-fill: %s; --on-light-fill: %s; --link: %s; --dark-fill: %s; --on-dark-fill: %s; --dark-link: %s; }\n%s",
		colors.Fill, colors.OnFill, colors.Link, darkFill, onDarkFill, colors.DarkLink, pageStyle)
	return &page{
		Sender: choices.Sender, LogoURL: choices.LogoURL, Words: i18n.For(choices.Locales...),
		Style: template.CSS(style), // A palette is safe in any style.
	}
}

// describe sets the page's texts. done is the press that led here, if any.
func (p *page) describe(choices store.MailChoices, done action) {
	words := p.Words
	sender := cmp.Or(choices.Sender, words.ThisSender)
	if choices.HasNamesakes && choices.Tenant != "" && choices.Tenant != "default" {
		sender += " (" + choices.Tenant + ")"
	}
	p.Heading, p.Legend, p.Saved = words.Preferences, i18n.Fill(words.Choose, "sender", sender), done == save
	p.addOffers(choices, sender, done)

	p.Notes = []string{words.RequiredStillComes}
	if choices.HasNamesakes {
		p.Notes = append(p.Notes, words.OthersStillCome)
	}
	if choices.HasMoved {
		p.Notes = append(p.Notes, words.Moved)
	}
	for _, choice := range choices.Choices {
		p.addBox(choice)
	}
}

func (p *page) addOffers(choices store.MailChoices, sender string, done action) {
	words, linked := p.Words, choices.Linked
	// What is stopped at an earlier address says nothing of the new one, until a press has stopped that too.
	stoppedAll := choices.StoppedAll && (!choices.HasMoved || done == stopAll || done == unsubscribe && linked == nil)
	if linked == nil {
		p.Main = &offer{stopAll, i18n.Fill(words.AskAll, "sender", sender), words.Unsubscribe, false}
		if stoppedAll {
			p.Main = &offer{stopAll, i18n.Fill(words.StoppedAll, "sender", sender), words.Unsubscribed, true}
		}
		return
	}

	fill := strings.NewReplacer("{kind}", linked.Label, "{sender}", sender).Replace
	p.Main = &offer{unsubscribe, fill(words.AskKind), words.Unsubscribe, false}
	if linked.Stopped && (!choices.HasMoved || done == unsubscribe || done == stopAll) {
		p.Main = &offer{unsubscribe, fill(words.StoppedKind), words.Unsubscribed, true}
	}
	p.Other = &offer{Action: stopAll, Label: words.StopAll}
	if stoppedAll {
		p.Other = &offer{Action: stopAll, Label: fill(words.StoppedAll), IsDone: true}
	}
}

func (p *page) addBox(choice store.Choice) {
	words := p.Words
	added := box{Name: choice.Kind, Label: choice.Label, Description: choice.Description, On: choice.On, IsFixed: choice.IsFixed()}
	if choice.Kind == "" {
		added.Name, added.Label, added.Description = everythingElse, words.Rest, words.RestCovers
	}
	added.Note = map[store.ChoiceNote]string{
		store.NoteRequired: words.IsRequired, store.NoteNoEmail: words.HasNoEmail, store.NoteElsewhere: words.OffElsewhere,
		store.NoteWorkspace: words.OffInWorkspace, store.NoteFallback: words.IsFallback,
	}[choice.Note]
	if choice.Note == store.NoteSuppressed {
		p.Warning = words.Suppressed
	}
	p.Boxes = append(p.Boxes, added)
	p.CanSave = p.CanSave || !added.IsFixed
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
