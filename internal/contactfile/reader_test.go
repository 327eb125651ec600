package contactfile_test

import (
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"notifyctl/internal/contactfile"
)

func TestEveryPartOfARow(t *testing.T) {
	t.Parallel()
	got := read("id,email,name,groups,Plan Name,Password,Unsubscribed\n" +
		"u1, Ines@Example.org ,Inès Roy,\"staff; board|staff,choir\",\"say \"\"hi\"\"\nagain\",hunter2,no\n" +
		",,,,,,\n" +
		",,Plumber,,,,\n" +
		"u2,,Kai,,,,\n" +
		",li@example.org,,,pro,,yes\n").mustBeClean(t)
	want := outcome{
		columns: contactfile.Columns{
			ID: true, Email: true, Name: true,
			All: []contactfile.Column{
				{Header: "id", Becomes: "id"}, {Header: "email", Becomes: "email"}, {Header: "name", Becomes: "name"},
				{Header: "groups", Becomes: "groups"}, {Header: "Plan Name", Becomes: "attribute plan_name"},
				{Header: "Password", Becomes: "ignored"}, {Header: "Unsubscribed", Becomes: "opt-outs"},
			},
			Attributes: []string{"plan_name"}, Ignored: []string{"Password"}, OptOut: []string{"Unsubscribed"},
		},
		rows: []contactfile.Row{
			{
				Line: 2, ID: "u1", Email: "ines@example.org", Name: "Inès Roy",
				Attributes: []byte(`{"plan_name":"say \"hi\"\nagain"}`), Groups: []string{"staff", "board", "choir"},
			},
			{Line: 6, ID: "u2", Name: "Kai", Attributes: []byte(`{}`)},
			{Line: 7, ID: "li@example.org", Email: "li@example.org", Attributes: []byte(`{"plan_name":"pro"}`), OptedOut: true},
		},
		skipped: 1,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestLayoutsOfTheSameTwoPeople(t *testing.T) {
	t.Parallel()
	const plain = "email,name\nines@example.org,Inès Roy\nkai@example.org,Kai Berg\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"excel unicode text": utf16,
		"carriage returns":   strings.ReplaceAll(plain, "\n", "\r"),
		"sep line":           "\ufeffsep=^\r\n" + strings.ReplaceAll(plain, ",", "^"),
		"title rows":         "E-mails\nExported by,admin@example.org\n\n" + plain,
		"title with a quote": "\"Spring list\n" + plain,
		"code block":         "```csv\n" + plain + "```\n",
		"total row":          plain + "Total,2\n",
		"dos end of file":    plain + "\x1a",
		"decomposed accents": strings.ReplaceAll(plain, "è", "e\u0300"),
		"invisible marks":    "\u200bemail,name\u00a0\n\u202aines@example.org\u202c,Inès\u00a0Roy\nkai@exam\u00adple.org\u200e,Kai  Berg",
		"joined files":       "\"email\",name\nines@example.org,Inès Roy\n\ufeff\"email\",name\nkai@example.org,Kai Berg\n",
		"padded quotes":      "name, email,\n \"Inès Roy\" , \"ines@example.org\",\nKai Berg, mailto:kai%40example.org?subject=Hi\n",
		"wrapped header":     "\"E-mail\naddress\";Full name (required)\nines@example.org;Inès Roy\nkai@example.org;Kai Berg\n",
		"no header":          "\n\"Inès Roy\" <ines@example.org>;\nKai Berg <mailto:KAI@example.org>;\n",
		"any header":         "Imię,Given name,Surname,Skrzynka\nx,Inès,Roy,ines@example.org\nx,Kai,Berg,kai@example.org\n",
		"french outlook": "Prénom,Nom,Type de messagerie,Adresse de messagerie,Adresse de messagerie 2\n" +
			"Inès,Roy,SMTP,ines@example.org,old@example.org\nKai,Berg,SMTP,kai@example.org,\n",
		"subscriber": "Subscriber,Opens,Subscribed,Name,Last name\n" +
			"ines@example.org,0,2025-05-05 10:00:00,Inès,Roy\nkai@example.org,4,,Kai Berg,Berg\n",
		"email means by post or not": "Name,Email,Reach at\nInès Roy,HTML,ines@example.org\nKai Berg,Plain,kai@example.org\n",
		"referrers": "Referred by,Name,Email\nkai@example.org,Inès Roy,ines@example.org\n" +
			"ines@example.org,Kai Berg,kai@example.org\n",
		"german": "Name;Vorname;E-Mail-Adresse\nRoy;Inès;ines@example.org\nBerg;Kai;kai@example.org\n",
		"outlook": "First Name,Last Name,E-mail Type,E-mail Display Name,E-mail 2 Address,E-mail Address\n" +
			"Inès,Roy,SMTP,Inès (ines@example.org),old@example.org,ines@example.org\nKai,Berg,SMTP,,,kai@example.org\n",
		"google": "Given Name,Family Name,Notes,E-mail 1 - Type,E-mail 1 - Value\n" +
			"Inès,Roy,\"Or write to\nher@example.org, at work\",* Home,ines@example.org ::: i@example.net\nKai,Berg,,,kai@example.org\n",
		"hubspot": "Record ID,First Name,Last Name,Email Domain,Mailing address,Email\n" +
			"1,Inès,Roy,example.org,1 Quay,ines@example.org\n2,Kai,Berg,example.org,,kai@example.org\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := readFrom(iotest.OneByteReader(strings.NewReader(file)), contactfile.Options{})
			got.mustBeClean(t).wantPeople(t, "Inès Roy <ines@example.org>", "Kai Berg <kai@example.org>")
		})
	}
}

func TestOptions(t *testing.T) {
	t.Parallel()
	got := readFrom(strings.NewReader("id;email;Kontakt;Wer;Teams;Stand\n7;x;ines@example.org;In\xe8s;a;cancelled\n"), contactfile.Options{
		Encoding: "latin1",
		Map:      []string{"id=", "email=kontakt", "name=Wer", "groups=Teams", "subscribed=Stand"},
	}).mustBeClean(t)
	want := []contactfile.Row{{
		Line: 2, ID: "ines@example.org", Email: "ines@example.org", Name: "Inès",
		Attributes: []byte(`{"id_2":"7","email_2":"x"}`), Groups: []string{"a"}, OptedOut: true,
	}}
	if !reflect.DeepEqual(got.rows, want) {
		t.Errorf("got  %+v\nwant %+v", got.rows, want)
	}
}

func TestDutchInfixIsPartOfTheName(t *testing.T) {
	t.Parallel()
	got := read("Achternaam;Tussenvoegsel;Voornaam;Mail\nVries;de;Femke;f@x.test\nBos;;Daan;d@x.test\n").mustBeClean(t)
	got.wantPeople(t, "Femke de Vries <f@x.test>", "Daan Bos <d@x.test>")
}

func TestTheSumUnderATableIsNobody(t *testing.T) {
	t.Parallel()
	for _, sum := range []string{"Summe;;;90", "Gesamt: 2;2 Personen;;90", "Razem;;;90", ";;Total;90", ";Summe;;90"} {
		got := readWith("Nr;Name;Mail;Beitrag\n1;Inès;ines@x.test;45\n2a;;;45\n"+sum, contactfile.Options{Map: []string{"id=Nr"}}).
			mustBeClean(t)
		if got.wantPeople(t, "Inès <ines@x.test>", " <>"); got.skipped != 1 {
			t.Errorf("%s: skipped %d", sum, got.skipped)
		}
	}
}

func TestFileWithoutAddresses(t *testing.T) {
	t.Parallel()
	got := read("id,channel\nu1,email\n=\"007\",push\n").mustBeClean(t)
	if got.columns.Email || len(got.rows) != 2 || got.rows[0].ID != "u1" || got.rows[1].ID != "007" {
		t.Errorf("got %+v", got)
	}
}

func TestSeveralAddressesInACellAreLeftToBeRefused(t *testing.T) {
	t.Parallel()
	got := read("id,email\n1,A <a@x.test>; B <b@x.test>\n2,a@x.test; B <b@x.test>\n").mustBeClean(t)
	got.wantPeople(t, " <a <a@x.test>; b <b@x.test>>", " <a@x.test; b <b@x.test>>")
}

func BenchmarkNext(b *testing.B) {
	for name, test := range map[string]struct{ header, row string }{
		"plain":   {"id,email,name,groups,plan", "u123456,member123456@example.org,Ines Roy,members;board,pro"},
		"accents": {"id,email,name,groups,plan", `"u123456","Member123456@example.org","Inès Roy","members","pro"`},
		"opt-out": {"email,first name,last name,status,unsubscribed", "member123456@example.org,Ines,Roy,Active,false"},
	} {
		b.Run(name, func(b *testing.B) {
			reader, err := contactfile.Open(io.MultiReader(strings.NewReader(test.header+"\n"), &endless{text: test.row + "\n"}),
				contactfile.Options{})
			if err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				if _, err := reader.Next(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
