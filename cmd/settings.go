package cmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"

	"github.com/joho/godotenv"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"notifyctl/internal/problem"
	"notifyctl/store"
)

const (
	maxEnvFileBytes = 1 << 20
	fromSetting     = "from-setting"
)

// settings are the environment's, and below those the env file's. An empty one is not set.
type settings struct {
	lookupEnv func(string) (string, bool)
	file      map[string]string
}

func (s settings) get(name string) string {
	value, _ := s.lookupEnv(name)
	return cmp.Or(strings.TrimSpace(value), strings.TrimSpace(s.file[name]))
}

// require returns a setting, or an error that says what to set it to.
func (s settings) require(name, meaning string) (string, error) {
	if value := s.get(name); value != "" {
		return value, nil
	}
	return "", problem.Failure.Errorf("%s is not set", name).Then("set it to %s, in the environment or in the --env-file", meaning)
}

func (a *app) envFilePath() string { return cmp.Or(a.envFile, a.settings.get("NOTIFY_ENV_FILE")) }

// loadSettings reads the env file, fills in the flags that have a setting, and starts the log.
func (a *app) loadSettings(command *cobra.Command) (err error) {
	if path := a.envFilePath(); path != "" && command.Name() != "init" {
		if a.settings.file, err = readEnvFile(path); err != nil {
			return err
		}
	}
	err = a.applySettings(command.Flags())

	var level slog.Level
	if invalid := level.UnmarshalText([]byte(cmp.Or(a.logLevel, "info"))); invalid != nil {
		return invalid
	}
	options := &slog.HandlerOptions{Level: level}
	if a.log = slog.New(slog.NewTextHandler(a.stderr, options)); a.logFormat == "json" {
		a.log = slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	return err
}

// backBySettings makes each of the flags fall back on the setting NOTIFY_<FLAG>.
func backBySettings(flags *pflag.FlagSet) *pflag.FlagSet {
	flags.VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{fromSetting: {}} })
	return flags
}

func (a *app) applySettings(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		setting := "NOTIFY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := a.settings.get(setting); value != "" && !flag.Changed && flag.Annotations[fromSetting] != nil {
			if invalid := flag.Value.Set(value); invalid != nil {
				err = problem.Input.Errorf("invalid %s %q: %w", setting, value, invalid)
			}
		}
	})
	return err
}

// decodeText drops a byte-order mark, and turns text that has one into UTF-8.
func decodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func readEnvFile(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.Failure.Errorf("the env file %s does not exist", path).Then("check the path, or make it with `notifyctl init`")
	} else if err != nil {
		return nil, problem.Failure.Errorf("cannot read the env file: %w", err)
	}
	defer file.Close()
	text, err := readAtMost(decodeText(file), maxEnvFileBytes, path)
	if err != nil {
		return nil, err
	}
	values, err := godotenv.UnmarshalBytes(text)
	if _, nameless := values[""]; err == nil && !nameless {
		return values, nil
	}
	// The parser's message quotes the rest of the file, secrets and all.
	number := 0
	for line := range bytes.Lines(text) {
		number++
		values, err := godotenv.UnmarshalBytes(line)
		if _, nameless := values[""]; err != nil || nameless {
			break
		}
	}
	return nil, problem.Failure.Errorf("%s: line %d is not NAME=value", path, number).Then("check its quotes")
}

// namedTenant is the tenant that the flag or the setting names, or empty.
func (a *app) namedTenant() string { return cmp.Or(a.tenantFlag, a.settings.get("NOTIFY_TENANT")) }

// tenant is the one that a command acts on. inFile is the one that its input names, if any.
func (a *app) tenant(ctx context.Context, db *store.Store, inFile string) (string, error) {
	if inFile != "" && a.tenantFlag != "" && inFile != a.tenantFlag {
		return "", problem.Input.Errorf("this is for tenant %q, but --tenant is %q", inFile, a.tenantFlag).Then("leave out --tenant")
	}
	if named := cmp.Or(inFile, a.namedTenant()); named != "" {
		return named, nil
	}
	return db.ImpliedTenant(ctx)
}

// allTenantsOnly refuses --tenant where ignoring it would act on more than was asked.
func (a *app) allTenantsOnly() error {
	if a.tenantFlag != "" {
		return problem.Input.Errorf("this command acts on all tenants").Then("leave out --tenant")
	}
	return nil
}
