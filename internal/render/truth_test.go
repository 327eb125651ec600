package render

import "testing"

func TestWhatIsTrueInAnAttribute(t *testing.T) {
	t.Parallel()
	const body = `{{if .x}}T{{else}}F{{end}}{{if not .x}}F{{else}}T{{end}}{{if or .x .none}}T{{else}}F{{end}}{{if and .x .x}}T{{else}}F{{end}}`
	for want, values := range map[string][]string{
		"FFFF\n": {"", "FALSE", "false", "No", "off", "F", "n", "0", "0.00", "[]", "{}"},
		"TTTT\n": {"TRUE", "yes", "1", "0.01", "007", "none", "0.", `["no"]`},
	} {
		for _, value := range values {
			wantEqual(t, value, renderBody(t, body, contact{"x": value}).Text, want)
		}
	}
}

func TestWhatIsTrueInData(t *testing.T) {
	t.Parallel()
	template := mustCompile(t, "Subject", `{{if .data.x}}T{{else}}F{{end}}`)
	for want, values := range map[string][]string{
		"F\n": {`null`, `false`, `0`, `0.0`, `""`, `[]`},
		"T\n": {`"no"`, `"0"`, `"false"`, `"[]"`, `-1`, `[0]`, `true`},
	} {
		for _, value := range values {
			wantEqual(t, value, mustMail(t, template, data(`{"x": `+value+`}`), Frame{}).Text, want)
		}
	}
}

func TestFalseWordsAreStillValues(t *testing.T) {
	t.Parallel()
	reader := contact{"country": "NO", "name": "No", "left": "0", "roles": `["admin", "editor"]`, "none": "[]", "mail": `{"news": "off"}`}
	for body, want := range map[string]string{
		`{{or .country "unknown"}} {{or .left "many"}}`:                          "NO 0",
		`{{if ne .country ""}}has{{end}} {{if .name}}named{{end}}`:               "has named",
		`{{if eq (or .country "US") "NO"}}Norway{{end}}`:                         "Norway",
		`{{if .mail.news}}on{{else}}off{{end}}`:                                  "off",
		`{{if eq .roles "admin"}}a{{end}}{{if ne .roles "editor"}}b{{end}}`:      "a",
		`{{if eq .roles "guest" "editor"}}a{{end}}{{if ne .none ""}}b{{end}}`:    "a",
		`{{range .left}}item{{else}}nothing{{end}}{{if eq .left 0}} left{{end}}`: "nothing left",
	} {
		wantEqual(t, body, renderBody(t, body, reader).Text, want+"\n")
	}
}
