// Package upgrade proves that what an earlier release stored opens whole, and that upgrading harms nobody.
package upgrade

import (
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
)

func TestMain(m *testing.M) { apptest.Main(m) }

func wantLines(t testing.TB, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\ngot  %s\nwant %s", what, strings.Join(got, "\n     "), strings.Join(want, "\n     "))
	}
}

// mailsAt lists the accepted mails in sorted order, each with its address, subject and first line.
func mailsAt(resend *fakeresend.Server) []string {
	var mails []string
	for _, mail := range resend.Mails() {
		firstLine, _, _ := strings.Cut(mail.Text, "\n")
		mails = append(mails, mail.To[0]+" | "+mail.Subject+" | "+firstLine)
	}
	slices.Sort(mails)
	return mails
}
