package render

import (
	"strings"
	"testing"
)

func TestDatesAndAmountsFollowTheMailsLanguageAndTheReadersClock(t *testing.T) {
	t.Parallel()
	const body = `{{datetime .data.at}} / {{money .data.total .data.currency}}`
	named := mustCompileSource(t, Source{Subject: "S", Body: body, Locale: "en", Translations: map[string]Source{"de": {Subject: "S", Body: body}}})
	unnamed := mustCompile(t, "S", body)
	wantEqual(t, "fields", strings.Join(named.Fields(), " "), "data time_zone")
	for _, c := range []struct {
		template               *Template
		locale, zone           string
		language, footer, want string
	}{
		{named, "de", "Europe/Berlin", "de", "Abmelden", "1. April 2027, 01:30 CEST / 1.234,50 €"},
		{named, "en-GB", "", "en", "Unsubscribe", "1 April 2027, 08:30 JST / €1,234.50"},
		{named, "fr", "america/new_york", "en", "Unsubscribe", "March 31, 2027, 7:30 PM EDT / €1,234.50"},
		{unnamed, "es", "Mars/Olympus", "es", "baja", "1 de abril de 2027, 08:30 JST / 1234,50 €"},
	} {
		values := contact{"time_zone": c.zone}.values()
		values.Locale, values.Data = c.locale, []byte(`{"at": "2027-03-31T23:30:00Z", "total": 1234.5, "currency": "eur"}`)
		mail := mustMail(t, c.template, values, Frame{TimeZone: "Asia/Tokyo", UnsubscribeURL: "https://a.test"})
		line, footer, _ := strings.Cut(mail.Text, "\n")
		wantEqual(t, c.locale, oneLine(line), c.want)
		if !strings.Contains(footer, c.footer) || !strings.Contains(mail.HTML, `<html lang="`+c.language+`"`) {
			t.Errorf("%s: the footer is %q in %.40q", c.locale, footer, mail.HTML)
		}
	}
}

func TestOnlyDatesNeedTheTimeZone(t *testing.T) {
	t.Parallel()
	wantEqual(t, "fields", strings.Join(mustCompile(t, "{{number .a}}", `{{money .a "EUR"}} {{markdown .a}}`).Fields(), " "), "a")
}

func TestADigestKnowsItsFirstAndLastItem(t *testing.T) {
	t.Parallel()
	template := mustCompile(t, "{{.first_item.data.who}} to {{.last_item.subject}}", "{{.last_item.url}} {{.last_item.data.n}}")
	values := Values{Count: 2, Items: []Item{{Data: []byte(`{"who": "Ada"}`)}, {Subject: "two", URL: "/2"}}}
	mail := mustMail(t, template, values, appFrame)
	wantEqual(t, "mail", mail.Subject+" "+oneLine(mail.Text), "Ada to two https://app.test/2")
	values.Count, values.Last = 90, &Item{Subject: "ninety"}
	wantEqual(t, "past the listed", mustMail(t, template, values, appFrame).Subject, "Ada to ninety")
	needs := template.ItemNeeds()
	wantEqual(t, "needs", needs[0].String()+" "+needs[1].String(), "data.who data.n")
}
