package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// value is an argument in SQL, and what the manual says of a call that is odd in nothing else.
type value struct {
	sql     string
	verdict verdict
}

type verdict int

const (
	either verdict = iota
	accepted
	refused
)

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func expressions(v verdict, sql ...string) (values []value) {
	for _, s := range sql {
		values = append(values, value{s, v})
	}
	return values
}

func texts(v verdict, all ...string) (values []value) {
	for _, text := range all {
		values = append(values, value{quote(text), v})
	}
	return values
}

// unjudged is for a function that only looks its argument up.
func unjudged(values []value) (plain []value) {
	for _, v := range values {
		plain = append(plain, value{sql: v.sql})
	}
	return plain
}

// draw returns characters from a range. PostgreSQL cannot compress them, so an index gets their whole size.
func draw(count int, first, last rune) string {
	dice := rand.New(rand.NewPCG(uint64(count), uint64(first)))
	runes := make([]rune, count)
	for i := range runes {
		runes[i] = first + dice.Int32N(last-first+1)
	}
	return string(runes)
}

func letters(count int) string { return draw(count, 'a', 'z') }

// wide has four bytes to a character.
func wide(characters int) string { return draw(characters, 0x20000, 0x2a6df) }

func noise(bytes int) string { return wide(bytes/4) + letters(bytes%4) }

// around returns the value of a limit's size, and the next larger one.
func around(limit int, ofSize func(int) string) []value {
	return []value{{quote(ofSize(limit)), accepted}, {quote(ofSize(limit + 1)), refused}}
}

// between makes a text of a size in bytes that starts and ends in this way.
func between(start string, fill func(int) string, end string) func(int) string {
	return func(bytes int) string { return start + fill(bytes-len(start)-len(end)) + end }
}

func oddTexts() []value {
	return texts(either, "", " \t", "a\r\nBcc: b@club.example\r\n.\r\n", "\x01\x7f\u0085", "\u202e\u200b\ufeff\u2028\uffff",
		`{{.name}} <b>&"'\ %s $1 {a,b} =?utf-8?q?x?= *[x](`)
}

func sized(bytes int) []value { return slices.Concat(oddTexts(), around(bytes, noise)) }

func oddNames() []value { return slices.Concat(oddTexts(), around(255, wide)) }

func oddTimes() []value {
	return slices.Concat(
		texts(refused, "-infinity", "4713-01-01 00:00Z BC", "0001-01-01 00:00Z", "1969-12-31 23:59:59.999999Z",
			"3000-01-01 00:00Z", "10000-01-01 00:00Z", "58978-01-01 00:00Z", "294276-12-31 23:59:59.999999Z", "infinity"),
		// 2262 is where nanoseconds since 1970 no longer fit in 64 bits.
		texts(either, "1970-01-01 00:00Z", "2038-01-19 03:14:08Z", "2262-04-12 00:00Z", "2999-12-31 23:59:59.999999Z"),
		expressions(either, "now()", "now() + interval '1 microsecond'"))
}

func oddAddresses() []value {
	return slices.Concat(oddTexts(),
		around(254, between("", letters, "@club.example")),
		texts(either, between("a@", letters, ".example")(254), "!#$%&'*+/=?^_`{|}~-@club.example", " Cy@Club.Example ", "a@localhost",
			"a@bücher.example", "a@"+wide(40)+".example", "a@"+wide(250)+".example", "a@\ufdfa.example", "ü@club.example",
			"a@[127.0.0.1]", `"a b"@club.example`, "Ada <a@club.example>", "@", noise(3000)))
}

func oddPaths() []value {
	return slices.Concat(oddTexts(), around(2000, between("/", noise, "")),
		texts(either, "/", "//club.example", "/%", "/%zz?%#%#", "/ a b", "/../..", `/"><b>`, "/{{.id}}", "/:a", "https://club.example"))
}

func oddURLs() []value {
	return slices.Concat(oddTexts(), texts(either, "https://a.example", "https://a.example/", "http://a..example:99999/", "https://[:]/",
		"https://[::1]:0/", "https://a.example/%zz", "https://"+letters(280)+".example/", "https://a.example/"+noise(680)))
}

var (
	oddLocales = []string{"de", "DE_at", "zz", "und", "x-klingon", "ar-aaaaaaaa-11111111-u", "en-u-u-u", "zh-Hant-TW", "en-" + letters(3000)}
	oddZones   = []string{
		"Pacific/Kiritimati", "Etc/GMT+12", "Etc/GMT+14", "Australia/Lord_Howe", " europe/berlin ", "posix/Europe/Berlin", "America/Argentina",
		"Mars/Olympus", "UTC+99", "../../UTC", "localtime", "a/" + letters(300),
	}
)

// oddJSON has values for a member of an object.
func oddJSON() []string {
	return []string{
		`null`, `""`, `false`, `0`, `1e5000`, `-1e-5000`, `[]`, `[null, [1], {"a": {}}, ""]`, `{"": {"": null}}`,
		`"a\r\n\u0001\"\\{,}NULL"`, `"{{.name}} <b> [x]("`, `"` + noise(3000) + `"`,
		// Go's decoder stops at a depth of 10,000.
		nested(10_001),
	}
}

// nested has a number this many levels down.
func nested(levels int) string {
	return strings.Repeat("[", levels) + "1" + strings.Repeat("]", levels)
}

// oddObjects gives each odd value to all of these members at once.
func oddObjects(limit int, members ...string) []value {
	values := texts(either, `null`, `[]`, `"text"`, `1`, `{}`, `{"": 1, "a.b": 2, "`+noise(3000)+`": 3, "id": 4, "email": 5, "url": 6}`)
	for _, odd := range oddJSON() {
		var object []string
		for _, member := range members {
			object = append(object, fmt.Sprintf("%q: %s", member, odd))
		}
		values = append(values, texts(either, "{"+strings.Join(object, ", ")+"}")...)
	}
	start := `{"` + members[0] + `": `
	ofDepth := func(levels int) string { return start + nested(levels-1) + "}" }
	return slices.Concat(values, around(limit, between(start+`"`, noise, `"}`)), around(1000, ofDepth))
}

func oddData() []value {
	const limit = 256 << 10
	lines := `{"title": "Many", "lines": [` + strings.Repeat("1, ", limit/4) + `1]}`
	return slices.Concat(oddObjects(limit, "title", "lines", "link"), texts(either, lines))
}

func oddAttributes() []value {
	values := oddObjects(128<<10, "phone", "city", "locale", "time_zone")
	member := func(name, text string) {
		values = append(values, texts(accepted, fmt.Sprintf(`{"%s": "%s"}`, name, text))...)
	}
	// A destination may have 1,000 bytes, and an index entry about 2,700.
	for _, bytes := range []int{1000, 1001, 2700, 9000} {
		member("phone", noise(bytes))
	}
	for _, locale := range oddLocales {
		member("locale", locale)
	}
	for _, zone := range oddZones {
		member("time_zone", zone)
	}
	return values
}

func oddAttachments() []value {
	files := func(count int, name, content, mediaType string) string {
		return fmt.Sprintf("array(select notify.attachment(%s, %s, %s) from generate_series(1, %d))", name, content, mediaType, count)
	}
	zeros := func(bytes int) string { return fmt.Sprintf("decode(repeat('00', %d), 'hex')", bytes) }
	values := slices.Concat(
		expressions(accepted, files(100, "'a.txt'", "'a'", "null"), files(1, "'a.bin'", zeros(10<<20), "null")),
		expressions(refused, files(101, "'a.txt'", "'a'", "null"), files(2, "'a.bin'", zeros(5<<20+1), "null")),
		expressions(either, "'{}'", "'{null}'", "array[array[notify.attachment('a', 'a')], array[notify.attachment('b', 'b')]]",
			files(1, "'a.txt'", "''", "null"), files(1, "'a.txt'", "null", "null"), files(1, "'a.ics'", `'\xff00'`, "null")))
	for _, name := range oddNames() {
		values = append(values, value{sql: files(1, name.sql, "'a'", "null")})
	}
	for _, mediaType := range []string{"", "a/b;", `a/b; name="`, "text/plain; a=1; a=2", "multipart/mixed", "message/rfc822", "a/" + letters(253)} {
		values = append(values, value{sql: files(1, "'a'", "'a'", quote(mediaType))})
	}
	return values
}

// oddLists are arrays of text, of which this is a proper member.
func oddLists(member string) []value {
	return texts(either, "{}", "{null}", `{""}`, "{"+member+",null}", "{"+member+","+member+"}", "{{"+member+"},{"+member+"}}",
		"[5:5]={"+member+"}", "{"+noise(3000)+"}")
}

// oddSubscriptions vary a browser's own. No endpoint names another server than the browser's.
func oddSubscriptions(subscription, endpoint string) []value {
	values := texts(either, `null`, `[]`, `{}`, `"text"`)
	with := func(v verdict, member, json string) {
		values = append(values, value{fmt.Sprintf(`%s::jsonb || %s`, quote(subscription), quote(`{"`+member+`": `+json+`}`)), v})
	}
	for _, odd := range oddJSON() {
		with(either, "expirationTime", odd)
		with(either, "keys", `{"p256dh": `+odd+`, "auth": `+odd+`}`)
		with(either, "Endpoint", odd)
	}
	// These are in 2100, at the end of 2999, and in the years 3000, 10000 and 33658.
	with(accepted, "expirationTime", "4102444800000.5")
	with(accepted, "expirationTime", "32503679999000")
	for _, late := range []string{"32503680000000", "253402300800000", "1e15"} {
		with(either, "expirationTime", late)
	}
	for _, odd := range []string{"", endpoint + "%zz", endpoint + "?#[]", endpoint + letters(7000), strings.Replace(endpoint, "https", "http", 1)} {
		with(either, "endpoint", `"`+odd+`"`)
	}
	with(refused, "endpoint", `"`+endpoint+letters(8<<10)+`"`)
	return values
}
