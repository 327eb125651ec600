package contactfile_test

import (
	"strings"
	"testing"

	"notifyctl/internal/contactfile"
)

func quote(cell string) string { return `"` + strings.ReplaceAll(cell, `"`, `""`) + `"` }

func readOneValue(header, value string) outcome {
	return read("email," + quote(header) + "\na@x.test," + quote(value) + "\n")
}

func TestOptOuts(t *testing.T) {
	t.Parallel()
	type values = []string
	for header, test := range map[string]struct{ out, in, unclear values }{
		"unsubscribed": {
			out: values{"true", "TRUE", "t", "1", "Yes.", "x", "WAHR", "Unsubscribed"}, in: values{"", "false", "0", "N", "NULL"},
			unclear: values{"maybe", "?", "2"},
		},
		"UNSUB_TIME": {
			out: values{"2026-02-11 08:15:00", "2026-02-11T08:15:00Z", "2/11/26 8:15 AM", "11.02.2026", "Feb 11th, 2026", "11-Feb-26", "46064.34", "1770797700"},
			in:  values{"", "0000-00-00 00:00:00"},
		},
		"CLEAN_TIME":                        {out: values{"2026-02-11"}, in: values{""}},
		"UNSUB_REASON":                      {out: values{"NORMAL", "Too often"}, in: values{""}},
		"EMAIL_BLACKLISTED":                 {out: values{"Yes"}, in: values{"No"}},
		"Unsubscribed from all email":       {out: values{"true"}, in: values{""}},
		"Opted out of email: Product calls": {out: values{"Yes"}, in: values{"No"}},
		"Email hard bounce reason":          {out: values{"UNKNOWN_USER"}, in: values{""}},
		"HasOptedOutOfEmail":                {out: values{"1"}, in: values{"0"}},
		"Email (opt-out)":                   {out: values{"y"}, in: values{"n"}},
		"Email/SMS opt out":                 {out: values{"y"}, in: values{"n"}},
		"Don't e-mail":                      {out: values{"✓"}, in: values{"-"}},
		"email_disabled":                    {out: values{"true"}, in: values{"false"}},
		"Email Suppressions":                {out: values{`[{"reason":"HARD_BOUNCE"}]`}, in: values{"[]", ""}},
		"Email Marketing Consent":           {out: values{"UNSUBSCRIBED", "NEVER_SUBSCRIBED"}, in: values{"SUBSCRIBED"}, unclear: values{"asked"}},
		"Accepts Email Marketing":           {out: values{"no"}, in: values{"yes"}},
		"subscribed_to_emails":              {out: values{"false"}, in: values{"true"}},
		"Subscribed":                        {out: values{"no"}, in: values{"2025-03-01 10:00:00", ""}, unclear: values{"withdrawn 2026-02-11"}},
		"Email status":                      {out: values{"bounced", "cancelled"}, in: values{"Active"}, unclear: values{"gold"}},
		"Newsletter":                        {out: values{"no", "unsubscribed"}, in: values{"yes", "weekly", ""}},
		"Status": {
			out: values{"blocklisted", "Unsubscribed (by admin)", "cleaned", "junk", "Opted-out"},
			in:  values{"enabled", "gold", "cancelled", "no", "1", "2026-02-11"},
		},
		"SMS_BLACKLISTED":     {in: values{"Yes"}},
		"unsubscribe_url":     {in: values{"https://club.example/u/1"}},
		"active_subscription": {in: values{"false"}},
		"Photo consent":       {in: values{"no"}},
		"Cleaning day":        {in: values{"2026-02-11"}},
	} {
		for want, values := range map[bool]values{true: test.out, false: test.in} {
			for _, value := range values {
				if got := readOneValue(header, value); len(got.rows) != 1 || got.rows[0].OptedOut != want {
					t.Errorf("%s = %q: got %+v, want opted out %v", header, value, got, want)
				}
			}
		}
		for _, value := range test.unclear {
			if got := readOneValue(header, value); len(got.rows) != 0 || len(got.badRows) != 1 {
				t.Errorf("%s = %q: got %+v, want a bad row", header, value, got)
			}
		}
	}
}

func TestOneOptOutOutweighsAnyConsent(t *testing.T) {
	t.Parallel()
	got := read("email,unsubscribed,subscribed,status\na@x.test,true,true,active\n").mustBeClean(t)
	if !got.rows[0].OptedOut {
		t.Error("not opted out")
	}
}

func TestConsentColumnsCanBeDisownedButRefusalsCannot(t *testing.T) {
	t.Parallel()
	file := strings.NewReader("email,newsletter,unsubscribed\na@x.test,no,no\nb@x.test,no,yes\n")
	got := readFrom(file, contactfile.Options{Map: map[string]string{"subscribed": "", "unsubscribed": ""}}).mustBeClean(t)
	if got.rows[0].OptedOut || !got.rows[1].OptedOut {
		t.Errorf("got %+v", got.rows)
	}
}

func TestOptOutInsideJSONAttributes(t *testing.T) {
	t.Parallel()
	if got := readOneValue("attributes", `{"optOut": true}`).mustBeClean(t); !got.rows[0].OptedOut {
		t.Error("not opted out")
	}
}
