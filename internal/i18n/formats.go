package i18n

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/bojanz/currency"
	"github.com/goodsign/monday"

	"notifyctl/internal/when"
)

// Formats writes dates and amounts for one reader. Each method returns a value that it cannot read as it is.
type Formats struct {
	// Locale is the mail's language. Without one, it is English.
	Locale string
	// TimeZone is the reader's, and TenantTimeZone stands in where that is no zone. Without either, it is UTC.
	TimeZone, TenantTimeZone string
}

// calendar is how a language writes a day and a time of day, as layouts for time.Format.
type calendar struct {
	months     monday.Locale
	day, clock string
}

// corrections has the layouts that the library lacks, or has wrong.
var corrections = map[monday.Locale]calendar{
	monday.LocalePlPL: {day: monday.DefaultFormatPlPLLong},
	monday.LocaleSlSI: {day: "2. January 2006"},
	monday.LocaleDaDK: {day: "2. January 2006"},
	monday.LocaleKoKR: {day: "2006년 1월 2일"},
	monday.LocalePtBR: {day: monday.DefaultFormatPtPTLong},
	// These languages decline a month's name in a date, and the library does not.
	monday.LocaleCsCZ: {day: "2. 1. 2006"},
	monday.LocaleSkSK: {day: "2. 1. 2006"},
	monday.LocaleHrHR: {day: "2. 1. 2006."},
	monday.LocaleLtLT: {day: time.DateOnly},

	monday.LocaleEtEE: {clock: "15:04"},
}

var calendars = sync.OnceValue(func() Set[calendar] {
	byTag := map[string]calendar{}
	for _, locale := range monday.ListLocales() {
		tag := Canonical(string(locale))
		// The library has the days' names in place of the months' for the smaller French regions.
		if strings.HasPrefix(tag, "fr-") && tag != "fr-fr" {
			continue
		}
		byTag[tag] = calendar{
			months: locale,
			day:    cmp.Or(corrections[locale].day, monday.LongFormatsByLocale[locale]),
			clock:  cmp.Or(corrections[locale].clock, monday.TimeFormatsByLocale[locale], "15:04"),
		}
	}
	return NewSet(byTag)
})

func (f Formats) calendar() calendar {
	if found, ok := calendars().Pick(cmp.Or(f.Locale, "en")); ok {
		return found
	}
	// Digits are read in any language, while an English month is not.
	return calendar{monday.LocaleEnUS, time.DateOnly, "15:04"}
}

// Zone is [when.Zone], and quick enough to call for every contact.
var Zone = remembered(when.Zone)

// moment reads an RFC 3339 time, and puts it on the reader's clock.
func (f Formats) moment(value string) (time.Time, bool) {
	t, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(value, " ", "T", 1)))
	for _, name := range [...]string{f.TimeZone, f.TenantTimeZone} {
		if zone := Zone(name); zone != nil {
			return t.In(zone), err == nil
		}
	}
	return t.UTC(), err == nil
}

// Date writes an ISO date, or the day on which an RFC 3339 time falls for the reader.
func (f Formats) Date(value string) string {
	day, err := time.Parse(time.DateOnly, value)
	if err != nil {
		var isTime bool
		if day, isTime = f.moment(value); !isTime {
			return value
		}
	}
	c := f.calendar()
	return monday.Format(day, c.day, c.months)
}

// DateTime also writes the time of day, if the value has one. It names the zone, since the reader may be in another.
func (f Formats) DateTime(value string) string {
	t, isTime := f.moment(value)
	if !isTime {
		return f.Date(value)
	}
	zone, _ := t.Zone()
	if strings.ContainsAny(zone, "+-") {
		zone = "UTC" + t.Format("-07:00")
	}
	c := f.calendar()
	return monday.Format(t, c.day, c.months) + ", " + t.Format(c.clock) + " " + zone
}

var (
	decimal = regexp.MustCompile(`^[-+]?[0-9]+(?:\.[0-9]+)?$`)
	// tiny matches a number below a millionth, which the library would write with an exponent.
	tiny = regexp.MustCompile(`^[-+]?0+\.000000[0-9]`)
)

// Number writes a decimal number with the digits that it has.
func (f Formats) Number(value string) string { return f.Money(value, "") }

// Money writes an amount with at least its currency's decimals. It never rounds. A code that ISO 4217 lacks follows the number.
func (f Formats) Money(value, code string) string {
	// The library holds 39 digits, and a currency adds up to four.
	const mostDigits = 35
	if !decimal.MatchString(value) {
		return value
	}
	if len(value) > mostDigits || tiny.MatchString(value) {
		return withCode(value, code)
	}
	_, fraction, _ := strings.Cut(value, ".")
	formatter := currency.NewFormatter(currency.NewLocale(cmp.Or(Canonical(f.Locale), "en")))
	formatter.MaxDigits = uint8(len(fraction))
	if amount, err := currency.NewAmount(value, strings.ToUpper(code)); err == nil {
		formatter.MinDigits, _ = currency.GetDigits(amount.CurrencyCode())
		formatter.MaxDigits = max(formatter.MaxDigits, formatter.MinDigits)
		return formatter.Format(amount)
	}
	// The library formats only amounts, so a number is one whose currency is not shown.
	amount, _ := currency.NewAmount(value, "EUR")
	formatter.MinDigits, formatter.CurrencyDisplay = formatter.MaxDigits, currency.DisplayNone
	return withCode(formatter.Format(amount), code)
}

func withCode(number, code string) string { return strings.TrimSpace(number + "\u00a0" + code) }
