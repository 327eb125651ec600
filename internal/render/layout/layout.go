// Package layout writes what surrounds a mail's body: the page, the tenant's logo and the footer.
package layout

import (
	"strings"
	"unicode"

	"golang.org/x/net/html"

	"notifyctl/internal/i18n"
	"notifyctl/internal/printable"
	"notifyctl/internal/render/brand"
	"notifyctl/internal/render/limit"
	"notifyctl/internal/render/link"
	"notifyctl/internal/render/markup"
	"notifyctl/internal/render/stencil"
)

// The layout is one centred card, between the sender's logo and the footer. It is terse because every mail carries it.
// No line may begin with a full stop, or the whole part would need encoding for SMTP.
const (
	fontFamily = "font-family:-apple-system,'Segoe UI',Roboto,Arial,sans-serif"
	textStyle  = "overflow-wrap:break-word;" + fontFamily

	headStart = `><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">` + "\n"
	// The classes are p for the page, c for the card, b for a button and l for the logo.
	darkStart = `<meta name="color-scheme" content="light dark"><style>@media(prefers-color-scheme:dark){` +
		`body,.p,pre,code{background:#121417!important}.c{background:` + brand.DarkSurface + `!important;color:#e8eaed!important}` + "\n" +
		`blockquote,.p>p,.p>p a{color:#a8b0ba!important}tr,hr{border-color:#3b424b!important}.c a:not(.b){color:`
	darkButtonEnd = `!important;color:` + brand.DarkSurface + `!important}`
	darkLogo      = `.l{background:#fff;padding:6px;border-radius:6px}`

	bodyStart = `</head><body style="margin:0;background:#f4f5f7">` + "\n"
	pageStyle = `" style="padding:16px 8px;background:#f4f5f7;` + textStyle + `">` + "\n"
	// Outlook for Windows knows no max-width, and gets a table in its place.
	outlookStart = `<!--[if mso]><table role="presentation" align="center" width="600"><tr><td><![endif]-->` + "\n"
	headerStart  = `<p style="margin:8px 0 20px;text-align:center;font-size:18px;font-weight:700;color:#1f2328">`
	cardStart    = `<div class="c" style="max-width:552px;margin:0 auto;padding:12px 24px;background:#fff;color:#1f2328;` +
		`font-size:16px;line-height:1.5;border-radius:8px;border-top:4px solid `
	footerStart = `<p dir="auto" style="max-width:552px;margin:20px auto;text-align:center;color:#5f6772;font-size:13px;line-height:1.5;`
	pageEnd     = "<!--[if mso]></td></tr></table><![endif]-->\n</div></body></html>\n"

	// layoutBytes is a little more than the layout comes to, without the tenant's own text.
	layoutBytes = 1900
)

// Layout is what surrounds one recipient's body. Any of its strings may be empty.
type Layout struct {
	// Name, LogoURL and Footer are the tenant's.
	Name, LogoURL, Footer string
	Colors                brand.Palette
	Words                 *i18n.Words
	UnsubscribeURL        string
	// Language is a tag such as de-at.
	Language string
	// Preheader is the hidden line that an inbox shows beside the subject.
	Preheader   string
	RightToLeft bool
	// LightOnly leaves out the styles for dark mode.
	LightOnly bool
	NoFooter  bool
}

func write(out *strings.Builder, texts ...string) {
	for _, text := range texts {
		out.WriteString(text)
	}
}

func (l *Layout) hasFooter() bool {
	return !l.NoFooter && (l.Name != "" || l.Footer != "" || l.UnsubscribeURL != "")
}

// TextSize is roughly how many bytes the layout adds to the text part.
func (l *Layout) TextSize() int {
	return 40 + len(l.Name) + len(l.Footer) + len(l.UnsubscribeURL)
}

// HTMLSize is roughly how many bytes the layout adds to the HTML part.
func (l *Layout) HTMLSize() int {
	size := layoutBytes + 2*l.TextSize() + 2*len(l.LogoURL)
	if l.Preheader != "" {
		size += 2*len(l.Preheader) + len(preheaderEnd)
	}
	return size
}

// EndText ends the text part's last line, and adds the footer.
func (l *Layout) EndText(out *strings.Builder) {
	out.WriteByte('\n')
	if !l.hasFooter() {
		return
	}
	out.WriteString("\n-- \n")
	if l.Name != "" {
		write(out, printable.Line(l.Name), "\n")
	}
	if l.Footer != "" {
		write(out, printable.Lines(l.Footer), "\n")
	}
	if l.UnsubscribeURL != "" {
		write(out, l.Words.Unsubscribe, ": ", l.UnsubscribeURL, "\n")
	}
}

// Open writes all that comes before the body.
func (l *Layout) Open(out *strings.Builder) {
	hasLogo := link.IsWeb(l.LogoURL)
	out.WriteString("<!doctype html>\n<html")
	if l.Language != "" {
		write(out, ` lang="`, l.Language, `"`)
	}
	out.WriteString(headStart)
	if !l.LightOnly {
		write(out, darkStart, l.Colors.DarkLink, "!important}")
		if l.Colors.FillIsDark {
			write(out, ".b{background:", l.Colors.DarkLink, "!important;border-color:", l.Colors.DarkLink, darkButtonEnd)
		}
		if hasLogo {
			out.WriteString(darkLogo)
		}
		out.WriteString("}</style>\n")
	}
	out.WriteString(bodyStart)
	l.writePreheader(out)
	direction := "ltr"
	if l.RightToLeft {
		direction = "rtl"
	}
	write(out, `<div class="p" dir="`, direction, pageStyle, outlookStart)
	if hasLogo {
		write(out, headerStart, `<img class="l" height="40" style="max-width:280px;object-fit:contain" src="`)
		stencil.WriteEscaped(out, link.Encode(l.LogoURL), "")
		out.WriteString(`" alt="`)
		stencil.WriteEscaped(out, printable.Line(l.Name), "")
		out.WriteString("\"></p>\n")
	} else if l.Name != "" {
		out.WriteString(headerStart)
		stencil.WriteEscaped(out, printable.Line(l.Name), "")
		out.WriteString("</p>\n")
	}
	write(out, cardStart, l.Colors.Fill, "\">\n")
}

// Close writes all that comes after the body.
func (l *Layout) Close(out *strings.Builder) {
	out.WriteString("</div>\n")
	l.writeFooter(out, "")
	out.WriteString(pageEnd)
}

// preheaderEnd has blanks that keep the body's first words out of an inbox's preview.
var preheaderEnd = strings.Repeat("&#8199;&#847;", 40) + "</div>\n"

func (l *Layout) writePreheader(out *strings.Builder) {
	if l.Preheader != "" {
		out.WriteString(`<div style="display:none;max-height:0;overflow:hidden;mso-hide:all">`)
		stencil.WriteEscaped(out, l.Preheader, "")
		write(out, "\n", preheaderEnd)
	}
}

func (l *Layout) writeFooter(out *strings.Builder, style string) {
	if !l.hasFooter() {
		return
	}
	write(out, footerStart, style, "\">\n")
	gap := ""
	for _, text := range [...]string{printable.Line(l.Name), printable.Lines(l.Footer)} {
		if text != "" {
			out.WriteString(gap)
			stencil.WriteEscaped(out, text, stencil.LineBreak)
			gap = stencil.LineBreak
		}
	}
	if l.UnsubscribeURL != "" {
		write(out, gap, `<a style="color:#5f6772" href="`)
		stencil.WriteEscaped(out, l.UnsubscribeURL, "")
		write(out, `">`, l.Words.Unsubscribe, "</a>")
	}
	out.WriteString("</p>\n")
}

// writeButton makes a button of a notification's url.
func (l *Layout) writeButton(out *strings.Builder, url string) {
	write(out, `<a class="b" style="`, markup.ButtonStyle(l.Colors.Fill, l.Colors.OnFill), `" href="`)
	stencil.WriteEscaped(out, url, "")
	write(out, `">`, l.Words.Open, "</a>")
}

// Complete adds the preheader and the footer to a whole document that someone else wrote.
// It also adds a button for url, unless that is empty or the page has it already.
func (l *Layout) Complete(page, url string) string {
	if hasLink(page, url) {
		url = ""
	}
	if l.Preheader == "" && url == "" && !l.hasFooter() {
		return page
	}
	end := closingTag(page, "</body")
	if end == len(page) {
		end = closingTag(page, "</html")
	}
	start := 0
	if l.Preheader != "" {
		start = bodyContent(page[:end])
	}
	var out strings.Builder
	out.Grow(len(page) + l.HTMLSize() + len(url))
	out.WriteString(page[:start])
	l.writePreheader(&out)
	out.WriteString(page[start:end])
	if url != "" {
		write(&out, `<p style="margin:24px 0;text-align:center;`, fontFamily, `">`)
		l.writeButton(&out, url)
		out.WriteString("</p>\n")
	}
	l.writeFooter(&out, textStyle)
	out.WriteString(page[end:])
	return out.String()
}

// closingTag returns the offset of the last such tag, or the end of the page.
func closingTag(page, tag string) int {
	for i := len(page); i >= 0; i = strings.LastIndexByte(page[:i], '<') {
		if markup.HasPrefixFold(page[i:], tag) {
			return i
		}
	}
	return len(page)
}

// bodyContent returns the offset just after the <body> tag, or 0.
func bodyContent(page string) int {
	for i := range len(page) {
		if page[i] == '<' && markup.HasPrefixFold(page[i:], "<body") {
			return i + strings.IndexByte(page[i:], '>') + 1
		}
	}
	return 0
}

func hasLink(page, url string) bool {
	for _, written := range [...]string{url, html.EscapeString(url)} {
		if url != "" && (strings.Contains(page, `"`+written+`"`) || strings.Contains(page, "'"+written+"'")) {
			return true
		}
	}
	return false
}

// PageOfText writes the whole HTML part for a body in plain text, with a button for url unless that is empty.
func (l *Layout) PageOfText(body, url string) string {
	const perLink, perButton = 160, 256
	var out strings.Builder
	// An eighth more, and a little for each line and link, covers the markup of ordinary prose.
	tags := len(body)/8 + len(stencil.LineBreak)*strings.Count(body, "\n") + perLink*strings.Count(body, "://") + perButton + len(url)
	out.Grow(min(l.HTMLSize()+len(body)+tags, limit.MaxMailBytes))
	l.Open(&out)
	out.WriteString("<p>")
	gap := ""
	for line := range strings.SplitSeq(body, "\n") {
		if strings.TrimSpace(line) == "" {
			gap = "</p>\n<p>"
			continue
		}
		out.WriteString(gap)
		gap = stencil.LineBreak
		l.writeLine(&out, line)
	}
	out.WriteString("</p>\n")
	return l.endPage(&out, url)
}

// PageOfHTML is [Layout.PageOfText] for a body that is safe HTML already.
func (l *Layout) PageOfHTML(body, url string) string {
	var out strings.Builder
	out.Grow(l.HTMLSize() + len(body))
	l.Open(&out)
	write(&out, `<div style="margin:16px 0">`, body, "</div>\n")
	return l.endPage(&out, url)
}

func (l *Layout) endPage(out *strings.Builder, url string) string {
	if url != "" {
		out.WriteString("<p>")
		l.writeButton(out, url)
		out.WriteString("</p>\n")
	}
	l.Close(out)
	return out.String()
}

// writeLine keeps a line's indentation, and folds it if it is long.
func (l *Layout) writeLine(out *strings.Builder, line string) {
	rest := strings.TrimLeft(line, " \t")
	for range len(line) - len(rest) {
		out.WriteString("&nbsp;")
	}
	for {
		var head string
		head, rest = markup.CutLongLine(rest)
		l.writeLinked(out, head)
		if rest == "" {
			return
		}
		out.WriteByte('\n')
	}
}

// writeLinked escapes text and makes links of its URLs, which not every mail
// client does in HTML. A regexp would be too slow to run for every mail.
func (l *Layout) writeLinked(out *strings.Builder, text string) {
	for {
		before, after, found := strings.Cut(text, "://")
		if !found {
			stencil.WriteEscaped(out, text, "")
			return
		}
		start := len(before)
		for _, scheme := range []string{"http", "https"} {
			if strings.HasSuffix(before, scheme) {
				start -= len(scheme)
			}
		}
		end := len(text)
		if length := strings.IndexFunc(after, endsURL); length >= 0 {
			end -= len(after) - length
		}
		if url := link.TrimPunctuation(text[start:end]); link.IsWeb(url) {
			stencil.WriteEscaped(out, text[:start], "")
			l.writeAnchor(out, url)
			end = start + len(url)
		} else {
			stencil.WriteEscaped(out, text[:end], "")
		}
		text = text[end:]
	}
}

func endsURL(r rune) bool {
	if r > '~' {
		return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark)
	}
	return r <= ' ' || r == '<' || r == '>' || r == '"' || r == '`'
}

func (l *Layout) writeAnchor(out *strings.Builder, url string) {
	limit.CheckSize(out.Len())
	write(out, `<a style="color:`, l.Colors.Link, `" href="`)
	stencil.WriteEscaped(out, url, "")
	out.WriteString(`">`)
	stencil.WriteEscaped(out, url, "")
	out.WriteString("</a>")
}
