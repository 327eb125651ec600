//go:build lint

package sql_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }

var (
	queueWrite = regexp.MustCompile(`(?i)\b(insert\s+into|update|delete\s+from|merge\s+into|truncate(\s+table)?|copy)\s+(only\s+)?notify\.` +
		`(_?queue|history|page|bundle|content|content_expiry|attempt|cancellation|erasure|dedupe|run|clearance|bookmark)\b`)
	// Tests and the benchmark may set a scene.
	mayWrite = []string{"sql/queue/", "store/queue/", "sql/migrations/", "internal/testkit/", "internal/e2e/upgrade/", "bench/"}
)

func TestOnlyTheQueuesFoldersWriteItsTables(t *testing.T) {
	root := os.DirFS("..")
	apptest.Must(t, fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		isCode := slices.Contains([]string{".go", ".sql"}, filepath.Ext(path)) && !strings.HasPrefix(path, "bin/")
		if err != nil || !isCode || slices.ContainsFunc(mayWrite, func(folder string) bool { return strings.HasPrefix(path, folder) }) {
			return err
		}
		code, err := fs.ReadFile(root, path)
		for _, write := range queueWrite.FindAll(code, -1) {
			t.Errorf("%s has %q: call a function of sql/queue instead", path, write)
		}
		return err
	}))
}

// Migrate does not check the functions' bodies, so that they may load in any order. This does, with plpgsql_check.
func TestEveryFunctionFitsTheSchema(t *testing.T) {
	app := apptest.New(t)
	app.SQL(`create extension plpgsql_check`)
	app.SQL(`select fmgr_sql_validator(p.oid) from pg_proc p join pg_language l on l.oid = p.prolang
		where p.pronamespace = 'notify'::regnamespace and l.lanname = 'sql'`)
	for _, finding := range apptest.Column[string](app, `
		select format('%s, line %s: %s', p.proname, c.lineno, c.message)
		from pg_proc p join pg_language l on l.oid = p.prolang left join pg_trigger t on t.tgfoid = p.oid,
			plpgsql_check_function_tb(p.oid, coalesce(t.tgrelid, 0), newtable => t.tgnewtable, extra_warnings => false) c
		where p.pronamespace = 'notify'::regnamespace and l.lanname = 'plpgsql'
			-- An import makes its tables as it runs, and a literal needs no cast to its variable's type.
			and c.message !~ '^relation "pg_temp\.' and coalesce(c.detail, '') !~ '^cast "text" value'`) {
		t.Error(finding)
	}
}
