package render

import (
	"strings"
	"unicode"

	"notifyctl/internal/brand"
	"notifyctl/internal/printable"
	"notifyctl/internal/words"
)

// The layout is one centred card, between the sender's logo and the footer. Every byte here is sent with every mail,
// and a line that began with a full stop would make the whole part need encoding.
const (
	fontFamily = "font-family:-apple-system,'Segoe UI',Roboto,Arial,sans-serif"

	headStart = `><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">` + "\n"
	// The classes are p for the page, c for the card, b for a button and l for the logo.
	darkStart = `<meta name="color-scheme" content="light dark"><style>@media(prefers-color-scheme:dark){` +
		`body,.p,pre,code{background:#121417!important}.c{background:` + brand.DarkSurface + `!important;color:#e8eaed!important}` + "\n" +
		`blockquote,.p>p,.p>p a{color:#a8b0ba!important}tr,hr{border-color:#3b424b!important}.c a:not(.b){color:`
	darkLogo = `.l{background:#fff;padding:6px;border-radius:6px}`

	bodyStart = `</head><body style="margin:0;background:#f4f5f7">` + "\n"
	pageStyle = `" style="padding:16px 8px;background:#f4f5f7;` + fontFamily + `">` + "\n"
	// Outlook for Windows knows no max-width, and gets a table in its place.
	outlookStart = `<!--[if mso]><table role="presentation" align="center" width="600"><tr><td><![endif]-->` + "\n"
	headerStart  = `<p style="margin:8px 0 20px;text-align:center;font-size:18px;font-weight:700;color:#1f2328">`
	cardStart    = `<div class="c" style="max-width:552px;margin:0 auto;padding:12px 24px;background:#fff;color:#1f2328;` +
		`font-size:16px;line-height:1.5;overflow-wrap:break-word;border-radius:8px;border-top:4px solid `
	footerStart = `<p dir="auto" style="max-width:552px;margin:20px auto;text-align:center;color:#5f6772;font-size:13px;line-height:1.5;`
	pageEnd     = "<!--[if mso]></td></tr></table><![endif]-->\n</div></body></html>\n"

	// layoutBytes is a little more than the layout comes to, without the tenant's own text.
	layoutBytes = 1800
)

// layout is what surrounds one recipient's body.
type layout struct {
	brand          *Brand
	colors         brand.Palette
	words          *words.Words
	unsubscribeURL string
	// language is empty if it is not known.
	language, preheader              string
	rightToLeft, lightOnly, noFooter bool
}

func (m *message) layout(locale string, rightToLeft bool) layout {
	return layout{
		brand: &m.frame.Brand, colors: brand.Colors(m.frame.Brand.Color), words: m.words, unsubscribeURL: m.frame.UnsubscribeURL,
		language: words.Canonical(locale), rightToLeft: rightToLeft,
	}
}

// isRightToLeft goes by most of the first letters, since a text in Arabic may well start with a Latin name.
func isRightToLeft(text string) bool {
	const sample = 60
	letters, rightToLeft := 0, 0
	for word := range strings.FieldsSeq(text) {
		if letters >= sample {
			break
		}
		if strings.Contains(word, "://") {
			continue
		}
		for _, r := range word {
			if unicode.IsLetter(r) {
				letters++
			}
			if r > unicode.MaxLatin1 && unicode.In(r, unicode.Arabic, unicode.Hebrew, unicode.Syriac, unicode.Thaana, unicode.Nko) {
				rightToLeft++
			}
		}
	}
	return 2*rightToLeft > letters
}

func write(out *strings.Builder, texts ...string) {
	for _, text := range texts {
		out.WriteString(text)
	}
}

func (l *layout) hasFooter() bool {
	return !l.noFooter && (l.brand.Name != "" || l.brand.Footer != "" || l.unsubscribeURL != "")
}

func (l *layout) textSize() int {
	return 40 + len(l.brand.Name) + len(l.brand.Footer) + len(l.unsubscribeURL)
}

func (l *layout) htmlSize() int {
	size := layoutBytes + 2*l.textSize() + 2*len(l.brand.LogoURL)
	if l.preheader != "" {
		size += 2*len(l.preheader) + len(preheaderEnd)
	}
	return size
}

// endText ends the text part's last line, and adds the footer.
func (l *layout) endText(out *strings.Builder) {
	out.WriteByte('\n')
	if !l.hasFooter() {
		return
	}
	out.WriteString("\n-- \n")
	if l.brand.Name != "" {
		write(out, printable.Line(l.brand.Name), "\n")
	}
	if l.brand.Footer != "" {
		write(out, printable.Lines(l.brand.Footer), "\n")
	}
	if l.unsubscribeURL != "" {
		write(out, l.words.Unsubscribe, ": ", l.unsubscribeURL, "\n")
	}
}

// open writes all that comes before the body.
func (l *layout) open(out *strings.Builder) {
	hasLogo := isWebLink(l.brand.LogoURL)
	out.WriteString("<!doctype html>\n<html")
	if l.language != "" {
		write(out, ` lang="`, l.language, `"`)
	}
	out.WriteString(headStart)
	if !l.lightOnly {
		write(out, darkStart, l.colors.DarkLink, "!important}")
		if hasLogo {
			out.WriteString(darkLogo)
		}
		out.WriteString("}</style>\n")
	}
	out.WriteString(bodyStart)
	l.writePreheader(out)
	direction := "ltr"
	if l.rightToLeft {
		direction = "rtl"
	}
	write(out, `<div class="p" dir="`, direction, pageStyle, outlookStart)
	if hasLogo {
		write(out, headerStart, `<img class="l" height="40" style="max-width:280px;object-fit:contain" src="`)
		writeEscaped(out, encodeLink(l.brand.LogoURL), "")
		out.WriteString(`" alt="`)
		writeEscaped(out, printable.Line(l.brand.Name), "")
		out.WriteString("\"></p>\n")
	} else if l.brand.Name != "" {
		out.WriteString(headerStart)
		writeEscaped(out, printable.Line(l.brand.Name), "")
		out.WriteString("</p>\n")
	}
	write(out, cardStart, l.colors.Fill, "\">\n")
}

// close writes all that comes after the body.
func (l *layout) close(out *strings.Builder) {
	out.WriteString("</div>\n")
	l.writeFooter(out, "")
	out.WriteString(pageEnd)
}

// preheaderEnd has blanks that keep the body's first words out of an inbox's preview.
var preheaderEnd = strings.Repeat("&#8199;&#847;", 40) + "</div>\n"

func (l *layout) writePreheader(out *strings.Builder) {
	if l.preheader != "" {
		out.WriteString(`<div style="display:none;max-height:0;overflow:hidden;mso-hide:all">`)
		writeEscaped(out, l.preheader, "")
		write(out, "\n", preheaderEnd)
	}
}

func (l *layout) writeFooter(out *strings.Builder, font string) {
	if !l.hasFooter() {
		return
	}
	write(out, footerStart, font, "\">\n")
	gap := ""
	for _, text := range [...]string{printable.Line(l.brand.Name), printable.Lines(l.brand.Footer)} {
		if text != "" {
			out.WriteString(gap)
			writeEscaped(out, text, lineBreak)
			gap = lineBreak
		}
	}
	if l.unsubscribeURL != "" {
		write(out, gap, `<a style="color:#5f6772" href="`)
		writeEscaped(out, l.unsubscribeURL, "")
		write(out, `">`, l.words.Unsubscribe, "</a>")
	}
	out.WriteString("</p>\n")
}

// writeButton makes a button of a notification's url.
func (l *layout) writeButton(out *strings.Builder, link string) {
	write(out, `<a class="b" style="`, buttonStyle(l.colors.Fill, l.colors.OnFill), `" href="`)
	writeEscaped(out, link, "")
	write(out, `">`, l.words.Open, "</a>")
}

// complete adds the preheader, a button for the link and the footer, where there are any, to someone else's HTML.
func (l *layout) complete(page, link string) string {
	if l.preheader == "" && link == "" && !l.hasFooter() {
		return page
	}
	end := closingTag(page, "</body")
	if end == len(page) {
		end = closingTag(page, "</html")
	}
	start := 0
	if l.preheader != "" {
		start = bodyContent(page[:end])
	}
	var out strings.Builder
	out.Grow(len(page) + l.htmlSize() + len(link))
	out.WriteString(page[:start])
	l.writePreheader(&out)
	out.WriteString(page[start:end])
	if link != "" {
		write(&out, `<p style="margin:24px 0;text-align:center;`, fontFamily, `">`)
		l.writeButton(&out, link)
		out.WriteString("</p>\n")
	}
	l.writeFooter(&out, fontFamily)
	out.WriteString(page[end:])
	return out.String()
}

// closingTag returns the offset of the last such tag, or the end of the page.
func closingTag(page, tag string) int {
	for i := len(page); i >= 0; i = strings.LastIndexByte(page[:i], '<') {
		if hasPrefixFold(page[i:], tag) {
			return i
		}
	}
	return len(page)
}

// bodyContent returns the offset just after the <body> tag, or 0.
func bodyContent(page string) int {
	for i := range len(page) {
		if page[i] == '<' && hasPrefixFold(page[i:], "<body") {
			return i + strings.IndexByte(page[i:], '>') + 1
		}
	}
	return 0
}
