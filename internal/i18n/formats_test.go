package i18n

import (
	"strings"
	"testing"
	"time"

	"github.com/goodsign/monday"
)

func TestFormats(t *testing.T) {
	t.Parallel()
	english, german := Formats{}, Formats{Locale: "de-AT", TimeZone: "America/Sao_Paulo"}
	for _, c := range [][2]string{
		{english.Date("2027-03-01"), "March 1, 2027"},
		{german.Date("2027-03-01"), "1. März 2027"},
		{german.Date("2027-03-01T01:00:00.5+00:00"), "28. Februar 2027"},
		{german.DateTime("2027-03-01"), "1. März 2027"},
		{german.DateTime("2027-03-01 15:00:00Z"), "1. März 2027, 12:00 UTC-03:00"},
		{english.DateTime("2027-03-01T15:00:00+02:00"), "March 1, 2027, 1:00 PM UTC"},
		{Formats{Locale: "fr-LU"}.Date("2027-03-01"), "1 mars 2027"},
		{Formats{Locale: "en-AU"}.Date("2027-03-01"), "1 March 2027"},
		{Formats{Locale: "he"}.Date("2027-03-01"), "2027-03-01"},
		{english.Date("2027-02-30"), "2027-02-30"},
		{english.DateTime("2027-03-01T15:00:00"), "2027-03-01T15:00:00"},
		{english.Number("12345678901234567890.1234567890"), "12,345,678,901,234,567,890.1234567890"},
		{Formats{Locale: "de"}.Number("-1234.50"), "-1.234,50"},
		{Formats{Locale: "en-IN"}.Number("1234567"), "12,34,567"},
		{english.Number("1e9999"), "1e9999"},
		{english.Number(strings.Repeat("9", 50)), strings.Repeat("9", 50)},
		{english.Money(strings.Repeat("9", 35), "KWD"), "KWD 99" + strings.Repeat(",999", 11) + ".000"},
		{english.Money("0.000001", "USD"), "$0.000001"},
		{english.Money("0.00000010", "USD"), "0.00000010 USD"},
		{english.Money("35", "EUR"), "€35.00"},
		{english.Money("-0.0042", "usd"), "-$0.0042"},
		{english.Money("1200.00", "JPY"), "¥1,200"},
		{english.Money("1200.5", "Credits"), "1,200.5 Credits"},
		{english.Money("free", "EUR"), "free"},
	} {
		if got := strings.ReplaceAll(c[0], "\u00a0", " "); got != c[1] {
			t.Errorf("got %q, want %q", got, c[1])
		}
	}
}

func TestEveryCalendarTellsTheMonthsApart(t *testing.T) {
	t.Parallel()
	for _, locale := range monday.ListLocales() {
		seen := map[string]bool{}
		for month := range time.Month(12) {
			written := Formats{Locale: string(locale)}.DateTime(time.Date(2027, month+1, 28, 9, 5, 0, 0, time.UTC).Format(time.RFC3339))
			if seen[written] || strings.Count(written, "2027") != 1 || !strings.Contains(written, "28") || !strings.Contains(written, "05") {
				t.Errorf("%s: %s", locale, written)
			}
			seen[written] = true
		}
	}
}

func TestTheClosestTranslationInTheSameLanguageWins(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"zh-hans zh-hant", "zh-TW", "zh-hant"}, {"zh zh-tw", "zh-Hant-TW", "zh-tw"}, {"zh zh-tw", "zh-CN", "zh"}, {"zh", "zh-TW", "zh"},
		{"en pt-br", "pt", "pt-br"}, {"pt pt-br", "pt_BR", "pt-br"}, {"da no", "nb-NO", "no"}, {"nb nn", "no", "nb"}, {"he", "iw", "he"},
		{"de de-ch", "de-AT", "de"}, {"es-419 es-es", "es-MX", "es-419"}, {"sr sr-latn", "sr-Latn-RS", "sr-latn"},
		{"ru", "kk", ""}, {"da", "nb", ""}, {"en", "German", ""}, {"en", "und", ""}, {"hr", "bs", ""}, {"xx", "xx-YY", "xx"},
	} {
		byTag := map[string]string{}
		for tag := range strings.FieldsSeq(c[0]) {
			byTag[tag] = tag
		}
		if got, _ := NewSet(byTag).Pick(c[1]); got != c[2] {
			t.Errorf("%s among %s gives %q, want %q", c[1], c[0], got, c[2])
		}
	}
}
