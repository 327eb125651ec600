package cmd_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"notifyctl/cmd"
	"notifyctl/internal/testkit/apptest"
	"notifyctl/store"
)

// inProcess runs a command that needs no database, without the cost of a process.
func inProcess(args ...string) apptest.Result {
	var stdout, stderr strings.Builder
	code := cmd.Main(args, func(string) (string, bool) { return "", false }, strings.NewReader(""), &stdout, &stderr)
	return apptest.Result{Code: code, Stdout: stdout.String(), Stderr: stderr.String()}
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	t.Parallel()
	listed := regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z]`)
	seen := 0
	for paths := []string{""}; len(paths) > 0; paths, seen = paths[1:], seen+1 {
		help := inProcess(words(paths[0], "--help")...).Stdout
		_, examples, _ := strings.Cut(help, "\nExamples:\n")
		examples, commands, _ := strings.Cut(examples, "\n\n")
		apptest.Contains(t, examples, "notifyctl"+paths[0])
		for _, match := range listed.FindAllStringSubmatch(commands, -1) {
			if match[1] != "help" {
				paths = append(paths, paths[0]+" "+match[1])
			}
		}
	}
	if seen < 60 {
		t.Errorf("found only %d commands", seen)
	}
}

func TestExpiresTakesAPeriodFromWhenItIsDue(t *testing.T) {
	a := club(t, 1)
	story := func(flags string) store.Story {
		return get[store.Story](a, "delivery show", id(get[store.Enqueued](a, "send --contact u1 --subject Hi --expires 15m "+flags).ID))
	}
	now := story("")
	apptest.Equal(t, "from now", now.ExpiresAt.Sub(now.CreatedAt).Round(time.Minute), 15*time.Minute)
	apptest.Equal(t, "from --at", story("--at 2099-01-01T09:00:00Z").ExpiresAt.Format(time.RFC3339), "2099-01-01T09:15:00Z")
}

func TestInputOverAStatedLimitIsRefused(t *testing.T) {
	a := club(t, 1)
	long := func(n int) string { return strings.Repeat("a", n) }
	const front = "---\nsubject: Hi\nall: true\n---\n"
	refused(a, 2, "512 KiB", "batch create --file", a.Write("large.md", front+long(600_000)))
	refused(a, 2, "too long to render", "batch create --file", a.Write("slow.md", front+strings.Repeat("[a](", 120_000)))
	refused(a, 2, "500", "batch create --file", a.Write("b.md", front+"Hello"), "--subject", long(501))
	refused(a, 2, "255", "batch create --file b.md --key", long(256))
	refused(a, 2, "255", "group add", long(256))
	refused(a, 2, "255", "tenant set", long(256))
	refused(a, 2, "255", "suppression add ada@example.org --reason", long(256))
	refused(a, 2, "64 KiB", "contact import", a.Write("row.csv", "email,note\nada@example.org,"+long(70_000)))
	refused(a, 2, "line 2: name has 1001 bytes", "contact import", a.Write("name.csv", "email,name\nada@example.org,"+long(1001)))
	refused(a, 2, "malformed address", "contact unsubscribe", long(250)+"@example.org")
	refused(a, 1, "larger than", "status --env-file", a.Write("env", long(2<<20)))
}
