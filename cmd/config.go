package cmd

import (
	"cmp"
	"log/slog"
	"net/mail"
	"net/netip"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"notifyctl/channels/eml"
	"notifyctl/internal/compose"
	"notifyctl/internal/problem"
	"notifyctl/internal/render/link"
	"notifyctl/internal/seal"
)

// environment has the settings as text: the process's own, and for those that it lacks the env file's.
type environment struct {
	lookupEnv func(string) (string, bool)
	file      map[string]string
}

// get treats a setting that is empty as one that is not set.
func (e environment) get(name string) string {
	value, _ := e.lookupEnv(name)
	return cmp.Or(strings.TrimSpace(value), strings.TrimSpace(e.file[name]))
}

// Config has the settings of docs/settings.md, apart from those that stand in for a flag or belong to a declared channel.
type Config struct {
	DatabaseURL   checked[string]
	Keys          checked[*seal.Keyring]
	Tenant, Actor string

	From checked[mail.Address]
	// AppURL is an origin without a trailing slash. These three are empty if they are not set.
	AppURL, UnsubscribeURL, ReturnAddress checked[string]

	Mailer, BackupMailer                             mailerSetting
	ResendAPIKey, ResendBaseURL, ResendWebhookSecret string

	VAPIDSubject string
	PushAllow    checked[[]netip.Prefix]

	CronSecret string
}

// checked is a parsed setting. Its error is kept until a command asks for the value,
// so that a missing or broken setting stops only the commands that need it.
type checked[T any] struct {
	// text is the setting as it was written.
	text  string
	value T
	err   error
}

func (c checked[T]) get() (T, error) { return c.value, c.err }

func parseSetting[T any](text string, parse func(string) (T, error)) checked[T] {
	value, err := parse(text)
	return checked[T]{text, value, err}
}

// mailerSetting is a setting that names a mailer. Its value is resend or a URL.
type mailerSetting struct{ name, value string }

func newConfig(env environment) Config {
	return Config{
		DatabaseURL:         parseSetting(env.get("DATABASE_URL"), parseDatabaseURL),
		Keys:                parseSetting(env.get("NOTIFY_SECRET_KEY"), parseKeys),
		Tenant:              env.get("NOTIFY_TENANT"),
		Actor:               env.get("NOTIFY_ACTOR"),
		From:                parseSetting(env.get("NOTIFY_FROM"), parseFrom),
		AppURL:              parseSetting(env.get("NOTIFY_APP_URL"), parseAppURL),
		UnsubscribeURL:      parseSetting(env.get("NOTIFY_UNSUBSCRIBE_URL"), parseUnsubscribeURL),
		ReturnAddress:       parseSetting(env.get("NOTIFY_RETURN_ADDRESS"), parseReturnAddress),
		Mailer:              mailerSetting{"NOTIFY_MAILER", cmp.Or(env.get("NOTIFY_MAILER"), "resend")},
		BackupMailer:        mailerSetting{"NOTIFY_BACKUP_MAILER", env.get("NOTIFY_BACKUP_MAILER")},
		ResendAPIKey:        env.get("RESEND_API_KEY"),
		ResendBaseURL:       env.get("RESEND_BASE_URL"),
		ResendWebhookSecret: env.get("RESEND_WEBHOOK_SECRET"),
		VAPIDSubject:        env.get("NOTIFY_VAPID_SUBJECT"),
		PushAllow:           parseSetting(env.get("NOTIFY_PUSH_ALLOW"), parsePushAllow),
		CronSecret:          env.get("NOTIFY_CRON_SECRET"),
	}
}

// writesFiles reports whether all channels are written to files, so that nothing leaves the machine.
// That holds for a mistyped file: URL too.
func (c *Config) writesFiles() bool {
	return strings.HasPrefix(strings.ToLower(c.Mailer.value), "file:")
}

func (c *Config) hasBackup() bool { return c.BackupMailer.value != "" && !c.writesFiles() }

// compose leaves From empty if that is missing or broken. Opening a mailer reports it.
func (c *Config) compose(log *slog.Logger) (compose.Settings, error) {
	settings := compose.Settings{
		From: c.From.value, AppURL: c.AppURL.value, UnsubscribeURL: c.UnsubscribeURL.value, ReturnAddress: c.ReturnAddress.value, Log: log,
	}
	return settings, cmp.Or(c.AppURL.err, c.ReturnAddress.err, c.UnsubscribeURL.err)
}

func notSet(name, meaning string) error {
	return problem.Failure.Errorf("%s is not set", name).Then("set it to %s, in the environment or in the --env-file", meaning)
}

func parseDatabaseURL(text string) (string, error) {
	if text == "" {
		return "", notSet("DATABASE_URL", "postgres://user:password@host:5432/database")
	}
	return text, nil
}

func parseKeys(text string) (*seal.Keyring, error) {
	if text == "" {
		return nil, notSet("NOTIFY_SECRET_KEY", "this installation's key (`notifyctl init` makes a first one)")
	}
	ring, err := seal.Parse(text)
	if err != nil {
		return nil, problem.Failure.Errorf("NOTIFY_SECRET_KEY: %w", err).Then("`openssl rand -base64 32` makes one")
	}
	return ring, nil
}

func parseFrom(text string) (mail.Address, error) {
	const form = "`Name <address>` or a bare address"
	if text == "" {
		return mail.Address{}, notSet("NOTIFY_FROM", "the sender, as "+form)
	}
	from, err := mail.ParseAddress(text)
	// People write `Acme, Inc. <hello@acme.example>` without the quotes that RFC 5322 wants.
	if open := strings.LastIndexByte(text, '<'); err != nil && open > 0 && !strings.ContainsAny(text[:open], "<>@\"\r\n") {
		if from, err = mail.ParseAddress(text[open:]); err == nil {
			from.Name = strings.TrimSpace(text[:open])
		}
	}
	if err != nil || !eml.IsAddress(from.Address) {
		return mail.Address{}, problem.Failure.Errorf("NOTIFY_FROM is not one sender").Then("write it as %s", form)
	}
	return *from, nil
}

// webURL parses an absolute http or https URL without credentials.
func webURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && link.IsWeb(text) && u.User == nil && !strings.ContainsAny(text, " <>\"")
}

func parseAppURL(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	u, ok := webURL(text)
	if !ok || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return "", problem.Failure.Errorf("NOTIFY_APP_URL is not an origin").Then("write it as https://app.example.org, without a path")
	}
	return u.Scheme + "://" + u.Host, nil
}

func parseUnsubscribeURL(text string) (string, error) {
	if _, ok := webURL(text); text != "" && (!ok || !strings.Contains(text, "{token}")) {
		return "", problem.Failure.Errorf("NOTIFY_UNSUBSCRIBE_URL is not a URL with {token} in it").
			Then("write it as https://app.example.org/unsubscribe/{token}")
	}
	return text, nil
}

func parseReturnAddress(text string) (string, error) {
	if text != "" && !eml.IsAddress(text) {
		return "", problem.Failure.Errorf("NOTIFY_RETURN_ADDRESS is not a bare address").Then("write it as bounces@example.org")
	}
	return text, nil
}

func parsePushAllow(text string) (allow []netip.Prefix, err error) {
	for _, cidr := range commaSeparated(text) {
		prefix, err := netip.ParsePrefix(cidr)
		if err != nil {
			return nil, problem.Failure.Errorf("NOTIFY_PUSH_ALLOW: %q is not a CIDR", cidr).Then("write it as 10.1.0.0/16 or 127.0.0.1/32")
		}
		allow = append(allow, prefix)
	}
	return allow, nil
}

// fromSetting is the annotation of a flag that falls back on a setting.
const fromSetting = "from-setting"

// backBySettings makes each of the flags fall back on the setting NOTIFY_<FLAG>.
func backBySettings(flags *pflag.FlagSet) *pflag.FlagSet {
	flags.VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{fromSetting: {}} })
	return flags
}

// applySettings gives each such flag that is not on the command line the value of its setting.
func (a *app) applySettings(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		setting := "NOTIFY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := a.env.get(setting); value != "" && !flag.Changed && flag.Annotations[fromSetting] != nil {
			if invalid := flag.Value.Set(value); invalid != nil {
				err = problem.Input.Errorf("invalid %s %q: %w", setting, value, invalid)
			}
		}
	})
	return err
}

func (a *app) envFilePath() string { return cmp.Or(a.envFile, a.env.get("NOTIFY_ENV_FILE")) }

// loadSettings reads the env file and the Config, fills in the flags that have a setting, and starts the log.
func (a *app) loadSettings(command *cobra.Command) (err error) {
	if path := a.envFilePath(); path != "" && command.Name() != "init" {
		if a.env.file, err = readEnvFile(path); err != nil {
			return err
		}
	}
	a.config = newConfig(a.env)
	err = a.applySettings(command.Flags())

	var level slog.Level
	if invalid := level.UnmarshalText([]byte(cmp.Or(a.logLevel, "info"))); invalid != nil {
		return invalid
	}
	options := &slog.HandlerOptions{Level: level}
	a.log = slog.New(slog.NewTextHandler(a.stderr, options))
	if a.logFormat == "json" {
		a.log = slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	return err
}
