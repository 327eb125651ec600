package contactfile_test

import (
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/contactfile"
)

func TestAttributeNames(t *testing.T) {
	t.Parallel()
	got := read("Email,FNAME,Surname,Phone,phone,Phone 2,Fee (€),2025 dues,memberSince,Größe,,EMAIL,Age group,Tags\n").mustBeClean(t)
	want := strings.Fields("first_name last_name phone phone_3 phone_2 fee _2025_dues member_since " +
		"größe column_11 email_2 age_group tags")
	if !slices.Equal(got.columns.Attributes, want) {
		t.Errorf("got %+v, want attributes %q", got.columns, want)
	}
}

func TestPasswordsAreNeverStored(t *testing.T) {
	t.Parallel()
	hash := "$2b$10$" + strings.Repeat("a", 53)
	for _, test := range [][2]string{
		{"Password", "hunter2"}, {"encrypted_password", "hunter2"}, {"PasswordHash", "hunter2"}, {"user_pass", "hunter2"},
		{"PWD", "hunter2"}, {"Passwort", "hunter2"}, {"Contraseña", "hunter2"}, {"Name (password)", "hunter2"},
		{"login", hash}, {"attributes", `{"password":"hunter2","logins":[{"pwd":"hunter2"}],"old":"` + hash + `"}`},
	} {
		if row := readOneValue(test[0], test[1]).mustBeClean(t).rows[0]; string(row.Attributes) != "{}" || row.Name != "" {
			t.Errorf("%s: stored %q and %s", test[0], row.Name, row.Attributes)
		}
	}
	if got := readOneValue("Passport", "N1").mustBeClean(t).rows[0].Attributes; string(got) != `{"passport":"N1"}` {
		t.Errorf("a passport is no password, but got %s", got)
	}
}

func TestJSONAttributesColumn(t *testing.T) {
	t.Parallel()
	for jsonColumn, want := range map[string]string{
		`{}`:   `{"status":"enabled"}`,
		`tall`: `{"status":"enabled","attributes":"tall"}`,
		`{"Home": {"city": "Oslo"}, "gone": null, "name": "K", "seats": 12345678901234567890, "status": true, "tags": [1,2]}`: `{` +
			`"status":"enabled",` +
			`"home_city":"Oslo","name_2":"K","seats":"12345678901234567890","status_2":"true","tags":"[1,2]"}`,
	} {
		got := read("email,attributes,status\na@x.test," + quote(jsonColumn) + ",enabled\n").mustBeClean(t)
		if string(got.rows[0].Attributes) != want {
			t.Errorf("%s gives %s, want %s", jsonColumn, got.rows[0].Attributes, want)
		}
	}
	for _, jsonColumn := range []string{`{"city": `, `{"city": "\u0000"}`, strings.Repeat(`{"a":`, 20) + "1" + strings.Repeat("}", 20)} {
		if got := readOneValue("attributes", jsonColumn); len(got.badRows) != 1 || len(got.rows) != 0 {
			t.Errorf("%s: got %+v, want a bad row", jsonColumn, got)
		}
	}
}

func TestLanguageAndTimeZoneGetTheNamesThatRoutingReads(t *testing.T) {
	t.Parallel()
	const file = "email,Preferred Language,Timezone\na@x.test,de_AT,Europe/Vienna\nb@x.test,Français,\n"
	rows := read(file).mustBeClean(t).rows
	if got := string(rows[0].Attributes) +
		string(rows[1].Attributes); got != `{"locale":"de-AT","time_zone":"Europe/Vienna"}{"locale":"fr"}` {
		t.Errorf("got %s", got)
	}
	kept := readWith(file, contactfile.Options{Map: []string{"locale="}}).mustBeClean(t)
	if !slices.Equal(kept.columns.Attributes, []string{"preferred_language", "time_zone"}) {
		t.Errorf("got %q", kept.columns.Attributes)
	}
}
