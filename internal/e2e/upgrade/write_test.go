//go:build upgrade

package upgrade

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/fakeresend"
	"notifyctl/internal/testkit/pgtest"
)

var (
	binaries = flag.String("releases", "", "the directory with each release's binary, as notifyctl-v1 and so on")
	rewrite  = flag.Int("rewrite", 0, "write this version's files in testdata again")
)

// install returns an empty installation whose commands are the release's.
func (r release) install(t *testing.T) *apptest.App {
	t.Helper()
	if *binaries == "" {
		t.Fatal("run this as: make test-upgrade")
	}
	old := apptest.On(t, pgtest.NewDatabase(t)).With("NOTIFY_RATE", "0", "NOTIFY_ACTOR", "ines", "NOTIFY_UNSUBSCRIBE_URL", unsubscribeURL)
	old.Program = filepath.Join(*binaries, fmt.Sprintf("notifyctl-v%d", r))
	return old
}

func (known *facts) noteLink(mail fakeresend.Mail) {
	known.Token, known.TokenAddress = regexp.MustCompile(`unsubscribe/([\w-]+)`).FindStringSubmatch(mail.Text)[1], mail.To[0]
}

func (known *facts) noteLastCall(resend *fakeresend.Server) {
	open := resend.Calls()[len(resend.Calls())-1]
	known.OpenKey, known.OpenDigest = open.Key, fmt.Sprintf("%x", open.Digest)
}

func (r release) checkIn(t *testing.T, old *apptest.App, known facts) {
	// An older psql does not know \restrict.
	dump := regexp.MustCompile(`(?m)^\\(un)?restrict .*\n`).ReplaceAllString(old.Dump("--no-owner", "--no-acl"), "")
	var packed bytes.Buffer
	packer, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	apptest.Must(t, err)
	_, err = packer.Write([]byte(dump))
	apptest.Must(t, err)
	apptest.Must(t, packer.Close())
	apptest.Must(t, os.WriteFile(r.dumpPath(), packed.Bytes(), 0o600))

	encoded, err := json.MarshalIndent(known, "", "  ")
	apptest.Must(t, err)
	apptest.Must(t, os.WriteFile(r.factsPath(), append(encoded, '\n'), 0o600))
}

// `make test-upgrade TESTFLAGS=-rewrite=2` writes the database of version 2 again.
func TestEachCheckedInDatabaseIsWhatItsReleaseWrites(t *testing.T) {
	writers := map[release]func(*apptest.App) facts{version1: writeVersion1, version2: writeVersion2}
	forEachRelease(t, func(t *testing.T, r release) {
		old := r.install(t)
		known := writers[r](old)
		if release(*rewrite) == r {
			r.checkIn(t, old, known)
		}
		wantLines(t, "deliveries", known.Deliveries, r.facts(t).Deliveries)
	})
}
