package cmd_test

import (
	"encoding/csv"
	"encoding/json"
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

func TestBadUsageIsRefusedBeforeAnyWork(t *testing.T) {
	t.Parallel()
	for line, cause := range map[string]string{
		"drian":                                 `did you mean "drain"`,
		"batch finalise 1":                      `did you mean "finalize"`,
		"completion csh":                        `unknown command "csh"`,
		"batch show":                            "missing ID",
		"batch show 1 2":                        `unexpected argument "2"`,
		"status --verbose":                      "unknown flag",
		"batch preview --csv --markdown":        "either --csv or --markdown",
		"status --prometheus --json":            "either --prometheus or --json",
		"send --email a@b.c --expires soon":     "30m",
		"batch create":                          `"file" not set`,
		"batch list --status done":              "expected one of draft",
		"batch preview --expect-count 9..1":     "450..550",
		"batch finalize 1 --expect=":            "it is empty",
		"delivery cancel --tenant= --status=x":  "it is empty",
		"prune --older-than 90":                 "90d",
		"batch preview 1 --group members":       "cannot be changed by flags",
		"batch finalize 1 --at 2027-07-01T9:00": "no zone",
	} {
		result := inProcess(words(line)...)
		apptest.Equal(t, line+": exit", result.Code, 2)
		apptest.Equal(t, line+": lines", strings.Count(result.Stderr+result.Stdout, "\n"), 1)
		apptest.Contains(t, result.Stderr, cause)
	}
}

func TestTenantIsRefusedWhereItWouldBeIgnored(t *testing.T) {
	t.Parallel()
	for _, line := range []string{
		"status", "doctor", "drain", "prune", "migrate", "serve", "init", "version", "key rotate", "push key",
		"kind list", "kind sync k.yaml",
		"suppression add a@example.org", "suppression remove a@example.org", "suppression list", "tenant list", "tenant pause other",
	} {
		result := inProcess(words(line + " --tenant acme")...)
		apptest.Equal(t, line+": exit", result.Code, 2)
		apptest.Contains(t, result.Stderr, "leave out --tenant")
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

func TestEveryCommandPrintsItsJSONFields(t *testing.T) {
	a := install(t)
	a.Write("people.csv", "id,email,name\nu1,ada@example.org,Ada\nu2,bo@example.org,Bo\n")
	a.Write("b.md", "---\nsubject: Hi\ngroups: [members]\n---\nHello")
	a.Write("kinds.yaml", "app: shop\nkinds:\n  - key: news\n    recommended: [email]\n")
	const (
		batch = "id tenant status target pending sent failed skipped cancelled last_error created_by finalized_by " +
			"created_at finalized_at starts_at started_at paused_at cancelled_at finished_at"
		delivery = "id tenant contact channel address status reason attempts kind key created_at due_at finished_at"
		tenant   = "name from_name reply_to paused contacts"
		group    = "name contacts groups"
	)
	snakeCase := regexp.MustCompile(`^[a-z]+(_[a-z]+)*$`)
	for _, step := range [][2]string{
		{"init", "path"},
		{"version", "version schema_version"},
		{"migrate", "version changed"},
		{"doctor", "healthy problems checks"},
		{"contact import people.csv --group members", "added changed unchanged addresses_changed unsubscribed skipped invalid removed"},
		{"contact list", "id email name attributes"},
		{"contact show u1", "id email name attributes groups preferences"},
		{"group add staff --contact u1", group},
		{"group list", group},
		{"group show staff", group + " total member_of"},
		{"group remove staff --yes", group},
		{"kind sync kinds.yaml", "active deactivated"},
		{"kind list", "id label required recommended"},
		{"preference set u1 --kind shop.news --channels email", "kind channels"},
		{"preference list u1", "kind channels"},
		{"preference reset u1 --kind shop.news", "contact kind"},
		{"push key", "public_key"},
		{"key rotate", "resealed older_keys_can_go"},
		{"batch preview --file b.md", "target deliverable no_address duplicate_address suppressed unsubscribed overlap fingerprint"},
		{"batch preview --file b.md --list", "contact address status"},
		{"batch render --file b.md", "contact to subject text html"},
		{"batch create --file b.md", batch + " created"},
		{"batch test 1 --to me@example.org", "to contact provider_id"},
		{"batch finalize 1 --yes", batch},
		{"batch pause 1", batch},
		{"batch resume 1", batch},
		{"batch cancel 1", batch},
		{"batch show 1", batch},
		{"batch list", batch},
		{"batch recipients 1", delivery},
		{"batch create --file b.md", batch},
		{"batch delete 2", "id deleted"},
		{"send --contact u1 --subject Hi", "id created"},
		{"drain", "scanned sent failed retried skipped"},
		{"delivery list", delivery},
		{"delivery show 1", delivery + " tries related"},
		{"delivery retry --since 1h", "retried"},
		{"delivery cancel --since 1h", "cancelled"},
		{"status", "healthy problems due oldest_due_seconds last_drain_at"},
		{"tenant set default --from-name Club", tenant},
		{"tenant pause default", tenant},
		{"tenant resume default", tenant},
		{"tenant list", tenant},
		{"suppression add bo@example.org", "address reason created_at"},
		{"suppression list", "address reason created_at"},
		{"suppression remove bo@example.org", "address"},
		{"contact unsubscribe bo@example.org", "tenant address unsubscribed"},
		{"contact resubscribe bo@example.org", "tenant address unsubscribed"},
		{"contact remove u2", "id removed"},
		{"prune", "deliveries batches before"},
	} {
		objects := rows[map[string]json.RawMessage](a, step[0])
		if isListing := strings.Contains(step[0], "list") || strings.Contains(step[0], "recipients"); len(objects) == 0 ||
			len(objects) > 1 && !isListing {
			t.Fatalf("%s printed %d objects", step[0], len(objects))
		}
		for _, field := range strings.Fields(step[1]) {
			if objects[0][field] == nil {
				t.Errorf("%s has no %s", step[0], field)
			}
		}
		for field, value := range objects[0] {
			if !snakeCase.MatchString(field) || strings.HasSuffix(field, "_at") && json.Unmarshal(value, new(time.Time)) != nil {
				t.Errorf("%s has %s: %s", step[0], field, value)
			}
		}
	}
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

func TestListingsInCSVHoldNoFormula(t *testing.T) {
	a := install(t)
	importText(a, "id,email,name\n-7,+a@example.org,=1+1\nu2,b@example.org,\"Roy, Inès;@SUM(A1)\"\n", "")
	listed, err := csv.NewReader(strings.NewReader(run(a, "contact list --csv"))).ReadAll()
	apptest.Must(t, err)
	apptest.Equal(t, "header", listed[0][:3], []string{"id", "email", "name"})
	apptest.Equal(t, "formulas", listed[1][:3], []string{"'-7", "'+a@example.org", "'=1+1"})
	apptest.Equal(t, "text", listed[2][:3], []string{"u2", "b@example.org", "Roy, Inès;'@SUM(A1)"})
	for _, listing := range []string{"batch", "delivery", "group", "kind", "preference", "push", "suppression", "tenant"} {
		result := a.Exit(0, listing, "list", "--csv")
		header, _, _ := strings.Cut(result.Stdout, "\n")
		apptest.Contains(t, header, ",")
		apptest.Equal(t, listing+": remarks", result.Stderr, "")
	}
	apptest.Equal(t, "preview", strings.Count(run(a, "batch preview --all --list --csv"), "deliverable"), 2)
	refused(a, 2, "either --csv or --json", "contact list --csv --json")
}
