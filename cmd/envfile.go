package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/go-envparse"
	"github.com/spf13/cobra"

	"notifyctl/internal/printable"
	"notifyctl/internal/problem"
	"notifyctl/internal/seal"
	"notifyctl/internal/textio"
)

const envFileTemplate = `# Settings for notifyctl. Name this file with --env-file or NOTIFY_ENV_FILE.
# A value is taken as it is written, and needs no quotes.

# Seals content and push secrets. Keep a copy: what it sealed is lost without it.
NOTIFY_SECRET_KEY=%s

#DATABASE_URL=postgres://user:password@localhost:5432/app
#NOTIFY_FROM=Example <hello@example.org>

# resend (the default), smtp://user:password@host:587, smtps://... or file:///directory
#NOTIFY_MAILER=resend
#RESEND_API_KEY=re_...

# Where a notification's url leads, and the link in optional mail.
#NOTIFY_APP_URL=https://app.example.org
#NOTIFY_UNSUBSCRIBE_URL=https://app.example.org/unsubscribe/{token}

# Where bounces go over SMTP. Hand that mailbox to "notifyctl receive".
#NOTIFY_RETURN_ADDRESS=bounces@example.org

# For browser push only.
#NOTIFY_VAPID_SUBJECT=mailto:ops@example.org
`

func (a *app) initCommand() *cobra.Command {
	return a.command("init", `Write an env file with a fresh secret key

		It goes to --env-file, or ./notifyctl.env, for its owner only, and never over an existing file.
		Settings that it lists and that are set in the environment are filled in.`,
		"notifyctl init --env-file /etc/notifyctl.env",
		func(context.Context, []string) error {
			path := cmp.Or(a.envFilePath(), "notifyctl.env")
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if errors.Is(err, fs.ErrExist) {
				return problem.Refusal.Errorf("%s exists, and its key may be in use", path).
					Then("edit it, or choose another path with --env-file")
			} else if err != nil {
				return err
			}
			_, err = file.WriteString(a.envFileText())
			if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
				return errors.Join(err, os.Remove(path))
			}
			if a.config.Keys.text != "" {
				a.note("NOTIFY_SECRET_KEY is also set in this environment, and beats the file's fresh key. Keep only one.")
			}
			return say(a, map[string]string{"path": path},
				"Wrote %s with a fresh key. Fill in its settings, then: notifyctl migrate --env-file %[1]s", path)
		})
}

func (a *app) envFileText() string {
	var text strings.Builder
	for line := range strings.Lines(fmt.Sprintf(envFileTemplate, seal.NewKey())) {
		commented, _, _ := strings.Cut(line, "=")
		setting, isUnset := strings.CutPrefix(commented, "#")
		if value := a.env.get(setting); isUnset && value != "" && !strings.ContainsFunc(value, unicode.IsControl) {
			line = setting + "=" + envValue(value) + "\n"
		}
		text.WriteString(line)
	}
	return text.String()
}

const maxEnvFileBytes = 1 << 20

var (
	// envLine parts a line into "NAME=", and a value that is wholly in quotes or else bare, without its comment.
	envLine = regexp.MustCompile(`^([^#=]+=)(?:\s*("(?:[^"\\]|\\.)*"|'[^']*'|"[^"]*$|'[^']*$)|(.*?))(?:\s+#.*)?$`)
	// quotedEnvValue finds a value in quotes that may run over several lines, as an application's own keys do.
	quotedEnvValue = regexp.MustCompile(`(?m)^([^#=\n]+=)[ \t]*("(?:[^"\\]|\\.)*"|'[^']*')[ \t]*(?:#.*)?$`)
	inDoubleQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\t", `\t`)
)

func readEnvFile(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.Failure.Errorf("the env file %s does not exist", path).Then("check the path, or make it with `notifyctl init`")
	} else if err != nil {
		return nil, problem.Failure.Errorf("cannot read the env file: %w", err)
	}
	defer file.Close()
	text, err := textio.Read(file, maxEnvFileBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	values := map[string]string{}
	for i, line := range strings.Split(joinQuotedLines(printable.UnixLineEnds(string(text))), "\n") {
		if !utf8.ValidString(line) && !strings.HasPrefix(line, "#") {
			return nil, problem.Failure.Errorf("%s: line %d is not UTF-8", path, i+1).Then("save the file as UTF-8")
		}
		setting, err := envparse.Parse(strings.NewReader(quoteBareValue(strings.TrimSpace(line))))
		if err != nil {
			// The parser's message may quote part of a secret.
			return nil, problem.Failure.Errorf("%s: line %d is not NAME=value", path, i+1).Then("check its quotes")
		}
		maps.Copy(values, setting)
	}
	return values, nil
}

// joinQuotedLines puts each quoted value on one line. Empty lines follow it, so that the later ones keep their numbers.
func joinQuotedLines(text string) string {
	return quotedEnvValue.ReplaceAllStringFunc(text, func(setting string) string {
		lineEnds := strings.Count(setting, "\n")
		if lineEnds == 0 {
			return setting
		}
		parts := quotedEnvValue.FindStringSubmatch(setting)
		name, value := parts[1], parts[2]
		if value[0] == '\'' {
			value = `"` + inDoubleQuotes.Replace(value[1:len(value)-1]) + `"`
		}
		return name + strings.ReplaceAll(value, "\n", `\n`) + strings.Repeat("\n", lineEnds)
	})
}

// quoteBareValue keeps the # of a password and the apostrophe of a name, which the parser would take for syntax.
func quoteBareValue(line string) string {
	switch parts := envLine.FindStringSubmatch(line); {
	case parts == nil:
		return line
	case parts[2] != "":
		return parts[1] + parts[2]
	default:
		return parts[1] + `"` + inDoubleQuotes.Replace(strings.TrimSpace(parts[3])) + `"`
	}
}

// envValue writes a value so that systemd reads it as we do. It has no quotes unless it needs them,
// because docker and kubectl would keep them.
func envValue(value string) string {
	if strings.ContainsAny(value[:1], `"'`) || strings.Contains(value, `\`) || strings.Contains(value, " #") {
		return `"` + inDoubleQuotes.Replace(value) + `"`
	}
	return value
}
